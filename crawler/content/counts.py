"""Counts: the numbers beside a list's entries, such as views or replies. Prices and dates are no counts."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from crawler.content.main_part import BREAK, LINK, MEDIA, without_spaces

MAX_ANNOTATION = 40  # bytes beside a link in a list, less white space

_LEAST_ROWS = 3
_MAX_ROW_LINES = 12

_DIGIT = re.compile(rb"\d")
# As 1,234 or 1.2k or 4.5, but not 9.99. Without white space, a row's cells run together.
_BARE = re.compile(rb"\(?\d(?:[\dkKM]|\xc2\xa0|[.,](?=\d\d[\dkKM]|\d(?![\d.,]))){0,20}\)?")
_BARE_LINE = re.compile(BREAK + _BARE.pattern + BREAK)
_PRICE = re.compile(r"[$£¥₠-₿円元]|\d\s?[A-Z]{3}\b|\b[A-Z]{3}\s?\d")
_WORDED_DATE = r"(?:\d\d?\.? ?[^\W\d]+\.?|[^\W\d]+\.? \d\d?),? 20[0-4]\d(?![.,/-]?\d)"
# It takes a date, time or version whole, so that no part of one passes for a count.
_NUMBER = re.compile(rf"{_WORDED_DATE}|(?<!\w)\d+(?:[.,:/-]\d+)*(?:[kKM]\b)?")


class Count(NamedTuple):
    block: bytes
    rest: bytes = b""  # of the block, without its counts


def counts_in_lists(entries: list[bytes], written: bytes) -> list[Count]:
    """Those beside the links of a list's entries. `written` is the page with its white space, which parts cells."""
    without_media = BREAK.join(BREAK.join(entries).split(MEDIA)[::2])
    beside_links = BREAK.join(without_media.split(LINK)[::2])
    if not _DIGIT.search(beside_links):
        return []
    blocks = [block for block in beside_links.split(BREAK) if len(block) <= MAX_ANNOTATION and _DIGIT.search(block)]
    if not blocks:
        return []
    spaced = written.replace(LINK, BREAK).replace(MEDIA, BREAK)
    as_written = dict(zip(without_spaces(spaced).split(BREAK), spaced.split(BREAK), strict=True))
    rests = {block: _without_counts(as_written.get(block, block)) for block in set(blocks)}
    return [Count(block, rest) for block in blocks if (rest := rests[block]) is not None]


def _without_counts(block: bytes) -> bytes | None:
    """None if the block has no count."""
    text = " ".join(block.decode().split())
    if _PRICE.search(text):
        return None
    rest = _NUMBER.sub(lambda number: "" if _BARE.fullmatch(number[0].encode()) else number[0], text)
    return None if rest == text else without_spaces(rest.encode())


def counts_in_rows(text: bytes) -> list[Count]:
    """Those that stand on lines of their own, which makes the list look like the page's own text."""
    if not _BARE_LINE.search(text):
        return []
    lines = list(filter(None, text.split(BREAK)))
    forward = list(_columns(lines, range(len(lines))))
    backward = list(_columns(lines, range(len(lines))[::-1]))
    places: set[int] = set()
    # A number after one link is also before the next. The longer column wins, so a number above the list stays out.
    for column in sorted([*forward, *backward], key=len, reverse=True):
        if places.isdisjoint(column):
            places.update(column)
    return [Count(lines[place]) for place in sorted(places)]


def _columns(lines: list[bytes], order: Sequence[int]) -> Iterator[list[int]]:
    """The places of bare numbers that come the same number of lines after a link, in one row after another."""
    runs: dict[int, list[dict[int, bytes]]] = defaultdict(list)  # by that number; a run has the link of each place
    link_place = None
    for place in order:
        if LINK in lines[place]:
            link_place = place
        elif link_place is not None and _BARE.fullmatch(lines[place]):
            alike = runs[place - link_place]
            if not alike or abs(place - next(reversed(alike[-1]))) > _MAX_ROW_LINES:
                alike.append({})
            alike[-1][place] = lines[link_place].split(LINK)[1]
    for alike in runs.values():
        yield from (list(run) for run in alike if len(set(run.values())) >= _LEAST_ROWS)
