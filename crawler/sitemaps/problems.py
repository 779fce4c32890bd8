"""What checking a sitemap finds, and the checks of single values, where the schema allows fewer forms than `Entry`."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any, TypeVar

from crawler.dates import DAY, date_or_none, is_too_early, to_seconds
from crawler.sitemaps import fields
from crawler.urls.normalise import MIN_LENGTH

_Checked = TypeVar("_Checked")

# A message quotes what it cites, unless that is a URL, a place or a number.
_WORD = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\S+""")
_VALUE = re.compile(r"""^['"]|[\d/]""")

_W3C_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-](0\d|1[0-4]):[0-5]\d))?", re.ASCII)
_DECIMAL = re.compile(r"\+?(\d+\.?\d*|\.\d+)", re.ASCII)
_ILLEGAL_IN_URL = re.compile(r'[\0- "<>\\^`{|}\x7f]|%(?![0-9A-Fa-f]{2})')
_WELL_FORMED_URL = re.compile(r"https?://[^/?#@]+([/?#].*)?", re.I | re.S)


class Severity(StrEnum):
    ERROR = "error"  # breaks the protocol, or fails an audit
    WARNING = "warning"  # legal, but likely to mislead


@dataclass(frozen=True)
class Problem:
    file: str
    line: int
    severity: Severity
    message: str

    @property
    def kind(self) -> str:
        """The same for problems that differ only in what they cite."""
        return " ".join([self.severity, *(word for word in _WORD.findall(self.message) if not _VALUE.search(word))])


@dataclass
class Totals:
    files: int = 0
    urls: int = 0
    errors: int = 0
    warnings: int = 0


@dataclass
class Reporter:
    """Counts each problem and passes it on, placed at the `file` and `line` that were set last."""

    report: Callable[[Problem], None]
    file: str = ""
    line: int = 1
    totals: Totals = field(default_factory=Totals)

    def move_to(self, file: str, line: int) -> None:
        self.file = file
        self.line = line

    def error(self, message: str, line: int | None = None) -> None:
        self.totals.errors += 1
        self.report(Problem(self.file, line or self.line, Severity.ERROR, message))

    def warn(self, message: str, line: int | None = None) -> None:
        self.totals.warnings += 1
        self.report(Problem(self.file, line or self.line, Severity.WARNING, message))

    def run(self, check: Callable[[Any], _Checked], value: Any, prefix: str = "") -> _Checked | None:
        """What one of the checks in `fields` returns; or None, after reporting its error."""
        try:
            return check(value)
        except ValueError as error:
            self.error(f"{prefix}{error}")
            return None

    def check_url(self, text: str) -> str | None:
        """Returns the normalised URL, if there is one."""
        if not text:
            self.error("the URL is missing")
            return None
        url = self.run(fields.check_url, text)
        path = text[text.find("/", len("https://")) :]
        if "\ufffd" in text:
            self.error(f"the URL {text!r} is not UTF-8")
        elif url is None:
            return None
        elif not _WELL_FORMED_URL.fullmatch(text) or len(text) < MIN_LENGTH:
            self.error(f"the URL is malformed, or holds credentials; write it as {url}")
        elif illegal := _ILLEGAL_IN_URL.search(text):
            self.error(f"the URL {text!r} has an unescaped {illegal[0]!r}; write it as {url}")
        elif not text.isascii() or "#" in text or "[" in path or "]" in path:
            self.warn(f"the URL {text!r} has a fragment or unescaped characters; write it as {url}")
        return url

    def check_value(self, name: str, text: str) -> None:
        """For a child of <url> or <sitemap> in the sitemap's own namespace."""
        if name == "lastmod":
            self.check_is_plausible(name, self.check_date(name, text.strip()))
        elif name == "priority" and not (_DECIMAL.fullmatch(text.strip()) and float(text.strip()) <= 1):
            self.error(f"priority is {text[:50]!r}, not a number from 0.0 to 1.0")
        elif name == "changefreq" and text not in fields.CHANGEFREQS:
            self.error(f"changefreq is {text[:50]!r}, not one of {', '.join(fields.CHANGEFREQS)}")

    def check_date(self, name: str, text: str) -> str | None:
        """Returns the normalised date, if there is one."""
        date = date_or_none(text) if _W3C_DATE.fullmatch(text) else None
        if date is None:
            self.error(f"{name} is {text[:50]!r}, not a date such as 2024-01-31 or 2024-01-31T09:00:00Z")
        return date

    def check_is_plausible(self, name: str, date: str | None) -> None:
        if date and to_seconds(date) > time.time() + DAY:
            self.warn(f"{name} {date} is in the future")
        elif is_too_early(date):
            self.warn(f"{name} {date} is before 1970, so Google takes it for an invalid date")
