"""Streams checked entries into one sitemap, or into parts and their index."""

import gzip
import itertools
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO
from urllib.parse import quote

from crawler.config.options import MAX_URLS, OutputOptions
from crawler.errors import UsageError
from crawler.sitemaps import xml
from crawler.sitemaps.entry import Entry
from crawler.sitemaps.files import check_writable, drafting
from crawler.sitemaps.reader import SitemapError, part_name, read_file
from crawler.urls.normalise import origin_of


@dataclass(frozen=True)
class Written:
    paths: list[Path]  # the parts, then the index; or the one file; or nothing, for standard output
    urls: int
    changed: int  # files whose bytes differ from before
    index_base_url: str | None  # if there is an index
    over_limits: bool


@dataclass
class _Part:
    urls: int = 0
    size: int = 0
    news: int = 0
    lastmod: str | None = None


def output_path(output: OutputOptions) -> Path | None:
    """None stands for standard output."""
    if output.output == "-":
        return None
    return Path(output.output + ".gz" if output.gzip and not output.output.lower().endswith(".gz") else output.output)


def check_output(output: OutputOptions) -> None:
    if output.output.endswith("/"):
        raise UsageError(
            f"Cannot write {output.output}: it is a folder. Name a file, such as {output.output}sitemap.xml."
        )
    if path := output_path(output):
        check_writable(path)


def write_entries(entries: Iterable[Entry], output: OutputOptions, site_root: str | None = None) -> Written:
    """Parts are taken to be served from `site_root`, or else from the first entry's origin, unless `output` says."""
    stream = iter(entries)
    first = next(stream, None)
    if first is None:
        raise UsageError("There are no entries, and an empty sitemap is not valid. Nothing was written.")
    path = output_path(output)
    splitter = _Splitter(itertools.chain([first], stream), output, path)
    if path is None:
        part = splitter.fill(sys.stdout.buffer)
        sys.stdout.buffer.flush()
        return Written([], part.urls, 1, None, _over_limits(part))
    base = output.index_base_url or site_root or origin_of(first.url)
    parts = []
    with drafting(path) as drafts:
        while splitter.has_more:
            with drafts.create() as file:
                parts.append(splitter.fill(file))
        paths = [_part_path(path, str(number)) for number in range(1, len(parts) + 1)] if len(parts) > 1 else []
        if len(paths) > MAX_URLS:
            raise UsageError(
                f"An index holds {MAX_URLS:,} files at most, and this would take {len(paths):,}. Raise --urls-per-file."
            )
        if paths:
            named = [(f"{base}/{quote(file.name)}", part.lastmod) for file, part in zip(paths, parts, strict=True)]
            with drafts.create() as file, splitter.compressing(file) as sink:
                sink.write(xml.index_document(named))
        stale = set(_own_parts(path)) - set(paths)
        changed = drafts.publish([*paths, path])
    for old in stale:
        old.unlink(missing_ok=True)
    total = sum(part.urls for part in parts)
    return Written([*paths, path], total, changed, base if paths else None, any(map(_over_limits, parts)))


class _Splitter:
    def __init__(self, entries: Iterator[Entry], output: OutputOptions, path: Path | None) -> None:
        name = path.name.lower() if path else ""
        self._gzip = output.gzip or name.endswith(".gz")
        self._splits = path is not None and not output.no_split
        self._output = output
        self._as_text = name.removesuffix(".gz").endswith(".txt")
        self._entries = entries
        self._next = next(entries, None)

    @property
    def has_more(self) -> bool:
        return self._next is not None

    def compressing(self, file: BinaryIO) -> gzip.GzipFile | nullcontext[BinaryIO]:
        # No name and no time in the header: the same entries give the same bytes.
        return gzip.GzipFile("", "wb", 6, file, mtime=0) if self._gzip else nullcontext(file)

    def fill(self, file: BinaryIO) -> _Part:
        """Writes entries until the next would not fit."""
        start, end = (b"", b"") if self._as_text else (xml.URLSET_START, xml.URLSET_END)
        lastmod, priority = not self._output.no_lastmod, not self._output.no_priority
        part, lines = _Part(size=len(start) + len(end)), [start]
        with self.compressing(file) as sink:
            while entry := self._next:
                line = (
                    f"{entry.url}\n".encode()
                    if self._as_text
                    else xml.url_element(entry, lastmod=lastmod, priority=priority)
                )
                if self._splits and part.urls and not self._fits(part, entry, len(line)):
                    break
                part.urls, part.size, part.news = part.urls + 1, part.size + len(line), part.news + bool(entry.news)
                if lastmod and entry.modified and str(entry.modified) > (part.lastmod or ""):
                    part.lastmod = str(entry.modified)
                lines.append(line)
                if len(lines) == 200:
                    sink.write(b"".join(lines))
                    lines.clear()
                self._next = next(self._entries, None)
            sink.write(b"".join([*lines, end]))
        return part

    def _fits(self, part: _Part, entry: Entry, size: int) -> bool:
        too_much_news = entry.news and part.news == xml.MAX_NEWS
        return part.urls < self._output.urls_per_file and part.size + size <= xml.MAX_BYTES and not too_much_news


def _over_limits(part: _Part) -> bool:
    return part.urls > MAX_URLS or part.size > xml.MAX_BYTES or part.news > xml.MAX_NEWS


def _part_path(path: Path, number: str) -> Path:
    """sitemap.xml.gz gives sitemap-1.xml.gz."""
    ending = re.search(r"(?<=.)(\.[^.]+)?(\.gz)?$", path.name, re.I)
    cut = ending.start() if ending else len(path.name)
    return path.with_name(f"{path.name[:cut]}-{number}{path.name[cut:]}")


def _own_parts(path: Path) -> Iterator[Path]:
    """The files that the index now at `path` names, if named as we name parts. Others are not ours to remove."""
    pattern = re.escape(_part_path(path, "NUMBER").name).replace("NUMBER", "[0-9]+")
    with suppress(SitemapError):
        for item in read_file(path):
            if not item.is_part:
                return
            if re.fullmatch(pattern, name := part_name(item.loc)):
                yield path.with_name(name)
