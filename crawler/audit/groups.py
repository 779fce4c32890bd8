"""Each kind's findings in brief: grouped by the form of their URLs, with those that matter most."""

import heapq
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import NamedTuple

from crawler.audit.findings import IsNew, kinds_for
from crawler.audit.kinds import Finding, FindingKind
from crawler.audit.site import JudgedCrawl
from crawler.urls.forms import Form, family_of, shared_path
from crawler.urls.normalise import split
from crawler.urls.parameters import path_part

_FEW = 5  # findings, which are clearer without groups
_LEAST_IN_A_GROUP = 3
_MAX_GROUPS = 10  # that are shown
_MAX_FAMILIES = 1000  # that are counted


class Row(NamedTuple):
    """The greatest matters most."""

    is_new: bool
    links: int
    earliness: int
    finding: Finding


class Group(NamedTuple):
    form: str | None  # None for the findings that are in no group
    total: int
    new: int
    rows: list[Row]


class KindSummary(NamedTuple):
    kind: FindingKind
    groups: list[Group]
    obstacle: str | None  # to looking for them

    @property
    def total(self) -> int:
        return sum(group.total for group in self.groups)

    @property
    def new(self) -> int:
        return sum(group.new for group in self.groups)

    @property
    def rows(self) -> list[Row]:
        return [row for group in self.groups for row in group.rows]


@dataclass
class _Family:
    path: str  # what its members share
    total: int = 0
    new: int = 0
    rows: list[Row] = field(default_factory=list)  # a heap

    def add(self, row: Row, path: str, limit: int) -> None:
        self.path = shared_path(self.path, path)
        self.total += 1
        self.new += row.is_new
        heapq.heappush(self.rows, row)
        if len(self.rows) > limit:
            heapq.heappop(self.rows)


def summaries(site: JudgedCrawl, limit: int, is_new: IsNew = lambda kind, found: False) -> list[KindSummary]:
    """Each kind has up to `limit` rows, but each group has at least one."""
    return [
        KindSummary(kind, _groups(_families(site, kind, limit, is_new), limit), kind.obstacle(site))
        for kind in kinds_for(site)
    ]


def _families(site: JudgedCrawl, kind: FindingKind, limit: int, is_new: IsNew) -> dict[Form | None, _Family]:
    families: dict[Form | None, _Family] = {}
    for number, found in enumerate(kind.findings(site)):
        path = _path_of(site, found)
        form = family_of(path) if path else None
        if form not in families and len(families) >= _MAX_FAMILIES:
            form = None
        links = site.links_to(found.url) if isinstance(found.url, int) else 0
        family = families.setdefault(form, _Family(path_part(path)))
        family.add(Row(is_new(kind, found), links, -number, found), path_part(path), limit)
    return families


def _path_of(site: JudgedCrawl, found: Finding) -> str:
    """Empty for a sitemap's own URL, as its findings have nothing in common but that."""
    if isinstance(found.url, int):
        return site.published_path(found.url)
    return split(found.url)[1] if found.place else ""


def _groups(families: dict[Form | None, _Family], limit: int) -> list[Group]:
    """Those with something new come first, and then the largest."""
    is_many = sum(family.total for family in families.values()) > _FEW
    by_size = sorted(filter(None, families), key=lambda form: -families[form].total)
    large = [form for form in islice(by_size, _MAX_GROUPS) if is_many and families[form].total >= _LEAST_IN_A_GROUP]
    parts: dict[str | None, list[_Family]] = {}
    for form in large:
        family = families.pop(form)
        parts.setdefault(str(form._replace(path=family.path)), []).append(family)
    if families:
        parts[None] = list(families.values())
    groups = [_group(form, members, max(1, limit // len(parts))) for form, members in parts.items()]
    return sorted(groups, key=lambda group: not group.new)


def _group(form: str | None, members: list[_Family], limit: int) -> Group:
    rows = heapq.nlargest(limit, chain.from_iterable(family.rows for family in members))
    return Group(form, sum(family.total for family in members), sum(family.new for family in members), rows)
