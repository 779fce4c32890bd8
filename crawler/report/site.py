"""A crawl with all that follows from it. Each part is worked out when it is first needed."""

from array import array
from collections.abc import Iterator
from functools import cached_property

from crawler.config.options import Options
from crawler.events import Observer
from crawler.junk.id_set import IdSet
from crawler.listing import rules
from crawler.listing.clicks import Clicks
from crawler.listing.priority import Ranking, rank
from crawler.listing.verdicts import Verdicts
from crawler.report.entry_verdicts import EntryVerdicts
from storage import queries
from storage.database import Database
from storage.links import all_links
from storage.records import Crawl, Target


class JudgedCrawl:
    def __init__(self, db: Database, crawl: Crawl, options: Options) -> None:
        self.db = db
        self.crawl = crawl
        self.options = options
        self.verdicts = Verdicts(db, crawl, options)
        self.root = options.scope(crawl.site).published_root

    @cached_property
    def ranking(self) -> Ranking:
        return rank(self.db, self.verdicts, Observer())

    @cached_property
    def clicks(self) -> Clicks:
        return Clicks(self.crawl, self.verdicts)

    @cached_property
    def entries(self) -> EntryVerdicts:
        return EntryVerdicts(self.crawl, self.options, self.verdicts)

    @cached_property
    def seeds(self) -> IdSet:
        return IdSet(queries.seeds(self.db))

    @cached_property
    def failing(self) -> IdSet:
        return IdSet(queries.failing_ids(self.db))

    @cached_property
    def unfetched(self) -> int:
        """The URLs that a limit or a pause kept from being fetched, and that may hide any finding."""
        counts = self.verdicts.count_by_rule().items()
        return sum(count for rule, count in counts if isinstance(rule, rules.Queued | rules.PastDepth))

    def url_of(self, target: Target) -> str:
        """As it is published."""
        return target if isinstance(target, str) else self.root + queries.url_by_id(self.db, target).published_path

    def links_to(self, url_id: int) -> int:
        """The ranking passes a redirect's links on to where it ends, but here it has its own."""
        is_redirect = isinstance(self.verdicts.rule_against(url_id), rules.Redirect)
        return self._direct_links[url_id] if is_redirect else self.ranking.inbound[url_id]

    def hops_from(self, url_id: int) -> list[Target]:
        """Where a URL redirects, step by step; with the last step, if that leaves the site."""
        chain = self.verdicts.aliases.redirects_from(url_id)
        ends_in_a_redirect = isinstance(self.verdicts.rule_against(chain[-1]), rules.Redirect)
        last = queries.page_by_id(self.db, chain[-1]) if ends_in_a_redirect else None
        return [*chain[1:], last.target] if last and isinstance(last.target, str) else [*chain[1:]]

    def end_of_redirects(self, url_id: int) -> list[Target]:
        """The last step, unless they loop."""
        *before, last = url_id, *self.hops_from(url_id)
        return [last] if before and last not in before else []

    def is_missing(self, url_id: int) -> bool:
        """Whether the audited sitemap lacks a page that is listable and linked."""
        if not self.verdicts.is_listed(url_id) or self.entries.names(url_id) or self.options.entries_only:
            return False
        return url_id not in self.failing and bool(self.ranking.inbound[url_id] or self.clicks.depth(url_id))

    def missing_ids(self) -> Iterator[int]:
        return filter(self.is_missing, self.verdicts.listed_ids())

    @cached_property
    def _direct_links(self) -> "array[int]":
        counts = array("I", [0]) * len(self.verdicts.stands_for)
        for source, links in all_links(self.db):
            if self.verdicts.links_count[source]:
                for link in links:
                    counts[link] += 1
        return counts
