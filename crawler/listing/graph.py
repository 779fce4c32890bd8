"""Who links where: inbound links and the priority that follows from them, referrers, and paths of clicks.

Only the links of a page that `Verdicts.links_count` allows are counted.
"""

import math
from array import array
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from itertools import chain, filterfalse

from crawler.events import Observer
from crawler.junk.exclusions import start_ids
from crawler.listing.aliases import ids_in
from crawler.listing.verdicts import Verdicts
from storage import listings, marks, queries
from storage.marks import Mark
from storage.records import Target
from storage.relations import WaysOn, all_links, linking_to, links_of, ways_on
from storage.spool import LinkSpool, grouped

_BATCH = 5000
_LEAST_MOVE = 2  # tenths


def exact_priority(inbound: int, most_inbound: int) -> float:
    if not most_inbound:
        return 0.1
    return 0.1 + 0.9 * math.log(1 + inbound) / math.log(1 + most_inbound)


@lru_cache(maxsize=4096)
def priority_for(inbound: int, most_inbound: int) -> float:
    return round(exact_priority(inbound, most_inbound), 1)


class LinkGraph:
    """The links stay in the state file. Each answer takes one reading of them, when it is first needed."""

    def __init__(self, verdicts: Verdicts, observer: Observer | None = None) -> None:
        self.verdicts = verdicts
        self._db = verdicts.db
        self._observer = observer or Observer()

    def priority(self, url_id: int) -> float:
        return self.priorities[url_id] / 10

    @cached_property
    def priorities(self) -> bytes:
        """By id, in tenths, and 0 if the URL is not listed.

        A partial crawl counts fresh and stale links together, so it keeps a published value that has hardly moved.
        """
        tenths = bytearray(self.verdicts.size)
        for url_id in self.verdicts.listed_ids():
            tenths[url_id] = round(10 * priority_for(self.inbound[url_id], self.most_inbound))
        for url_id, published in listings.published_priorities(self._db) if self.verdicts.crawl.is_partial else ():
            if tenths[url_id] and abs(tenths[url_id] - published) < _LEAST_MOVE:
                tenths[url_id] = published
        if self.verdicts.home and tenths[self.verdicts.home]:
            tenths[self.verdicts.home] = 10
        return bytes(tenths)

    @cached_property
    def most_inbound(self) -> int:
        """The highest inbound count of any listed page."""
        return max(map(self.inbound.__getitem__, self.verdicts.listed_ids()), default=0)

    @cached_property
    def inbound(self) -> "array[int]":
        """By id, how many other pages link to the URL. An alias stands for its target at both ends of a link."""
        stands_for = self.verdicts.stands_for
        # numpy would be far faster, but is a large dependency to save ten seconds of a half-hour crawl.
        # Links lead all over, so counting waits for memory. A byte for each URL fits the processor's cache best.
        low_bytes = bytearray(self.verdicts.size)
        carries: Counter[int] = Counter()
        for source, links in self._links_by_page():
            targets = stands_for.of_each(links)
            targets.discard(source)
            for target in targets:
                try:
                    low_bytes[target] += 1
                except ValueError:
                    low_bytes[target] = 0
                    carries[target] += 256
        inbound = array("I", iter(low_bytes))
        for target, carry in carries.items():
            inbound[target] += carry
        return inbound

    @cached_property
    def inbound_as_written(self) -> "array[int]":
        """By id, how many links name the URL itself, even if it is an alias."""
        counts = array("I", [0]) * self.verdicts.size
        for _, links in all_links(self._db, self.verdicts.links_count):
            for link in links:
                counts[link] += 1
        return counts

    @cached_property
    def clicks(self) -> "Clicks":
        return Clicks(self.verdicts)

    def pages_linking_to(self, url_id: int) -> list[int]:
        """The pages that `inbound` counts for one URL, found much sooner."""
        stands_for = self.verdicts.stands_for
        is_referrer = bytearray(self.verdicts.size)
        for source in linking_to(self._db, {url_id, *self._aliases_of({url_id})}):
            if self.verdicts.links_count[source]:
                is_referrer[stands_for[source]] = True
        is_referrer[url_id] = False
        return list(ids_in(is_referrer))

    @contextmanager
    def referrers(self, urls: Iterable[Target], limit: int) -> Iterator["Referrers"]:
        """The URLs on which the links to each of `urls` stand. Up to `limit` of each are kept, on disk."""
        wanted = {url for url in urls if isinstance(url, int)}
        with LinkSpool.open() as spool:
            yield Referrers(self.verdicts, self._links_into(wanted) if wanted else (), limit, spool)

    def _aliases_of(self, ids: set[int]) -> set[int]:
        return {alias for alias in self.verdicts.aliases if self.verdicts.stands_for[alias] in ids}

    def _links_into(self, wanted: set[int]) -> Iterator[tuple[int, set[int]]]:
        """Each source with its wanted targets. A link to an alias also counts for the URL that it stands for."""
        aliases = self._aliases_of(wanted)
        for source, links in all_links(self._db, self.verdicts.links_count):
            targets = wanted.intersection(links)
            if aliases:
                targets |= self.verdicts.stands_for.of_each(aliases.intersection(links))
            targets.discard(source)
            yield source, targets

    def _links_by_page(self) -> Iterator[tuple[int, Iterable[int]]]:
        """A page and its aliases are one source."""
        stands_for = self.verdicts.stands_for
        links_count = self.verdicts.links_count
        is_alone = bytearray(links_count)
        aliases = (alias for alias in self.verdicts.aliases if links_count[alias] and stands_for[alias] != alias)
        for page, its_aliases in grouped((str(stands_for[alias]), 0, "", alias) for alias in aliases):
            group = [member for member in (int(page), *its_aliases) if links_count[member]]
            for member in group:
                is_alone[member] = False
            yield int(page), chain.from_iterable(links_of(self._db, member) for member in group)
        for source, links in all_links(self._db, is_alone):
            yield source, links
            if source % 4096 == 0:
                self._observer.finalizing("Counting links", source, self.verdicts.size)


