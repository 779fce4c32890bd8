"""The shortest path of links from a start page to each URL.

The frontier's distances cannot tell, as a seed is at level 1 there however it is linked.
"""

from array import array
from collections.abc import Iterator
from itertools import filterfalse

from crawler.junk.exclusions import start_ids
from crawler.listing.verdicts import Verdicts
from storage import marks
from storage.links import WaysOn, ways_on
from storage.marks import Mark
from storage.records import Crawl

_BATCH = 5000


class Clicks:
    """A start page is at level 1. A redirect, a canonical or a duplicate leads on within its level."""

    def __init__(self, crawl: Crawl, verdicts: Verdicts, until: int | None = None) -> None:
        """With `until`, the search ends once it has the path to that URL."""
        self._db = verdicts.db
        self._crawl = crawl
        self._aliases = verdicts.aliases
        self._random_links = {url_id for url_id, _ in marks.marked(self._db, Mark.RANDOM)}
        self._depths = array("I", [0]) * len(verdicts.stands_for)
        self._is_reached = bytearray(len(verdicts.stands_for))  # quicker to ask than the depths, as it fits a cache
        self._parents = array("I", [0]) * len(verdicts.stands_for)
        if not crawl.options.get("entries_only"):
            self._search(until)

    def depth(self, url_id: int) -> int | None:
        return self._depths[url_id] or None

    def path_to(self, url_id: int) -> list[int]:
        """From a start page; empty if there is none."""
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
            for target in self._same_level(page):
                if not 0 < depths[target] <= depth:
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

    def _same_level(self, page: WaysOn) -> Iterator[int]:
        if page.target and page.id not in self._random_links:
            yield page.target
        if original := self._aliases.original_of(page.id):
            yield original

    def _reach(self, url_id: int, parent: int, depth: int) -> None:
        self._is_reached[url_id] = True
        self._depths[url_id] = depth
        self._parents[url_id] = parent
