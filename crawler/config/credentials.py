"""The values of the options that may hold a secret, which is never stored: --auth, --proxy and --header."""

import re
import warnings
from pathlib import Path
from typing import Any

from crawler.config.values import NAMES, InvalidValue, ValueType, matching, path_under, read_text
from crawler.urls.normalise import resolve, without_credentials

_HEADER = re.compile(r"(?!#)([!#$%&'*+.^_`|~\w-]+):[ \t]*([^\0\r\n]*)", re.ASCII)
_HEADER_WITHOUT_SECRET = re.compile(r"(?!Accept)[^:]+: (?i:bearer|basic|token)?|Cookie: [^=;]+=;?")


class _HeaderLines(ValueType):
    """Held as lines of `Name: value`."""

    def read(self, checked: Any, folder: Path | None = None) -> tuple[str, ...]:
        headers: list[str] = []
        for item in NAMES.read(checked):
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


def is_secret_header(header: str) -> bool:
    return not header.lower().startswith("accept")


def public_headers(headers: tuple[str, ...]) -> tuple[str, ...]:
    return tuple(header for header in headers if not is_secret_header(header))


def _proxy_url(value: str) -> str | None:
    url = value if "://" in value else f"http://{value}"
    return url if resolve(url) else None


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


AUTH = ValueType("USER:PASS", "USER:PASS, with the colon", matching(".*:.*"), without_secrets=lambda value: None)
PROXY = ValueType(
    "URL",
    "an http or https URL, such as http://proxy.example.com:3128",
    _proxy_url,
    without_secrets=without_credentials,
)
HEADERS = _HeaderLines(
    "TEXT", "'Name: value', or @FILE with one such header a line", repeatable=True, without_secrets=public_headers
)
