"""Finds what is wrong with anyone's sitemap. An error breaks the protocol; a warning is legal but likely to mislead."""

import re
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from lxml import etree

from crawler.config.options import MAX_URLS
from crawler.dates import normalise_date, to_seconds
from crawler.sitemaps import fields, xml
from crawler.sitemaps.reader import Document, Element, Item, Opener, SitemapError, part_source, texts_in
from crawler.sitemaps.structure import faults_in
from crawler.urls.normalise import origin_of
from storage.spool import UrlSpool, url_spool

ERROR, WARNING = "error", "warning"

_W3C_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d))?", re.ASCII)
_DECIMAL = re.compile(r"\+?(\d+\.?\d*|\.\d+)", re.ASCII)
_ILLEGAL_IN_URL = re.compile(r'[\0- "<>\\^`{|}\x7f]|%(?![0-9A-Fa-f]{2})')
_WELL_FORMED_URL = re.compile(r"https?://[^/?#@]+([/?#].*)?", re.I | re.S)


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    level: str
    message: str


@dataclass
class Totals:
    files: int = 0
    urls: int = 0
    errors: int = 0
    warnings: int = 0


def check_sitemap(source: str, open_source: Opener, report: Callable[[Problem], None]) -> Totals:
    """Checks a sitemap, or an index and its parts. Raises SitemapError only if `source` cannot be opened."""
    with url_spool() as spool:
        checker = _Checker(spool, report)
        with open_source(source) as file:
            parts = checker.check_file(source, Document(file), is_part=False)
        opened: dict[str, str] = {}
        for line, loc in parts:
            part = part_source(source, loc)
            try:
                if opened.setdefault(part, loc) != loc:
                    raise SitemapError(f"that file stands for {opened[part]} already; check the index by its URL")
                with open_source(part) as file:
                    checker.check_file(part, Document(file), is_part=True)
            except SitemapError as error:
                checker.note(ERROR, f"cannot read the part {part}: {error}", line, source)
        checker.check_returns()
        return checker.totals


