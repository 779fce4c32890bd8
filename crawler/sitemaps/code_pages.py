"""Legacy code pages decode almost any bytes, so what a list in one would publish is reviewed."""

import io
from collections.abc import Iterator
from typing import IO, Any

from crawler.errors import UsageError
from crawler.events import Observer
from crawler.sitemaps.rows import BadRow, Row
from crawler.textfile import detect_encoding, is_code_page

_WESTERN = "windows-1252"  # the only code page that is read on a guess


def check_codec(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UsageError(
            f"--encoding is {encoding!r}, not a text encoding such as utf-8, windows-1251 or shift_jis."
        ) from None


class ListText:
    """A list's text, in the encoding that is `named` or else detected. `advice` tells how to settle a doubt."""

    def __init__(self, file: IO[bytes], named: str | None, advice: str) -> None:
        self._named = named
        self._advice = advice
        self._encoding = named or detect_encoding(file)
        if named or not is_code_page(self._encoding):
            self.text = io.TextIOWrapper(file, self._encoding)
        else:
            self.text = io.TextIOWrapper(file, _WESTERN, errors="replace")

    def reviewed(self, rows: Iterator[Row], name: str, observer: Observer) -> Iterator[Row]:
        """The rows that are read from `text`. Raises BadRow if one may be garbled, and warns once of a lesser doubt."""
        if not is_code_page(self._encoding):
            yield from rows
            return
        has_warned = False
        for row in rows:
            for value in _non_ascii_values(row.entry):
                doubt = self._doubt(value, row.position)
                if doubt and not has_warned:
                    observer.warn(f"{name}, {row.position}: {doubt}.")
                    has_warned = True
            yield row

    def _doubt(self, value: str, position: str) -> str | None:
        data = value.encode(self.text.encoding, errors="replace")
        if self._named:  # a few bytes can be UTF-8 by chance, so the user has the last word
            return f"{value!r:.200} looks like UTF-8, but is read as {self._named}" if _is_utf8(data) else None
        if _is_utf8(data):
            raise BadRow(position, f"this is UTF-8, but the list is in a mix of encodings. {self._advice}")
        if data.decode(self._encoding, errors="replace") != value:
            problem = f"this is not UTF-8. It may be {self._encoding}, but a wrong guess would garble it"
            raise BadRow(position, f"{problem}. {self._advice}")
        return f"this is not UTF-8, so it is read as Windows-1252: {value!r:.200}. Is that wrong? {self._advice}"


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
