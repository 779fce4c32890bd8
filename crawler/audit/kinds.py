"""What a finding is. `site_findings.py` and `sitemap_findings.py` have the kinds, each as one function."""

import heapq
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawler.audit.site import JudgedCrawl
from crawler.sitemaps.problems import Severity
from storage.records import Target


class Finding(NamedTuple):
    url: Target
    detail: str
    related: Sequence[Target] = ()  # such as where a redirect leads
    place: str | None = None  # in a sitemap, as file:line


Finder = Callable[[JudgedCrawl], Iterator[Finding]]
Obstacle = Callable[[JudgedCrawl], str | None]  # why a kind cannot be looked for, if it cannot


@dataclass(frozen=True)
class FindingKind:
    key: str
    title: str
    severity: Severity
    remedy: str
    find: Finder
    obstacles: Sequence[Obstacle]
    is_about_links: bool  # so the report shows who links to the URL

    def obstacle(self, site: JudgedCrawl) -> str | None:
        return next(filter(None, (obstacle(site) for obstacle in self.obstacles)), None)

    def findings(self, site: JudgedCrawl) -> Iterator[Finding]:
        return iter(()) if self.obstacle(site) else self.find(site)

    def summary(self, site: JudgedCrawl, limit: int) -> "KindSummary":
        """Counts the findings, and holds only the `limit` with the most links."""
        total = 0

        def counted() -> Iterator[Finding]:
            nonlocal total
            for found in self.findings(site):
                total += 1
                yield found

        def links_to(found: Finding) -> int:
            return site.links_to(found.url) if isinstance(found.url, int) else 0

        most_linked = heapq.nlargest(limit, counted(), key=links_to)
        return KindSummary(self, total, most_linked, self.obstacle(site))


class KindSummary(NamedTuple):
    kind: FindingKind
    total: int
    most_linked: list[Finding]
    obstacle: str | None  # to looking for them


class FindingKinds(list[FindingKind]):
    def __init__(self, *shared_obstacles: Obstacle) -> None:
        self._shared_obstacles = shared_obstacles

    def add(
        self,
        key: str,
        title: str,
        remedy: str,
        *,
        severity: Severity = Severity.WARNING,
        unless: Sequence[Obstacle] = (),
        is_about_links: bool = False,
    ) -> Callable[[Finder], Finder]:
        """A decorator that registers a function as the finder of one kind."""
        obstacles = [*self._shared_obstacles, *unless]

        def decorate(find: Finder) -> Finder:
            self.append(FindingKind(key, title, severity, remedy, find, obstacles, is_about_links))
            return find

        return decorate


def no_links(site: JudgedCrawl) -> str | None:
    return "the audit fetched the entries alone" if site.options.entries_only else None
