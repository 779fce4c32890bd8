"""The jobs that need no crawl: writing a sitemap from lists, and checking one."""

import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from functools import partial
from pathlib import Path
from typing import IO

from crawler.config.given import checked
from crawler.config.options import Options
from crawler.config.values import BASE_URL, is_bucket
from crawler.dates import is_too_early
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.lists.columns import old_url_columns, page_columns
from crawler.lists.merge import completed, merged
from crawler.lists.reader import ListReader
from crawler.lists.sources import SourceReader
from crawler.publish.destination import check_output, held_destination
from crawler.publish.writer import Written, write_entries
from crawler.sitemaps.document import SitemapError
from crawler.sitemaps.entry import CheckedEntry, EntryLike
from crawler.sitemaps.problems import Problem, Totals
from crawler.sitemaps.reader import Opener, Trail, open_file
from crawler.text import plural
from crawler.urls.normalise import is_url, origin_of, resolve, without_credentials

_STANDARD_INPUT = "standard input"
_ENCODING_ADVICE = "Save it as UTF-8, or name its encoding with --encoding NAME, such as windows-1252 or windows-1251"


def build(
    sources: Sequence[str],
    output: Options,
    observer: Observer,
    encoding: str | None = None,
    base_url: str | None = None,
) -> Written:
    """`-` is standard input. Without `encoding`, each list's own is detected."""
    from crawler.publish import guard  # slow to load, and `check` does not need it

    check_output(output)
    if base_url is not None:
        base_url = checked("--base-url", BASE_URL, base_url) + "/"  # it is a folder
    for source in sources:
        if is_url(source):
            raise UsageError(f"build reads files. Download {without_credentials(source)} first.")
        if output.place != "-" and Path(output.place).resolve() == Path(source).resolve():
            raise UsageError(f"{source} is both the list and the output. Name another file with --output.")
    given = (entry for source in sources for entry in read_whole(source, open_file, observer, encoding))
    complete = partial(completed, base_url=base_url)
    with merged(given, complete) as (entries, urls), held_destination(output) as destination:
        if destination and not output.force:
            guard.check_list(urls, destination, output, observer)
        return write_entries(_without_early_dates(entries, observer), output, destination)


def check_source(source: str, options: Options, report: Callable[[Problem], None]) -> Totals:
    """Checks a sitemap from a file or a URL."""
    from crawler.fetch.files import opener  # these are slow to load, and `build` needs none
    from crawler.net.sender import RequestSender
    from crawler.sitemaps.check import check_sitemap

    if is_bucket(source):
        raise UsageError("check reads no bucket. Give the URL at which the sitemap is served.")
    url = resolve(source) if is_url(source) else None
    final_urls: dict[str, str] = {}
    try:
        with closing(RequestSender(options, [source])) as sender:
            open_source = opener(sender, origin_of(url) if url else None, final_urls)
            return check_sitemap(url or source, open_source, report, final_urls)
    except SitemapError as error:
        raise UsageError(f"Cannot read {without_credentials(source)}: {error}.") from None


def _without_early_dates(entries: Iterable[CheckedEntry], observer: Observer) -> Iterator[CheckedEntry]:
    left_out = 0
    for entry in entries:
        if is_too_early(entry.modified):
            entry.modified = None
            left_out += 1
        yield entry
    if left_out:
        observer.warn(f"Left out the lastmod of {plural(left_out, 'URL')}, as Google refuses a date before 1970.")


def name_of(source: str) -> str:
    return _STANDARD_INPUT if source == "-" else source


def read_whole(
    source: str, open_source: Opener, observer: Observer, encoding: str | None, *, prefers_old: bool = False
) -> Iterator[tuple[str, EntryLike]]:
    """Each unchecked entry with its position. Raises UsageError if any part is unreadable.

    `-` is standard input. Of a table of redirects, `prefers_old` takes the old URLs.
    """

    def open_any(name: str) -> AbstractContextManager[IO[bytes]]:
        return nullcontext(sys.stdin.buffer) if name == _STANDARD_INPUT else open_source(name)

    try:
        "".encode("utf-8" if encoding is None else encoding)
    except (LookupError, ValueError):
        examples = "utf-8, windows-1251 or shift_jis"
        raise UsageError(f"--encoding is {encoding!r}, not a text encoding such as {examples}.") from None
    lists = ListReader(encoding, _ENCODING_ADVICE, old_url_columns if prefers_old else page_columns)
    try:
        for _, position, entry in SourceReader(open_any, observer, _refuse, lists).read(name_of(source)):
            yield position, entry
    except SitemapError as error:
        _refuse((name_of(source),), error)


def _refuse(trail: Trail, error: SitemapError) -> None:
    """A part that cannot be read is an error, as nothing remembers what it held."""
    named_by = f", a part of {without_credentials(trail[-2])}" if len(trail) > 1 else ""
    raise UsageError(f"Cannot read {without_credentials(trail[-1])}{named_by}: {error.with_line()}.") from None
