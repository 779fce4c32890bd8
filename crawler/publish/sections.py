"""Which section each entry is written to, and the spool that holds each section's lines until all are known."""

import re
import tempfile
import unicodedata
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import chain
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

REST = ""
LEAST_IN_A_FOLDER = 20

_MAX_NAME = 40
_BATCH_BYTES = 1 << 15
_IN_MEMORY_BYTES = 4 << 20
_DECODER = msgspec.msgpack.Decoder(list[Line])


@dataclass
class _Section:
    batches: list[tuple[int, int]] = field(default_factory=list)  # the offset and length of each
    open: list[Line] = field(default_factory=list)
    open_bytes: int = 0


class LineSpool:
    """All sections share one temporary file, in batches."""

    def __init__(self) -> None:
        self._file = tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES)  # noqa: SIM115
        self._size = 0
        self._sections: dict[str, _Section] = defaultdict(_Section)

    @property
    def sections(self) -> list[str]:
        return sorted(self._sections)

    def add(self, name: str, line: Line) -> None:
        section = self._sections[name]
        section.open.append(line)
        section.open_bytes += len(line.text)
        if section.open_bytes >= _BATCH_BYTES:
            self._close_batch(section)

    def lines(self, name: str) -> Iterator[Line]:
        """A section's lines, in the order in which they were added."""
        return chain.from_iterable(self.batches(name))

    def batches(self, name: str) -> Iterator[list[Line]]:
        """The same lines, a few at a time."""
        section = self._sections.get(name, _Section())
        for offset, length in section.batches:
            self._file.seek(offset)
            yield _DECODER.decode(self._file.read(length))
        if section.open:
            yield section.open

    def close(self) -> None:
        self._file.close()

    def _close_batch(self, section: _Section) -> None:
        batch = msgspec.msgpack.encode(section.open)
        try:
            self._file.seek(self._size)
            self._file.write(batch)
            self._file.flush()
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}, in the temporary folder") from error
        section.batches.append((self._size, len(batch)))
        self._size += len(batch)
        section.open = []
        section.open_bytes = 0


class Sorter:
    def __init__(self, output: OutputOptions, form: Format, site_root: str | None, kept: Collection[str]) -> None:
        """A section in `kept` has been published, and stays however small it gets."""
        self._patterns = SectionPatterns(output.section)
        self.named = self._patterns.names
        self._split_by = output.split_by
        self._format = form
        self._site_root = site_root
        self._kept = kept
        self.sections_past_the_limit = 0

    def sort(self, entries: Iterable[CheckedEntry], spool: LineSpool, *, news_apart: bool) -> None:
        """Each section keeps the order of `entries`, on which its parts' ranges depend."""
        lines = self._lines(entries, news_apart)
        if self._split_by is None:
            for line in lines:
                spool.add(line.section, line)
            return
        with closing(LineSpool()) as unsorted:
            for line in lines:
                unsorted.add(REST, line)
            chosen = self._choose(line.candidate for line in unsorted.lines(REST) if line.candidate)
            for line in unsorted.lines(REST):
                spool.add(line.section or chosen.get(line.candidate, REST), line)

    def _lines(self, entries: Iterable[CheckedEntry], news_apart: bool) -> Iterator[Line]:
        for entry in entries:
            if news_apart and entry.news:
                article = CheckedEntry(entry.url, modified=entry.modified, news=entry.news)
                yield replace(self._format.line(article), section=NEWS_SECTION)
                entry = replace(entry, news=None)
            line = self._format.line(entry)
            if self.named:
                line.section = self._patterns.first_match(entry.url) or REST
            if self._split_by and line.section == REST:
                line.candidate = safe_name(self._language_or_folder(entry))
            yield line

    def _language_or_folder(self, entry: CheckedEntry) -> str:
        if self._split_by == SplitBy.LANGUAGE:
            return _language_of(entry) or ""
        path = entry.url.removeprefix(self._site_root) if self._site_root else split(entry.url)[1]
        folder, slash, _ = path_part(path)[1:].partition("/")
        return folder if slash else ""

    def _choose(self, candidates: Iterable[str]) -> dict[str, str]:
        """The section of each candidate that gets one. That is its own name, unless --section has it in capitals."""
        least = LEAST_IN_A_FOLDER if self._split_by == SplitBy.FOLDER else 1
        named = {name.lower(): name for name in self.named}
        names, eligible = commonest(candidates, least, first=self._kept, limit=MAX_SECTIONS - len(named))
        self.sections_past_the_limit = eligible - len(names)
        return {name: named.get(name, name) for name in names}


def _language_of(entry: CheckedEntry) -> str | None:
    own_tags = [tag for tag, url in (entry.alternate or {}).items() if url == entry.url]
    return next((tag for tag in [entry.lang, *own_tags] if tag and tag != "x-default"), None)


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
