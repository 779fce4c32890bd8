"""Sitemaps from data, with no crawl."""

import sys
from collections.abc import Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import IO

from crawler.config.options import Options, OutputOptions
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.publish import guard
from crawler.sitemaps.base_url import check_base_url, completed
from crawler.sitemaps.code_pages import check_codec
from crawler.sitemaps.entry import EntryLike
from crawler.sitemaps.files import locked
from crawler.sitemaps.items import SitemapError
from crawler.sitemaps.merge import merged
from crawler.sitemaps.reader import Trail, open_file
from crawler.sitemaps.sources import SourceReader
from crawler.sitemaps.writer import Written, check_output, output_path, write_entries
from crawler.urls.normalise import is_url, without_credentials

_STANDARD_INPUT = "standard input"
_ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding NAME, such as windows-1252 or windows-1251"


def write_list(entries: Iterable[tuple[str, EntryLike]], output: OutputOptions) -> Written:
    check_output(output)
    with merged(entries) as checked, locked(output_path(output)):
        return write_entries(checked.entries, output)


def build(
    sources: Sequence[str],
    output: Options,
    observer: Observer,
    encoding: str | None = None,
    *,
    base_url: str | None = None,
) -> Written:
    """`-` is standard input. Without `encoding`, each list's own is detected."""
    check_output(output)
    if encoding is not None:
        check_codec(encoding)
    if base_url is not None:
        base_url = check_base_url(base_url)
    path = output_path(output)
    for source in sources:
        if is_url(source):
            raise UsageError(f"build reads files. Download {without_credentials(source)} first.")
        if path and path.resolve() == Path(source).resolve():
            raise UsageError(f"{source} is both the list and the output. Name another file with --output.")
    entries = _completed(_entries(sources, observer, encoding), base_url)
    with merged(entries) as checked, locked(path):
        if not output.force:
            guard.check_list(checked.urls, output, observer)
        return write_entries(checked.entries, output)


def _entries(sources: Sequence[str], observer: Observer, encoding: str | None) -> Iterator[tuple[str, EntryLike]]:
    reader = SourceReader(_open, observer, _refuse)
    for source in sources:
        name = _STANDARD_INPUT if source == "-" else source
        try:
            yield from ((position, entry) for _, position, entry in reader.read(name, encoding, _ENCODING_ADVICE))
        except SitemapError as error:
            _refuse((name,), error)


def _completed(entries: Iterable[tuple[str, EntryLike]], base_url: str | None) -> Iterator[tuple[str, EntryLike]]:
    for position, entry in entries:
        try:
            yield position, completed(entry, base_url)
        except (ValueError, RecursionError) as error:
            raise UsageError(f"{position}: {error}.") from None


def _open(name: str) -> AbstractContextManager[IO[bytes]]:
    return nullcontext(sys.stdin.buffer) if name == _STANDARD_INPUT else open_file(name)


def _refuse(trail: Trail, error: SitemapError) -> None:
    """`build` has no memory of what a part held."""
    named_by = f", a part of {trail[-2]}" if len(trail) > 1 else ""
    raise UsageError(f"Cannot read {trail[-1]}{named_by}: {error.with_line()}.") from None
