"""The types of value that options take: how each is checked and normalised."""

import json
import math
import os
import re
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from crawler.urls.hosts import host_and_port
from crawler.urls.normalise import MAX_LENGTH, MIN_LENGTH, is_url, origin_of, resolve
from crawler.urls.scope import start_url

_URL_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_IN_A_BUCKET = re.compile(r"\w+://[\w.-]+(/[^/?\0]+)*/?")
_A_BUCKET = "a URL such as s3://bucket/name, gs://bucket/name or az://container/name, without credentials or a query"
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"(\d{1,9}(\.\d+)?[smhdw] ?)+|\d{1,10}(\.\d+)?")
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[\w:.]+\])(?P<port>:\d+)?")
_QUOTED_LOGIN = re.compile(r"""(['"](?:\w+://)?).+@""")  # up to the last @, as a password may hold any character


class InvalidValue(Exception):
    """Its message follows the option's name: "takes a whole number, not 'x'"."""


@dataclass(frozen=True)
class ValueType:
    """A value passes through `from_argument` unless it is a config file's, then through `check`, then `read`."""

    metavar: str = "TEXT"
    expected: str = "text"
    # To the form that `Options` holds. It returns None if the value is not as `expected`, or raises InvalidValue.
    normalise: Callable[[Any], Any] = lambda value: value
    accepts: Any = str
    from_text: Callable[[str], object] = str  # for a flag's value
    repeatable: bool = False  # it takes one value or a list, and is held as a tuple
    is_path: bool = False  # a URL, or - for a standard stream, stays as it is
    words_for_off: tuple[str, ...] = ()
    without_secrets: Callable[[Any], Any] | None = None  # if it may hold one: what may be stored

    def from_argument(self, value: object) -> object:
        """A flag's or a Python keyword's value, as a config file would hold it."""
        if isinstance(value, list | tuple):
            return [self.from_argument(item) for item in value]
        if isinstance(value, str):
            with suppress(ValueError):
                return self.from_text(value)
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    def check(self, value: object) -> Any:
        try:
            return msgspec.convert(value, self.accepts | list[str] if self.repeatable else self.accepts)
        except msgspec.ValidationError:
            raise self.refusal(value) from None

    def read(self, checked: Any, folder: Path | None = None) -> Any:
        """Normalises the value, or each of several. Paths are relative to `folder`, if there is one."""
        if not self.repeatable:
            return None if checked in self.words_for_off else self._read_one(checked, folder)
        return tuple(self._read_one(item, folder) for item in ([checked] if isinstance(checked, str) else checked))

    def _read_one(self, item: Any, folder: Path | None) -> Any:
        value = self.normalise(item)
        if value is None:
            raise self.refusal(item)
        return path_under(folder, value) if self.is_path and is_file(value) else value

    def combine(self, lower: Any, upper: Any) -> Any:
        """The values of two sources, of which `upper` ranks higher."""
        return tuple(dict.fromkeys(lower + upper)) if self.repeatable else upper

    def refusal(self, value: object) -> InvalidValue:
        if self.without_secrets:
            return InvalidValue(f"takes {self.expected}")
        shown = _QUOTED_LOGIN.sub(r"\1...@", repr(value))
        return InvalidValue(f"takes {self.expected}, not {shown}")


@dataclass(frozen=True)
class Switch(ValueType):
    expected: str = "true or false"
    accepts: Any = bool


class BudgetSize(NamedTuple):
    requests: float = math.inf
    seconds: float = math.inf


def number(kind: type[float], least: float, greatest: float, expected: str, metavar: str = "N") -> ValueType:
    return ValueType(metavar, expected, accepts=Annotated[kind, msgspec.Meta(ge=least, le=greatest)], from_text=kind)


def whole_number(least: int, greatest: int) -> ValueType:
    return number(int, least, greatest, f"a whole number from {least:,} to {greatest:,}")


def matching(pattern: str) -> Callable[[str], str | None]:
    """For a text that is held as it is."""
    return lambda value: value if re.fullmatch(pattern, value, re.S) else None


