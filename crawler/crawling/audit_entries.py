"""Reads the sitemaps that an audit judges. Whatever is wrong with a file is stored, and stops nothing."""

import io
import shutil
import tempfile
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import IO

from crawler.crawling.plan import Run
from crawler.crawling.start import Start
from crawler.dates import date_or_none
from crawler.errors import CrawlFailed, UsageError
from crawler.events import Observer
from crawler.fetch.files import download_robots, opener
from crawler.lists.merge import page_url
from crawler.lists.sources import SourceReader, entry_of_item, fields_of, is_xml
from crawler.net.sender import RequestSender
from crawler.sitemaps.check import check_sitemap
from crawler.sitemaps.document import SitemapError
from crawler.sitemaps.entry import EntryLike, WholeGroup
from crawler.sitemaps.problems import Problem, Severity
from crawler.sitemaps.reader import IndexWalk, Trail, is_sitemap, open_file
from crawler.text import printable
from crawler.urls.normalise import is_url, normalised, origin_of, resolve, split, without_credentials
from crawler.urls.robots import GOOGLEBOT, Robots, rules_for, sitemaps_in
from crawler.urls.scope import Scope
from storage.audits import AuditedSitemaps, FileProblem, SitemapEntry
from storage.spool import RecordSpool


def read_sitemaps(run: Run, start: Start, scope: Scope) -> AuditedSitemaps:
    """Those that were given, or else those of robots.txt, or else the one at the usual place."""
    options = run.options
    with tempfile.TemporaryDirectory() as folder:
        files = _Files(scope, run.dispatcher.sender, Path(folder))
        if not options.ignore_robots:  # which is about its rules, and is also the way past one that fails
            files.robots[start.site] = start.robots.file
        reader = _EntryReader(scope, files, run.observer)
        for url in dict.fromkeys(start.sitemaps):
            files.are_published = origin_of(url) != scope.site
            reader.read(url)
        for file in options.sitemap_file:
            require_readable(file)
            reader.read_from_disk(file)
        if not start.sitemaps and not options.sitemap_file:
            reader.read_the_sites_own(start.root_folders[0])
        if not options.ignore_robots:
            reader.check_robots()
    reader.check_site()
    return AuditedSitemaps(list(files.read), reader.problems, reader.entries, is_complete=not files.unreadable)


def site_of_file(file: str) -> str | None:
    """The root of the first URL in a sitemap or list on disk. Raises UsageError if a dead part is why there is none."""
    dead_parts: dict[Trail, SitemapError] = {}
    with suppress(SitemapError):  # which the audit reports
        for _, _, entry in SourceReader(open_file, Observer(), dead_parts.__setitem__).read(file):
            if url := resolve(str(fields_of(entry).get("url"))):
                return f"{origin_of(url)}/"
    for trail, error in dead_parts.items():
        raise UsageError(f"Cannot read {trail[-1]}, a part of {file}: {error.with_line()}.")
    return None


def require_readable(file: str) -> None:
    try:
        open_file(file).close()
    except SitemapError as error:
        raise UsageError(f"Cannot read {file}: {error}.") from None


class _Files:
    """Each is read twice, strictly for its errors and tolerantly for its entries, but is fetched once."""

    def __init__(self, scope: Scope, sender: RequestSender, folder: Path) -> None:
        self.read: dict[str, Path] = {}
        self.unreadable: dict[str, SitemapError] = {}
        self.final_urls: dict[str, str] = {}  # by the URL that was asked for
        self.robots: dict[str, bytes] = {}  # by origin
        self.are_published = False  # or else the site's own files name each other as they will be published
        self._scope = scope._replace(strip_params=frozenset(), drop_query=False, volatile_ids=())
        self._sender = sender
        self._download = opener(sender, scope.site, self.final_urls)
        self._folder = folder

    def open(self, name: str) -> IO[bytes]:
        if is_url(name) and split(name)[1] == "/robots.txt":
            return io.BytesIO(self.robots_of(origin_of(name)))
        if name in self.unreadable:
            raise self.unreadable[name]
        if name not in self.read:
            copy = self._folder / str(len(self.read))
            is_on_staging = self._scope.public_url and is_url(name) and not self.are_published
            path = self._scope.path_of(name) if is_on_staging else None
            try:
                with self._download(self._scope.site + path if path else name) as source, copy.open("wb") as target:
                    shutil.copyfileobj(source, target)
            except SitemapError as error:
                self.unreadable[name] = error
                raise
            self.read[name] = copy
        return self.read[name].open("rb")

    def is_there(self, url: str) -> bool:
        """For a guess. If it is wrong, it is forgotten."""
        try:
            if is_sitemap(self.open(url)):
                return True
        except SitemapError as error:
            if str(error).startswith("HTTP 5"):  # a generator that fails
                return True
        for results in (self.read, self.unreadable, self.final_urls):
            results.pop(url, None)
        return False

    def robots_of(self, origin: str) -> bytes:
        if origin not in self.robots:
            self.robots[origin] = b""
            with suppress(CrawlFailed):
                self.robots[origin] = download_robots(origin, self._scope.site, self._sender) or b""
        return self.robots[origin]


