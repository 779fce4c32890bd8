"""The report's tables: the most linked findings of each kind with their referrers, and the changes."""

import heapq
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice

from crawler.report.findings import KINDS, Finding, FindingKind, JudgedCrawl
from storage import listings, queries
from storage.listings import Change
from storage.records import Target

MAX_ROWS = 100
MAX_REFERRERS = 5


@dataclass(frozen=True)
class Link:
    text: str
    url: str


@dataclass
class Row:
    url_id: int
    link: Link
    problem: str
    related: list[Link]
    referrers: list[Link] = field(default_factory=list)
    referrer_count: int = 0


@dataclass(frozen=True)
class FindingTable:
    kind: FindingKind
    total: int
    rows: list[Row]


@dataclass(frozen=True)
class ChangeTable:
    change: Change
    total: int
    links: list[Link]


def link_to_path(site: JudgedCrawl, path: str) -> Link:
    return Link("/ (home page)" if path == "/" else path, site.crawl.site + path)


def link_to(site: JudgedCrawl, target: Target) -> Link:
    if isinstance(target, str):
        return Link(target, target)
    return link_to_path(site, queries.url_by_id(site.db, target).path)


def change_tables(site: JudgedCrawl) -> list[ChangeTable]:
    tables = []
    for change, total in listings.count_changes(site.db, site.crawl.first_run).items():
        paths = islice(listings.changed_paths(site.db, site.crawl.first_run, change), MAX_ROWS)
        tables.append(ChangeTable(change, total, [link_to_path(site, path) for path in paths]))
    return tables


def finding_tables(site: JudgedCrawl) -> list[FindingTable]:
    kinds = [kind for kind in KINDS if kind.needs_option is None or site.crawl.options.get(kind.needs_option)]
    tables = [_table(site, kind) for kind in kinds]
    rows = [row for table in tables for row in table.rows]
    if rows:
        _add_referrers(site, rows)
    return tables


def _table(site: JudgedCrawl, kind: FindingKind) -> FindingTable:
    total = 0

    def counted() -> Iterator[Finding]:
        nonlocal total
        for found in kind.find(site):
            total += 1
            yield found

    rows = []
    for found in heapq.nlargest(MAX_ROWS, counted(), key=lambda found: site.ranking.inbound[found.url_id]):
        related = [link_to(site, target) for target in found.related]
        rows.append(Row(found.url_id, link_to(site, found.url_id), found.problem, related))
    return FindingTable(kind, total, rows)


def _add_referrers(site: JudgedCrawl, rows: list[Row]) -> None:
    """One pass over all links serves every row."""
    numbers_by_id = _row_numbers_by_id(site, rows)
    wanted = set(numbers_by_id)
    for source, links in queries.all_links(site.db):
        if not site.verdicts.links_count[source] or wanted.isdisjoint(links):
            continue
        for number in {number for url_id in wanted.intersection(links) for number in numbers_by_id[url_id]}:
            _add_referrer(site, rows[number], source)
    for row in rows:
        if not row.referrers:  # it was met by a redirect, a canonical or a trap
            parent = queries.url_if_known(site.db, queries.url_by_id(site.db, row.url_id).parent)
            if parent:
                _add_referrer(site, row, parent.id)


def _row_numbers_by_id(site: JudgedCrawl, rows: list[Row]) -> dict[int, list[int]]:
    """The rows that a link to each URL counts for: its own, and those of the URL that it stands for."""
    own: dict[int, list[int]] = defaultdict(list)
    for number, row in enumerate(rows):
        own[row.url_id].append(number)
    numbers = dict(own)
    for alias in site.verdicts.aliases:
        target = site.verdicts.stands_for[alias]
        if target != alias and target in own:
            numbers[alias] = own.get(alias, []) + own[target]
    return numbers


def _add_referrer(site: JudgedCrawl, row: Row, source: int) -> None:
    if source == row.url_id:
        return
    row.referrer_count += 1
    if len(row.referrers) < MAX_REFERRERS:
        row.referrers.append(link_to(site, source))
