"""The children of a sitemap's root element, one at a time and in little memory."""

import codecs
import re
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from lxml import etree

from crawler.sitemaps.items import Element, SitemapError

_ROOT_TAGS = ("{*}urlset", "{*}sitemapindex", "{*}feed", "{*}channel")
_MAX_PROLOG_BYTES = 1 << 20
_MAX_ENTRY_BYTES = 16 << 20
_BARE_AMPERSAND = re.compile(
    rb"(<!\[CDATA\[.*?(?:\]\]>|\Z))|&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)", re.S
)


class XmlStream:
    """Call `read_root`, then `read_children` with the same chunks. Both raise XMLSyntaxError and SitemapError."""

    _root: Element  # in RSS, the channel

    def __init__(self, declared_encoding: str, *, tolerant: bool) -> None:
        self.has_trailing_junk = False
        self._tolerant = tolerant
        self._parser = _parser_for(declared_encoding)
        self._error: etree.XMLSyntaxError | None = None  # held until the entries before it have been read
        self._is_closed = False
        self._has_root_ended = False
        self._pending_bytes = 0  # fed since the last whole entry

    def read_root(self, chunks: Iterator[bytes]) -> str:
        """Returns the root element's tag."""
        start = next(chunks, b"")
        self._feed(start)
        while (root := self._started_root()) is None:
            is_html = b"<html" in start[:2000].lower()
            if self._error and not is_html:
                raise self._error
            if self._error or self._is_closed or self._pending_bytes > _MAX_PROLOG_BYTES:
                why = "it is an HTML page" if is_html else "the root element is not urlset, sitemapindex, rss or feed"
                raise SitemapError(f"it is not a sitemap: {why}", 1)
            self._feed(next(chunks, b""))
        top = root.getroottree().getroot()
        if (top is not root and top.tag != "rss") or root.getroottree().docinfo.doctype:
            raise SitemapError("it is not a sitemap: it has a DOCTYPE, or another root element", 1)
        self._root = root
        return str(top.tag)

    def read_children(self, chunks: Iterator[bytes]) -> Iterator[Element]:
        while self._error or not self._is_closed:
            if not self._is_closed:  # closing ends the root of a file that is cut off, too
                self._note_end_of_root()
            whole = self._root[:-1]  # the last child may be unfinished
            if whole:
                yield from whole
                del self._root[: len(whole)]
                self._pending_bytes = 0
            if self._error and self._tolerant and self._has_root_ended:
                self.has_trailing_junk = True
                break
            if self._error:
                raise self._error
            if self._pending_bytes > _MAX_ENTRY_BYTES:
                raise SitemapError(f"one entry is more than {_MAX_ENTRY_BYTES >> 20} MB long")
            self._feed(next(chunks, b""))
        yield from self._root

    def _started_root(self) -> Element | None:
        return next((element for _, element in self._parser.read_events()), None)

    def _note_end_of_root(self) -> None:
        for event, element in self._parser.read_events():
            if event == "end" and element is self._root:
                self._has_root_ended = True

    def _feed(self, chunk: bytes) -> None:
        """An empty chunk ends the document."""
        self._pending_bytes += len(chunk)
        try:
            if chunk:
                self._parser.feed(chunk)
            else:
                self._is_closed = True
                self._parser.close()
        except etree.XMLSyntaxError as error:
            self._error = error
        else:
            self._error = self._logged_error()

    def _logged_error(self) -> etree.XMLSyntaxError | None:
        """With entities left unresolved, an undefined one is only logged, and the parser then starts over."""
        for entry in self._parser.feed_error_log:
            if entry.level == etree.ErrorLevels.FATAL:
                return etree.XMLSyntaxError(entry.message, entry.type, entry.line, entry.column)
        return None


def _parser_for(declared: str) -> "etree.XMLPullParser[Any]":
    """lxml is told the encoding, as a tolerant reading has skipped the declaration.

    A declaration that could be read as ASCII is not UTF-16, whatever it says; .NET writes such files in UTF-8.
    """
    if not declared.startswith(("utf", "ucs", "unicode", "ascii", "us-ascii")):
        with suppress(LookupError):
            return _parser(declared)
        with suppress(LookupError):  # Python's own aliases, such as latin-1
            return _parser(codecs.lookup(declared).name)
    return _parser("utf-8")


def _parser(encoding: str) -> "etree.XMLPullParser[Any]":
    return etree.XMLPullParser(
        ("start", "end"),
        tag=_ROOT_TAGS,
        encoding=encoding,
        resolve_entities=False,
        no_network=True,
        remove_comments=True,
        remove_pis=True,
    )


def escape_ampersands(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in chunks:
        data = rest + chunk
        cut = data.rfind(b"</")  # never inside a reference
        if cut <= 0:
            cut = len(data)
        yield _escape(data[:cut])
        rest = data[cut:]
    yield _escape(rest)


def _escape(data: bytes) -> bytes:
    if b"&" not in data:
        return data
    return _BARE_AMPERSAND.sub(lambda found: found[1] or b"&amp;", data)
