"""Fills one file after another with entries, each up to the protocol's limits."""

import gzip
import hashlib
import math
from collections.abc import Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import BinaryIO

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.sitemaps import xml
from crawler.sitemaps.entry import CheckedEntry
from crawler.sitemaps.lines import Line

_LINES_PER_WRITE = 200


@dataclass
class Part:
    """What one file holds, or would have to."""

    urls: int = 0
    size: int = 0
    news: int = 0
    lastmod: str | None = None
    first_url: str = ""
    checksum: int = 0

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
        with_all = replace(self)
        with_all.add(lines)
        if max_urls is None or with_all.files_needed(max_urls) == 1:
            vars(self).update(vars(with_all))
            return len(lines)
        for taken, line in enumerate(lines):
            if not self.has_room_for(line, max_urls):
                return taken
            self.add([line])
        return len(lines)

    def has_room_for(self, line: Line, max_urls: int) -> bool:
        if self.urls == 0:
            return True
        if line.is_news and self.news == xml.MAX_NEWS:
            return False
        return self.urls < max_urls and self.size + len(line.text) <= xml.MAX_BYTES

    def files_needed(self, max_urls: int) -> int:
        return math.ceil(max(self.urls / max_urls, self.size / xml.MAX_BYTES, self.news / xml.MAX_NEWS))

    @property
    def is_over_limits(self) -> bool:
        return self.files_needed(MAX_URLS) > 1


class Checksum:
    """Of a part's lines."""

    def __init__(self) -> None:
        self._digest = hashlib.sha1(usedforsecurity=False)

    def add(self, text: bytes) -> None:
        self._digest.update(text)

    @property
    def value(self) -> int:
        return int.from_bytes(self._digest.digest()[:6])


class Format:
    def __init__(self, output: OutputOptions, path: Path | None) -> None:
        """The ending of `path` chooses it. None stands for standard output."""
        name = path.name.lower() if path else ""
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

    def write_index(self, file: BinaryIO, parts: list[xml.IndexEntry]) -> None:
        with self.compressing(file) as sink:
            sink.write(xml.index_document(parts, lastmod=self._lastmod))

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
        checksum = Checksum()
        with self._format.compressing(file) as sink:
            sink.write(self._format.start)
            while text := self._take_lines(part):
                sink.write(text)
                checksum.add(text)
            sink.write(self._format.end)
        part.checksum = checksum.value
        return part

    def _take_lines(self, part: Part) -> bytes:
        """The next few that fit, added to `part`."""
        if not self.has_lines():
            return b""
        count = part.fill(self._waiting, self._max_urls)
        text = b"".join([line.text for line in self._waiting[:count]])
        del self._waiting[:count]
        return text
