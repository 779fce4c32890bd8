"""Streams the items of one sitemap file in little memory: plain or gzip, XML or text, or an RSS or Atom feed."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Container, Iterator
from itertools import chain
from typing import IO, Any

import msgspec
from lxml import etree

from crawler import media_types
from crawler.urls.normalise import resolve

Element = etree._Element

MAX_READ_BYTES = 512 << 20
GZIP_START = b"\x1f\x8b"
GZIP_LAYERS = 2  # a server may compress a .gz again

_CHUNK = 1 << 16
_MAX_LINE_BYTES = 4 * _CHUNK
_MAX_PROLOG_BYTES = 1 << 20
_MAX_ENTRY_BYTES = 16 << 20
_PARENTS_OF_ITEMS = ("{*}urlset", "{*}sitemapindex", "{*}feed", "{*}channel")
_FEED_DATES = ("updated", "modified", "pubDate", "date", "published")  # best first
_XML_START = re.compile(rb"[\xef\xbb\xbf\xfe\xff\0\s]*<")  # after any byte-order mark
_ROOT_TAG = rb"<(?:\w+:)?(?:urlset|sitemapindex|rss|feed)"
_ROOT = re.compile(_ROOT_TAG + rb"[\s>]")
# A root element that starts a document, unlike one that a title in a list mentions.
_ROOT_AFTER_JUNK = re.compile(rb"(?:^|\?>)[ \t]*%s[\s>]|%s xmlns=.http" % (_ROOT_TAG, _ROOT_TAG), re.M)
_DECLARATION = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)[^>]*>""")
_BARE_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)", re.S
)
_TEXT_IS_NOT_UTF8 = "a text sitemap must be saved as UTF-8, and this line is not"


