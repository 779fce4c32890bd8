"""Legacy code pages decode almost any bytes, so a list that is read in one may be misread with no error."""

import codecs
import re
from collections.abc import Iterator
from io import TextIOWrapper

from crawler.errors import UsageError
from crawler.events import Observer

_NON_ASCII_WORD = re.compile(r"""\w{0,20}[^\x00-\x7f][^\s"',;/]{0,20}""", re.ASCII)
_CELL_BORDER = re.compile('[\t",;|]')


def check_codec(encoding: str) -> None:
    try:
        "".encode(encoding)
    except (LookupError, ValueError):
        raise UsageError(
            f"--encoding is {encoding!r}, not a text encoding such as utf-8, windows-1251 or shift_jis."
        ) from None


def is_code_page(encoding: str) -> bool:
    return not codecs.lookup(encoding).name.startswith(("utf", "ascii"))


def review_guess(text: TextIOWrapper, name: str, observer: Observer) -> None:
    """Shows what the guess of Windows-1252 makes of the list. Raises UsageError if a line is UTF-8 after all."""
    example = None
    for number, line in _non_ascii_lines(text):
        if _is_misread_utf8(line, text.encoding):
            raise UsageError(
                f"{name} is in a mix of encodings: line {number} is UTF-8, and others are not. "
                "Save it as UTF-8; or, if it is all in one code page, name that with --encoding NAME."
            )
        if example is None:
            example = f"line {number} has {_non_ascii_word(line)!r}"
    if example:
        observer.warn(
            f"{name} is not UTF-8, so it is read as Windows-1252: {example}. "
            "If that is wrong, name its encoding with --encoding NAME, such as windows-1251."
        )


def review_code_page(text: TextIOWrapper, name: str, observer: Observer) -> None:
    """Warns of UTF-8 in a list whose code page was named. It is no error, as a few bytes can be both by chance."""
    for number, line in _non_ascii_lines(text):
        for cell in _CELL_BORDER.split(line):
            if _is_misread_utf8(cell, text.encoding):
                observer.warn(
                    f"{name}, line {number} looks like UTF-8, but is read as {text.encoding}, as --encoding says: "
                    f"it has {_non_ascii_word(cell)!r}."
                )
                return


def _non_ascii_lines(text: TextIOWrapper) -> Iterator[tuple[int, str]]:
    return ((number, line) for number, line in enumerate(text, 1) if not line.isascii())


def _is_misread_utf8(text: str, encoding: str) -> bool:
    try:
        return not text.encode(encoding).decode("utf-8").isascii()
    except UnicodeError:
        return False


def _non_ascii_word(text: str) -> str:
    return next(_NON_ASCII_WORD.finditer(text))[0]
