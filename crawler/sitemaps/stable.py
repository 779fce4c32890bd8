"""Keeps each URL in its part from one publication to the next, and dates the parts.

A crawl writes its URLs in order, so a part is a range of them, and its first URL is all that has to be remembered.
"""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from crawler.dates import format_time, is_in_the_future, to_seconds
from crawler.sitemaps.lines import Line
from crawler.sitemaps.parts import Format, Part
from storage.layout import PartRecord


class Range(NamedTuple):
    """A section's next URLs."""

    urls: int | None  # None for all of them
    number: int  # of the part that they begin in
    urls_per_part: int | None


def ranges(
    batches: Iterable[list[Line]], before: Sequence[PartRecord], form: Format, max_urls: int | None
) -> list[Range]:
    """A part that overflows is split evenly, so that each piece has room to grow."""
    if not before:
        return [Range(None, 1, max_urls)]
    in_order = sorted(before, key=lambda part: part.first_url)
    boundaries = [part.first_url for part in in_order[1:]]
    contents = [form.empty_part() for _ in in_order]
    for batch in batches:
        first = bisect_right(boundaries, batch[0].url)
        last = bisect_right(boundaries, batch[-1].url)
        if first == last:
            contents[first].add(batch)
        else:
            for line in batch:
                contents[bisect_right(boundaries, line.url)].add([line])
    return [
        Range(content.urls, part.number, max_urls and math.ceil(content.urls / content.files_needed(max_urls)))
        for part, content in zip(in_order, contents, strict=True)
        if content.urls
    ]


def date_in_index(part: Part, before: PartRecord | None, crawl_ended: float | None, now: float) -> str | None:
    """After the first publication. The crawl's own time comes first, so that the same state gives the same bytes."""
    last = to_seconds(before.date) if before and before.date else None
    if last is not None and is_in_the_future(last, now):
        last = None
    elif before and before.checksum == part.checksum:
        return before.date
    if crawl_ended is not None and crawl_ended > (last or 0):
        return format_time(crawl_ended)
    return format_time(max(now, (last or 0) + 1))
