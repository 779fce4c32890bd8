"""How an audit ends: with a verdict, where a crawl would publish."""

from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from crawler.config.options import Options
from crawler.events import Observer
from crawler.listing.hints import start_page_warnings
from crawler.report.audit import SitemapVerdict, verdict_on_sitemap
from crawler.report.entry_verdicts import EntryVerdict
from crawler.report.finding import Kind
from crawler.report.findings import summaries
from crawler.report.site import JudgedCrawl
from crawler.sitemaps.problems import Severity
from crawler.text import plural
from storage import queries, runs
from storage.crawls import save_crawl
from storage.database import Database
from storage.records import Crawl, UrlState

_EXAMPLES = 3


class Example(NamedTuple):
    url: str
    detail: str
    related: str | None


class Found(NamedTuple):
    kind: Kind
    total: int
    examples: list[Example]


@dataclass(frozen=True)
class Audit:
    crawl: Crawl  # as it is now stored
    sitemap: SitemapVerdict
    found: list[Found]

    def count(self, severity: Severity) -> int:
        return sum(found.total for found in self.found if found.kind.severity is severity)

    @property
    def exit_code(self) -> int:
        return 1 if self.count(Severity.ERROR) else 0

    @property
    def message(self) -> str:
        return f"{plural(self.count(Severity.ERROR), 'error')}, {plural(self.count(Severity.WARNING), 'warning')}."


def conclude_audit(db: Database, crawl: Crawl, options: Options, observer: Observer) -> Audit:
    observer.finalizing("Judging", 0, 1)
    site = JudgedCrawl(db, crawl, options)
    counted = replace(crawl, listed=site.verdicts.listed, most_inbound=site.ranking.most_inbound)
    save_crawl(db, counted)
    runs.save_counts(db, site.verdicts.listed, queries.count_states(db, crawl.walk)[UrlState.FAILED])
    if not options.entries_only:
        for warning in start_page_warnings(db, options, site.verdicts):
            observer.warn(warning)
    for entry, judgement in islice(site.entries.with_verdict(EntryVerdict.NOT_CHECKED), 1):
        observer.warn(f"Some entries could not be checked, such as {entry.url}. {judgement.detail}.")
    return Audit(counted, verdict_on_sitemap(site), _found(site))


def _found(site: JudgedCrawl) -> list[Found]:
    found = []
    for kind, total, most_linked, _ in summaries(site, _EXAMPLES):
        examples = [
            Example(site.url_of(one.url), one.detail, site.url_of(one.related[-1]) if one.related else None)
            for one in most_linked
        ]
        if total:
            found.append(Found(kind, total, examples))
    return found
