"""Compares findings with the rows that `crawler findings` wrote earlier, perhaps of a staging copy."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from crawler.audit import sitemap_findings
from crawler.audit.findings import KINDS
from crawler.audit.kinds import Finding, FindingKind
from crawler.audit.site import JudgedCrawl
from crawler.errors import UsageError
from crawler.listing import rules
from crawler.lists.text_rows import MAX_CELL_LENGTH
from storage import queries

_MAX_TITLE_LINES = 20
_ORIGIN = re.compile(r"^https?://[^/]+")
# A spreadsheet may have changed other characters, and put an apostrophe before a cell.
_UNSTABLE = re.compile(r"[^!-~]|^'|(?<= )'")


class EarlierFinding(NamedTuple):
    kind: FindingKind
    url: str
    detail: str


class Comparison(NamedTuple):
    fixed: int
    new: int
    still_open: int
    not_checked: int  # this time, so nothing can be said of them
    some_fixed: list[EarlierFinding]

    def __str__(self) -> str:
        unchecked = f", {self.not_checked:,} not checked again" if self.not_checked else ""
        return f"{self.fixed:,} fixed, {self.new:,} new, {self.still_open:,} still open{unchecked}"


class Baseline:
    """It keeps only a hash of each row, and reads the file again for the rows that are left."""

    def __init__(self, file: Path, site: JudgedCrawl) -> None:
        self._file = file
        self._site = site
        roots = {other.scope.published_root for other in site.sites} - {site.root}
        self._other_roots = tuple(f"{root}/" for root in roots if not site.root.startswith(f"{root}/"))
        self._unmatched = Counter(self._key_of(*earlier) for earlier in self._rows())
        self._new = 0
        self._still_open = 0

    def is_new(self, kind: FindingKind, found: Finding) -> bool:
        """Each row accounts for one finding."""
        is_new = not self._take(kind, self._site.url_of(found.url), found.detail)
        self._new += is_new
        self._still_open += not is_new
        return is_new

    def conclude(self, limit: int = 0) -> Comparison:
        """Once every finding has been asked about. It holds up to `limit` of the fixed ones."""
        fixed = 0
        not_checked = 0
        some_fixed: list[EarlierFinding] = []
        can_be_judged = {key for key, kind in KINDS.items() if self._can_judge(kind)}
        for earlier in self._rows():
            if not self._take(*earlier):
                continue
            if earlier.kind.key in can_be_judged and self._was_checked(earlier.url):
                fixed += 1
                if fixed <= limit:
                    some_fixed.append(earlier)
            else:
                not_checked += 1
        return Comparison(fixed, self._new, self._still_open, not_checked, some_fixed)

    def path_of(self, url: str) -> str:
        """Under any origin, so that staging can be compared with production."""
        root = self._site.root
        return url.removeprefix(root) if url.startswith(f"{root}/") else _ORIGIN.sub("", url)

    def _take(self, kind: FindingKind, url: str, detail: str) -> bool:
        key = self._key_of(kind, url, detail)
        if not self._unmatched[key]:
            return False
        self._unmatched[key] -= 1
        return True

    def _key_of(self, kind: FindingKind, url: str, detail: str) -> int:
        return hash((kind.key, _UNSTABLE.sub("", kind.identity(self.path_of(url), detail))))

    def _can_judge(self, kind: FindingKind) -> bool:
        may_be_unread = kind in sitemap_findings.KINDS and self._site.crawl.has_unread_sitemap
        return not may_be_unread and not kind.obstacle(self._site)

    def _was_checked(self, url: str) -> bool:
        site = self._site
        known, page = queries.by_path(site.db, self.path_of(url)) or (None, None)
        rule = known and site.verdicts.rule_against(known.id)
        if known is None or isinstance(rule, rules.Unlinked):  # a page that was not fetched may link to it
            return site.crawl.finished and not site.unfetched
        return not isinstance(rule, rules.Queued | rules.PastDepth) and not (page and page.was_turned_away)

    def _rows(self) -> Iterator[EarlierFinding]:
        """Of this site. A large group of duplicates goes on in further rows, which count as one."""
        last = None
        for earlier in read_findings(self._file):
            goes_on = earlier == last and earlier.kind.key == "duplicate-content"
            if not goes_on and not earlier.url.startswith(self._other_roots):
                yield earlier
            last = earlier


def read_findings(file: Path) -> Iterator[EarlierFinding]:
    """CSV or JSON Lines, also as a spreadsheet saves them. Raises UsageError."""
    advice = "Give it a file that `crawler findings -o FILE` wrote, as CSV or JSON Lines."
    if not file.is_file():
        raise UsageError(f"--baseline {file} is not a file. {advice}")
    try:
        with file.open("rb") as binary:
            encoding = json.detect_encoding(binary.read(4))
        with file.open(encoding=encoding, errors="replace", newline="") as text:
            yield from _findings_in(text)
    except OSError as error:
        raise UsageError(f"Cannot read --baseline {file}: {error.strerror}.") from None
    except (ValueError, RecursionError, csv.Error) as error:
        raise UsageError(f"Cannot use --baseline {file}: {error}. {advice}") from None


def _findings_in(text: IO[str]) -> Iterator[EarlierFinding]:
    lines = (line for line in text if line.strip(" \t\r\n,;\x1a"))
    first = next(lines, None)
    if first is None:  # JSON Lines of a site without findings
        return
    lines_again = chain([first], lines)
    is_json = first.lstrip().startswith("{")
    rows = map(_object, lines_again) if is_json else _csv_rows(lines_again)
    for number, row in enumerate(rows, 1):
        kind, url, detail = (row.get(name) for name in EarlierFinding._fields)
        if not (isinstance(kind, str) and isinstance(url, str) and isinstance(detail, str)):
            raise ValueError(f"finding {number} lacks its kind, url or detail")
        if kind.strip() not in KINDS:
            raise ValueError(f"finding {number} has the unknown kind {kind[:60]!r}")
        yield EarlierFinding(KINDS[kind.strip()], url.strip(), detail)


def _object(line: str) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        raise ValueError(f"{line.strip()[:60]!r} is not one JSON object") from None


def _csv_rows(lines: Iterator[str]) -> Iterator[dict[str, Any]]:
    """A title may stand above the header."""
    csv.field_size_limit(MAX_CELL_LENGTH)
    for line in islice(lines, _MAX_TITLE_LINES):
        delimiter = max(",;\t|", key=line.count)
        names = [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter))]
        if set(EarlierFinding._fields) <= set(names):
            rows = csv.reader(lines, delimiter=delimiter, strict=True)
            return (dict(zip(names, cells, strict=False)) for cells in rows)
    raise ValueError("it has no header with the columns kind, url and detail")
