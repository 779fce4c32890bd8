"""When the next request may go. One `Pace` holds for all workers of a run, wherever they are."""

import math
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from crawler.net.download import SLOW_DOWN_STATUSES
from crawler.net.failures import FailureKind, TemporaryFailure
from crawler.net.throttle import BackOff, LoadLimit, Purpose, Turn
from crawler.text import plural

_GATEWAY_TIMEOUTS = (504, 522, 524)


class Stopped(Exception):
    """The run is ending, so whoever was waiting should give up."""


class Cause(StrEnum):
    OUTAGE = "an outage"
    RETRY_AFTER = "Retry-After"
    REFUSALS = "429 or 503 answers"
    CRAWL_DELAY = "Crawl-delay"
    SLOW_ANSWERS = "slow answers"


class Slowdown(NamedTuple):
    cause: Cause
    description: str


@dataclass
class Traffic:
    """What a run sent to the site, and how long the site held it back."""

    requests: int = 0
    refused_requests: int = 0
    seconds_slowed: dict[Cause, float] = field(default_factory=lambda: defaultdict(float))


class Pace:
    """Keeps the longest gap that --rate, Crawl-delay and the back-off call for, and limits the requests in flight.

    Only `reserve` and `stopped` are for other threads than the coordinator's.
    """

    def __init__(self, rate: float | None, workers: int, traffic: Traffic, max_requests: float = math.inf) -> None:
        self.traffic = traffic
        self.crawl_delay = 0.0
        self.back_off = BackOff()
        self.stopped = threading.Event()
        self._max_requests = traffic.requests + max_requests
        self._rate_gap = 1 / rate if rate else 0.0
        self._load = LoadLimit(workers)
        self._in_flight = 0
        self._sent_at = -math.inf
        self._paused_until = time.monotonic()
        self._lock = threading.Lock()

    @property
    def has_turns_left(self) -> bool:
        return self.traffic.requests < self._max_requests

    def seconds_until_turn(self, purpose: Purpose) -> float:
        """Zero if the turn has come. Infinite if a request has to end first. Raises Stopped after the last turn."""
        if not self.has_turns_left and not self._in_flight:
            self.stopped.set()
            raise Stopped
        if self._in_flight >= self._load.limit or not self.has_turns_left:
            return math.inf
        # A probe ignores the back-off, as it has to show whether it is the pace that the site refuses.
        gap = max(self._rate_gap, self.crawl_delay, 0 if purpose is Purpose.PROBE else self.back_off.gap)
        return max(max(self._paused_until, self._sent_at + gap) - time.monotonic(), 0)

    def begin(self, purpose: Purpose) -> Turn:
        with self._lock:
            now = time.monotonic()
            interval = max(self._rate_gap, self.back_off.gap, now - max(self._sent_at, self._paused_until))
            self._sent_at = max(now, self._sent_at)
            self.traffic.requests += 1
        self._in_flight += 1
        self.back_off.recent_intervals.append(interval)
        return Turn(purpose, now, interval, self.back_off.gap, self._in_flight)

    def abandon(self) -> None:
        """Ends a turn whose request says nothing about the site."""
        self._in_flight -= 1

    def end(self, turn: Turn, status: int | None, millis: int, failure: TemporaryFailure | None) -> None:
        self._in_flight -= 1
        now = time.monotonic()
        is_refusal = status in SLOW_DOWN_STATUSES
        self.traffic.refused_requests += is_refusal
        if failure and failure.asks_too_long_a_wait:
            return
        if failure and failure.retry_after:
            self._paused_until = max(self._paused_until, now + failure.retry_after)
        if turn.purpose is Purpose.PROBE:
            return
        if failure is None:
            self.back_off.note(turn, is_refused=False)
            self._load.note(turn, millis / 1000, now)
        elif is_refusal:
            self.back_off.note(turn, is_refused=True)
        elif failure.kind is FailureKind.TIMED_OUT or status in _GATEWAY_TIMEOUTS:
            self._load.note(turn, math.inf, now)

    def reserve(self) -> float:
        """Takes a turn for a request of the browser, under --rate and Retry-After. Returns the seconds until then."""
        with self._lock:
            self.traffic.requests += 1
            now = time.monotonic()
            turn = max(now, self._paused_until)
            if self._rate_gap:
                turn = self._sent_at = max(turn, self._sent_at + self._rate_gap)
            return turn - now

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise Stopped

    def slowdown(self) -> Slowdown | None:
        """What the site is holding the crawl to, if anything."""
        pause = self._paused_until - time.monotonic()
        gap = self.back_off.gap if self.back_off.sets_the_pace else 0
        if pause > 0:
            return Slowdown(Cause.RETRY_AFTER, f"waiting {pause:.0f} s, as the site asked (Retry-After)")
        if gap > max(self._rate_gap, self.crawl_delay):
            return Slowdown(Cause.REFUSALS, f"backing off to {1 / gap:,.1f} requests/s after 429 or 503")
        if self.crawl_delay > self._rate_gap:
            return Slowdown(Cause.CRAWL_DELAY, f"Crawl-delay of {self.crawl_delay:g} s from robots.txt")
        if self._load.sets_the_pace:
            requests = plural(self._load.limit, "request")
            return Slowdown(Cause.SLOW_ANSWERS, f"down to {requests} at once, as the site is slow with more")
        return None
