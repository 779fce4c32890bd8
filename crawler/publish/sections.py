"""Which section each entry is written to, and the spool that holds each section's lines until all are known."""

import os
import re
import tempfile
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from functools import lru_cache
from urllib.parse import unquote

import msgspec
from msgspec.structs import replace

from crawler.config.options import OutputOptions
from crawler.config.sections import MAX_SECTIONS, NEWS_SECTION, SectionPatterns, SplitBy
from crawler.publish.parts import Format, Line
from crawler.sitemaps.entry import CheckedEntry
from crawler.urls.normalise import split
from crawler.urls.parameters import path_part
from storage.spool import commonest

REST = ""  # the section of the URLs that are in no other
LEAST_IN_A_FOLDER = 20

_MAX_NAME = 40
_WAITING_BYTES = 1 << 20
_IN_MEMORY_BYTES = 4 << 20
_DECODER = msgspec.msgpack.Decoder(list[Line])


class LineSpool:
    """All sections share one temporary file, in batches."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._batches: dict[str, list[tuple[int, int]]] = defaultdict(list)  # the offset and length of each
        self._waiting: dict[str, list[Line]] = defaultdict(list)
        self._waiting_bytes = 0

    @property
    def sections(self) -> list[str]:
        return sorted({*self._batches, *self._waiting})

    def add(self, section: str, line: Line) -> None:
        self._waiting[section].append(line)
        self._waiting_bytes += len(line.text)
        if self._waiting_bytes >= _WAITING_BYTES:
            self._save_waiting()

    def lines(self, section: str) -> Iterator[Line]:
        """In the order in which they were added."""
        for offset, length in self._batches.get(section, ()):
            self._file.seek(offset)
            yield from _DECODER.decode(self._file.read(length))
        yield from self._waiting.get(section, ())

    def close(self) -> None:
        self._file.close()

    def _save_waiting(self) -> None:
        try:
            for section, lines in self._waiting.items():
                offset = self._file.seek(0, os.SEEK_END)
                length = self._file.write(msgspec.msgpack.encode(lines))
                self._batches[section].append((offset, length))
            self._file.flush()
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}, in the temporary folder") from error
        self._waiting.clear()
        self._waiting_bytes = 0


def lines_of(
    entries: Iterable[CheckedEntry], output: OutputOptions, site_root: str | None, *, news_apart: bool
) -> Iterator[Line]:
    form = Format(output)
    patterns = SectionPatterns(output.section)
    for entry in entries:
        if news_apart and entry.news:
            article = CheckedEntry(entry.url, modified=entry.modified, news=entry.news)
            yield replace(form.line(article), section=NEWS_SECTION)
            entry = replace(entry, news=None)
        line = form.line(entry)
        line.section = patterns.first_match(entry.url) or REST
        if output.split_by and line.section == REST:
            by_language = output.split_by == SplitBy.LANGUAGE
            line.candidate = safe_name(_language_of(entry) if by_language else _folder_of(entry.url, site_root))
        yield line


def sort_into(spool: LineSpool, lines: Iterable[Line], output: OutputOptions, kept: Collection[str]) -> int:
    """Returns how many sections are past the limit. One in `kept` has been published, and stays however small it gets.

    Each section keeps the order of `lines`, on which its parts' ranges depend.
    """
    if output.split_by is None:
        for line in lines:
            spool.add(line.section, line)
        return 0
    named = {name.lower(): name for name in SectionPatterns(output.section).names}
    least = LEAST_IN_A_FOLDER if output.split_by == SplitBy.FOLDER else 1
    with closing(LineSpool()) as unsorted:
        for line in lines:
            unsorted.add(REST, line)
        candidates = (line.candidate for line in unsorted.lines(REST) if line.candidate)
        chosen, eligible = commonest(candidates, least, first=kept, limit=MAX_SECTIONS - len(named))
        sections = {name: named.get(name, name) for name in chosen}  # --section may have the name in capitals
        for line in unsorted.lines(REST):
            spool.add(line.section or sections.get(line.candidate, REST), line)
    return eligible - len(chosen)


def _language_of(entry: CheckedEntry) -> str:
    own_tags = [tag for tag, url in (entry.alternate or {}).items() if url == entry.url]
    return next((tag for tag in [entry.lang, *own_tags] if tag and tag != "x-default"), "")


def _folder_of(url: str, site_root: str | None) -> str:
    path = url.removeprefix(site_root) if site_root else split(url)[1]
    folder, slash, _ = path_part(path)[1:].partition("/")
    return folder if slash else ""


@lru_cache(maxsize=4096)
def safe_name(text: str) -> str:
    """Only small ASCII letters, digits and hyphens, whatever the site calls it."""
    decomposed = unicodedata.normalize("NFKD", unquote(text).casefold())
    plain = "".join(character for character in decomposed if not unicodedata.combining(character))
    name = re.sub("[^a-z0-9]+", "-", plain).strip("-")
    says_it_all = name and plain.isascii() and len(name) <= _MAX_NAME and name != NEWS_SECTION
    if says_it_all or not text:
        return name
    return f"{name[:_MAX_NAME].strip('-') or 'x'}-{zlib.crc32(plain.encode(errors='replace')):08x}"