class SitemapError(Exception):
    """A file cannot be read, or read any further."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def with_line(self) -> str:
        return f"line {self.line}: {self}" if self.line else str(self)


class Item(msgspec.Struct, frozen=True):
    """A child of the root element, or a line of a text sitemap. `element` is valid until the next item is read."""

    loc: str
    line: int
    is_part: bool = False
    element: Element | None = None


class Document:
    """One file. Its attributes are set as its items are read. Reading raises SitemapError."""

    def __init__(self, file: IO[bytes], *, tolerant: bool = False) -> None:
        """A `tolerant` reading passes over junk around the root element, and takes a bare & as text."""
        self._file = file
        self._tolerant = tolerant
        self._is_wide = False  # UTF-16 or UTF-32, in whose bytes no pattern can be found
        self._skipped_lines = 0  # before the content
        self.size = 0  # decompressed
        self.root: str | None = None  # the root element's tag, with its namespace
        self.namespaces: set[str] = set()  # that the root declares
        self.is_feed = False
        self.encoding = "utf-8"
        self.late_declaration = False
        self.has_trailing_junk = False

    def __iter__(self) -> Iterator[Item]:
        chunks = self._chunks()
        start = self._skip_to_content(chunks)
        content = chain([start], chunks)
        if not _XML_START.match(start) and not _ROOT.search(start):
            return self._text_items(content)
        return self._xml_items(_escape_ampersands(content) if self._tolerant and not self._is_wide else content)

    def is_xml(self) -> bool:
        start = next(filter(None, map(bytes.lstrip, self._chunks())), b"")
        return bool(_XML_START.match(start) or _ROOT_AFTER_JUNK.search(start))

    def line_of(self, element: Element) -> int:
        return (element.sourceline or 1) + self._skipped_lines

    def _chunks(self) -> Iterator[bytes]:
        file: Any = io.BufferedReader(self._file)
        try:
            for _ in range(GZIP_LAYERS):
                if file.peek(2).startswith(GZIP_START):
                    file = gzip.GzipFile(fileobj=file, mode="rb")
            while chunk := file.read(_CHUNK):
                self.size += len(chunk)
                if self.size > MAX_READ_BYTES:
                    raise SitemapError(f"it is more than {MAX_READ_BYTES >> 20} MB uncompressed")
                yield chunk
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise SitemapError(f"the gzip data is damaged or cut off ({error})") from None
        except OSError as error:
            raise SitemapError(str(error.strerror or error)) from None

    def _skip_to_content(self, chunks: Iterator[bytes]) -> bytes:
        """Returns the first chunk with content, less the white space or junk before that; or nothing."""
        for chunk in chunks:
            unmarked = chunk.removeprefix(codecs.BOM_UTF8)
            start = unmarked.lstrip()
            declaration = _DECLARATION.match(start)
            if self._tolerant and (root := _ROOT.search(chunk)):
                declaration = _DECLARATION.search(chunk, 0, root.start())
                start = chunk[root.start() :]
                # Only a code page's declaration is kept. .NET declares UTF-16 in files that are UTF-8.
                if declaration and not declaration[1].lower().startswith(b"utf"):
                    start = declaration[0] + start
            self._skipped_lines += chunk.count(b"\n") - start.count(b"\n")
            if start:
                self.late_declaration = start.startswith(b"<?xml ") and (start != unmarked or self._skipped_lines > 0)
                self.encoding = declaration[1].decode().lower() if declaration else json.detect_encoding(start)
                self._is_wide = b"\0" in start[:4]
                return start if chunk == unmarked else codecs.BOM_UTF8 + start
        return b""

    def _text_items(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        """A strict reading is for `check`, which reports each URL that is not UTF-8 by itself."""
        if self._is_wide:
            raise SitemapError(_TEXT_IS_NOT_UTF8, 1)
        first_bad_line = None
        for number, line in _numbered_lines(chunks, self._skipped_lines + 1):
            loc = line.removeprefix(codecs.BOM_UTF8).decode(errors="replace").strip()
            if self._tolerant and "\N{REPLACEMENT CHARACTER}" in loc:
                first_bad_line = first_bad_line or number
            elif loc:
                yield Item(loc, number)
        if first_bad_line:
            raise SitemapError(_TEXT_IS_NOT_UTF8, first_bad_line)

    def _xml_items(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        """The parser is fed by hand, not by `iterparse`, so that no entry can outgrow its cap unseen."""
        parser = etree.XMLPullParser(
            ("start", "end"), tag=_PARENTS_OF_ITEMS, resolve_entities=False, remove_comments=True, remove_pis=True
        )
        start = next(chunks)
        parent = None
        has_ended = False
        pending_bytes = 0  # fed since the last whole entry
        for chunk in chain([start], filter(None, chunks), [b""]):
            error = self._feed(parser, chunk)
            pending_bytes += len(chunk)
            elements = [element for _, element in parser.read_events()]
            if parent is None and elements:
                parent = self._checked_parent(elements.pop(0))
            if parent is None:
                if error or not chunk or pending_bytes > _MAX_PROLOG_BYTES:
                    raise _why_no_root(start, error)
                continue
            is_cut_off = error and not chunk  # closing ends the root of such a file, too
            has_ended = has_ended or (parent in elements and not is_cut_off)
            if whole := parent[:] if has_ended else parent[:-1]:  # the last child may be unfinished
                yield from self._items_of(whole)
                del parent[: len(whole)]
                pending_bytes = 0
            if error and not (self._tolerant and has_ended):
                raise error
            if error:
                self.has_trailing_junk = True
                return
            if pending_bytes > _MAX_ENTRY_BYTES:
                raise SitemapError(f"one entry is more than {_MAX_ENTRY_BYTES >> 20} MB long")

    def _feed(self, parser: "etree.XMLPullParser[Any]", chunk: bytes) -> SitemapError | None:
        """An empty chunk ends the document. An error is returned, so that the entries above it can still be read."""
        try:
            if chunk:
                parser.feed(chunk)
            else:
                parser.close()
        except etree.XMLSyntaxError as error:
            return self._malformed(error.msg.partition(", line ")[0], error.lineno)
        for fault in parser.feed_error_log.filter_from_fatals():  # an undefined entity is only logged
            return self._malformed(fault.message, fault.line)
        return None

    def _malformed(self, cause: str, line: int | None) -> SitemapError:
        advice = f" (it is in {self.encoding}, so save it as UTF-8)" if self._is_wide else ""
        return SitemapError(f"the XML is malformed: {cause.strip()}{advice}", (line or 1) + self._skipped_lines)

    def _checked_parent(self, element: Element) -> Element:
        """The element that holds the items is the root, or in RSS the channel."""
        tree = element.getroottree()
        root = tree.getroot()
        if (root is not element and root.tag != "rss") or tree.docinfo.doctype:
            raise SitemapError("it is not a sitemap: it has a DOCTYPE, or another root element", 1)
        self.root = str(root.tag)
        self.namespaces = set(root.nsmap.values())
        self.is_feed = etree.QName(root).localname in ("rss", "feed")
        return element

    def _items_of(self, elements: list[Element]) -> Iterator[Item]:
        is_index = str(self.root).endswith("sitemapindex")
        for element in elements:
            if not self.is_feed:
                yield self._item(element, is_index)
            elif is_feed_item(element) and (link := _link_of(element)):
                yield Item(link, self.line_of(element), element=element)

    def _item(self, element: Element, is_part: bool) -> Item:
        tag = str(element.tag)
        loc_tag = tag[: tag.find("}") + 1] + "loc"
        for child in element:
            if child.tag == loc_tag:
                return Item((child.text or "").strip(), self.line_of(child), is_part, element)
        return Item("", self.line_of(element), is_part, element)


def _why_no_root(start: bytes, error: SitemapError | None) -> SitemapError:
    if b"<html" in start[:2000].lower():
        return SitemapError("it is not a sitemap: it is an HTML page", 1)
    return error or SitemapError("it is not a sitemap: the root element is not urlset, sitemapindex, rss or feed", 1)


def _escape_ampersands(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """lxml's own `recover` would turn ?x=1&y=2 into ?x=1=2."""
    rest = b""
    for chunk in chain(chunks, [b""]):
        data = rest + chunk
        cut = data.rfind(b"</")  # never inside a reference
        if cut <= 0:
            cut = len(data)
        whole, rest = data[:cut], data[cut:]
        yield _BARE_AMPERSAND.sub(lambda found: found[1] or b"&amp;", whole) if b"&" in whole else whole