class Referrers:
    def __init__(self, verdicts: Verdicts, links: Iterable[tuple[int, set[int]]], limit: int, spool: LinkSpool) -> None:
        self._db = verdicts.db
        self._spool = spool
        self._counts = array("I", [0]) * verdicts.size
        spool.fill(self._first_links(links, limit))

    def count(self, url: Target) -> int:
        return (self._counts[url] or len(self.paths(url))) if isinstance(url, int) else 0

    def paths(self, url: Target) -> list[str]:
        """The referrers' paths, up to the limit."""
        if isinstance(url, str):
            return []
        if self._counts[url]:
            return queries.paths_by_id(self._db, self._spool.sources_of(url))
        # It may have been met by a redirect, a canonical or a trap.
        parent = queries.url_if_known(self._db, queries.url_by_id(self._db, url).parent)
        return [parent.path] if parent else []

    def _first_links(self, links: Iterable[tuple[int, set[int]]], limit: int) -> Iterator[tuple[int, int]]:
        for source, targets in links:
            for target in targets:
                self._counts[target] += 1
                if self._counts[target] <= limit:
                    yield target, source


class Clicks:
    """The shortest path of links from a start page to each URL.

    A start page is at level 1. A redirect, a canonical or a duplicate leads on within its level. The frontier's
    distances cannot tell, as a seed is at level 1 there however it is linked.
    """

    def __init__(self, verdicts: Verdicts, until: int | None = None) -> None:
        """With `until`, the search ends once it has the path to that URL."""
        self._db = verdicts.db
        self._crawl = verdicts.crawl
        self._aliases = verdicts.aliases
        self._random_links = set(marks.ids_marked(self._db, Mark.RANDOM))
        self._depths = array("I", [0]) * verdicts.size
        self._is_reached = bytearray(verdicts.size)  # quicker to ask than the depths, as it fits a cache
        self._parents = array("I", [0]) * verdicts.size
        if not self._crawl.options.get("entries_only"):
            self._search(until)

    def depth(self, url_id: int) -> int | None:
        return self._depths[url_id] or None

    def path_to(self, url_id: int) -> list[int]:
        """The path from a start page; empty if there is none."""
        path = []
        while self._depths[url_id]:
            path.append(url_id)
            url_id = self._parents[url_id]
        return path[::-1]

    def _search(self, until: int | None) -> None:
        level = array("I", start_ids(self._db, self._crawl))
        depth = 1
        for url_id in level:
            self._reach(url_id, 0, depth)
        while level and not (until and self._is_reached[until]):
            level = self._search_level(level, depth)
            depth += 1

    def _search_level(self, level: "array[int]", depth: int) -> "array[int]":
        """Returns the next level."""
        depths = self._depths
        below = array("I")
        for page in self._pages_in(level):
            named = None if page.id in self._random_links else page.target
            for target in (named, self._aliases.original_of(page.id)):
                if target and not 0 < depths[target] <= depth:
                    self._reach(target, page.id, depth)
                    level.append(target)
            for link in filterfalse(self._is_reached.__getitem__, page.links):
                self._reach(link, page.id, depth + 1)
                below.append(link)
        return array("I", sorted(url_id for url_id in below if depths[url_id] > depth))  # in the order of the file

    def _pages_in(self, level: "array[int]") -> Iterator[WaysOn]:
        """The level may grow meanwhile."""
        done = 0
        while batch := level[done : done + _BATCH]:
            done += len(batch)
            yield from ways_on(self._db, batch, self._crawl.last_finished_walk)

    def _reach(self, url_id: int, parent: int, depth: int) -> None:
        self._is_reached[url_id] = True
        self._depths[url_id] = depth
        self._parents[url_id] = parent
