"""The types of value that options take: how each is checked, normalised and stored."""

import json
import math
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import msgspec

from crawler.urls.hosts import host_and_port
from crawler.urls.normalise import MAX_LENGTH, MIN_LENGTH, is_url, origin_of, resolve, without_credentials
from crawler.urls.scope import start_url

_URL_SCHEME = re.compile(r"[A-Za-z][A-Za-z0-9+.-]+://")
_BUCKET_SCHEMES = ("s3://", "gs://", "az://")
_IN_A_BUCKET = re.compile(r"\w+://[\w.-]+(/[^/?\0]+)*/?")
_SECONDS = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86_400, "w": 604_800}
_DURATION = re.compile(r"(\d{1,9}(\.\d+)?[smhdw] ?)+|\d{1,10}(\.\d+)?")
_WHOLE_NUMBER = re.compile(r"[0-9]{1,12}")
_HOST_AND_PORT = re.compile(r"(?:[\w.-]+|\[[\w:.]+\])(?P<port>:\d+)?")
_USER_IN_URL = re.compile(r"(?<=://)[^/?#]*@")


class InvalidValue(Exception):
    """Its message follows the option's name: "takes a whole number, not 'x'"."""


class ValueType:
    accepts: Any = str
    expected = "text"
    metavar = "TEXT"
    repeatable = False
    adds_to_stored = True  # if it is repeatable
    may_be_secret = False

    def from_argument(self, value: object) -> object:
        """A flag's or a Python keyword's value, as a config file would hold it."""
        if isinstance(value, list | tuple):
            return [self.from_argument(item) for item in value]
        return os.fspath(value) if isinstance(value, os.PathLike) else value

    def check(self, value: object) -> Any:
        try:
            return msgspec.convert(value, self.accepts)
        except msgspec.ValidationError:
            raise self.refusal(value) from None

    def normalise(self, value: Any, folder: Path | None) -> Any:
        """The form that `Options` holds. Paths are relative to `folder`, if there is one."""
        return value

    def combine(self, lower: Any, upper: Any) -> Any:
        """The values of two sources, of which `upper` ranks higher."""
        return tuple(dict.fromkeys(lower + upper)) if self.repeatable else upper

    def to_stored(self, value: Any, folder: Path) -> Any:
        """JSON without credentials, for a state file in `folder`."""
        return value

    def from_stored(self, stored: Any, folder: Path) -> Any:
        return stored

    def refusal(self, value: object) -> InvalidValue:
        if self.may_be_secret:
            return InvalidValue(f"takes {self.expected}")
        shown = _USER_IN_URL.sub("", repr(value))
        return InvalidValue(f"takes {self.expected}, not {shown}")


class Switch(ValueType):
    accepts = bool
    expected = "true or false"


class Number(ValueType):
    def __init__(self, kind: type[float], least: float, greatest: float, expected: str, metavar: str = "N") -> None:
        self._kind = kind
        self.accepts = Annotated[kind, msgspec.Meta(ge=least, le=greatest)]
        self.expected = expected
        self.metavar = metavar

    def from_argument(self, value: object) -> object:
        if isinstance(value, str):
            with suppress(ValueError):
                return self._kind(value)
        return value


def whole_number(least: int, greatest: int) -> Number:
    return Number(int, least, greatest, f"a whole number from {least:,} to {greatest:,}")


class Duration(ValueType):
    """Held as seconds."""

    accepts = str | float
    expected = "a time such as 90s, 30m, 2h or 7d"
    metavar = "TIME"

    def normalise(self, value: str | float, folder: Path | None) -> float:
        text = value.strip().lower() if isinstance(value, str) else f"{value:f}"
        if not _DURATION.fullmatch(text):
            raise self.refusal(value)
        return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(r"([\d.]+)([smhdw]?)", text))


class BudgetSize(NamedTuple):
    requests: float = math.inf
    seconds: float = math.inf


class RequestsOrTime(Duration):
    """A bare number counts requests."""

    accepts = str | int
    expected = "a number of requests such as 50000, or a time such as 30m or 4h"
    metavar = "N|TIME"

    def normalise(self, value: Any, folder: Path | None) -> Any:
        text = str(value).strip()
        is_a_number = _WHOLE_NUMBER.fullmatch(text)
        if not is_a_number and not text[-1:].isalpha():
            raise self.refusal(value)
        amount = int(text) if is_a_number else super().normalise(text, folder)
        if not amount:
            raise self.refusal(value)
        return BudgetSize(requests=amount) if is_a_number else BudgetSize(seconds=amount)


class Names(ValueType):
    """One text or several, held as a tuple."""

    accepts: Any = str | list[str]
    expected = "text or a list of texts"
    metavar = "NAME"
    repeatable = True

    def normalise(self, value: Any, folder: Path | None) -> tuple[str, ...]:
        items = [value] if isinstance(value, str) else value
        return tuple(self.normalise_item(item, folder) for item in items)

    def normalise_item(self, item: str, folder: Path | None) -> str:
        return item

    def to_stored(self, value: tuple[str, ...], folder: Path) -> list[str]:
        return list(value)

    def from_stored(self, stored: list[str], folder: Path) -> tuple[str, ...]:
        return tuple(stored)


class Patterns(Names):
    metavar = "RE"

    def normalise_item(self, item: str, folder: Path | None) -> str:
        try:
            return re.compile(item).pattern
        except (re.error, OverflowError) as error:
            raise InvalidValue(f"'{item}' is not a regular expression: {error}") from None


