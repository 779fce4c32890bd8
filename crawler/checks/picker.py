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
        self._turns = 0
        self._fourths = 0
        self._requests_before = 0

    @property
    def has_checked_all(self) -> bool:
        return self._order is not None and not self.pages_left

    def claim(self, limit: int, in_hand: Collection[int], *, wants_new_urls: bool) -> list[Claim]:
        """The start pages go first and alone, as the order depends on what they link to."""
        if self._order is None:
            claimed = [claim for url_id in self._start_ids if (claim := self._known(url_id, Lane.START))]
            if claimed or in_hand:
                return claimed
            self._begin()
        self._release_samples()
        queue = {
            lane: iter(self._frontier.claim(limit, in_hand, part) if wants_new_urls else ())
            for lane, part in ((Lane.NEWS, Queue.NEWS), (Lane.BACKLOG, Queue.BACKLOG))
        }
        claimed = []
        while len(claimed) < limit and (claim := self._take_turn(len(in_hand) + len(claimed), queue)):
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

    def _take_turn(self, under_way: int, queue: dict[Lane, Iterator[Claim]]) -> Claim | None:
        """The fourths are counted in requests, as an edit or a failure takes several."""
        is_a_fourth = 4 * self._fourths + 3 <= self._traffic.requests - self._requests_before + under_way
        for lane in lanes_for_turn(self._turns, is_a_fourth=is_a_fourth, is_catching_up=self._crawl.is_catching_up):
            if claim := self._queued(queue[lane], lane) if lane in queue else self._next_known(lane):
                self._fourths += is_a_fourth
                self._turns += not is_a_fourth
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
