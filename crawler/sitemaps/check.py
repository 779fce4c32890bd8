"""Finds what is wrong with anyone's sitemap: in each file as a whole, and between entries and files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property

from lxml import etree

from crawler.config.options import MAX_URLS
from crawler.dates import normalise_date
from crawler.sitemaps import xml
from crawler.sitemaps.check_elements import ElementChecker
from crawler.sitemaps.document import Document, Item, SitemapError, feed_date_of
from crawler.sitemaps.problems import Problem, Reporter, Totals
from crawler.sitemaps.reader import Opener, part_name, part_source
from crawler.urls import robots
from crawler.urls.normalise import folder_of, origin_of, resolve
from storage.spool import UrlSpool

_MAX_ORIGINS = 1000


def check_sitemap(
    source: str,
    open_source: Opener,
    report: Callable[[Problem], None],
    final_urls: Mapping[str, str] | None = None,
    named_by: str | None = None,
) -> Totals:
    """Checks a sitemap, or an index and its parts. Raises SitemapError only if `source` cannot be opened.

    `final_urls` tells where each file was found, once it is opened. Without it, no file's place is judged.
    `named_by` is a site whose robots.txt names `source`, which then covers that site from any host.
    """
    reporter = Reporter(report)
    with UrlSpool.open() as spool:
        checker = _Checker(source, open_source, {} if final_urls is None else final_urls, named_by, spool, reporter)
        checker.check_file(source)
        checker.check_parts()
        checker.check_return_links()
    return reporter.totals


@dataclass
class _Checker:
    source: str
    open_source: Opener
    final_urls: Mapping[str, str]
    named_by: str | None
    spool: UrlSpool
    reporter: Reporter
    parts: dict[str, int] = field(default_factory=dict)  # the line of each URL that `source` names as an index
    origins: list[str] = field(default_factory=list)  # of the entries
    warned_origins: set[str] = field(default_factory=set)
    news_files: set[str] = field(default_factory=set)
    covered: str | None = None  # how the present file's URLs have to start, if its place is known

    def check_file(self, name: str) -> None:
        with self.open_source(name) as file:
            self.reporter.move_to(name, 1)
            self.reporter.totals.files += 1
            self.covered = self._coverage(name)
            if self.covered:
                self.warned_origins.clear()
            document = Document(file)
            try:
                self._check_items(document)
            except SitemapError as error:
                self.reporter.error(str(error), error.line)
        for message in _file_errors(document):
            self.reporter.error(message, line=1)

    def check_parts(self) -> None:
        url_of_file = {} if "://" in self.source else {self.source: "the index"}
        for url, line in self.parts.items():
            part = part_source(self.source, url)
            self.reporter.move_to(self.source, line)
            self._check_place(url)
            try:
                if part in url_of_file:
                    raise SitemapError(f"that file stands for {url_of_file[part]} already; check the index by its URL")
                url_of_file[part] = url
                self.check_file(part)
            except SitemapError as error:
                self.reporter.error(f"cannot read the part {part}: {error}")

    def check_return_links(self) -> None:
        for file, line, url, alternate, alternate_has_entry in self.spool.one_way_links():
            self.reporter.move_to(file, line)
            if alternate_has_entry:
                self.reporter.error(f"hreflang is not returned: {url} names {alternate}, which does not name it back")
            elif origin_of(alternate) in self.origins:
                self.reporter.warn(f"the hreflang alternate {alternate} has no entry here to name it back")

    def _check_place(self, part: str) -> None:
        index = self.source
        places = [index, self.final_urls[index]] if index in self.final_urls else []
        if not places or part.startswith(tuple(map(folder_of, places))):
            return
        if origin_of(part) in map(origin_of, places):
            self.reporter.warn(f"Google wants a part in or below its index's folder {folder_of(index)}: {part}")
        else:
            self.reporter.warn(f"a part on another host or scheme counts only if the owner of both submits it: {part}")

    def _check_items(self, document: Document) -> None:
        elements = ElementChecker(document, self.spool, self.reporter)
        is_a_part = self.reporter.totals.files > 1
        count = 0
        for count, item in enumerate(document, 1):
            self.reporter.line = item.line
            if item.is_part and is_a_part:
                raise SitemapError("this is an index named by an index, and indexes do not nest")
            if count == MAX_URLS + 1:
                self.reporter.error(f"there are more than {MAX_URLS:,} entries in this file")
            if item.element is None or document.is_feed:
                self._check_feed_date(item)
                self._check_url(item)
            elif elements.check_name(item.element, "sitemap" if item.is_part else "url"):
                elements.check_children(item.element, self._check_url(item))
        if count == 0 and not _is_for_news(document, self.reporter.file):
            self.reporter.error("it is empty, and a sitemap needs at least one entry", line=1)

    def _check_feed_date(self, item: Item) -> None:
        """It may have any form that `build` reads, as each kind of feed has its own."""
        if item.element is not None and (written := feed_date_of(item.element)):
            date = self.reporter.run(normalise_date, written, "the item's date: ")
            self.reporter.check_is_plausible("the item's date", date)

    def _check_url(self, item: Item) -> str | None:
        """Returns the item's normalised URL, if it has one."""
        url = self.reporter.check_url(item.loc)
        if url and item.is_part:
            first_line = self.parts.setdefault(url, item.line)
            if first_line != item.line:
                self.reporter.warn(f"duplicate of the part on line {first_line}")
        elif url:
            self.reporter.totals.urls += 1
            self._check_duplicate(url, item)
            self._check_coverage(url)
        return url

    def _check_duplicate(self, url: str, item: Item) -> None:
        """A news sitemap repeats URLs of the others."""
        file = self.reporter.file
        if item.element is not None and item.element.find("{*}news") is not None:
            self.news_files.add(file)
        if earlier := self.spool.add(url, file, item.line):
            earlier_file, earlier_line = earlier
            if (earlier_file in self.news_files) == (file in self.news_files):
                self.reporter.warn(f"duplicate of the entry at {earlier_file}:{earlier_line}: {url}")

    def _coverage(self, name: str) -> str | None:
        """A sitemap covers its own folder, or its whole host if robots.txt names it or its index."""
        url = self.final_urls.get(name)
        if url is None:
            return None
        if self.named_by:
            return f"{self.named_by}/"
        root = f"{origin_of(url)}/"
        return root if folder_of(url) == root or self._is_named_by_robots else folder_of(url)

    @cached_property
    def _is_named_by_robots(self) -> bool:
        final_url = self.final_urls[self.source]
        robots_url = f"{origin_of(final_url)}/robots.txt"
        with suppress(SitemapError), self.open_source(robots_url) as file:
            named = {resolve(written, robots_url) for written in robots.sitemaps_in(file.read(robots.MAX_BYTES))}
            return self.source in named or final_url in named
        return False

    def _check_coverage(self, url: str) -> None:
        """Warns once for each host in a file. Files of no known place count as one, on the host of their first URL."""
        origin = origin_of(url)
        if origin not in self.origins:
            if len(self.origins) == _MAX_ORIGINS:
                return
            self.origins.append(origin)
        covered = self.covered or f"{self.origins[0]}/"
        if url.startswith(covered) or origin in self.warned_origins:
            return
        self.warned_origins.add(origin)
        if origin == origin_of(covered):
            self.reporter.warn(
                f"URLs outside the sitemap's folder {covered} count only if robots.txt names it, or it is "
                f"submitted: {url}"
            )
        else:
            self.reporter.warn(
                f"mixed hosts: URLs on another host or scheme than {origin_of(covered)} count only if their own "
                f"robots.txt names this sitemap, or their owner submits it: {url}"
            )


def _is_for_news(document: Document, file: str) -> bool:
    """Such a file is empty on a quiet weekend. Some generators declare every extension in every file."""
    if xml.EXTENSIONS["news"] not in document.namespaces:
        return False
    return xml.EXTENSIONS["video"] not in document.namespaces or "news" in part_name(file).lower()


def _file_errors(document: Document) -> Iterator[str]:
    if document.root and not document.is_feed and (namespace := etree.QName(document.root).namespace) != xml.SITEMAP:
        yield f"the namespace is {namespace or 'missing'}; it must be {xml.SITEMAP}"
    if document.size > xml.MAX_BYTES:
        yield f"it is more than {xml.MAX_BYTES:,} bytes uncompressed"
    if document.late_declaration:
        yield "the XML is malformed: there is white space before the <?xml declaration"
    if document.encoding not in ("utf-8", "utf8", "us-ascii"):
        yield f"its encoding is {document.encoding}, and a sitemap must be UTF-8"
