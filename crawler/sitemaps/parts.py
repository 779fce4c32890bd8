"""Fills one file after another with entries, each up to the protocol's limits."""

import gzip
from collections.abc import Iterable
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.sitemaps import xml
from crawler.sitemaps.entry import Entry

_LINES_PER_WRITE = 200


@dataclass
class Part:
    """What one file holds."""

    urls: int = 0
    size: int = 0
    news: int = 0
    lastmod: str | None = None

    def add(self, entry: Entry, size: int) -> None:
        self.urls += 1
        self.size += size
        if entry.news:
            self.news += 1
        if entry.modified and str(entry.modified) > (self.lastmod or ""):
            self.lastmod = str(entry.modified)

    def has_room_for(self, entry: Entry, size: int, max_urls: int) -> bool:
        if self.urls == 0:
            return True
        if entry.news and self.news == xml.MAX_NEWS:
            return False
        return self.urls < max_urls and self.size + size <= xml.MAX_BYTES

    @property
    def is_over_limits(self) -> bool:
        return self.urls > MAX_URLS or self.size > xml.MAX_BYTES or self.news > xml.MAX_NEWS


class PartWriter:
    def __init__(self, entries: Iterable[Entry], output: OutputOptions, path: Path | None) -> None:
        """The ending of `path` chooses the format. None stands for standard output, which is never split."""
        name = path.name.lower() if path else ""
        self._output = output
        self._gzip = output.gzip or name.endswith(".gz")
        self._as_text = name.removesuffix(".gz").endswith(".txt")
        self._splits = path is not None and not output.no_split
        self._entries = iter(entries)
        self.next_entry = next(self._entries, None)

    def write_part(self, file: BinaryIO) -> Part:
        """Writes entries until the next would not fit."""
        start = b"" if self._as_text else xml.URLSET_START
        end = b"" if self._as_text else xml.URLSET_END
        part = Part(size=len(start) + len(end))
        with self._compressing(file) as sink:
            sink.write(start)
            while lines := self._take_lines(part):
                sink.write(b"".join(lines))
            sink.write(end)
        return part

    def write_index(self, file: BinaryIO, parts: list[xml.IndexEntry]) -> None:
        with self._compressing(file) as sink:
            sink.write(xml.index_document(parts, lastmod=not self._output.no_lastmod))

    def _take_lines(self, part: Part) -> list[bytes]:
        """The next few entries that fit, added to `part`."""
        lines: list[bytes] = []
        while (entry := self.next_entry) and len(lines) < _LINES_PER_WRITE:
            line = self._line(entry)
            if self._splits and not part.has_room_for(entry, len(line), self._output.urls_per_file):
                break
            part.add(entry, len(line))
            lines.append(line)
            self.next_entry = next(self._entries, None)
        return lines

    def _line(self, entry: Entry) -> bytes:
        if self._as_text:
            return f"{entry.url}\n".encode()
        return xml.url_element(entry, lastmod=not self._output.no_lastmod, priority=not self._output.no_priority)

    def _compressing(self, file: BinaryIO) -> gzip.GzipFile | nullcontext[BinaryIO]:
        if not self._gzip:
            return nullcontext(file)
        # No name and no time in the header: the same entries give the same bytes.
        return gzip.GzipFile(filename="", mode="wb", compresslevel=6, fileobj=file, mtime=0)
