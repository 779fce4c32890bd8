"""The pages that link to some URLs, from one pass over all links."""

from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from crawler.report.site import JudgedCrawl
from storage import queries
from storage.links import all_links
from storage.records import Target
from storage.spool import LinkSpool, link_spool


class Referrers:
    """A link to an alias counts for that, and for the URL that it stands for."""

    def __init__(self, site: JudgedCrawl, urls: Iterable[Target], limit: int, spool: LinkSpool) -> None:
        self._site = site
        self._spool = spool
        self._counts = array("I", [0]) * len(site.verdicts.stands_for)
        wanted = {url for url in urls if isinstance(url, int)}
        spool.fill(self._first_links(wanted, limit) if wanted else ())

    def count(self, url: Target) -> int:
        return (self._counts[url] or len(self.paths(url))) if isinstance(url, int) else 0

    def paths(self, url: Target) -> list[str]:
        """Up to the limit."""
        if isinstance(url, str):
            return []
        if self._counts[url]:
            return queries.paths_by_id(self._site.db, self._spool.sources_of(url))
        # It may have been met by a redirect, a canonical or a trap.
        parent = queries.url_if_known(self._site.db, queries.url_by_id(self._site.db, url).parent)
        return [parent.path] if parent else []

    def _first_links(self, wanted: set[int], limit: int) -> Iterator[tuple[int, int]]:
        verdicts = self._site.verdicts
        aliases = {alias for alias in verdicts.aliases if verdicts.stands_for[alias] in wanted}
        for source, links in all_links(self._site.db):
            if not verdicts.links_count[source]:
                continue
            targets = wanted.intersection(links)
            if aliases:
                targets |= verdicts.stands_for.of_each(aliases.intersection(links))
            targets.discard(source)
            for target in targets:
                self._counts[target] += 1
                if self._counts[target] <= limit:
                    yield target, source


@contextmanager
def referrers_of(site: JudgedCrawl, urls: Iterable[Target], limit: int) -> Iterator[Referrers]:
    with link_spool() as spool:
        yield Referrers(site, urls, limit, spool)
