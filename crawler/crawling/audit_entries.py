"""Reads the sitemaps that an audit judges. Whatever is wrong with a file is stored, and stops nothing."""

import shutil
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from crawler.config.options import Options
from crawler.crawling.start import Start
from crawler.dates import date_or_none
from crawler.errors import CrawlFailed
from crawler.fetch.files import download_robots, opener
from crawler.lists.sources import entry_of_item
from crawler.net.sender import RequestSender
from crawler.sitemaps.check import check_sitemap
from crawler.sitemaps.document import Item, SitemapError
from crawler.sitemaps.problems import Problem, Severity
from crawler.sitemaps.reader import IndexWalk, Trail
from crawler.text import printable
from crawler.urls.normalise import origin_of, resolve, without_credentials
from crawler.urls.robots import sitemaps_in
from crawler.urls.scope import Scope
from storage.audits import AuditedSitemaps, FileError, SitemapEntry
from storage.spool import RecordSpool


def read_sitemaps(start: Start, options: Options, scope: Scope, sender: RequestSender) -> AuditedSitemaps:
    """Those that were given, or else those of robots.txt, or else the one at the usual place."""
    named = start.sitemaps or _named_by_robots(start, options, sender)
    with tempfile.TemporaryDirectory() as folder:
        downloads = _Downloads(scope, sender, Path(folder))
        reader = _EntryReader(scope, downloads)
        for written in dict.fromkeys(named):
            reader.read(written, "it cannot be read")
        if not named:
            reader.read("/sitemap.xml", "no sitemap is named in robots.txt, and this one cannot be read")
    reader.check_site()
    files = [url for url, result in downloads.results.items() if isinstance(result, Path)]
    return AuditedSitemaps(files, reader.errors, reader.entries, is_complete=len(files) == len(downloads.results))


def _named_by_robots(start: Start, options: Options, sender: RequestSender) -> list[str]:
    file = start.robots.file
    if options.ignore_robots:  # which is about its rules, and is also the way past one that fails
        with suppress(CrawlFailed):
            file = download_robots(start.site, sender) or b""
    return sitemaps_in(file)


class _Downloads:
    """Each file is read twice, strictly for its errors and tolerantly for its entries, but is fetched once."""

    def __init__(self, scope: Scope, sender: RequestSender, folder: Path) -> None:
        self.results: dict[str, Path | SitemapError] = {}
        self._scope = scope._replace(strip_params=frozenset(), drop_query=False, volatile_ids=())
        self._download = opener(sender, scope.site)
        self._folder = folder

    def open(self, url: str) -> IO[bytes]:
        if url not in self.results:
            self.results[url] = self._save(url)
        result = self.results[url]
        if isinstance(result, SitemapError):
            raise result
        return result.open("rb")

    def _save(self, url: str) -> Path | SitemapError:
        path = self._folder / str(len(self.results))
        try:
            with self._download(self._on_the_crawled_site(url)) as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        except SitemapError as error:
            return error
        return path

    def _on_the_crawled_site(self, url: str) -> str:
        """A build's index names its parts as they will be published."""
        path = self._scope.path_of(url) if self._scope.public_url else None
        return self._scope.site + path if path else url


class _EntryReader:
    def __init__(self, scope: Scope, downloads: _Downloads) -> None:
        self.errors: RecordSpool[FileError] = RecordSpool()
        self.entries: RecordSpool[SitemapEntry] = RecordSpool()
        self._first: SitemapEntry | None = None
        self._has_entry_on_the_site = False
        self._scope = scope
        self._downloads = downloads

    def read(self, written: str, if_unreadable: str) -> None:
        url = resolve(written, self._scope.site + "/", keep_escapes=True)
        if url is None:
            shown = without_credentials(written)[:200]
            self._note(f"{self._scope.site}/robots.txt", 0, f"its sitemap {shown} is no http(s) URL")
            return
        try:
            check_sitemap(url, self._downloads.open, self._note_problem)
        except SitemapError as error:
            self._note(url, 0, f"{if_unreadable}: {error}")
            return
        with suppress(SitemapError):  # which the check has met too
            for trail, item in IndexWalk(self._downloads.open, self._note_dead_part).items(url):
                self._add(item, trail[-1])

    def check_site(self) -> None:
        if self._first and not self._has_entry_on_the_site:
            other = origin_of(self._first.url)
            message = (
                f"no entry is on {self._scope.published_root}; the first is on {other}. If the site is published "
                f"there, add --public-url {other}. If that is the site to audit, give its URL before the sitemap's"
            )
            self._note(self._first.file, self._first.line, message)

    def _add(self, item: Item, file: str) -> None:
        entry = entry_of_item(item, file)
        fields: Mapping[str, Any] = entry if isinstance(entry, Mapping) else {"url": entry}
        if url := resolve(fields["url"]):
            lastmod = date_or_none(fields.get("modified"))
            fragment = printable(fields["url"].partition("#")[2][:200])
            written = f"{url}#{fragment}" if fragment else url
            path = self._scope.path_of(url)
            spelling = self._scope.spelling_of(fields["url"])
            found = SitemapEntry(written, path, spelling, lastmod, file, item.line, self._alternates(fields))
            self.entries.add(found)
            self._first = self._first or found
            self._has_entry_on_the_site |= path is not None

    def _alternates(self, fields: Mapping[str, Any]) -> dict[str, str]:
        urls = {tag[:40]: resolve(written) for tag, written in fields.get("alternate", {}).items()}
        return {tag: self._scope.path_of(url) or url for tag, url in urls.items() if url}

    def _note_problem(self, problem: Problem) -> None:
        if problem.severity is Severity.ERROR:
            self._note(problem.file, problem.line, problem.message)

    def _note_dead_part(self, trail: Trail, error: SitemapError) -> None:
        is_below_a_nested_index = len(trail) > 2  # where the check does not go
        if is_below_a_nested_index:
            self._note(trail[-1], error.line or 0, f"it cannot be read: {error}")

    def _note(self, file: str, line: int, message: str) -> None:
        self.errors.add(FileError(file, line, printable(message)))
