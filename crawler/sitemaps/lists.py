"""Reads a list of URLs as people save it: text, CSV, JSON, JSON Lines or a workbook."""

import gzip
import re
import unicodedata
import zlib
from collections.abc import Iterator
from typing import IO, cast

from crawler.errors import UsageError
from crawler.events import Observer
from crawler.sitemaps.code_pages import ListText
from crawler.sitemaps.document import GZIP_LAYERS, GZIP_START, MAX_READ_BYTES
from crawler.sitemaps.json_rows import HAS_A_COMMENT, json_rows
from crawler.sitemaps.rows import BadRow, Row
from crawler.sitemaps.text_rows import text_rows

_MAX_CHOICES = 5  # the rows of JSON can each have other keys
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(
    r"""\{                      # an object
    | \[\s*(["{\[\]]|$)         # an array, unlike a title such as [Export]
    | "[^\n]*\\[u/]             # a string with an escape
    | (".*"\s*\n\s*)+\{         # strings, then an object""",
    re.X,
)
_COMMENTS = re.compile(r"(\[\s*)?(?:(?://|#)[^\n]*\n\s*|/\*(?:[^*]|\*(?!/))*\*/\s*)+")


def read_list(file: IO[bytes], name: str, observer: Observer, encoding: str | None, advice: str) -> Iterator[Row]:
    """The rows of a seekable file. `advice` tells how to settle its encoding. Raises UsageError."""
    for _ in range(GZIP_LAYERS):
        if _starts_with(file, GZIP_START):
            file = _unpacked(file, name)
    try:
        if _starts_with(file, *_WORKBOOKS):
            from crawler.sitemaps.workbooks import sheet_lines  # its library is seldom needed

            rows = text_rows(sheet_lines(file, name, observer))
        else:
            decoded = ListText(file, encoding, advice)
            rows = decoded.reviewed(_rows(decoded.text), name, observer)
        yield from _noting_choices(_noting_accents(rows, name, observer), name, observer)
    except UnicodeError:
        problem = f"cannot be read as {encoding}" if encoding else "is in a mix of encodings, or in an unknown one"
        raise UsageError(f"{name} {problem}. {advice}.") from None
    except BadRow as error:
        raise UsageError(f"{name}, {error}.") from None


def _noting_choices(rows: Iterator[Row], name: str, observer: Observer) -> Iterator[Row]:
    choices: set[str] = set()
    for row in rows:
        if row.choice and row.choice not in choices and len(choices) < _MAX_CHOICES:
            choices.add(row.choice)
            observer.note(f"In {name}, {row.choice}.")
        yield row


def _noting_accents(rows: Iterator[Row], name: str, observer: Observer) -> Iterator[Row]:
    """Only the site knows which spelling it serves, so the URL stays as it is written."""
    for row in rows:
        yield row
        url = row.entry.get("url") if isinstance(row.entry, dict) else row.entry
        if isinstance(url, str) and not unicodedata.is_normalized("NFC", url):
            observer.warn(
                f"{name}, {row.position}: the URL has a letter and its accent as two characters (NFD), so it differs "
                "from the usual URL that looks the same. If the site does not spell it so, convert the list to NFC."
            )
            break
    yield from rows


def _starts_with(file: IO[bytes], *signatures: bytes) -> bool:
    start = file.read(4)
    file.seek(0)
    return start.startswith(signatures)


def _unpacked(file: IO[bytes], name: str) -> IO[bytes]:
    """It is measured before any row is read, which takes far longer."""
    content = gzip.GzipFile(fileobj=file, mode="rb")
    try:
        size = content.seek(MAX_READ_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise UsageError(f"{name} is a damaged gzip file.") from None
    if size > MAX_READ_BYTES:
        raise UsageError(f"{name} is more than {MAX_READ_BYTES >> 20} MB uncompressed. Unpack it, or split it.")
    content.seek(0)
    return cast(IO[bytes], content)


def _rows(text: IO[str]) -> Iterator[Row]:
    _rewind(text)
    start = text.read(4096).lstrip()
    _rewind(text)
    if start.startswith("<"):
        raise BadRow("line 1", "this is XML or HTML, not a list")
    if _JSON_START.match(start):
        return json_rows(text)
    if (comments := _COMMENTS.match(start)) and (comments[1] or _JSON_START.match(start, comments.end())):
        raise BadRow("line 1", HAS_A_COMMENT)
    return text_rows(text)


def _rewind(text: IO[str]) -> None:
    """Goes to the first character that counts: `--encoding utf-8` leaves a U+FEFF in the text."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)
