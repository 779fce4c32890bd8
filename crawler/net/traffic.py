"""What a run sent to the site, and how long the site held it back."""

import threading
from collections import defaultdict
from enum import StrEnum
from typing import NamedTuple


class Cause(StrEnum):
    OUTAGE = "an outage"
    RETRY_AFTER = "Retry-After"
    REFUSALS = "429 or 503 answers"
    CRAWL_DELAY = "Crawl-delay"
    SLOW_ANSWERS = "slow answers"


class Slowdown(NamedTuple):
    cause: Cause
    description: str


class Traffic:
    def __init__(self) -> None:
        self.requests = 0
        self.refused_requests = 0
        self.seconds_slowed: dict[Cause, float] = defaultdict(float)
        self._lock = threading.Lock()

    def count_request(self) -> None:
        with self._lock:
            self.requests += 1

    def count_refusal(self) -> None:
        with self._lock:
            self.refused_requests += 1
