"""Streams anyone's sitemap: plain or gzip, XML or text, an index and its parts."""

import codecs
import gzip
import io
import itertools
import re
import zlib
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any
from urllib.parse import unquote

from lxml import etree

from crawler.urls.normalise import resolve

MAX_READ_BYTES = 512 << 20

Element = etree._Element
Opener = Callable[[str], AbstractContextManager[IO[bytes]]]

_ROOT = re.compile(rb"<(?:\w+:)?(?:urlset|sitemapindex)[\s>]")
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*encoding=["']([\w-]+)""")
_BARE_AMPERSAND = re.compile(rb"(<!\[CDATA\[.*?\]\]>)|&(?!(?:amp|lt|gt|quot|apos|#[0-9]+|#x[0-9a-fA-F]+);)", re.S)
_CHUNK = 1 << 16
_MAX_ENTRY_BYTES = 16 << 20


class SitemapError(Exception):
    """A file cannot be read, or read any further."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def with_line(self) -> str:
        return f"line {self.line}: {self}" if self.line else str(self)


@dataclass(frozen=True, slots=True)
class Item:
    """A child of the root element, or a line of a text sitemap. `element` is valid until the next item is read."""

    loc: str
    line: int
    is_part: bool = False
    element: Element | None = None


class Document:
    """One file. The attributes fill in as it is read."""

    def __init__(self, file: IO[bytes], *, tolerant: bool = False) -> None:
        """A `tolerant` reading passes over whatever precedes the root element, and takes a bare & as text."""
        self._file, self._tolerant = file, tolerant
        self.size = 0  # decompressed
        self.root: str | None = None  # the root element's tag, with its namespace
        self.encoding = "utf-8"
        self.skipped_lines = 0  # before the content
        self.late_declaration = False

    def __iter__(self) -> Iterator[Item]:
        try:
            chunks = self._chunks()
            for chunk in chunks:
                start, root = chunk.lstrip(), _ROOT.search(chunk)
                if declared := _DECLARED_ENCODING.match(start):
                    self.encoding = declared[1].decode().lower() if self.encoding == "utf-8" else self.encoding
                if root and self._tolerant:
                    start = chunk[root.start() :]
                self.skipped_lines += chunk.count(b"\n", 0, len(chunk) - len(start))
                if not start:
                    continue
                self.late_declaration = start.startswith(b"<?xml ") and (start != chunk or self.skipped_lines > 0)
                if not root and not start.startswith(b"<"):
                    yield from self._text(start, chunks)
                elif self._tolerant:
                    chunks = _with_ampersands_escaped(itertools.chain([start], chunks))
                    yield from self._xml(next(chunks), chunks)
                else:
                    yield from self._xml(start, chunks)
                return
        except (EOFError, zlib.error, gzip.BadGzipFile) as error:
            raise SitemapError(f"the gzip data is damaged or cut off ({error})") from None
        except OSError as error:
            raise SitemapError(str(error.strerror or error)) from None

    def _chunks(self) -> Iterator[bytes]:
        file: Any = io.BufferedReader(self._file)
        for _ in range(2):  # a .gz that a server compressed again
            if file.peek(2).startswith(b"\x1f\x8b"):
                file = gzip.GzipFile(fileobj=file)
        chunk = file.read(_CHUNK)
        boms = {codecs.BOM_UTF16_LE: "utf-16", codecs.BOM_UTF16_BE: "utf-16", b"<\0": "utf-16-le", b"\0<": "utf-16-be"}
        self.encoding = boms.get(chunk[:2], "utf-8")
        decoder = codecs.getincrementaldecoder(self.encoding)("replace") if chunk[:2] in boms else None
        while chunk:
            self.size += len(chunk)
            if self.size > MAX_READ_BYTES:
                raise SitemapError(f"it is more than {MAX_READ_BYTES >> 20} MB uncompressed")
            yield decoder.decode(chunk).encode() if decoder else chunk.removeprefix(codecs.BOM_UTF8)
            chunk = file.read(_CHUNK)

    def _text(self, rest: bytes, chunks: Iterator[bytes]) -> Iterator[Item]:
        number, more = self.skipped_lines, True
        while more:
            chunk = next(chunks, None)
            more, lines = chunk is not None, (rest + (chunk or b"")).splitlines(keepends=True)
            rest = lines.pop() if more and lines else b""
            if len(rest) > _CHUNK * 4:
                raise SitemapError("it is neither XML nor a list of URLs", number + 1)
            for line in lines:
                number += 1
                if loc := line.decode(errors="replace").strip():
                    yield Item(loc, number)

    def _xml(self, start: bytes, chunks: Iterator[bytes]) -> Iterator[Item]:
        parser = etree.XMLPullParser(
            ("start",),
            tag=("{*}urlset", "{*}sitemapindex"),
            encoding="iso-8859-1" if self.encoding.startswith(("iso-8859", "windows", "latin")) else "utf-8",
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
        )
        root, chunk, progress = None, start, 0
        try:
            while True:
                error = _feed(parser, chunk)
                root = (
                    next((self._open(element) for _, element in parser.read_events()), None) if root is None else root
                )
                if root is None and (error or not chunk or self.size > 16 * _CHUNK):
                    if error and b"<html" not in start[:2000].lower():
                        raise error
                    raise SitemapError("it is not a sitemap: the root element is neither urlset nor sitemapindex", 1)
                # Until the end, the last child may be unfinished.
                whole = [] if root is None else root[: len(root) - bool(chunk or error)] if len(root) else []
                yield from (self._item(element) for element in whole)
                if root is not None and whole:
                    del root[: len(whole)]
                    progress = self.size
                if error:
                    raise error
                if not chunk:
                    return
                if self.size - progress > _MAX_ENTRY_BYTES:
                    raise SitemapError(f"one entry is more than {_MAX_ENTRY_BYTES >> 20} MB long")
                chunk = next(chunks, b"")
        except etree.XMLSyntaxError as error:
            message = error.msg.partition(", line ")[0].strip()
            raise SitemapError(f"the XML is malformed: {message}", (error.lineno or 1) + self.skipped_lines) from None

    def _open(self, root: Element) -> Element:
        if root.getparent() is not None or root.getroottree().docinfo.doctype:
            raise SitemapError("it is not a sitemap: it has a DOCTYPE, or another root element", 1)
        self.root = str(root.tag)
        return root

    def _item(self, element: Element) -> Item:
        tag = str(element.tag)
        loc_tag = tag[: tag.find("}") + 1] + "loc"
        loc = next((child for child in element if child.tag == loc_tag), None)
        text, line = ("", self.line_of(element)) if loc is None else (loc.text or "", self.line_of(loc))
        return Item(text.strip(), line, (self.root or "").endswith("sitemapindex"), element)

    def line_of(self, element: Element) -> int:
        return (element.sourceline or 1) + self.skipped_lines


def _feed(parser: "etree.XMLPullParser[Any]", chunk: bytes) -> etree.XMLSyntaxError | None:
    """An empty chunk ends the document. An error is returned, so that the entries before it can still be read."""
    try:
        parser.feed(chunk) if chunk else parser.close()
    except etree.XMLSyntaxError as error:
        return error
    # With entities left unresolved, an undefined one is only logged, and the parser then starts over.
    for entry in parser.feed_error_log:
        if entry.level == etree.ErrorLevels.FATAL:
            return etree.XMLSyntaxError(entry.message, entry.type, entry.line, entry.column)
    return None


def _with_ampersands_escaped(chunks: Iterator[bytes]) -> Iterator[bytes]:
    rest = b""
    for chunk in itertools.chain(chunks, [b""]):
        data = rest + chunk
        cut = data.rfind(b"</") if chunk and data.rfind(b"</") > 0 else len(data)  # never inside a reference
        data, rest = data[:cut], data[cut:]
        yield _BARE_AMPERSAND.sub(lambda found: found[1] or b"&amp;", data) if b"&" in data else data


def open_file(path: str | Path) -> IO[bytes]:
    try:
        return Path(path).open("rb")
    except (OSError, ValueError) as error:
        raise SitemapError(str(getattr(error, "strerror", error))) from None


def read_file(path: Path) -> Iterator[Item]:
    with open_file(path) as file:
        yield from Document(file, tolerant=True)


def part_name(loc: str) -> str:
    """The file name that a part's URL ends in."""
    return unquote(loc.partition("?")[0]).replace("\\", "/").rpartition("/")[2]


