"""A site's findings: each as a row, or in brief, grouped by the form of their URLs."""

import heapq
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import NamedTuple

from crawler.audit.baseline import Baseline
from crawler.audit.kinds import KINDS, Finding, FindingKind, no_audit
from crawler.audit.site import JudgedCrawl
from crawler.config.given import nearest_name
from crawler.errors import UsageError
from crawler.listing.graph import Referrers
from crawler.urls.forms import Form, family_of, shared_path
from crawler.urls.normalise import split
from crawler.urls.parameters import path_part
from storage.spool import RecordSpool

MAX_LISTED = 100  # URLs in one field

_FEW = 5  # findings, which are clearer without groups
_LEAST_IN_A_GROUP = 3
_MAX_GROUPS = 10  # that are shown
_MAX_FAMILIES = 1000  # that are counted


def kinds_named(lists: Iterable[str]) -> list[FindingKind]:
    """The kinds in texts such as "orphan,trap". Raises UsageError."""
    names = [name.strip().lower() for text in lists for name in text.split(",")]
    for name in names:
        if name not in KINDS:
            known = f"the nearest is {nearest_name(name, KINDS)}. The kinds are {', '.join(KINDS)}"
            raise UsageError(f"--fail-on knows no kind {name!r}; {known}.")
    return [KINDS[name] for name in dict.fromkeys(names)]


class FindingRow(NamedTuple):
    """Scripts read these by name and by place, so a new one goes last."""

    kind: str
    url: str
    detail: str
    referrers: list[str]
    severity: str
    related: list[str]
    referrer_count: int
    sitemap: str | None


@contextmanager
def finding_rows(
    site: JudgedCrawl, baseline: Baseline | None = None
) -> Iterator[tuple[Counter[str], Iterator[FindingRow]]]:
    """The number of findings by kind, and their rows. With a baseline, only the new findings count."""
    counts: Counter[str] = Counter()
    ids: set[int] = set()
    spool: RecordSpool[tuple[str, Finding]] = RecordSpool()
    for key, kind in KINDS.items():
        for found in kind.findings(site):
            if baseline is None or baseline.is_new(kind, found):
                counts[key] += 1
                spool.add((key, found))
                if isinstance(found.url, int):
                    ids.add(found.url)
    with site.graph.referrers(ids, MAX_LISTED) as referrers:
        yield counts, (row for key, found in spool for row in _rows_of(site, KINDS[key], found, referrers))


def _rows_of(site: JudgedCrawl, kind: FindingKind, found: Finding, referrers: Referrers) -> Iterator[FindingRow]:
    """A large group of duplicates goes on in further rows."""
    url = site.url_of(found.url)
    linking = [site.root + path for path in referrers.paths(found.url)]
    links = referrers.count(found.url)
    for start in range(0, len(found.related) or 1, MAX_LISTED):
        related = [site.url_of(other) for other in found.related[start : start + MAX_LISTED]]
        yield FindingRow(kind.key, url, found.detail, linking, kind.severity, related, links, found.place)


class Ranked(NamedTuple):
    """A finding, after what makes it matter. The greatest matters most."""

    is_new: bool
    links: int
    earliness: int
    finding: Finding


@dataclass
class FindingGroup:
    """Findings of one kind, with the rows that matter most."""

    form: Form | None  # what their URLs share; None for the findings that are in no other group
    total: int = 0
    new: int = 0
    rows: list[Ranked] = field(default_factory=list)


class KindSummary(NamedTuple):
    kind: FindingKind
    obstacle: str | None  # to looking for them
    total: int
    new: int
    groups: list[FindingGroup]


def summaries(site: JudgedCrawl, limit: int, baseline: Baseline | None = None) -> Iterator[KindSummary]:
    """Each kind has up to `limit` rows, but each group has at least one."""
    for kind in KINDS.values():
        if site.crawl.is_audit or no_audit not in kind.unless:
            families = _families(site, kind, limit, baseline)
            total = sum(family.total for family in families)
            new = sum(family.new for family in families)
            yield KindSummary(kind, kind.obstacle(site), total, new, _groups(families, total, limit))


def _families(site: JudgedCrawl, kind: FindingKind, limit: int, baseline: Baseline | None) -> list[FindingGroup]:
    families: dict[Form | None, FindingGroup] = {}
    for number, found in enumerate(kind.findings(site)):
        path = ""  # for a sitemap's own URL, as its findings have nothing in common but that
        links = 0
        if isinstance(found.url, int):
            path, links = site.published_path(found.url), site.links_to(found.url)
        elif found.place:
            path = split(found.url)[1]
        form = family_of(path) if path else None
        if form not in families and len(families) >= _MAX_FAMILIES:
            form = None
        family = families.setdefault(form, FindingGroup(form and Form(path_part(path), form.names)))
        if family.form:
            family.form = Form(shared_path(family.form.path, path_part(path)), family.form.names)
        is_new = baseline is not None and baseline.is_new(kind, found)
        family.total += 1
        family.new += is_new
        heapq.heappush(family.rows, Ranked(is_new, links, -number, found))
        if len(family.rows) > limit:
            heapq.heappop(family.rows)
    return list(families.values())


def _groups(families: list[FindingGroup], total: int, limit: int) -> list[FindingGroup]:
    """The large families, and all others as one. Those with something new come first, and then the largest."""
    groups: list[FindingGroup] = []
    others = FindingGroup(None)
    for family in sorted(families, key=lambda family: -family.total):
        if family.form and family.total >= _LEAST_IN_A_GROUP and total > _FEW and len(groups) < _MAX_GROUPS:
            groups.append(family)
        else:
            others.total += family.total
            others.new += family.new
            others.rows += family.rows
    if others.total:
        groups.append(others)
    for group in groups:
        group.rows = heapq.nlargest(max(1, limit // len(groups)), group.rows)
    return sorted(groups, key=lambda group: not group.new)
