"""What checking a sitemap finds."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

# A message quotes what it cites, unless that is a URL, a place or a number.
_WORD = re.compile(r"""'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|\S+""")
_VALUE = re.compile(r"""^['"]|[\d/]""")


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


class Reporter:
    """Counts each problem and passes it on, placed at the `file` and `line` that were set last."""

    def __init__(self, report: Callable[[Problem], None]) -> None:
        self._report = report
        self.file = ""
        self.line = 1
        self.totals = Totals()

    def move_to(self, file: str, line: int) -> None:
        self.file = file
        self.line = line

    def error(self, message: str, line: int | None = None) -> None:
        self.add(Severity.ERROR, message, line)

    def warn(self, message: str) -> None:
        self.add(Severity.WARNING, message)

    def add(self, severity: Severity, message: str, line: int | None = None) -> None:
        if severity is Severity.ERROR:
            self.totals.errors += 1
        else:
            self.totals.warnings += 1
        self._report(Problem(self.file, line or self.line, severity, message))