class _Checker:
    def __init__(self, spool: UrlSpool, report: Callable[[Problem], None]) -> None:
        self._spool, self._report = spool, report
        self._file, self._line = "", 1
        self._origins: list[str] = []
        self._news = 0
        self.totals = Totals()

    def note(self, level: str, message: str, line: int | None = None, file: str | None = None) -> None:
        self.totals.errors += level == ERROR
        self.totals.warnings += level == WARNING
        self._report(Problem(file or self._file, line or self._line, level, message))

    def check_file(self, name: str, document: Document, is_part: bool) -> list[tuple[int, str]]:
        """Returns the line and URL of each part that the file names."""
        self._file, self._line, self._news, count = name, 1, 0, 0
        self.totals.files += 1
        parts: dict[str, int] = {}
        try:
            for count, item in enumerate(document, 1):
                self._line = item.line
                if item.is_part and is_part:
                    self.note(ERROR, "this is an index named by an index, and indexes do not nest")
                    return []
                if count == MAX_URLS + 1:
                    self.note(ERROR, f"there are more than {MAX_URLS:,} entries in this file")
                url = self._check_item(item, document)
                if url and item.is_part and parts.setdefault(url, item.line) != item.line:
                    self.note(WARNING, f"duplicate of the part on line {parts[url]}")
            if not count:
                self.note(ERROR, "it is empty, and a sitemap needs at least one entry", 1)
        except SitemapError as error:
            self.note(ERROR, str(error), error.line)
        for message in _file_errors(document):
            self.note(ERROR, message, 1)
        return [(line, url) for url, line in parts.items()]

    def check_returns(self) -> None:
        for file, line, url, alternate, has_entry in self._spool.unreturned():
            if has_entry:
                self.note(
                    ERROR, f"hreflang is not returned: {url} names {alternate}, which does not name it back", line, file
                )
            elif origin_of(alternate) in self._origins:
                self.note(WARNING, f"the hreflang alternate {alternate} has no entry here to name it back", line, file)

    def _check_item(self, item: Item, document: Document) -> str | None:
        element = item.element
        if element is not None:
            expected, name = "sitemap" if item.is_part else "url", etree.QName(element)
            if name.namespace != etree.QName(document.root or "").namespace or name.localname != expected:
                self.note(ERROR, f"<{name.localname}> stands where <{expected}> should")
                return None
        url = self._check_url(item.loc)
        if url and not item.is_part:
            self.totals.urls += 1
            if first := self._spool.add(url, self._file, item.line):
                self.note(WARNING, f"duplicate of the entry at {first[0]}:{first[1]}: {url}")
            if origin_of(url) not in self._origins and len(self._origins) < 1000:
                self._origins.append(origin_of(url))
                if len(self._origins) > 1:
                    self.note(
                        WARNING, f"mixed hosts: {origin_of(url)} and {self._origins[0]} need the same verified owner"
                    )
        if element is not None:
            self._check_children(element, url, document)
        return url

    def _check_children(self, element: Element, url: str | None, document: Document) -> None:
        self._check_structure(element, document)
        namespace, images = etree.QName(element).namespace, 0
        links: list[Element] = []
        for child in element.iterchildren(etree.Element):
            self._line, name = document.line_of(child), etree.QName(child)
            if name.namespace == namespace:
                self._check_value(name.localname, child.text or "")
            elif self._is_known_extension(name):
                images += name.localname == "image"
                if name.localname == "link":
                    links.append(child)
                else:
                    self._check_structure(child, document)
                    self._check_media(child, name.localname)
        if images > fields.MAX_IMAGES:
            self.note(ERROR, f"{images:,} images are more than the {fields.MAX_IMAGES:,} allowed for a page")
        if links and url:
            self._check_alternates(url, links, document)

    def _check_value(self, name: str, text: str) -> None:
        if name == "lastmod":
            self._check_date(name, text.strip())
        elif name == "priority" and not (_DECIMAL.fullmatch(text.strip()) and float(text) <= 1):
            self.note(ERROR, f"priority is {text[:50]!r}, not a number from 0.0 to 1.0")
        elif name == "changefreq" and text not in fields.CHANGEFREQS:
            self.note(ERROR, f"changefreq is {text[:50]!r}, not one of {', '.join(fields.CHANGEFREQS)}")

    def _check_date(self, name: str, text: str) -> None:
        try:
            normalised = normalise_date(text) if _W3C_DATE.fullmatch(text) else None
        except ValueError:
            normalised = None
        if not normalised:
            self.note(ERROR, f"{name} is {text[:50]!r}, not a date such as 2024-01-31 or 2024-01-31T09:00:00Z")
        elif name == "lastmod" and to_seconds(normalised) > time.time() + 86_400:
            self.note(WARNING, f"lastmod {text} is in the future")

    def _check_structure(self, element: Element, document: Document) -> None:
        for culprit, is_error, message in faults_in(element):
            self.note(ERROR if is_error else WARNING, message, document.line_of(culprit))

    def _is_known_extension(self, name: etree.QName) -> bool:
        namespace = xml.EXTENSIONS.get("xhtml" if name.localname == "link" else name.localname)
        if namespace and name.namespace != namespace:
            self.note(ERROR, f"<{name.localname}> has the namespace {name.namespace}, not {namespace}")
        elif not namespace and name.namespace in xml.EXTENSIONS.values():
            self.note(ERROR, f"<{name.localname}> does not belong in <url>")
        return name.namespace == namespace and namespace is not None

    def _check_media(self, element: Element, prefix: str) -> None:
        texts = texts_in(element)
        for key in sorted(texts.keys() & {"publication_date", "expiration_date"}):
            self._check_date(key, texts[key])
            texts[key] = "2000-01-01"  # reported once is enough
        if prefix == "image":
            self._check_url(texts.get("loc", ""))
        elif prefix == "video":
            for key in sorted(texts.keys() & {"thumbnail_loc", "content_loc", "player_loc"}):
                texts[key] = self._check_url(texts[key]) or "https://example.com/"
            self._passes(fields.check_video, {key: texts[key] for key in texts.keys() & fields.VIDEO_FIELDS})
        elif prefix == "news":
            self._passes(fields.check_news, {key: texts[key] for key in texts.keys() & fields.NEWS_FIELDS})
            self._news += 1
            if self._news == xml.MAX_NEWS + 1:
                self.note(ERROR, f"there are more than {xml.MAX_NEWS:,} news entries in this file")

    def _check_alternates(self, url: str, links: list[Element], document: Document) -> None:
        group: dict[str, str] = {}
        for link in links:
            self._line, written = document.line_of(link), link.get("hreflang")
            if written is None and (link.get("media") or link.get("rel") != "alternate"):  # a mobile or AMP version
                continue
            tag = self._passes(fields.check_language, written or "", "hreflang ")
            target = self._check_url(link.get("href", "").strip())
            if link.get("rel") != "alternate":
                self.note(ERROR, 'an hreflang link needs rel="alternate"')
            if tag and "_" in (written or ""):
                self.note(ERROR, f"hreflang {written!r} needs a hyphen: {tag}")
            if tag and target and group.setdefault(tag, target) != target:
                self.note(ERROR, f"hreflang {tag} is given to both {group[tag]} and {target}")
            if target and target != url:
                self._spool.add_alternate(url, target, self._line)
        if group and url not in group.values():
            self.note(WARNING, f"the hreflang links of {url} do not name the page itself")

    def _check_url(self, text: str) -> str | None:
        if not text:
            self.note(ERROR, "the URL is missing")
            return None
        url: str | None = self._passes(fields.check_url, text)
        if "\ufffd" in text:
            self.note(ERROR, f"the URL {text} is not UTF-8")
        elif url and (not _WELL_FORMED_URL.fullmatch(text) or len(text) < fields.MIN_LENGTH):
            self.note(ERROR, f"the URL is malformed, or holds credentials; write it as {url}")
        elif url and (illegal := _ILLEGAL_IN_URL.search(text)):
            self.note(ERROR, f"the URL {text} has an unescaped {illegal[0]!r}; write it as {url}")
        elif url and (not text.isascii() or "#" in text or re.search(r"[\[\]]", text[text.find("/", 8) :])):
            self.note(WARNING, f"the URL {text} has a fragment or unescaped characters; write it as {url}")
        return url

    def _passes(self, check: fields.Check, value: Any, prefix: str = "") -> Any:
        try:
            return check(value)
        except ValueError as error:
            self.note(ERROR, f"{prefix}{error}")
            return None


def _file_errors(document: Document) -> Iterator[str]:
    if document.root and (namespace := etree.QName(document.root).namespace) != xml.SITEMAP:
        yield f"the namespace is {namespace or 'missing'}; it must be {xml.SITEMAP}"
    if document.size > xml.MAX_BYTES:
        yield f"it is more than {xml.MAX_BYTES:,} bytes uncompressed"
    if document.late_declaration:
        yield "the XML is malformed: there is white space before the <?xml declaration"
    if document.encoding not in ("utf-8", "utf8", "us-ascii"):
        yield f"its encoding is {document.encoding}, and a sitemap must be UTF-8"
