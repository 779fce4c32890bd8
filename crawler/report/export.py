"""One row for every known URL."""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import NamedTuple

from crawler.audit.site import JudgedCrawl
from crawler.config.options import Options
from crawler.listing import rules
from crawler.listing.alternates import SiteState
from crawler.listing.entries import Entries
from crawler.sitemaps.entry import CheckedEntry
from crawler.sitemaps.fields import normalise_language
from storage import queries
from storage.database import Database
from storage.records import Crawl, Page, Target
from storage.summaries import SitemapRow


class ExportRow(NamedTuple):
    """Scripts read these by name and by place, so a new one goes last, before `entry`."""

    url: str
    status: int | None
    listed: bool
    reason: str | None
    depth: int | None
    inbound: int
    priority: float | None
    lastmod: str | None
    title: str | None
    target: str | None
    referrer: str | None
    detail: str | None
    click_depth: int | None
    in_sitemap: bool
    entry: CheckedEntry | None  # if it is listed, and entries were asked for


COLUMNS = ExportRow._fields[:-1]


def export_rows(
    db: Database,
    crawl: Crawl,
    options: Options,
    sites: Sequence[SiteState],
    *,
    with_entries: bool = False,
    is_for_all: bool = False,
) -> Iterator[ExportRow]:
    """In URL order, with URLs as they are published. Entries cost queries, and CSV has no use for them.

    In an export of all a job's sites, a URL that this one excludes is left to another that covers it.
    """
    site = JudgedCrawl(db, crawl, options, sites)
    verdicts = site.verdicts
    graph = site.graph
    entries = Entries(graph, sites)
    root = site.root

    @lru_cache(maxsize=10_000)
    def url_of(target: Target | None) -> str | None:
        if not isinstance(target, int):
            return target
        found = queries.url_if_known(db, target)
        return root + found.published_path if found else None

    neighbours = [other for other in sites if is_for_all and other.db is not db]
    for url, page in queries.in_path_order(db):
        is_excluded = isinstance(verdicts.rule_against(url.id), rules.Exclusion)
        if is_excluded and any(other.covers(root + url.published_path) for other in neighbours):
            continue
        reason = verdicts.reason(url.id)
        target = page.target if page else None
        entry = None
        if with_entries and page and not reason:
            row = SitemapRow(
                url.id, url.published_path, page.lastmod.date, queries.alternates_of(db, url.id), page.links.images
            )
            entry = entries.entry(row, page.facts)
        yield ExportRow(
            url=root + url.published_path,
            status=page.answer.status if page else None,
            listed=reason is None,
            reason=reason,
            depth=None if reason == rules.Unlinked.reason else url.depth,
            inbound=graph.inbound[url.id],
            priority=None if reason else graph.priority(url.id),
            lastmod=page.lastmod.date if page else queries.seed_date(db, url.id),
            title=page.facts.title if page else None,
            target=url_of(verdicts.aliases.original_of(url.id) or target),
            referrer=url_of(url.parent),
            detail=_detail(page) if page else None,
            click_depth=graph.clicks.depth(url.id),
            in_sitemap=url.id in site.seeds,
            entry=entry,
        )


def _detail(page: Page) -> str | None:
    return page.covered_failure or page.facts.noindex or page.answer.detail


def as_object(row: ExportRow) -> dict[str, object]:
    return dict(zip(COLUMNS, row, strict=False)) | _extensions(row.entry or CheckedEntry(row.url))


def _extensions(entry: CheckedEntry) -> dict[str, object]:
    """An entry's further fields, as `crawler build` takes them."""
    return {
        "lang": normalise_language(entry.lang) if entry.lang else None,
        "alternate": entry.alternate or {},
        "images": entry.images,
        "videos": entry.videos,
        "news": entry.news,
    }
