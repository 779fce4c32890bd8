"""The report's tables: the most linked findings of each kind with their referrers, the junk, and the changes."""

from dataclasses import dataclass
from itertools import islice

from crawler.junk.findings import JunkFinding, JunkFindings
from crawler.report.finding import Finding, Kind
from crawler.report.findings import KindSummary, summaries
from crawler.report.referrers import Referrers, referrers_of
from crawler.report.site import JudgedCrawl
from storage import listings, queries
from storage.listings import Change
from storage.records import Target

MAX_ROWS = 100
MAX_REFERRERS = 3
MAX_RELATED = 5
MAX_JUNK = 25  # of each kind


@dataclass(frozen=True)
class Link:
    text: str
    url: str


@dataclass(frozen=True)
class SomeLinks:
    first: list[Link]
    total: int


@dataclass(frozen=True)
class Row:
    link: Link
    detail: str
    related: SomeLinks
    referrers: SomeLinks | None  # if they matter
    place: str | None


@dataclass(frozen=True)
class FindingTable:
    kind: Kind
    total: int
    rows: list[Row]
    obstacle: str | None


@dataclass(frozen=True)
class JunkRow:
    found: JunkFinding
    example: Link


@dataclass(frozen=True)
class ChangeTable:
    change: Change
    total: int
    links: list[Link]


def link_to_path(site: JudgedCrawl, path: str) -> Link:
    return Link("/ (home page)" if path == "/" else path, site.root + path)


def link_to(site: JudgedCrawl, target: Target) -> Link:
    if isinstance(target, int):
        return link_to_path(site, queries.url_by_id(site.db, target).published_path)
    return Link(_short(site, target), target)


def _short(site: JudgedCrawl, url: str) -> str:
    return url.removeprefix(site.root) if url.startswith(f"{site.root}/") else url


def change_tables(site: JudgedCrawl) -> list[ChangeTable]:
    tables = []
    for change, total in listings.count_changes(site.db, site.crawl.first_run).items():
        paths = islice(listings.changed_paths(site.db, site.crawl.first_run, change), MAX_ROWS)
        tables.append(ChangeTable(change, total, [link_to_path(site, path) for path in paths]))
    return tables


def junk_rows(site: JudgedCrawl) -> list[JunkRow]:
    largest = JunkFindings(site.db, site.crawl, site.verdicts.is_listed).largest(MAX_JUNK)
    return [JunkRow(found, link_to_path(site, found.example.path)) for found in largest]


def finding_tables(site: JudgedCrawl) -> list[FindingTable]:
    found = summaries(site, MAX_ROWS)
    linked = (one.url for summary in found if summary.kind.is_about_links for one in summary.most_linked)
    with referrers_of(site, linked, MAX_REFERRERS) as referrers:
        return [_table(site, summary, referrers) for summary in found]


def _table(site: JudgedCrawl, summary: KindSummary, referrers: Referrers) -> FindingTable:
    rows = [_row(site, found, referrers if summary.kind.is_about_links else None) for found in summary.most_linked]
    return FindingTable(summary.kind, summary.total, rows, summary.obstacle)


def _row(site: JudgedCrawl, found: Finding, referrers: Referrers | None) -> Row:
    related = SomeLinks([link_to(site, other) for other in found.related[:MAX_RELATED]], len(found.related))
    linked_from = None
    if referrers:
        links = [link_to_path(site, path) for path in referrers.paths(found.url)]
        linked_from = SomeLinks(links, referrers.count(found.url))
    return Row(link_to(site, found.url), found.detail, related, linked_from, found.place and _short(site, found.place))
