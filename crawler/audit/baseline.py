"""Compares findings with the rows that `crawler findings` wrote earlier, perhaps of a staging copy."""

import csv
import json
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any, NamedTuple

from crawler.audit.kinds import KINDS, Finding, FindingKind, no_audit, without_places
from crawler.audit.site import JudgedCrawl
from crawler.errors import UsageError
from crawler.listing import rules
from crawler.lists.text_rows import MAX_CELL_LENGTH
from crawler.urls.normalise import is_url
from storage import queries
from storage.records import DENIED_STATUSES

_NEEDED = ("kind", "url", "detail")
_LIMITS = (rules.Queued, rules.PastDepth, rules.Exclusion)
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


@dataclass
class Balance:
    fixed: int = 0
    new: int = 0
    still_open: int = 0
    not_checked: int = 0  # this time, so nothing can be said of them
    some_fixed: list[EarlierFinding] = field(default_factory=list)

    def __str__(self) -> str:
        unchecked = f", {self.not_checked:,} not checked again" if self.not_checked else ""
        return f"{self.fixed:,} fixed, {self.new:,} new, {self.still_open:,} still open{unchecked}"


class Baseline:
    """It keeps only a hash of each row, and reads the file again for the rows that are left."""

    def __init__(self, file: Path, site: JudgedCrawl) -> None:
        self._file = file
        self._site = site
        self._balance = Balance()
        self._unmatched: Counter[int] = Counter()
        self._groups: dict[int, int] = {}  # of duplicates, by any member, as the first may be the one that was fixed
        for earlier in self._rows():
            key = self._key_of(earlier.kind, earlier.url, earlier.detail)
            self._unmatched[key] += 1
            if earlier.kind.key == "duplicate-content":
                self._unmatched[key] = 1  # a large group goes on in further rows
                self._groups |= {self._key_of(earlier.kind, url, ""): key for url in earlier.related}

    def is_new(self, kind: FindingKind, found: Finding) -> bool:
        """To be asked once about each finding, as each row accounts for one."""
        is_new = not self._take(kind, self._site.url_of(found.url), found.detail)
        self._balance.new += is_new
        self._balance.still_open += not is_new
        return is_new

    def conclude(self, limit: int = 0) -> Balance:
        """Once every finding has been asked about. It holds up to `limit` of the fixed ones."""
        balance = self._balance
        can_be_judged = {key for key, kind in KINDS.items() if self._can_judge(kind)}
        for earlier in self._rows():
            if not self._take(earlier.kind, earlier.url, earlier.detail):
                continue
            if earlier.kind.key in can_be_judged and self._was_checked(earlier):
                balance.fixed += 1
                if balance.fixed <= limit:
                    balance.some_fixed.append(earlier)
            else:
                balance.not_checked += 1
        return balance

    def _rows(self) -> Iterator[EarlierFinding]:
        """The file may also have rows of the job's other sites."""
        roots = {f"{other.scope.published_root}/" for other in self._site.sites}
        others = tuple(root for root in roots if not f"{self._site.root}/".startswith(root))
        return (earlier for earlier in _read_findings(self._file) if not earlier.url.startswith(others))

    def _path_of(self, url: str) -> str:
        """Under any origin, so that staging can be compared with production."""
        root = self._site.root
        return url.removeprefix(root) if url.startswith(f"{root}/") else _ORIGIN.sub("", url)

    def _key_of(self, kind: FindingKind, url: str, detail: str) -> int:
        return hash((kind.key, _UNSTABLE.sub("", kind.identity(self._path_of(url), detail))))

    def _take(self, kind: FindingKind, url: str, detail: str) -> bool:
        key = self._key_of(kind, url, detail)
        key = key if self._unmatched[key] else self._groups.get(key, key)
        if not self._unmatched[key]:
            return False
        self._unmatched[key] -= 1
        return True

    def _can_judge(self, kind: FindingKind) -> bool:
        may_be_unread = no_audit in kind.unless and self._site.crawl.has_unread_sitemap
        return not may_be_unread and not kind.obstacle(self._site)

    def _was_checked(self, earlier: EarlierFinding) -> bool:
        """A URL that is no longer met has gone only if the pages that linked to it were read."""
        if earlier.kind.identity is without_places and self._reads_it_from_elsewhere(earlier.url):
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
        known, page = queries.by_path(self._site.db, self._path_of(url)) or (None, None)
        rule = known and self._site.verdicts.rule_against(known.id)
        if known is None or isinstance(rule, rules.Unlinked):
            return None
        is_unread = page and (page.failure or page.was_turned_away or page.answer.status in DENIED_STATUSES)
        return not is_unread and not isinstance(rule, _LIMITS)

    @cached_property
    def _has_read_all(self) -> bool:
        met_a_limit = any(isinstance(rule, _LIMITS) for rule in self._site.verdicts.count_by_rule())
        return self._site.crawl.finished and not met_a_limit and not self._site.failing


def _read_findings(file: Path) -> Iterator[EarlierFinding]:
    """CSV or JSON Lines, also as a spreadsheet saves them. Raises UsageError."""
    advice = "Give it a file that `crawler findings -o FILE` wrote, as CSV or JSON Lines."
    if not file.is_file():
        raise UsageError(f"--baseline {file} is not a file. {advice}")
    try:
        with file.open("rb") as binary:
            encoding = json.detect_encoding(binary.read(4))
        with file.open(encoding=encoding, errors="replace", newline="") as text:
            for number, row in enumerate(_rows_in(text), 1):
                if not all(isinstance(row.get(name), str) for name in _NEEDED):
                    raise ValueError(f"finding {number} lacks its kind, url or detail")
                kind = KINDS.get(row["kind"].strip())
                if kind is None:
                    raise ValueError(f"finding {number} has the unknown kind {row['kind'][:60]!r}")
                referrers, related = _urls(row.get("referrers")), _urls(row.get("related"))
                yield EarlierFinding(kind, row["url"].strip(), row["detail"], referrers, related)
    except OSError as error:
        raise UsageError(f"Cannot read --baseline {file}: {error.strerror}.") from None
    except (ValueError, RecursionError, csv.Error) as error:
        raise UsageError(f"Cannot use --baseline {file}: {error}. {advice}") from None


def _rows_in(text: IO[str]) -> Iterator[dict[str, Any]]:
    lines: Iterator[str] = (line for line in text if line.strip(" \t\r\n,;\x1a"))
    first = list(islice(lines, 1))
    lines = chain(first, lines)
    if not first or first[0].lstrip().startswith("{"):  # JSON Lines are empty if a site has no findings
        return map(_object, lines)
    csv.field_size_limit(MAX_CELL_LENGTH)
    for line in islice(lines, _MAX_TITLE_LINES):  # a title may stand above the header
        delimiter = max(",;\t|", key=line.count)
        names = [name.strip().lower() for name in next(csv.reader([line], delimiter=delimiter))]
        if set(_NEEDED) <= set(names):
            return csv.DictReader(lines, names, delimiter=delimiter, strict=True)
    raise ValueError("it has no header with the columns kind, url and detail")


def _object(line: str) -> dict[str, Any]:
    try:
        return dict(json.loads(line))
    except (ValueError, TypeError):
        raise ValueError(f"{line.strip()[:60]!r} is not one JSON object") from None


def _urls(cell: object) -> list[str]:
    return list(map(str, cell)) if isinstance(cell, list) else str(cell or "").split()
