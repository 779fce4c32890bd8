"""A crawl with all that follows from it. Each part is worked out when it is first needed."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from crawler.audit.grades import Grades
from crawler.audit.later_pages import is_later_page
from crawler.config.options import Options
from crawler.junk.findings import JunkFindings
from crawler.listing import rules
from crawler.listing.alternates import Alternates, SiteState
from crawler.listing.graph import LinkGraph
from crawler.listing.verdicts import Verdicts
from crawler.sets import IdSet
from storage import queries
from storage.database import Database
from storage.records import Crawl, Page, Target


class HreflangCheck(NamedTuple):
    faulty: IdSet  # the listed pages that declare an alternate in vain
    unchecked: Counter[str]  # alternates, by host


@dataclass
class JudgedCrawl:
    db: Database
    crawl: Crawl
    options: Options
    sites: Sequence[SiteState] = ()  # of the job

    @cached_property
    def root(self) -> str:
        return self.verdicts.root

    @cached_property
    def verdicts(self) -> Verdicts:
        return Verdicts(self.db, self.crawl, self.options)

    @cached_property
    def graph(self) -> LinkGraph:
        return LinkGraph(self.verdicts)

    @cached_property
    def junk(self) -> JunkFindings:
        return JunkFindings(self.db, self.crawl, self.verdicts.is_listed)

    @cached_property
    def alternates(self) -> Alternates:
        return Alternates(self.verdicts, self.crawl.site, self.sites)

    @cached_property
    def hreflang(self) -> HreflangCheck:
        check = HreflangCheck(IdSet(), Counter())
        for url_id, declared in queries.declared_alternates(self.db):
            if self.verdicts.is_listed(url_id):
                group = self.alternates.verify(url_id, declared)
                check.unchecked.update(group.unchecked_hosts)
                if group.dropped:
                    check.faulty.add(url_id)
        return check

    @cached_property
    def grades(self) -> Grades:
        return Grades(self.verdicts)

    @cached_property
    def failing(self) -> IdSet:
        return IdSet(queries.failing_ids(self.db))

    @cached_property
    def unfetched(self) -> int:
        """The URLs that a limit or a pause kept from being fetched, and that may hide any finding."""
        counts = self.verdicts.count_by_rule().items()
        return sum(count for rule, count in counts if isinstance(rule, rules.Queued | rules.PastDepth))

    def page(self, url_id: int) -> Page | None:
        return queries.page_by_id(self.db, url_id)

    def published_path(self, url_id: int) -> str:
        return queries.url_by_id(self.db, url_id).published_path

    def url_of(self, target: Target) -> str:
        """The URL as it is published."""
        return target if isinstance(target, str) else self.root + self.published_path(target)

    def is_redirect(self, url_id: int) -> bool:
        return isinstance(self.verdicts.rule_against(url_id), rules.Redirect)

    def links_to(self, url_id: int) -> int:
        """How many pages link to a URL. For priority a redirect passes its links on, but here it keeps them."""
        return self.graph.inbound_as_written[url_id] if self.is_redirect(url_id) else self.graph.inbound[url_id]

    def hops_from(self, url_id: int) -> list[Target]:
        """Where a URL redirects, step by step; with the last step, if that leaves the site."""
        chain = self.verdicts.aliases.redirects_from(url_id)
        last = self.page(chain[-1]) if self.is_redirect(chain[-1]) else None
        return [*chain[1:], last.target] if last and isinstance(last.target, str) else [*chain[1:]]

    def end_of_redirects(self, url_id: int) -> list[Target]:
        """The last step, unless they loop."""
        *before, last = url_id, *self.hops_from(url_id)
        return [last] if before and last not in before else []

    def is_missing(self, url_id: int) -> bool:
        """Whether the audited sitemap lacks a page that is listable and linked, and is no later page of a list."""
        return self._lacks_an_entry(url_id) and url_id not in self.later_pages

    def missing_ids(self) -> Iterator[int]:
        return filter(self.is_missing, self.verdicts.listed_ids())

    @cached_property
    def later_pages(self) -> IdSet:
        """The later pages of lists that the audited sitemap has no entry for."""
        without_entry = filter(self._lacks_an_entry, self.verdicts.listed_ids())
        return IdSet(url_id for url_id in without_entry if is_later_page(self.verdicts, url_id))

    def _lacks_an_entry(self, url_id: int) -> bool:
        if not self.verdicts.is_listed(url_id) or self.grades.is_named[url_id] or self.options.entries_only:
            return False
        return url_id not in self.failing and bool(self.graph.inbound[url_id] or self.graph.clicks.depth(url_id))
