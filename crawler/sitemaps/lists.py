"""Reads a list of URLs as people save it: text, CSV, JSON or JSON Lines."""

import gzip
import io
import re
import shutil
import tempfile
import zlib
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

from crawler.errors import UsageError
from crawler.events import Observer
from crawler.sitemaps.code_pages import is_code_page, review_code_page, review_guess
from crawler.sitemaps.entry import EntryLike
from crawler.sitemaps.json_rows import HAS_A_COMMENT, json_rows
from crawler.sitemaps.rows import BadRow, Row, Skip
from crawler.sitemaps.text_rows import text_rows
from crawler.text import plural, tally
from crawler.textfile import UNICODE, detect_encoding

# A list of URLs has too few letters to tell code pages apart, so only the commonest is ever guessed.
_CANDIDATES = (*UNICODE, "cp1252")
_MAX_CHOICES = 5  # the rows of JSON can each have other keys
_GZIP = b"\x1f\x8b"
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")
_JSON_START = re.compile(
    r"""\{                      # an object
    | \[\s*(["{\[\]]|$)         # an array, unlike a title such as [Export]
    | "[^\n]*\\[u/]             # a string with an escape
    | (".*"\s*\n\s*)+\{         # strings, then an object""",
    re.X,
)
_COMMENTS = re.compile(r"(\[\s*)?(?:(?://|#)[^\n]*\n\s*|/\*(?:[^*]|\*(?!/))*\*/\s*)+")


def read_list(
    file: IO[bytes], name: str, observer: Observer, encoding: str | None = None
) -> Iterator[tuple[str, EntryLike]]:
    """Each row of a seekable file as an unchecked entry, with its position. Raises UsageError."""
    with _unpacked(file, name) as content:
        try:
            yield from _entries(_rows(_decode(content, name, observer, encoding)), name, observer)
        except UnicodeError:
            raise _undecodable(name, encoding) from None
        except BadRow as error:
            raise UsageError(f"{name}, {error}.") from None


def _entries(rows: Iterator[Row], name: str, observer: Observer) -> Iterator[tuple[str, EntryLike]]:
    skipped: Counter[str] = Counter()
    choices: set[str] = set()
    for position, entry, choice in rows:
        if choice and choice not in choices and len(choices) < _MAX_CHOICES:
            choices.add(choice)
            observer.note(f"In {name}, {choice}.")
        if isinstance(entry, Skip):
            skipped[entry] += 1
        else:
            yield f"{name}, {position}", entry
    del skipped[Skip.NOT_LISTED]  # which is what that column is for
    if skipped:
        observer.warn(f"Skipped {plural(skipped.total(), 'row')} of {name}: {tally(skipped)}.")


@contextmanager
def _unpacked(file: IO[bytes], name: str) -> Iterator[IO[bytes]]:
    start = file.read(4)
    file.seek(0)
    if start.startswith(_WORKBOOKS):
        raise UsageError(f"{name} is a workbook or an archive. Save the sheet as CSV.")
    if not start.startswith(_GZIP):
        yield file
        return
    with tempfile.TemporaryFile() as copy:
        try:
            shutil.copyfileobj(gzip.GzipFile(fileobj=file), copy)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UsageError(f"{name} is a damaged gzip file.") from None
        copy.seek(0)
        yield copy


def _decode(file: IO[bytes], name: str, observer: Observer, given: str | None) -> IO[str]:
    encoding = given or detect_encoding(file, _CANDIDATES)
    text = io.TextIOWrapper(file, encoding)
    if is_code_page(encoding):
        review = review_code_page if given else review_guess
        review(text, name, observer)
    return text


def _undecodable(name: str, encoding: str | None) -> UsageError:
    if encoding:
        return UsageError(f"{name} cannot be read as {encoding}. Name another --encoding, or save it as UTF-8.")
    return UsageError(
        f"{name} is in a mix of encodings, or in an unknown one. Save it as UTF-8, or name it with --encoding NAME."
    )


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
