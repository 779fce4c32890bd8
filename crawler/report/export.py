"""One row for every known URL."""

from collections.abc import Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from crawler.audit.site import JudgedCrawl
from crawler.listing import rules
from crawler.listing.entries import Entries
from crawler.sets import IdSet
from crawler.sitemaps.fields import normalise_language
from storage import queries
from storage.records import Target
from storage.summaries import SitemapRow


class ExportRow(NamedTuple):
    """Scripts read these by name and by place, so a new one goes last, before `lang`."""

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
    # The further fields of its entry, as `crawler build` takes them. CSV has no columns for these.
    lang: str | None = None
    alternate: Mapping[str, str] = {}
    images: Sequence[str] = ()
    videos: Sequence[Mapping[str, Any]] = ()
    news: Mapping[str, Any] | None = None


COLUMNS = ExportRow._fields[: ExportRow._fields.index("lang")]


def export_rows(site: JudgedCrawl, *, with_entries: bool = False, is_for_all: bool = False) -> Iterator[ExportRow]:
    """In URL order, with URLs as they are published. Entries cost queries, and CSV has no use for them.

    In an export of all a job's sites, a URL that this one excludes is left to another that covers it.
    """
    db = site.db
    entries = Entries(site.graph, site.sites)
    seeds = IdSet(queries.seeds(db))
    neighbours = [other for other in site.sites if is_for_all and other.db is not db]

    @lru_cache(maxsize=10_000)
    def url_of(target: Target | None) -> str | None:
        if not isinstance(target, int):
            return target
        found = queries.url_if_known(db, target)
        return found and site.root + found.published_path

    for url, page in queries.in_path_order(db):
        rule = site.verdicts.rule_against(url.id)
        published = site.root + url.published_path
        if isinstance(rule, rules.Exclusion) and any(other.covers(published) for other in neighbours):
            continue
        row = ExportRow(
            url=published,
            status=page.answer.status if page else None,
            listed=rule is None,
            reason=rule.reason if rule else None,
            depth=None if isinstance(rule, rules.Unlinked) else url.depth,
            inbound=site.graph.inbound[url.id],
            priority=None if rule else site.graph.priority(url.id),
            lastmod=page.lastmod.date if page else queries.seed_date(db, url.id),
            title=page.facts.title if page else None,
            target=url_of(site.verdicts.aliases.original_of(url.id) or (page.target if page else None)),
            referrer=url_of(url.parent),
            detail=(page.covered_failure or page.facts.noindex or page.answer.detail) if page else None,
            click_depth=site.graph.clicks.depth(url.id),
            in_sitemap=url.id in seeds,
        )
        if with_entries and page and not rule:
            alternates = queries.alternates_of(db, url.id)
            stored = SitemapRow(url.id, url.published_path, row.lastmod, alternates, page.links.images)
            entry = entries.entry(stored, page.facts)
            row = row._replace(
                lang=entry.lang and normalise_language(entry.lang),
                alternate=entry.alternate or {},
                images=entry.images,
                videos=entry.videos,
                news=entry.news,
            )
        yield row
