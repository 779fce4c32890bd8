"""Streams one sitemap file: plain or gzip, XML or text."""

import codecs
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

from lxml import etree

from crawler.sitemaps import feeds
from crawler.sitemaps.items import Element, Item, SitemapError
from crawler.sitemaps.xml_stream import XmlStream, escape_ampersands
from crawler.textfile import detect_encoding, is_code_page

MAX_READ_BYTES = 512 << 20
GZIP_START = b"\x1f\x8b"
GZIP_LAYERS = 2  # a server may compress a .gz again

_CHUNK = 1 << 16
_SAMPLE_BYTES = 32
_MAX_LINE_BYTES = 4 * _CHUNK
_ROOT_TAG = rb"<(?:\w+:)?(?:urlset|sitemapindex|rss|feed)"
_ROOT = re.compile(_ROOT_TAG + rb"[\s>]")
# Unlike one that a title in a list mentions.
_ROOT_AFTER_JUNK = re.compile(rb"(?:^|\?>)[ \t]*%s[\s>]|%s xmlns=.http" % (_ROOT_TAG, _ROOT_TAG), re.M)
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)""")


class Document:
    """One file. The attributes fill in as it is read."""

    def __init__(self, file: IO[bytes], *, tolerant: bool = False) -> None:
        """A `tolerant` reading passes over junk around the root element, and takes a bare & as text."""
        self._file = file
        self._tolerant = tolerant
        self._is_recoded = False  # to UTF-8, whatever the declaration says
        self._skipped_lines = 0  # before the content
        self.size = 0  # decompressed
        self.root: str | None = None  # the root element's tag, with its namespace
        self.encoding = "utf-8"
        self.late_declaration = False
        self.has_trailing_junk = False

    @property
    def is_feed(self) -> bool:
        return self.root is not None and etree.QName(self.root).localname in feeds.FEED_ROOTS

    def __iter__(self) -> Iterator[Item]:
        with self._explained():
            yield from self._items()

    def is_xml(self) -> bool:
        with self._explained():
            start = next(filter(None, map(bytes.lstrip, self._recoded(self._chunks()))), b"")
        return start.startswith(b"<") or bool(_ROOT_AFTER_JUNK.search(start))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise SitemapError(f"the gzip data is damaged or cut off ({error})") from None
        except OSError as error:
            raise SitemapError(str(error.strerror or error)) from None
        except etree.XMLSyntaxError as error:
            message = error.msg.partition(", line ")[0].strip()
            line = (error.lineno or 1) + self._skipped_lines
            raise SitemapError(f"the XML is malformed: {message}", line) from None

    def line_of(self, element: Element) -> int:
        return (element.sourceline or 1) + self._skipped_lines

    def _items(self) -> Iterator[Item]:
        chunks = self._recoded(self._chunks())
        start = self._skip_to_content(chunks)
        content = itertools.chain([start], chunks)
        if start.startswith(b"<") or _ROOT.search(start):
            return self._xml_items(content)
        return self._text_items(content)

    def _chunks(self) -> Iterator[bytes]:
        file: Any = io.BufferedReader(self._file)
        for _ in range(GZIP_LAYERS):
            if file.peek(2).startswith(GZIP_START):
                file = gzip.GzipFile(fileobj=file, mode="rb")
        while chunk := file.read(_CHUNK):
            self.size += len(chunk)
            if self.size > MAX_READ_BYTES:
                raise SitemapError(f"it is more than {MAX_READ_BYTES >> 20} MB uncompressed")
            yield chunk

    def _recoded(self, chunks: Iterator[bytes]) -> Iterator[bytes]:
        """UTF-16 and UTF-32 become UTF-8, so that lines and the root element can be found in the bytes."""
        first = next(chunks, b"")
        chunks = itertools.chain([first], chunks)
        encoding = detect_encoding(io.BytesIO(first[:_SAMPLE_BYTES]))
        if encoding == "utf-8" or is_code_page(encoding):
            return chunks
        self._is_recoded = True
        if encoding == "utf-8-sig":
            errors = "surrogateescape"  # invalid bytes stay, to be reported where they stand
        else:
            errors = "replace"
            self.encoding = encoding
        return (text.encode("utf-8", errors) for text in codecs.iterdecode(chunks, encoding, errors))

    def _skip_to_content(self, chunks: Iterator[bytes]) -> bytes:
        """Returns the first chunk with content, from where that begins; or nothing."""
        for chunk in chunks:
            start = chunk.lstrip()
            declaration = _DECLARED_ENCODING.match(start)
            if self._tolerant and (root := _ROOT.search(chunk)):
                start = chunk[root.start() :]
                declaration = _DECLARED_ENCODING.search(chunk, 0, root.start())
            skipped = len(chunk) - len(start)
            self._skipped_lines += chunk.count(b"\n", 0, skipped)
            if declaration and self.encoding == "utf-8":
                self.encoding = declaration[1].decode().lower()
            if start:
                self.late_declaration = start.startswith(b"<?xml ") and (skipped > 0 or self._skipped_lines > 0)
                return start
        return b""

    def _text_items(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        """A strict reading is for `check`, which reports each URL that is not UTF-8 by itself."""
        first_bad_line = None
        for number, line in _numbered_lines(chunks, self._skipped_lines + 1):
            loc = line.decode(errors="replace").strip()
            if self._tolerant and "\N{REPLACEMENT CHARACTER}" in loc:
                first_bad_line = first_bad_line or number
            elif loc:
                yield Item(loc, number)
        if first_bad_line:
            raise SitemapError("a text sitemap must be saved as UTF-8, and this line is not", first_bad_line)

    def _xml_items(self, chunks: Iterator[bytes]) -> Iterator[Item]:
        stream = XmlStream("utf-8" if self._is_recoded else self.encoding, tolerant=self._tolerant)
        if self._tolerant:
            chunks = escape_ampersands(chunks)
        self.root = stream.read_root(chunks)
        is_index = self.root.endswith("sitemapindex")
        is_feed = self.is_feed
        for element in stream.read_children(chunks):
            if not is_feed:
                yield self._item(element, is_index)
            elif feeds.is_feed_item(element) and (link := feeds.link_of(element)):
                yield Item(link, self.line_of(element), element=element)
        self.has_trailing_junk = stream.has_trailing_junk

    def _item(self, element: Element, is_part: bool) -> Item:
        tag = str(element.tag)
        namespace = tag[: tag.find("}") + 1]
        for child in element:
            if child.tag == f"{namespace}loc":
                return Item((child.text or "").strip(), self.line_of(child), is_part, element)
        return Item("", self.line_of(element), is_part, element)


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
