"""Reads a list of URLs as people save it: text, CSV, JSON, JSON Lines or a workbook."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from typing import IO, Any

from crawler.errors import UsageError
from crawler.events import Observer
from crawler.lists import archives
from crawler.lists.json_rows import HAS_A_COMMENT, json_rows
from crawler.lists.rows import BadRow, Row
from crawler.lists.text_rows import text_rows

_SAMPLE_BYTES = 1 << 17
_WESTERN = "windows-1252"  # the only code page that is read on a guess
_MAX_CHOICES = 5  # the rows of JSON can each have other keys
_JSON_START = re.compile(
    r"""\{                      # an object
    | \[\s*(["{\[\]]|$)         # an array, unlike a title such as [Export]
    | "[^\n]*\\[u/]             # a string with an escape
    | (".*"\s*\n\s*)+\{         # strings, then an object""",
    re.X,
)
_COMMENTS = re.compile(r"(\[\s*)?(?:(?://|#)[^\n]*\n\s*|/\*(?:[^*]|\*(?!/))*\*/\s*)+")


def read_list(
    file: IO[bytes], name: str, observer: Observer, encoding: str | None, advice: str, prefers_old: bool = False
) -> Iterator[Row]:
    """The rows of a seekable file. `advice` tells how to settle its encoding. Raises UsageError."""
    file = archives.without_gzip(file, name)
    try:
        if archives.is_workbook(file):
            rows = text_rows(archives.sheet_lines(file, name, observer), prefers_old)
        elif _is_unicode(likeliest := encoding or _detect_encoding(file)):
            rows = _rows(io.TextIOWrapper(file, likeliest), prefers_old)
        else:
            text = io.TextIOWrapper(file, encoding or _WESTERN, errors="strict" if encoding else "replace")
            rows = _checked_for_garbling(_rows(text, prefers_old), name, observer, encoding, likeliest, advice)
        yield from _with_remarks(rows, name, observer)
    except UnicodeError:
        problem = f"cannot be read as {encoding}" if encoding else "is in a mix of encodings, or in an unknown one"
        raise UsageError(f"{name} {problem}. {advice}.") from None
    except BadRow as error:
        raise UsageError(f"{name}, {error}.") from None


def _detect_encoding(file: IO[bytes]) -> str:
    """A guess from the lines that are not ASCII, as the others mislead chardet. Leaves the file at its start."""
    import chardet  # slow to load, and most crawls read no list

    sample = b""
    while len(sample) < _SAMPLE_BYTES and (block := file.read(_SAMPLE_BYTES)):
        if _is_beyond_ascii(block):
            sample += b"".join(line for line in block.splitlines(keepends=True) if _is_beyond_ascii(line))
    file.seek(0)
    sample = sample.replace(b"\x1a", b" ")  # chardet would take a short file with DOS's end mark for binary data
    return chardet.detect(sample, compat_names=False)["encoding"] or "utf-8"


def _is_beyond_ascii(data: bytes) -> bool:
    return not data.isascii() or b"\0" in data


def _is_unicode(encoding: str) -> bool:
    return codecs.lookup(encoding).name.startswith("utf")


def _rows(text: IO[str], prefers_old: bool) -> Iterator[Row]:
    _rewind(text)
    start = text.read(4096).lstrip()
    _rewind(text)
    if start.startswith("<"):
        raise BadRow("line 1", "this is XML or HTML, not a list")
    if _JSON_START.match(start):
        return json_rows(text, prefers_old)
    if (comments := _COMMENTS.match(start)) and (comments[1] or _JSON_START.match(start, comments.end())):
        raise BadRow("line 1", HAS_A_COMMENT)
    return text_rows(text, prefers_old)


def _rewind(text: IO[str]) -> None:
    """Goes to the first character that counts: `--encoding utf-8` leaves a U+FEFF in the text."""
    text.seek(0)
    if text.read(1) != "\ufeff":
        text.seek(0)


def _checked_for_garbling(
    rows: Iterator[Row], name: str, observer: Observer, named: str | None, likeliest: str, advice: str
) -> Iterator[Row]:
    """A code page decodes almost any bytes. Raises BadRow if a value may be garbled, and warns once of a doubt."""
    has_warned = False
    for row in rows:
        for value in _non_ascii_values(row.entry):
            data = value.encode(named or _WESTERN, errors="replace")
            if named:  # a few bytes can be UTF-8 by chance, so the user has the last word
                doubt = f"{value!r:.200} looks like UTF-8, but is read as {named}" if _is_utf8(data) else None
            elif _is_utf8(data):
                raise BadRow(row.position, f"this is UTF-8, but the list is in a mix of encodings. {advice}")
            elif data.decode(likeliest, errors="replace") != value:
                problem = f"this is not UTF-8. It may be {likeliest}, but a wrong guess would garble it"
                raise BadRow(row.position, f"{problem}. {advice}")
            else:
                doubt = f"this is not UTF-8, so it is read as Windows-1252: {value!r:.200}. Is that wrong? {advice}"
            if doubt and not has_warned:
                observer.warn(f"{name}, {row.position}: {doubt}.")
                has_warned = True
        yield row


def _non_ascii_values(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _non_ascii_values(member)
    elif isinstance(value, str) and not value.isascii():
        yield value


def _is_utf8(data: bytes) -> bool:
    try:
        return not data.decode().isascii()
    except UnicodeError:
        return False


def _with_remarks(rows: Iterator[Row], name: str, observer: Observer) -> Iterator[Row]:
    """Says how the list was read. A decomposed URL stays as it is, as only the site knows which spelling it serves."""
    choices: set[str] = set()
    has_warned = False
    for row in rows:
        if row.choice and row.choice not in choices and len(choices) < _MAX_CHOICES:
            choices.add(row.choice)
            observer.note(f"In {name}, {row.choice}.")
        yield row
        url = row.entry.get("url") if isinstance(row.entry, dict) else row.entry
        if not has_warned and isinstance(url, str) and not unicodedata.is_normalized("NFC", url):
            observer.warn(
                f"{name}, {row.position}: the URL has a letter and its accent as two characters (NFD), so it differs "
                "from the usual URL that looks the same. If the site does not spell it so, convert the list to NFC."
            )
            has_warned = True