class Urls(Names):
    expected = "a URL such as https://example.com/forum/sitemap.xml"
    metavar = "URL"

    def normalise_item(self, item: str, folder: Path | None) -> str:
        url = resolve(item)
        if not url or not MIN_LENGTH <= len(url) <= MAX_LENGTH:
            raise self.refusal(without_credentials(item))
        return url


class Hosts(Names):
    expected = "a host name or an address, perhaps with a port, such as cdn.internal or [::1]:3000"
    metavar = "HOST[:PORT]"

    def normalise_item(self, item: str, folder: Path | None) -> str:
        parts = _HOST_AND_PORT.fullmatch(item.strip())
        url = parts and resolve(f"http://{parts[0]}")
        if not parts or not url:
            raise self.refusal(without_credentials(item))
        with_port = host_and_port(origin_of(url))
        return with_port if parts["port"] else with_port.rpartition(":")[0]


class Selectors(Names):
    metavar = "SELECTOR"

    def normalise_item(self, item: str, folder: Path | None) -> str:
        from crawler.content.main_part import xpath_for  # slow to load, and every command reads its options

        try:
            xpath_for(item)
        except ValueError as error:
            raise InvalidValue(f"'{item}' is not a CSS selector that can be used: {error}") from None
        return item


class FilePath(ValueType):
    """A URL, or - for a standard stream, stays as it is."""

    expected = "a path"
    metavar = "PATH"

    def normalise(self, value: str, folder: Path | None) -> str:
        if not value or "\0" in value:
            raise self.refusal(value)
        return path_under(folder, value) if _is_file(value) else value

    def to_stored(self, value: str, folder: Path) -> str:
        """Relative to the state file if it lies below its folder, so that the two can move together."""
        if not _is_file(value):
            return without_credentials(value)
        return _shortened(Path(os.path.normpath(Path(value).absolute())), folder)

    def from_stored(self, stored: str, folder: Path) -> str:
        return _shortened(folder / stored, Path.cwd()) if _is_file(stored) else stored


class OutputPath(FilePath):
    def normalise(self, value: str, folder: Path | None) -> str:
        if _URL_SCHEME.match(value):
            raise InvalidValue("takes a path, not a URL. Write the file to a folder, then upload it")
        return super().normalise(value, folder)


class BucketUrl(ValueType):
    """One that names only a bucket gets a final slash."""

    expected = "a URL such as s3://bucket/name, gs://bucket/name or az://container/name, without credentials or a query"
    metavar = "URL"

    def normalise(self, value: str, folder: Path | None) -> str:
        if not is_bucket(value) or not _IN_A_BUCKET.fullmatch(value):
            raise InvalidValue(f"takes {self.expected}")  # the value may hold a secret
        return value if value.count("/") > 2 else f"{value}/"


class PathOrBucketUrl(FilePath):
    metavar = "PATH|URL"

    def normalise(self, value: str, folder: Path | None) -> str:
        if _URL_SCHEME.match(value):
            return BucketUrl().normalise(value, folder)
        return super().normalise(value, folder)


class FilesOrUrls(Names):
    expected = "a path or a URL, or a list of those"
    metavar = "FILE|URL"
    adds_to_stored = False

    def normalise_item(self, item: str, folder: Path | None) -> str:
        return FilePath().normalise(item, folder)

    def to_stored(self, value: tuple[str, ...], folder: Path) -> list[str]:
        return [FilePath().to_stored(source, folder) for source in value]

    def from_stored(self, stored: list[str], folder: Path) -> tuple[str, ...]:
        return tuple(FilePath().from_stored(source, folder) for source in stored)


class Files(FilesOrUrls):
    expected = "a path, or a list of those"
    metavar = "FILE"

    def normalise_item(self, item: str, folder: Path | None) -> str:
        if not _is_file(item):
            raise self.refusal(without_credentials(item))
        return super().normalise_item(item, folder)


def read_text(path: Path) -> str:
    """A file of settings, in any form of Unicode. Raises OSError or UnicodeError."""
    data = path.read_bytes()
    return data.decode(json.detect_encoding(data))


def is_bucket(value: str) -> bool:
    return value.startswith(_BUCKET_SCHEMES)


def _is_file(value: str) -> bool:
    return value != "-" and not is_url(value) and not is_bucket(value)


def path_under(folder: Path | None, path: str) -> str:
    if folder is None:
        return path
    # A final slash is kept, so that a folder given for a file is still refused.
    ending = "/" if path.endswith("/") else ""
    return os.fspath(folder / os.path.expanduser(path)) + ending  # noqa: PTH111 - Path raises for an unknown user


def _shortened(path: Path, folder: Path) -> str:
    return str(path.relative_to(folder) if path.is_relative_to(folder) else path)


class BaseUrl(ValueType):
    """Held without a final slash."""

    expected = "a URL such as https://example.com/"
    metavar = "URL"

    def normalise(self, value: str, folder: Path | None) -> str:
        url = resolve(value)
        if not url or "?" in url:
            raise self.refusal(without_credentials(value))
        return url.rstrip("/")


class SiteUrl(ValueType):
    metavar = "URL"

    def normalise(self, value: str, folder: Path | None) -> str:
        return start_url(value)


class UserAgent(ValueType):
    expected = "one line of ASCII text"

    def normalise(self, value: str, folder: Path | None) -> str:
        if not (value.strip() and value.isascii() and value.isprintable()):
            raise self.refusal(value)
        return value


class ClusterAddress(ValueType):
    metavar = "ADDRESS"

    def normalise(self, value: str, folder: Path | None) -> str | None:
        return None if value in ("", "none") else value
