"""What a finding is. `site_findings.py` and `sitemap_findings.py` have the kinds, each as one function."""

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
Identity = Callable[[str, str], str]  # from a finding's path and detail, what stays the same from month to month


@dataclass(frozen=True)
class FindingKind:
    key: str
    title: str
    severity: Severity
    remedy: str
    find: Finder
    is_urgent: bool  # a warning that comes before the others
    identity: Identity
    obstacles: Sequence[Obstacle]
    is_about_links: bool  # so the report shows who links to the URL

    def obstacle(self, site: JudgedCrawl) -> str | None:
        return next(filter(None, (obstacle(site) for obstacle in self.obstacles)), None)

    def findings(self, site: JudgedCrawl) -> Iterator[Finding]:
        return iter(()) if self.obstacle(site) else self.find(site)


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
        is_urgent: bool = False,
        identity: Identity = lambda path, detail: path,
        unless: Sequence[Obstacle] = (),
        is_about_links: bool = False,
    ) -> Callable[[Finder], Finder]:
        """A decorator that registers a function as the finder of one kind."""
        obstacles = [*self._shared_obstacles, *unless]

        def decorate(find: Finder) -> Finder:
            self.append(FindingKind(key, title, severity, remedy, find, is_urgent, identity, obstacles, is_about_links))
            return find

        return decorate


def no_links(site: JudgedCrawl) -> str | None:
    return "the audit fetched the entries alone" if site.options.entries_only else None


def path_and_detail(path: str, detail: str) -> str:
    """For a kind of which one URL can have several."""
    return f"{path} {detail}"
