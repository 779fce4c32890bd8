"""Claims a partial crawl's URLs, turn by turn, from the frontier, the hints and the order of the known pages."""

import time
from collections import Counter
from collections.abc import Collection, Iterator

from crawler.checks.order import CLUES, Lane, Order, Recheck, lanes_for_turn, order_of
from crawler.checks.watcher import Watcher
from crawler.junk.exclusions import start_ids
from crawler.junk.sampler import Sampler
from crawler.net.pace import Traffic
from crawler.sets import IdSet
from storage import hints, queries
from storage.frontier import Frontier, Queue
from storage.packing import followed_ids
from storage.records import VISITED, Page, Url, UrlState
from storage.state import State

Claim = tuple[Url, Page | None]


class Picker:
    """Its caller owns the transaction."""

    def __init__(
        self,
        state: State,
        frontier: Frontier,
        sampler: Sampler,
        watcher: Watcher,
        traffic: Traffic,
        skips_after: float | None,
    ) -> None:
        """A page that was checked later than `skips_after` is skipped, unless something speaks for a check."""
        self._db = state.db
        self._crawl = state.crawl
        self._frontier = frontier
        self._sampler = sampler
        self._watcher = watcher
        self._traffic = traffic
        self._skips_after = skips_after
        self._start_ids = start_ids(self._db, self._crawl)
        self._order: Order | None = None  # once the start pages have been read
        self._wanted = IdSet()
        self.pages_left = 0  # that a whole refresh would still have to check
        self._picked = IdSet()
        self._hint_numbers: Counter[Lane] = Counter()  # of the last hint that each lane has looked at
        self._has_had_a_queue = True
        self._picks: Counter[Lane] = Counter()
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
            self._begin()
        self._release_samples()
        queue = {
            Lane.NEWS: iter(self._frontier.claim(limit, in_hand, Queue.NEWS)),
            Lane.BACKLOG: iter(self._frontier.claim(limit, in_hand, Queue.BACKLOG) if wants_backlog else ()),
        }
        claimed = []
        while len(claimed) < limit and (claim := self._take_turn(unsent + len(claimed), queue)):
            claimed.append(claim)
        return claimed

    def _begin(self) -> None:
        recheck = None if self._skips_after is None else Recheck(self._skips_after, self._front())
        candidates = hints.candidates(self._db, self._crawl.walk, self._crawl.first_run)
        self._order = order_of(candidates, time.time(), recheck)
        self._wanted = self._order.wanted
        self.pages_left = self._order.size
        self._requests_before = self._traffic.requests

    def _release_samples(self) -> None:
        """Once each time that the queue runs empty."""
        if self._frontier.counts[UrlState.QUEUED]:
            self._has_had_a_queue = True
        elif self._has_had_a_queue:
            self._has_had_a_queue = False
            self._sampler.release_samples()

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
        requests = self._traffic.requests - self._requests_before + unsent
        is_catching_up = self._crawl.is_catching_up
        for lane in lanes_for_turn(self._picks, requests, self._watcher.setbacks, is_catching_up=is_catching_up):
            if claim := self._queued(queue[lane], lane) if lane in queue else self._next_known(lane):
                self._picks[lane] += 1
                return claim
        return None

    def _queued(self, queue: Iterator[Claim], lane: Lane) -> Claim | None:
        claim = next(queue, None)
        if claim:
            self._watcher.lanes.setdefault(claim[0].id, lane)
        return claim

    def _next_known(self, lane: Lane) -> Claim | None:
        assert self._order
        ids = self._hinted(lane) if lane in CLUES else self._order.by_lane[lane]
        return next(filter(None, (self._known(url_id, lane) for url_id in ids)), None)

    def _hinted(self, lane: Lane) -> Iterator[int]:
        while True:
            self._hint_numbers[lane], url_id = hints.next_after(
                self._db,
                self._hint_numbers[lane],
                CLUES[lane],
                self._watcher.distrusted,
                is_distrusted=lane is Lane.DISTRUSTED,
            )
            if url_id is None:
                return
            yield url_id

    def _known(self, url_id: int, lane: Lane) -> Claim | None:
        """None if this crawl has checked the page, or if it takes its turn in the queue."""
        if url_id in self._picked:
            return None
        self._picked.add(url_id)
        self.pages_left -= url_id in self._wanted
        for url, page in self._frontier.claim_known([url_id]):
            if page.check.run >= self._crawl.first_run:
                return None
            self._watcher.lanes[url_id] = lane
            if url.state in VISITED:
                return url, page
            if url.state is UrlState.HELD:
                self._sampler.release_as_samples([url_id])
        return None
