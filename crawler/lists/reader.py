"""Reads a list of URLs as people save it: text, CSV, JSON, JSON Lines or a workbook."""

import codecs
import io
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any

from crawler.errors import UsageError
from crawler.events import Observer
from crawler.lists import archives
from crawler.lists.columns import ColumnChooser, page_columns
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
_FENCE = re.compile(r'([^"]*?\n)?```')  # with no quote above it, as a table's cell may hold Markdown
_COMMENTS = re.compile(r"(\[\s*)?(?:(?://|#)[^\n]*\n\s*|/\*(?:[^*]|\*(?!/))*\*/\s*)+")


@dataclass(frozen=True)
class ListReader:
    encoding: str | None = None  # or else each list's own is detected
    encoding_advice: str = "Save it as UTF-8, or turn it into a sitemap with crawler build --encoding NAME"
    choose_columns: ColumnChooser = page_columns

    def read(self, file: IO[bytes], name: str, observer: Observer) -> Iterator[Row]:
        """The rows of a seekable file. Raises UsageError."""
        file = archives.without_gzip(file, name)
        try:
            if archives.is_workbook(file):
                rows = text_rows(archives.sheet_lines(file, name, observer), self.choose_columns)
            else:
                rows = self._decoded_rows(file, name, observer)
            yield from _with_remarks(rows, name, observer)
        except UnicodeError:
            unknown = "is in a mix of encodings, or in an unknown one"
            problem = f"cannot be read as {self.encoding}" if self.encoding else unknown
            raise UsageError(f"{name} {problem}. {self.encoding_advice}.") from None
        except BadRow as error:
            raise UsageError(f"{name}, {error}.") from None

    def _decoded_rows(self, file: IO[bytes], name: str, observer: Observer) -> Iterator[Row]:
        """A code page decodes almost any bytes, so its values are checked, and the first doubt earns a warning."""
        likeliest = self.encoding or _detect_encoding(file)
        if codecs.lookup(likeliest).name.startswith("utf"):
            yield from self._rows(io.TextIOWrapper(file, likeliest))
            return
        has_warned = False
        text = io.TextIOWrapper(file, self.encoding or _WESTERN, errors="strict" if self.encoding else "replace")
        for row in self._rows(text):
            for value in _non_ascii_values(row.entry):
                doubt = self._doubt_of(value, row.position, likeliest)
                if doubt and not has_warned:
                    observer.warn(f"{name}, {row.position}: {doubt}.")
                    has_warned = True
            yield row

    def _doubt_of(self, value: str, position: str, likeliest: str) -> str | None:
        """Raises BadRow if a guess of the code page may have garbled the value."""
        advice = self.encoding_advice
        data = value.encode(self.encoding or _WESTERN, errors="replace")
        is_utf8 = not data.isascii() and data.decode(errors="ignore").encode() == data
        if self.encoding:  # a few bytes can be UTF-8 by chance, so the user has the last word
            return f"{value!r:.200} looks like UTF-8, but is read as {self.encoding}" if is_utf8 else None
        if is_utf8:
            raise BadRow(position, f"this is UTF-8, but the list is in a mix of encodings. {advice}")
        if data.decode(likeliest, errors="replace") != value:
            problem = f"this is not UTF-8. It may be {likeliest}, but a wrong guess would garble it"
            raise BadRow(position, f"{problem}. {advice}")
        return f"this is not UTF-8, so it is read as Windows-1252: {value!r:.200}. Is that wrong? {advice}"

    def _rows(self, text: IO[str]) -> Iterator[Row]:
        start = text.read(4096)
        text.seek(0)
        if start.startswith("\ufeff"):  # a byte-order mark, which `--encoding utf-8` leaves in the text
            text.read(1)
        start = start.removeprefix("\ufeff").lstrip()
        if _JSON_START.match(start):
            return json_rows(text, self.choose_columns)
        if fence := _FENCE.match(start):
            line = fence[0].count("\n") + 1
            raise BadRow(f"line {line}", "this is a Markdown code fence. Keep only what stands between the fences")
        comments = _COMMENTS.match(start)
        if comments and (comments[1] or _JSON_START.match(start, comments.end())):
            raise BadRow("line 1", HAS_A_COMMENT)
        return text_rows(text, self.choose_columns)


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


def _non_ascii_values(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list):
        for member in value:
            yield from _non_ascii_values(member)
    elif isinstance(value, str) and not value.isascii():
        yield value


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