def read_text(path: Path) -> str:
    """A file of settings, in any form of Unicode. Raises OSError or UnicodeError."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data))


def is_bucket(value: str) -> bool:
    return value.startswith(("s3://", "gs://", "az://"))


def is_file(value: str) -> bool:
    return value != "-" and not is_url(value) and not is_bucket(value)


def path_under(folder: Path | None, path: str) -> str:
    if folder is None:
        return path
    # A final slash is kept, so that a folder given for a file is still refused.
    ending = "/" if path.endswith("/") else ""
    return os.fspath(folder / os.path.expanduser(path)) + ending  # noqa: PTH111 - Path raises for an unknown user


def _seconds(value: str | float) -> float | None:
    text = value.strip().lower() if isinstance(value, str) else f"{value:f}"
    if not _DURATION.fullmatch(text):
        return None
    return sum(float(amount) * _SECONDS[unit] for amount, unit in re.findall(r"([\d.]+)([smhdw]?)", text))


def _budget(value: str | int) -> BudgetSize | None:
    """A bare number counts requests."""
    text = str(value).strip()
    if re.fullmatch("[0-9]{1,12}", text):
        return BudgetSize(requests=int(text)) if int(text) else None
    seconds = _seconds(text) if text[-1:].isalpha() else None
    return BudgetSize(seconds=seconds) if seconds else None


def _pattern(value: str) -> str:
    if value.startswith("^/") and "|" not in value:
        warnings.warn(f"'{value}' matches nothing, as a pattern is searched for in the whole URL.", stacklevel=1)
    try:
        return re.compile(value).pattern
    except (re.error, OverflowError) as error:
        raise InvalidValue(f"'{value}' is not a regular expression: {error}. Write \\? for a question mark") from None


def _selector(value: str) -> str:
    from crawler.content.main_part import xpath_for  # slow to load, and every command reads its options

    try:
        xpath_for(value)
    except ValueError as error:
        raise InvalidValue(f"'{value}' is not a CSS selector that can be used: {error}") from None
    return value


def _listable_url(value: str) -> str | None:
    url = resolve(value)
    return url if url and MIN_LENGTH <= len(url) <= MAX_LENGTH else None


def _base_url(value: str) -> str | None:
    """Held without a final slash."""
    url = resolve(value)
    return url.rstrip("/") if url and "?" not in url else None


def _host(value: str) -> str | None:
    parts = _HOST_AND_PORT.fullmatch(value.strip())
    url = parts and resolve(f"http://{parts[0]}")
    if not parts or not url:
        return None
    with_port = host_and_port(origin_of(url))
    return with_port if parts["port"] else with_port.rpartition(":")[0]


def _bucket_url(value: str) -> str:
    """One that names only a bucket gets a final slash."""
    if not is_bucket(value) or not _IN_A_BUCKET.fullmatch(value):
        raise InvalidValue(f"takes {_A_BUCKET}")  # the value may hold a secret
    return value if value.count("/") > 2 else f"{value}/"


def _path(value: str) -> str | None:
    return value if value and "\0" not in value else None


def _path_on_disk(value: str) -> str | None:
    return _path(value) if is_file(value) else None


def _path_or_bucket_url(value: str) -> str | None:
    return _bucket_url(value) if _URL_SCHEME.match(value) else _path(value)


DURATION = ValueType("TIME", "a time such as 90s, 30m, 2h or 7d", _seconds, str | float)
BASE_URL = ValueType("URL", "a URL such as https://example.com/", _base_url)

BUDGET = ValueType("N|TIME", "a number of requests such as 50000, or a time such as 30m or 4h", _budget, str | int)
NAMES = ValueType("NAME", "text or a list of texts", repeatable=True)
PATTERNS = ValueType("RE", NAMES.expected, _pattern, repeatable=True)
SELECTORS = ValueType("SELECTOR", NAMES.expected, _selector, repeatable=True)
URLS = ValueType("URL", "a URL such as https://example.com/forum/sitemap.xml", _listable_url, repeatable=True)
HOSTS = ValueType(
    "HOST[:PORT]",
    "a host name or an address, perhaps with a port, such as cdn.internal or [::1]:3000",
    _host,
    repeatable=True,
)
SITES = ValueType("URL", NAMES.expected, start_url, repeatable=True)
BUCKET_URL = ValueType("URL", _A_BUCKET, _bucket_url)
PATH = ValueType("PATH", "a path", _path, is_path=True)
PATH_OR_BUCKET_URL = ValueType("PATH|URL", "a path", _path_or_bucket_url, is_path=True)
FILES = ValueType("FILE", "a path, or a list of those", _path_on_disk, repeatable=True, is_path=True)
FILES_OR_URLS = ValueType("FILE|URL", "a path or a URL, or a list of those", _path, repeatable=True, is_path=True)
USER_AGENT = ValueType("TEXT", "one line of ASCII text", matching(" *[!-~][ -~]*"))
CLUSTER = ValueType("ADDRESS", words_for_off=("", "none"))
