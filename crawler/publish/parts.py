"""Fills one file after another with entries, up to the protocol's limits, and keeps each URL in its part.

A crawl writes its URLs in order, so a part is a range of them, and its first URL is all that has to be remembered.
"""

import gzip
import hashlib
import math
import zlib
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple

import msgspec

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.dates import format_time, is_in_the_future, to_seconds
from crawler.sitemaps import xml
from crawler.sitemaps.entry import CheckedEntry
from storage.records import PartRecord

_LINES_PER_WRITE = 200


class Line(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """An entry as it will be written."""

    url: str
    text: bytes
    lastmod: str | None = None
    is_news: bool = False
    section: str = ""  # by --section or --news
    candidate: str = ""  # the section that its language or folder would make


@dataclass
class Part:
    """What one file holds, or would have to."""

    urls: int = 0
    size: int = 0
    news: int = 0
    lastmod: str | None = None
    first_url: str = ""
    checksum: int = 0  # of its lines

    def add(self, lines: Sequence[Line]) -> None:
        if not self.urls:
            self.first_url = lines[0].url
        self.urls += len(lines)
        self.size += sum([len(line.text) for line in lines])
        self.news += sum([line.is_news for line in lines])
        if dates := [line.lastmod for line in lines if line.lastmod]:
            self.lastmod = max(self.lastmod or "", *dates)

    def fill(self, lines: Sequence[Line], max_urls: int | None) -> int:
        """Adds lines until the next would not fit, and returns how many it took."""
        if max_urls is None or self._has_room_for(lines, max_urls):
            self.add(lines)
            return len(lines)
        for taken, line in enumerate(lines):
            if self.urls and not self._has_room_for([line], max_urls):
                return taken
            self.add([line])
        return len(lines)

    def _has_room_for(self, lines: Sequence[Line], max_urls: int) -> bool:
        size = self.size + sum([len(line.text) for line in lines])
        news = self.news + sum([line.is_news for line in lines])
        return self.urls + len(lines) <= max_urls and size <= xml.MAX_BYTES and news <= xml.MAX_NEWS

    def files_needed(self, max_urls: int) -> int:
        return math.ceil(max(self.urls / max_urls, self.size / xml.MAX_BYTES, self.news / xml.MAX_NEWS))

    @property
    def is_over_limits(self) -> bool:
        return self.files_needed(MAX_URLS) > 1


class Format:
    def __init__(self, output: OutputOptions) -> None:
        """The output's ending chooses it."""
        name = output.output.lower()
        self._lastmod = not output.no_lastmod
        self._priority = not output.no_priority
        self._gzip = output.gzip or name.endswith(".gz")
        self.is_text = name.removesuffix(".gz").endswith(".txt")
        self.start = b"" if self.is_text else xml.URLSET_START
        self.end = b"" if self.is_text else xml.URLSET_END

    def line(self, entry: CheckedEntry) -> Line:
        if self.is_text:
            text = f"{entry.url}\n".encode()
        else:
            text = xml.url_element(entry, lastmod=self._lastmod, priority=self._priority)
        return Line(entry.url, text, entry.modified, bool(entry.news) and not self.is_text)

    def empty_part(self) -> Part:
        return Part(size=len(self.start) + len(self.end))

    def write_index(self, file: BinaryIO, parts: list[tuple[str, str | None]]) -> None:
        with self.compressing(file) as sink:
            sink.write(xml.index_document(parts, lastmod=self._lastmod))

    def holds(self, path: Path, part: PartRecord) -> bool:
        """Whether the file has the lines that the record speaks of."""
        with suppress(OSError, EOFError, zlib.error), (gzip.open if self._gzip else open)(path, "rb") as file:
            lines = file.read(xml.MAX_BYTES).removeprefix(self.start).removesuffix(self.end)
            return _checksum(hashlib.sha1(lines, usedforsecurity=False).digest()) == part.checksum
        return False

    def compressing(self, file: BinaryIO) -> gzip.GzipFile | nullcontext[BinaryIO]:
        if not self._gzip:
            return nullcontext(file)
        # No name and no time in the header: the same entries give the same bytes.
        return gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=file, mtime=0)


class PartWriter:
    def __init__(self, lines: Iterable[Line], form: Format, max_urls: int | None) -> None:
        """Without `max_urls`, all lines go into one file."""
        self._format = form
        self._max_urls = max_urls
        self._lines = iter(lines)
        self._waiting: list[Line] = []

    def has_lines(self) -> bool:
        if not self._waiting:
            self._waiting = list(islice(self._lines, _LINES_PER_WRITE))
        return bool(self._waiting)

    def write_part(self, file: BinaryIO) -> Part:
        """Writes lines until the next would not fit."""
        part = self._format.empty_part()
        digest = hashlib.sha1(usedforsecurity=False)
        with self._format.compressing(file) as sink:
            sink.write(self._format.start)
            while self.has_lines() and (count := part.fill(self._waiting, self._max_urls)):
                text = b"".join([line.text for line in self._waiting[:count]])
                del self._waiting[:count]
                sink.write(text)
                digest.update(text)
            sink.write(self._format.end)
        part.checksum = _checksum(digest.digest())
        return part


def _checksum(digest: bytes) -> int:
    return int.from_bytes(digest[:6])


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
    """A part's date after the first publication. The crawl's end is preferred, so one state gives the same bytes."""
    last = to_seconds(before.date) if before and before.date else None
    if last is not None and is_in_the_future(last, now):
        last = None
    elif before and before.checksum == part.checksum:
        return before.date
    if crawl_ended is not None and crawl_ended > (last or 0):
        return format_time(crawl_ended)
    return format_time(max(now, (last or 0) + 1))