def _numbered_lines(chunks: Iterator[bytes], number: int) -> Iterator[tuple[int, bytes]]:
    unfinished = b""
    for chunk in chunks:
        lines = (unfinished + chunk).splitlines(keepends=True)
        unfinished = lines.pop() if lines else b""
        if len(unfinished) > _MAX_LINE_BYTES:
            raise SitemapError("it is neither XML nor a list of URLs", number)
        yield from enumerate(lines, number)
        number += len(lines)
    yield number, unfinished


def texts_in(element: Element, fields: Container[str]) -> dict[str, Any]:
    """The text of each of these fields within an image, a video or a news item; a video's tags as a list."""
    namespace = etree.QName(element).namespace or ""
    texts: dict[str, Any] = {}
    for child in element.iterdescendants(f"{{{namespace}}}*"):
        name = etree.QName(child).localname
        text = (child.text or "").strip()
        if name == "tag" and "tags" in fields:
            texts.setdefault("tags", []).append(text)
        elif len(child) == 0 and name in fields and name != "tags":
            texts[name] = text
    return texts


def is_feed_item(element: Element) -> bool:
    return str(element.tag).rpartition("}")[2] in ("item", "entry")


def feed_date_of(item: Element) -> str | None:
    return next(filter(None, (item.findtext(f"{{*}}{tag}", "").strip() for tag in _FEED_DATES)), None)


def _link_of(item: Element) -> str:
    """A link to HTML is taken before one to another format."""
    links = [link for link in item.iterfind("{*}link") if link.get("rel", "alternate") == "alternate"]
    for link in sorted(links, key=lambda link: not media_types.is_html(link.get("type", "text/html"))):
        if url := (link.get("href") or link.text or "").strip():
            return (link.base and resolve(url, link.base)) or url
    guid = item.find("guid")
    is_a_link = guid is not None and guid.get("isPermaLink") != "false" and "://" in (guid.text or "")
    return (item.findtext("guid") or "").strip() if is_a_link else ""
