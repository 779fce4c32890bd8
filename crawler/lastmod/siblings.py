"""Finds the pages that could show whether a change, which a partial crawl saw on few pages, is an edit."""

from crawler.lastmod.kinds import CheckedPages
from storage import hints, queries
from storage.changes import CheckedPage, Peers
from storage.database import Database
from storage.hints import Clue, HintKind

LEAST_FOR_COUNTER = 3  # pages that share a count
LEAST_WITHOUT = 2  # checked pages of a kind that lack a change, to make it an edit

_NEIGHBOURS = 1000  # URLs on either side
_MAX_SEARCHES = 100  # for pages that share a count; with more changes, a counter shows among those


class SiblingSearch:
    """Each method returns whether the page has to wait for its siblings, and hints those."""

    def __init__(self, db: Database, checked: CheckedPages) -> None:
        self._db = db
        self._checked = checked
        self._are_checks_due = hints.has_any(db, Clue.SIBLING)
        self._has_siblings: dict[Peers, bool] = {}
        self._searches_left = _MAX_SEARCHES

    def for_the_template(self, page: CheckedPage) -> bool:
        peers = self._checked.peers_of(page)
        if peers not in self._has_siblings:
            siblings = self._siblings(page)[: max(self._checked.least_if_all, peers.size)]
            self._has_siblings[peers] = bool(siblings)
            self.hint(siblings)
        return self._has_siblings[peers]

    def for_a_counter(self, page: CheckedPage, earlier_count: int) -> bool:
        """If the count has moved on the other pages that had it too, it is a counter."""
        if page.awaits_siblings:
            return self._are_checks_due
        self._searches_left -= 1
        sharing = self._siblings(page, having=earlier_count) if self._searches_left >= 0 else []
        if len(sharing) + 1 < LEAST_FOR_COUNTER:
            return False
        self.hint(sharing[:LEAST_FOR_COUNTER])
        return True

    def hint(self, ids: list[int]) -> None:
        hints.add(self._db, ids, HintKind(Clue.SIBLING))

    def _siblings(self, page: CheckedPage, having: int | None = None) -> list[int]:
        """Some listed pages of its kind that this crawl has not checked, the stalest first."""
        around = sorted(queries.paths_around(self._db, page.path, _NEIGHBOURS, having))
        return [url_id for run, url_id, path in around if self._checked.is_unchecked_sibling(run, path, of=page)]
