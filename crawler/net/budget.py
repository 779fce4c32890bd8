"""What is left of a run's --budget."""

import math
import time

from crawler.config.values import BudgetSize
from crawler.net.pace import Traffic

_KEPT_REQUESTS = 2
_KEPT_SECONDS = 5


class Budget:
    """A little is kept back for the questions of junk detection, which come last."""

    def __init__(self, size: BudgetSize | None, traffic: Traffic) -> None:
        self.traffic = traffic
        self.is_limited = size is not None
        self._size = size or BudgetSize()
        self._sent_before = traffic.requests  # in an earlier turn of the same run
        self._began = time.monotonic()

    @property
    def share_used(self) -> float:
        used = self._used()
        return max(used.requests / self._size.requests, used.seconds / self._size.seconds)

    @property
    def is_spent(self) -> bool:
        return self.share_used >= 1

    def urls_at_once(self, urls_left: float) -> float:
        """Fewer towards the end, so that what they lead to can still be fetched. Nothing is kept back if all fit."""
        requests = self._requests_left(self._size.requests, self._size.seconds)
        if urls_left > requests:
            usable_requests = _less_a_reserve(self._size.requests, _KEPT_REQUESTS)
            requests = self._requests_left(usable_requests, _less_a_reserve(self._size.seconds, _KEPT_SECONDS))
            if requests <= 0:
                return 0
        return max(1, requests / 4)

    def _requests_left(self, requests: float, seconds: float) -> float:
        """A time is reckoned by the pace so far."""
        used = self._used()
        pace = max(1, used.requests) / used.seconds
        return min(requests - used.requests, (seconds - used.seconds) * pace)

    def _used(self) -> BudgetSize:
        return BudgetSize(self.traffic.requests - self._sent_before, max(time.monotonic() - self._began, 1e-3))


def _less_a_reserve(size: float, least: float) -> float:
    return size if size == math.inf else size - min(size / 10, least + size / 100)