def part_source(index: str, loc: str) -> str:
    """Where to read a part: at its URL if the index came from one, else beside or below the index."""
    if "://" in index:
        return resolve(loc, index) or index
    folder, names = Path(index).parent, [name for name in unquote(loc.partition("?")[0]).split("/")[3:] if name != ".."]
    below = (folder.joinpath(*names[start:]) for start in range(len(names)) if "\0" not in loc and len(loc) < 255)
    return str(next((path for path in below if path.is_file()), folder / part_name(loc)))


def read_items(source: str, open_source: Opener, skip: Callable[[str, SitemapError], None]) -> Iterator[Item]:
    """Every URL entry of a sitemap, or of an index's parts. `skip` hears of each part that cannot be read."""
    parts: dict[str, None] = {}
    with open_source(source) as file:
        for item in Document(file, tolerant=True):
            if not item.is_part:
                yield item
            elif item.loc:
                parts[part_source(source, item.loc)] = None
    for part in parts:
        try:
            with open_source(part) as file:
                for item in Document(file, tolerant=True):
                    if item.is_part:
                        raise SitemapError("it is an index inside an index", item.line)
                    yield item
        except SitemapError as error:
            skip(part, error)


def texts_in(element: Element) -> dict[str, Any]:
    """The text of each innermost element in the same namespace, by name; a video's tags as a list."""
    texts: dict[str, Any] = {}
    for child in element.iterdescendants(f"{{{etree.QName(element).namespace or ''}}}*"):
        name, text = etree.QName(child).localname, (child.text or "").strip()
        if name == "tag":
            texts.setdefault("tags", []).append(text)
        elif not len(child) and name != "tags":
            texts[name] = text
    return texts
