"""Finds what is wrong with anyone's sitemap: in each file as a whole, and between entries and files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cached_property

from lxml import etree

from crawler.config.options import MAX_URLS
from crawler.dates import normalise_date
from crawler.sitemaps import xml
from crawler.sitemaps.check_elements import ElementChecker
from crawler.sitemaps.document import Document, Element, Item, SitemapError, feed_date_of
from crawler.sitemaps.problems import Problem, Reporter, Totals
from crawler.sitemaps.reader import Opener, part_name, part_source
from crawler.urls import robots
from crawler.urls.normalise import folder_of, origin_of, resolve
from storage.spool import UrlSpool, url_spool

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
    with url_spool() as spool:
        checker = _Checker(source, open_source, {} if final_urls is None else final_urls, named_by, spool, reporter)
        parts = checker.check_file(source, is_part=False)
        checker.check_parts(source, parts)
        checker.check_return_links()
    return reporter.totals


class _NestedIndex(Exception):
    pass


class _Checker:
    def __init__(
        self,
        first: str,
        open_source: Opener,
        final_urls: Mapping[str, str],
        named_by: str | None,
        spool: UrlSpool,
        reporter: Reporter,
    ) -> None:
        self._first = first
        self._open_source = open_source
        self._final_urls = final_urls
        self._named_by = named_by
        self._covered: str | None = None  # how the present file's URLs have to start, if that is known
        self._uncovered_origins: set[str] = set()  # that it has been warned of
        self._spool = spool
        self._reporter = reporter
        self._origins: list[str] = []
        self._news_files: set[str] = set()

    def check_file(self, source: str, *, is_part: bool) -> dict[str, int]:
        """Returns the URL of each part that the file names, with its line."""
        parts: dict[str, int] = {}
        with self._open_source(source) as file:
            self._reporter.move_to(source, 1)
            self._reporter.totals.files += 1
            self._covered = self._coverage(source)
            self._uncovered_origins = set()
            document = Document(file)
            try:
                self._check_items(document, parts, is_part)
            except _NestedIndex:
                self._reporter.error("this is an index named by an index, and indexes do not nest")
                return {}
            except SitemapError as error:
                self._reporter.error(str(error), error.line)
        for message in _file_errors(document):
            self._reporter.error(message, line=1)
        return parts

    def check_parts(self, index: str, parts: dict[str, int]) -> None:
        url_of_source = {} if "://" in index else {index: "the index"}
        for url, line in parts.items():
            source = part_source(index, url)
            self._reporter.move_to(index, line)
            self._check_place(url, index)
            try:
                if source in url_of_source:
                    raise SitemapError(
                        f"that file stands for {url_of_source[source]} already; check the index by its URL"
                    )
                url_of_source[source] = url
                self.check_file(source, is_part=True)
            except SitemapError as error:
                self._reporter.move_to(index, line)
                self._reporter.error(f"cannot read the part {source}: {error}")

    def check_return_links(self) -> None:
        for link in self._spool.one_way_links():
            self._reporter.move_to(link.file, link.line)
            if link.alternate_has_entry:
                self._reporter.error(
                    f"hreflang is not returned: {link.url} names {link.alternate}, which does not name it back"
                )
            elif origin_of(link.alternate) in self._origins:
                self._reporter.warn(f"the hreflang alternate {link.alternate} has no entry here to name it back")

    def _check_place(self, part: str, index: str) -> None:
        places = [index, self._final_urls[index]] if index in self._final_urls else []
        if not places or part.startswith(tuple(map(folder_of, places))):
            return
        if origin_of(part) in map(origin_of, places):
            self._reporter.warn(f"Google wants a part in or below its index's folder {folder_of(index)}: {part}")
        else:
            self._reporter.warn(f"a part on another host or scheme counts only if the owner of both submits it: {part}")

    def _check_items(self, document: Document, parts: dict[str, int], is_part: bool) -> None:
        """Adds to `parts` as it goes, so that those above a syntax error are still followed."""
        elements = ElementChecker(document, self._spool, self._reporter)
        count = 0
        for count, item in enumerate(document, 1):
            self._reporter.line = item.line
            if item.is_part and is_part:
                raise _NestedIndex
            if count == MAX_URLS + 1:
                self._reporter.error(f"there are more than {MAX_URLS:,} entries in this file")
            if document.is_feed:
                self._check_feed_item(item)
            url = self._check_item(item, None if document.is_feed else item.element, elements)
            if url and item.is_part:
                first_line = parts.setdefault(url, item.line)
                if first_line != item.line:
                    self._reporter.warn(f"duplicate of the part on line {first_line}")
        if count == 0 and not _is_for_news(document, self._reporter.file):
            self._reporter.error("it is empty, and a sitemap needs at least one entry", line=1)

    def _check_feed_item(self, item: Item) -> None:
        """Its date may have any form that `build` reads, as each kind of feed has its own."""
        if item.element is not None and (written := feed_date_of(item.element)):
            date = self._reporter.run(normalise_date, written, "the item's date: ")
            self._reporter.check_is_plausible("the item's date", date)

    def _check_item(self, item: Item, element: Element | None, elements: ElementChecker) -> str | None:
        """Returns its normalised URL, if it has one. `element` is its <url> or <sitemap>."""
        if element is not None and not elements.check_name(element, "sitemap" if item.is_part else "url"):
            return None
        url = self._reporter.check_url(item.loc)
        if url and not item.is_part:
            self._reporter.totals.urls += 1
            if element is not None and element.find("{*}news") is not None:
                self._news_files.add(self._reporter.file)
            self._check_duplicate(url, item.line)
            self._check_origin(url)
            self._check_coverage(url)
        if element is not None:
            elements.check_children(element, url)
        return url

    def _check_duplicate(self, url: str, line: int) -> None:
        """A news sitemap repeats URLs of the others."""
        earlier = self._spool.add(url, self._reporter.file, line)
        if earlier and (earlier.file in self._news_files) == (self._reporter.file in self._news_files):
            self._reporter.warn(f"duplicate of the entry at {earlier.file}:{earlier.line}: {url}")

    def _check_origin(self, url: str) -> None:
        origin = origin_of(url)
        if origin in self._origins or len(self._origins) == _MAX_ORIGINS:
            return
        if self._origins and not self._covered:
            self._warn_of_another_host(url, self._origins[0])
        self._origins.append(origin)

    def _coverage(self, source: str) -> str | None:
        """A sitemap covers its own folder, or its whole host if robots.txt names it or its index."""
        url = self._final_urls.get(source)
        if url is None:
            return None
        if self._named_by:
            return f"{self._named_by}/"
        root = f"{origin_of(url)}/"
        return root if folder_of(url) == root or self._is_named_by_robots else folder_of(url)

    @cached_property
    def _is_named_by_robots(self) -> bool:
        final_url = self._final_urls[self._first]
        robots_url = f"{origin_of(final_url)}/robots.txt"
        with suppress(SitemapError), self._open_source(robots_url) as file:
            named = {resolve(written, robots_url) for written in robots.sitemaps_in(file.read(robots.MAX_BYTES))}
            return self._first in named or final_url in named
        return False

    def _check_coverage(self, url: str) -> None:
        """Warns once for each host in a file."""
        if not self._covered or url.startswith(self._covered) or origin_of(url) in self._uncovered_origins:
            return
        self._uncovered_origins.add(origin_of(url))
        if origin_of(url) == origin_of(self._covered):
            self._reporter.warn(
                f"URLs outside the sitemap's folder {self._covered} count only if robots.txt names it, or it is "
                f"submitted: {url}"
            )
        else:
            self._warn_of_another_host(url, origin_of(self._covered))

    def _warn_of_another_host(self, url: str, own_origin: str) -> None:
        self._reporter.warn(
            f"mixed hosts: URLs on another host or scheme than {own_origin} count only if their own robots.txt "
            f"names this sitemap, or their owner submits it: {url}"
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
