"""Divides entries into files, up to the protocol's limits, and keeps each URL in its part.

A crawl writes its URLs in order, so a part is a range of them, and its first URL is all that has to be remembered.
"""

import gzip
import hashlib
import math
import zlib
from bisect import bisect_right
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from itertools import count, islice
from pathlib import Path
from typing import BinaryIO

import msgspec

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.dates import format_time, is_in_the_future, to_seconds
from crawler.sitemaps import xml
from crawler.sitemaps.entry import CheckedEntry
from storage.records import PartRecord

_LINES_PER_WRITE = 200
_CHECKSUM_BYTES = 6


class Line(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    """An entry as it will be written."""

    url: str
    text: bytes
    lastmod: str | None = None
    is_news: bool = False
    section: str = ""  # by --section or --news
    candidate: str = ""  # the section that its language or folder would make


@dataclass(slots=True)
class Part:
    """What one file holds, or would have to."""

    number: int = 1
    urls: int = 0
    size: int = len(xml.URLSET_START + xml.URLSET_END)
    news: int = 0
    lastmod: str | None = None
    first_url: str = ""

    def add(self, line: Line) -> Line:
        """Returns the line, so that a stream can be measured as it passes."""
        self.first_url = self.first_url or line.url
        self.urls += 1
        self.size += len(line.text)
        self.news += line.is_news
        if line.lastmod and line.lastmod > (self.lastmod or ""):
            self.lastmod = line.lastmod
        return line

    def has_room_for(self, line: Line, max_urls: int) -> bool:
        has_bytes_left = self.size + len(line.text) <= xml.MAX_BYTES
        return self.urls < max_urls and has_bytes_left and self.news + line.is_news <= xml.MAX_NEWS

    def files_needed(self, max_urls: int) -> int:
        return math.ceil(max(self.urls / max_urls, self.size / xml.MAX_BYTES, self.news / xml.MAX_NEWS))

    @property
    def is_over_limits(self) -> bool:
        return self.files_needed(MAX_URLS) > 1


def fill(lines: Iterable[Line], max_urls: int | None) -> list[Part]:
    """Each part takes lines until the next would not fit. Without `max_urls`, one part takes them all."""
    part = Part()
    parts = [part]
    for line in lines:
        if max_urls and part.urls and not part.has_room_for(line, max_urls):
            part = Part(part.number + 1)
            parts.append(part)
        part.add(line)
    return parts


def divide(read: Callable[[], Iterator[Line]], before: Sequence[PartRecord], max_urls: int | None) -> Iterator[Part]:
    """A section's parts, in the order of the lines that `read` gives. Those of `before` keep their ranges.

    A part that overflows is split evenly, so that each piece has room to grow.
    """
    if not before:
        yield from fill(read(), max_urls)
        return
    in_order = sorted(before, key=lambda record: record.first_url)
    boundaries = [record.first_url for record in in_order[1:]]
    ranges = [Part() for _ in in_order]
    for line in read():
        ranges[bisect_right(boundaries, line.url)].add(line)
    new_numbers = count(max(record.number for record in before) + 1)
    lines = read()
    for record, whole in zip(in_order, ranges, strict=True):
        if whole.urls:
            urls_each = max_urls and math.ceil(whole.urls / whole.files_needed(max_urls))
            first, *others = fill(islice(lines, whole.urls), urls_each)
            first.number = record.number
            first.first_url = min(first.first_url, record.first_url)
            for part in others:
                part.number = next(new_numbers)
            yield from (first, *others)


class Format:
    def __init__(self, output: OutputOptions) -> None:
        """The output's ending chooses it."""
        name = output.output.lower()
        self._lastmod = not output.no_lastmod
        self._priority = not output.no_priority
        self._gzip = output.gzip or name.endswith(".gz")
        self.is_text = name.removesuffix(".gz").endswith(".txt")
        self._start = b"" if self.is_text else xml.URLSET_START
        self._end = b"" if self.is_text else xml.URLSET_END

    def line(self, entry: CheckedEntry) -> Line:
        if self.is_text:
            return Line(entry.url, f"{entry.url}\n".encode(), entry.modified)
        text = xml.url_element(entry, lastmod=self._lastmod, priority=self._priority)
        return Line(entry.url, text, entry.modified, bool(entry.news))

    def write(self, file: BinaryIO, lines: Iterator[Line]) -> int:
        """Returns the checksum of the lines."""
        digest = hashlib.sha1(usedforsecurity=False)
        with self._compressing(file) as sink:
            sink.write(self._start)
            while text := b"".join([line.text for line in islice(lines, _LINES_PER_WRITE)]):
                sink.write(text)
                digest.update(text)
            sink.write(self._end)
        return int.from_bytes(digest.digest()[:_CHECKSUM_BYTES])

    def write_index(self, file: BinaryIO, parts: list[tuple[str, str | None]], added: Sequence[str]) -> None:
        with self._compressing(file) as sink:
            sink.write(xml.index_document(parts, added, lastmod=self._lastmod))

    def count_added(self, index: Path) -> int:
        """How many of a written index's last entries came from --add-sitemap."""
        return self._read(index, xml.MAX_BYTES).partition(xml.BEFORE_ADDED)[2].count(b"<loc>")

    def checksum_of(self, path: Path) -> int:
        """Of the lines in a written part."""
        lines = self._read(path, xml.MAX_BYTES).removeprefix(self._start).removesuffix(self._end)
        return int.from_bytes(hashlib.sha1(lines, usedforsecurity=False).digest()[:_CHECKSUM_BYTES])

    def starts_as_ours(self, path: Path) -> bool:
        """No other tool lays out the root element as we do."""
        return self._read(path, len(xml.URLSET_START)) == xml.URLSET_START

    def _read(self, path: Path, size: int) -> bytes:
        """A file that cannot be read counts as empty."""
        with suppress(OSError, EOFError, zlib.error), (gzip.open if self._gzip else open)(path, "rb") as file:
            return file.read(size)
        return b""

    def _compressing(self, file: BinaryIO) -> gzip.GzipFile | nullcontext[BinaryIO]:
        if not self._gzip:
            return nullcontext(file)
        # No name and no time in the header: the same entries give the same bytes.
        return gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=file, mtime=0)


def date_in_index(checksum: int, before: PartRecord | None, crawl_ended: float | None, now: float) -> str | None:
    """A part's date after the first publication. The crawl's end is preferred, so one state gives the same bytes."""
    last = to_seconds(before.date) if before and before.date else None
    if last is not None and is_in_the_future(last, now):
        last = None
    elif before and before.checksum == checksum:
        return before.date
    if crawl_ended is not None and crawl_ended > (last or 0):
        return format_time(crawl_ended)
    return format_time(max(now, (last or 0) + 1))
