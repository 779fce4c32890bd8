"""Compares findings with the rows that `crawler findings` wrote earlier, perhaps of a staging copy."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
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
from crawler.urls.normalise import is_url
from storage import queries
from storage.records import DENIED_STATUSES

_NEEDED = ("kind", "url", "detail")
_LIMITS = (rules.Queued, rules.PastDepth, rules.Exclusion)
_OF_FILES = ("invalid-sitemap", "sitemap-warning")
_MAX_TITLE_LINES = 20
_ORIGIN = re.compile(r"^https?://[^/]+")
# A spreadsheet may have changed other characters, and put an apostrophe before a cell.
_UNSTABLE = re.compile(r"[^!-~]|^'|(?<= )'")


class EarlierFinding(NamedTuple):
    kind: FindingKind
    url: str
    detail: str
    referrers: list[str]
    related: list[str]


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
        self._unmatched: Counter[int] = Counter()
        self._groups: dict[int, int] = {}  # of duplicates, by any member, as the first may be the one that was fixed
        for earlier in self._rows():
            key = self._key_of(earlier.kind, earlier.url, earlier.detail)
            if earlier.kind.key == "duplicate-content":  # a large group goes on in further rows
                self._unmatched[key] = 1
                self._groups |= {self._key_of(earlier.kind, url, ""): key for url in earlier.related}
            else:
                self._unmatched[key] += 1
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
            if not self._take(earlier.kind, earlier.url, earlier.detail):
                continue
            if earlier.kind.key in can_be_judged and self._was_checked(earlier):
                fixed += 1
                if fixed <= limit:
                    some_fixed.append(earlier)
            else:
                not_checked += 1
        return Comparison(fixed, self._new, self._still_open, not_checked, some_fixed)

    def _path_of(self, url: str) -> str:
        """Under any origin, so that staging can be compared with production."""
        root = self._site.root
        return url.removeprefix(root) if url.startswith(f"{root}/") else _ORIGIN.sub("", url)

    def _take(self, kind: FindingKind, url: str, detail: str) -> bool:
        key = self._key_of(kind, url, detail)
        key = key if self._unmatched[key] else self._groups.get(key, key)
        if not self._unmatched[key]:
            return False
        self._unmatched[key] -= 1
        return True

    def _key_of(self, kind: FindingKind, url: str, detail: str) -> int:
        return hash((kind.key, _UNSTABLE.sub("", kind.identity(self._path_of(url), detail))))

    def _can_judge(self, kind: FindingKind) -> bool:
        may_be_unread = kind in sitemap_findings.KINDS and self._site.crawl.has_unread_sitemap
        return not may_be_unread and not kind.obstacle(self._site)

    def _was_checked(self, earlier: EarlierFinding) -> bool:
        """A URL that is no longer met has gone only if the pages that linked to it were read."""
        if earlier.kind.key in _OF_FILES and self._reads_it_from_elsewhere(earlier.url):
            return False
        was_read = self._was_read(earlier.url)
        if was_read is not None:
            return was_read
        if not earlier.referrers:
            return self._site.crawl.finished and not self._site.unfetched
        readings = map(self._was_read, earlier.referrers)
        return all(self._has_read_all if reading is None else reading for reading in readings)

    def _reads_it_from_elsewhere(self, file: str) -> bool:
        """A copy on disk or on a staging site says nothing of the published file's place, or of its robots.txt."""
        options = self._site.options
        if options.sitemap_file:
            return is_url(file)
        return options.public_url is not None and file.startswith(f"{options.public_url}/")

    def _was_read(self, url: str) -> bool | None:
        """None if the URL was not met."""
        site = self._site
        known, page = queries.by_path(site.db, self._path_of(url)) or (None, None)
        rule = known and site.verdicts.rule_against(known.id)
        if known is None or isinstance(rule, rules.Unlinked):
            return None
        is_unread = page and (page.failure or page.was_turned_away or page.answer.status in DENIED_STATUSES)
        return not is_unread and not isinstance(rule, _LIMITS)

    @cached_property
    def _has_read_all(self) -> bool:
        met_a_limit = any(isinstance(rule, _LIMITS) for rule in self._site.verdicts.count_by_rule())
        return self._site.crawl.finished and not met_a_limit and not self._site.failing

    def _rows(self) -> Iterator[EarlierFinding]:
        """Of this site."""
        return (earlier for earlier in _read_findings(self._file) if not earlier.url.startswith(self._other_roots))


def _read_findings(file: Path) -> Iterator[EarlierFinding]:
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
        kind, url, detail = (row.get(name) for name in _NEEDED)
        if not (isinstance(kind, str) and isinstance(url, str) and isinstance(detail, str)):
            raise ValueError(f"finding {number} lacks its kind, url or detail")
        if kind.strip() not in KINDS:
            raise ValueError(f"finding {number} has the unknown kind {kind[:60]!r}")
        yield EarlierFinding(
            KINDS[kind.strip()], url.strip(), detail, _urls(row.get("referrers")), _urls(row.get("related"))
        )


def _urls(cell: object) -> list[str]:
    return list(map(str, cell)) if isinstance(cell, list) else str(cell or "").split()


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
        if set(_NEEDED) <= set(names):
            rows = csv.reader(lines, delimiter=delimiter, strict=True)
            return (dict(zip(names, cells, strict=False)) for cells in rows)
    raise ValueError("it has no header with the columns kind, url and detail")
