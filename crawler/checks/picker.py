"""Claims a partial crawl's URLs, turn by turn, from the frontier, the hints and the order of the known pages."""

import time
from collections import Counter
from collections.abc import Collection, Iterator

from crawler.checks.order import CLUES, Lane, Order, Recheck, lanes_for_turn, order_of
from crawler.checks.watcher import Watcher
from crawler.junk.exclusions import start_ids
from crawler.junk.sampler import Sampler
from crawler.net.budget import Budget
from crawler.sets import IdSet
from storage import hints, queries
from storage.frontier import Claim, Queue
from storage.packing import followed_ids
from storage.records import VISITED, UrlState


class Picker:
    """Its caller owns the transaction."""

    def __init__(self, watcher: Watcher, sampler: Sampler, budget: Budget, skips_after: float | None) -> None:
        """A page that was checked later than `skips_after` is skipped, unless something speaks for a check."""
        self.pages_left = 0  # that a whole refresh would still have to check
        self._watcher = watcher
        self._sampler = sampler
        self._budget = budget
        self._skips_after = skips_after
        self._crawl = watcher.crawl
        self._frontier = watcher.frontier
        self._db = self._frontier.db
        self._start_ids = start_ids(self._db, self._crawl)
        self._order: Order | None = None  # once the start pages have been read
        self._picked = IdSet()
        self._picks: Counter[Lane] = Counter()
        self._hint_numbers: Counter[Lane] = Counter()  # of the last hint that each lane has looked at
        self._had_a_queue = True
        self._requests_before = 0

    @property
    def has_checked_all(self) -> bool:
        return self._order is not None and not self.pages_left

    def claim(self, limit: int, in_hand: Collection[int], unsent: int, *, wants_backlog: bool) -> list[Claim]:
        """The start pages go first and alone, as the order depends on what they link to.

        `unsent` is the number of requests that wait for their turns.
        """
        if self._order is None:
            claimed = [claim for url_id in self._start_ids if (claim := self._known(url_id, Lane.START))]
            if claimed or in_hand:
                return claimed
            recheck = None if self._skips_after is None else Recheck(self._skips_after, self._front())
            candidates = hints.candidates(self._db, self._crawl.walk, self._crawl.first_run)
            self._order = order_of(candidates, time.time(), recheck)
            self.pages_left = len(self._order.wanted)
            self._requests_before = self._budget.traffic.requests
        has_queue = self._frontier.counts[UrlState.QUEUED] > 0
        if self._had_a_queue and not has_queue:
            self._sampler.release_samples()
        self._had_a_queue = has_queue
        queue = {
            Lane.NEWS: iter(self._frontier.claim(limit, in_hand, Queue.NEWS)),
            Lane.BACKLOG: iter(self._frontier.claim(limit, in_hand, Queue.BACKLOG) if wants_backlog else ()),
        }
        claimed = []
        while len(claimed) < limit and (claim := self._take_turn(unsent + len(claimed), queue)):
            claimed.append(claim)
        return claimed

    def _front(self) -> set[int]:
        """What the start pages link to, through redirects."""
        front: set[int] = set()
        found = {link for _, page in queries.with_pages(self._db, self._start_ids) for link in followed_ids(page)}
        while found:
            front |= found
            targets = (page.target for _, page in queries.with_pages(self._db, found))
            found = {target for target in targets if isinstance(target, int)} - front
        return front

    def _take_turn(self, unsent: int, queue: dict[Lane, Iterator[Claim]]) -> Claim | None:
        requests = self._budget.traffic.requests - self._requests_before + unsent
        if self._crawl.options["render"]:  # a page takes many requests then, and the first lane would be owed them all
            requests = self._picks.total()
        is_catching_up = self._crawl.is_catching_up
        for lane in lanes_for_turn(self._picks, requests, self._watcher.setbacks, is_catching_up=is_catching_up):
            if claim := next(queue.get(lane) or self._known_in(lane), None):
                self._watcher.lanes.setdefault(claim[0].id, lane)
                self._picks[lane] += 1
                return claim
        return None

    def _known_in(self, lane: Lane) -> Iterator[Claim]:
        assert self._order
        ids = self._hinted(lane) if lane in CLUES else self._order.by_lane[lane]
        return filter(None, (self._known(url_id, lane) for url_id in ids))

    def _hinted(self, lane: Lane) -> Iterator[int]:
        is_distrusted = lane is Lane.DISTRUSTED
        has_budget = self._budget.is_limited
        while True:
            self._hint_numbers[lane], url_id = hints.next_after(
                self._db, self._hint_numbers[lane], CLUES[lane], is_distrusted=is_distrusted, has_budget=has_budget
            )
            if url_id is None:
                return
            yield url_id

    def _known(self, url_id: int, lane: Lane) -> Claim | None:
        """None if this crawl has checked the page, or if it takes its turn in the queue."""
        if url_id in self._picked:
            return None
        self._picked.add(url_id)
        self.pages_left -= self._order is not None and url_id in self._order.wanted
        for url, page in queries.with_pages(self._db, [url_id]):
            if url.walk == self._crawl.walk and page.check.run < self._crawl.first_run:
                self._watcher.lanes[url_id] = lane
                if url.state in VISITED:
                    return url, page
                self._sampler.release_as_samples([url_id])  # if it is held
        return None
