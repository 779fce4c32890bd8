"""Reads the sitemaps that an audit judges. Whatever is wrong with a file is stored, and stops nothing."""

import shutil
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, Any

from crawler.crawling.sources import opener
from crawler.dates import date_or_none
from crawler.lists.sources import entry_of_item
from crawler.net.sender import RequestSender
from crawler.sitemaps.check import check_sitemap
from crawler.sitemaps.document import Item, SitemapError
from crawler.sitemaps.problems import Problem, Severity
from crawler.sitemaps.reader import IndexWalk, Trail
from crawler.text import printable
from crawler.urls.normalise import origin_of, resolve, without_credentials
from crawler.urls.scope import Scope
from storage import audits
from storage.audits import FileError
from storage.database import Database
from storage.frontier import note_linked_as


def read_entries(db: Database, named: Sequence[str], scope: Scope, sender: RequestSender) -> bool:
    """Inside a transaction. They replace the stored ones. If no sitemap is `named`, the usual place is tried.

    Returns whether every file could be downloaded.
    """
    audits.clear(db)
    with tempfile.TemporaryDirectory() as folder:
        downloads = _Downloads(db, scope, sender, Path(folder))
        reader = _EntryReader(db, scope, downloads)
        for written in dict.fromkeys(named):
            reader.read(written, "it cannot be read")
        if not named:
            reader.read("/sitemap.xml", "no sitemap is named in robots.txt, and this one cannot be read")
    if audits.last_entry_number(db) and not audits.has_entry_on_the_site(db):
        _note_wrong_site(db, scope)
    return downloads.are_complete


def _note_wrong_site(db: Database, scope: Scope) -> None:
    first = audits.entry(db, 1)
    other = origin_of(first.url)
    message = (
        f"no entry is on {scope.published_root}; the first is on {other}. If the site is published there, add "
        f"--public-url {other}. If that is the site to audit, give its URL before the sitemap's"
    )
    audits.add_error(db, FileError(first.file, first.line, message))


class _Downloads:
    """Each file is read twice, strictly for its errors and tolerantly for its entries, but is fetched once."""

    def __init__(self, db: Database, scope: Scope, sender: RequestSender, folder: Path) -> None:
        self._db = db
        self._scope = replace(scope, strip_params=frozenset(), drop_query=False, volatile_ids=())
        self._download = opener(sender, scope.site)
        self._folder = folder
        self._results: dict[str, Path | SitemapError] = {}

    @property
    def are_complete(self) -> bool:
        return not any(isinstance(result, SitemapError) for result in self._results.values())

    def open(self, url: str) -> IO[bytes]:
        if url not in self._results:
            self._results[url] = self._save(url)
        result = self._results[url]
        if isinstance(result, SitemapError):
            raise result
        return result.open("rb")

    def _save(self, url: str) -> Path | SitemapError:
        path = self._folder / str(len(self._results))
        try:
            with self._download(self._on_the_crawled_site(url)) as source, path.open("wb") as copy:
                shutil.copyfileobj(source, copy)
        except SitemapError as error:
            return error
        audits.add_file(self._db, url)
        return path

    def _on_the_crawled_site(self, url: str) -> str:
        """A build's index names its parts as they will be published."""
        path = self._scope.path_of(url) if self._scope.public_url else None
        return self._scope.site + path if path else url


class _EntryReader:
    def __init__(self, db: Database, scope: Scope, downloads: _Downloads) -> None:
        self._db = db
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

    def _add(self, item: Item, file: str) -> None:
        entry = entry_of_item(item, file)
        fields: Mapping[str, Any] = entry if isinstance(entry, Mapping) else {"url": entry}
        if url := resolve(fields["url"]):
            lastmod = date_or_none(fields.get("modified"))
            fragment = printable(fields["url"].partition("#")[2][:200])
            written = f"{url}#{fragment}" if fragment else url
            path = self._scope.path_of(url)
            audits.add_entry(self._db, written, path, lastmod, file, item.line)
            if path and (spelling := self._scope.spelling_of(fields["url"])):
                note_linked_as(self._db, path, spelling)

    def _note_problem(self, problem: Problem) -> None:
        if problem.severity is Severity.ERROR:
            self._note(problem.file, problem.line, problem.message)

    def _note_dead_part(self, trail: Trail, error: SitemapError) -> None:
        is_below_a_nested_index = len(trail) > 2  # where the check does not go
        if is_below_a_nested_index:
            self._note(trail[-1], error.line or 0, f"it cannot be read: {error}")

    def _note(self, file: str, line: int, message: str) -> None:
        audits.add_error(self._db, FileError(file, line, printable(message)))
