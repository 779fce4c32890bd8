"""The value of --header: lines that are given or read from a file, and which of them are secrets."""

import re
import warnings
from pathlib import Path
from typing import Any

from crawler.config.values import InvalidValue, Names, path_under, read_text

_HEADER = re.compile(r"(?!#)([!#$%&'*+.^_`|~\w-]+):[ \t]*([^\0\r\n]*)", re.ASCII)
_HEADER_WITHOUT_SECRET = re.compile(r"(?!Accept)[^:]+: (?i:bearer|basic|token)?|Cookie: [^=;]+=;?")


class HeaderLines(Names):
    """Held as lines of `Name: value`."""

    accepts: Any = str | list[str] | dict[str, str | int | float]
    expected = "'Name: value', or @FILE with one such header a line"
    metavar = "TEXT"
    may_be_secret = True

    def normalise(self, value: Any, folder: Path | None) -> tuple[str, ...]:
        if isinstance(value, dict):
            value = [f"{name}: {content}" for name, content in value.items()]
        headers: list[str] = []
        for item in super().normalise(value, folder):
            if item.startswith("@") and "\0" not in item:
                headers += _headers_in_file(path_under(folder, item[1:]))
            elif header := _header(item):
                headers.append(header)
            else:
                raise self.refusal(item)
        for header in filter(_HEADER_WITHOUT_SECRET.fullmatch, headers):
            _warn_of_lost_secret(f"--header {header.strip()!r} has no value")
        return tuple(headers)

    def combine(self, lower: tuple[str, ...], upper: tuple[str, ...]) -> tuple[str, ...]:
        """The last line of each name is the one that is sent."""
        return tuple({header.partition(":")[0]: header for header in lower + upper}.values())

    def to_stored(self, value: tuple[str, ...], folder: Path) -> list[str]:
        return [header for header in value if not is_secret_header(header)]

    def secret_names(self, flag: str, value: tuple[str, ...]) -> list[str]:
        return sorted({f"{flag} {header.partition(':')[0]}" for header in value if is_secret_header(header)})


def is_secret_header(header: str) -> bool:
    return not header.lower().startswith("accept")


def _header(line: str) -> str | None:
    found = _HEADER.fullmatch(line.strip())
    return f"{found[1].title()}: {found[2]}" if found else None


def _headers_in_file(name: str) -> list[str]:
    try:
        lines = read_text(Path(name)).splitlines()
    except OSError as error:
        raise InvalidValue(f"names {name}, which cannot be read: {error.strerror}") from None
    except UnicodeError:
        raise InvalidValue(f"names {name}, which is not UTF-8") from None
    headers = []
    for number, line in enumerate(map(str.strip, lines), 1):
        if header := _header(line):
            headers.append(header)
        elif line and not line.startswith("#"):
            raise InvalidValue(f"names {name}, where line {number} is not written as 'Name: value'")
    if not headers:
        _warn_of_lost_secret(f"--header @{name} holds no header")
    return headers


def _warn_of_lost_secret(problem: str) -> None:
    """Python's own warning, as options are read before any job has an observer."""
    warnings.warn(f"{problem}. If a secret should be there, this run is logged out.", stacklevel=1)