class _EntryReader:
    def __init__(self, scope: Scope, files: _Files, observer: Observer) -> None:
        self.problems: RecordSpool[FileProblem] = RecordSpool()
        self.entries: RecordSpool[SitemapEntry] = RecordSpool()
        self._first: SitemapEntry | None = None
        self._has_entry_on_the_site = False
        self._scope = scope
        self._files = files
        self._observer = observer

    def read_from_disk(self, file: str) -> None:
        """A list is no sitemap, and is not held to the protocol."""
        with self._files.open(file) as opened:
            if is_xml(opened):
                self.read(file)
                return
        position = None
        for _, position, entry in SourceReader(open_file, self._observer, on_dead_part=lambda *_: None).read(file):
            url = page_url(entry, position, self._scope.site)
            number = position.rpartition(" ")[2]  # of its line, row or item
            self._add({**fields_of(entry), "url": url}, file, int(number) if number.isdecimal() else 0)
        if position is None:
            raise UsageError(f"{file} holds no URL.")

    def read_the_sites_own(self, folder: str) -> None:
        site = self._scope.site
        for written, url in self._named_by_robots.items():
            if not is_url(written) or not resolve(written):
                shown = without_credentials(written)[:200]
                self._note(f"{site}/robots.txt", 0, f"the Sitemap line {shown} is not an absolute http(s) URL")
            if url:
                self.read(url)
        if not self._named_by_robots:
            in_the_folder = f"{site}{folder}sitemap.xml"
            url = in_the_folder if folder != "/" and self._files.is_there(in_the_folder) else f"{site}/sitemap.xml"
            self.read(url, "no sitemap is named in robots.txt, and this one cannot be read")

    def check_robots(self) -> None:
        @cache
        def rules_of(origin: str) -> Robots:
            return Robots(rules_for(self._files.robots_of(origin), GOOGLEBOT))

        for asked, final_url in self._files.final_urls.items():
            for url in dict.fromkeys([asked, final_url]):
                origin, path = split(normalised(url))
                if rule := rules_of(origin).rule_against(path):
                    self._note(url, 0, f"Google never reads it, as robots.txt forbids that ({rule[:200]})")

    def check_site(self) -> None:
        if self._first and not self._has_entry_on_the_site:
            root = self._scope.published_root
            other = origin_of(self._first.url)
            self._note(self._first.file, self._first.line, f"no entry is on {root}; the first is on {other}")
            self._observer.warn(
                f"If the site is published on {other}, add --public-url {other}. "
                "If that is the site to audit, give its URL before the sitemap's."
            )

    def read(self, source: str, if_unreadable: str = "it cannot be read") -> None:
        final_urls = None if self._scope.public_url else self._files.final_urls  # a staging site is not their place
        named_by = self._scope.site if source in self._named_by_robots.values() else None
        try:
            check_sitemap(source, self._files.open, self._note_problem, final_urls, named_by)
        except SitemapError as error:
            self._note(source, 0, f"{if_unreadable}: {error}")
            return
        with suppress(SitemapError):  # which the check has met too
            for trail, item in IndexWalk(self._files.open, self._note_dead_part).items(source):
                self._add(entry_of_item(item, trail[-1]), trail[-1], item.line)

    @cached_property
    def _named_by_robots(self) -> dict[str, str | None]:
        """Each Sitemap line as it is written, with the URL that it means."""
        site = self._scope.site
        return {line: resolve(line, f"{site}/", keep_escapes=True) for line in sitemaps_in(self._files.robots_of(site))}

    def _add(self, entry: EntryLike, file: str, line: int) -> None:
        fields = fields_of(entry)
        url = resolve(fields["url"])
        if not url:
            return
        lastmod = date_or_none(str(fields.get("modified") or ""))
        fragment = printable(fields["url"].partition("#")[2][:200])
        path = self._scope.path_of(url)
        spelling = self._scope.spelling_of(fields["url"])
        group = fields["alternate"] if isinstance(fields.get("alternate"), WholeGroup) else {}
        urls = {tag[:40]: resolve(written) for tag, written in group.items() if isinstance(written, str)}
        alternates = {tag: self._scope.path_of(other) or other for tag, other in urls.items() if other}
        found = SitemapEntry(f"{url}#{fragment}" if fragment else url, path, spelling, lastmod, file, line, alternates)
        self.entries.add(found)
        self._first = self._first or found
        self._has_entry_on_the_site |= path is not None

    def _note_problem(self, problem: Problem) -> None:
        self._note(problem.file, problem.line, problem.message, problem.severity)

    def _note_dead_part(self, trail: Trail, error: SitemapError) -> None:
        is_below_a_nested_index = len(trail) > 2  # where the check does not go
        if is_below_a_nested_index:
            self._note(trail[-1], error.line or 0, f"it cannot be read: {error}")

    def _note(self, file: str, line: int, message: str, severity: Severity = Severity.ERROR) -> None:
        self.problems.add(FileProblem(file, line, printable(message), severity))
