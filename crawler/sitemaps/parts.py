"""Fills one file after another with entries, each up to the protocol's limits."""

import gzip
import hashlib
import math
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.sitemaps import xml
from crawler.sitemaps.entry import Entry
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

    def add(self, line: Line) -> None:
        if not self.urls:
            self.first_url = line.url
        self.urls += 1
        self.size += len(line.text)
        if line.is_news:
            self.news += 1
        if line.lastmod and line.lastmod > (self.lastmod or ""):
            self.lastmod = line.lastmod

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

    def line(self, entry: Entry) -> Line:
        if self.is_text:
            text = f"{entry.url}\n".encode()
        else:
            text = xml.url_element(entry, lastmod=self._lastmod, priority=self._priority)
        return Line(entry.url, text, str(entry.modified) if entry.modified else None, bool(entry.news))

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
        self.next_line = next(self._lines, None)

    def write_part(self, file: BinaryIO) -> Part:
        """Writes lines until the next would not fit."""
        part = self._format.empty_part()
        digest = hashlib.sha1(usedforsecurity=False)
        with self._format.compressing(file) as sink:
            sink.write(self._format.start)
            while text := self._take_lines(part):
                sink.write(text)
                digest.update(text)
            sink.write(self._format.end)
        part.checksum = int.from_bytes(digest.digest()[:6])
        return part

    def _take_lines(self, part: Part) -> bytes:
        """The next few that fit, added to `part`."""
        texts: list[bytes] = []
        while (line := self.next_line) and len(texts) < _LINES_PER_WRITE:
            if self._max_urls and not part.has_room_for(line, self._max_urls):
                break
            part.add(line)
            texts.append(line.text)
            self.next_line = next(self._lines, None)
        return b"".join(texts)
