"""When the next request may go. One `Pace` holds for all workers of a run, wherever they are."""

import math
import threading
import time
from collections import defaultdict
from dataclasses import dataclass, field
from enum import Enum, StrEnum, auto
from typing import NamedTuple, Protocol

from crawler.net.back_off import BackOff, Departure
from crawler.net.download import SLOW_DOWN_STATUSES
from crawler.net.failures import FailureKind, TemporaryFailure
from crawler.net.load import LoadLimit, Round, Timing
from crawler.text import plural

_GATEWAY_TIMEOUTS = (504, 522, 524)


class Stopped(Exception):
    """The run is ending, so whoever was waiting should give up."""


class Purpose(Enum):
    """Decides what a request's answer says about the site."""

    FIRST_TRY = auto()
    RETRY = auto()  # says less, as the URL may hang or be refused at any load
    PROBE = auto()  # says nothing of the pace, as a cache may answer it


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


class Result(Protocol):
    """What came of a request."""

    @property
    def status(self) -> int | None: ...

    @property
    def failure(self) -> TemporaryFailure | None: ...

    @property
    def millis(self) -> int: ...


class Turn(NamedTuple):
    """The right to send one request, now."""

    purpose: Purpose
    began_at: float
    departure: Departure
    round: Round | None  # if the request's timing is wanted
    in_flight: int  # with this request


class Pace:
    """Keeps the longest gap that --rate, Crawl-delay and the back-off call for, and limits the requests in flight.

    Only `reserve` and `stopped` are for other threads than the coordinator's.
    """

    def __init__(self, rate: float | None, workers: int, traffic: Traffic, max_requests: float = math.inf) -> None:
        self.traffic = traffic
        self._max_requests = traffic.requests + max_requests
        self.crawl_delay = 0.0
        self.back_off = BackOff()
        self.stopped = threading.Event()
        self._rate_gap = 1 / rate if rate else 0.0
        self._load = LoadLimit(workers)
        self._in_flight = 0
        self._sent_at = -math.inf
        self._paused_until = -math.inf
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
        due = max(self._paused_until, self._sent_at + self._gap(purpose))
        return max(due - time.monotonic(), 0)

    def begin(self, purpose: Purpose) -> Turn:
        with self._lock:
            now = time.monotonic()
            interval = max(self._gap(purpose), now - max(self._sent_at, self._paused_until))
            self._sent_at = max(now, self._sent_at)
            self.traffic.requests += 1
        self._in_flight += 1
        departure = self.back_off.depart(interval, is_retry=purpose is Purpose.RETRY)
        return Turn(
            purpose, now, departure, self._load.join_round() if self._is_timed(purpose) else None, self._in_flight
        )

    def end(self, turn: Turn, result: Result | None) -> None:
        """Without a result, the request says nothing about the site."""
        self._in_flight -= 1
        if turn.round:
            self._load.note(turn.round, _timing(result, turn.in_flight) if result else None)
        if result:
            self._adjust_gap(turn, result)

    def reserve(self) -> float:
        """Takes the next turn under --rate for a request of the browser. Returns the seconds until it comes."""
        with self._lock:
            self.traffic.requests += 1
            if not self._rate_gap:
                return 0
            now = time.monotonic()
            self._sent_at = max(now, self._sent_at + self._rate_gap)
            return self._sent_at - now

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise Stopped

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

    def _gap(self, purpose: Purpose) -> float:
        """A probe ignores the back-off, as it has to show whether it is the pace that the site refuses."""
        return max(self._rate_gap, self.crawl_delay, 0 if purpose is Purpose.PROBE else self.back_off.gap)

    def _is_timed(self, purpose: Purpose) -> bool:
        if purpose is Purpose.RETRY:  # after timeouts there may be little else to send, and the round must not wait
            return self._load.follows_timeouts
        return purpose is Purpose.FIRST_TRY

    def _adjust_gap(self, turn: Turn, result: Result) -> None:
        failure = result.failure
        is_refusal = result.status in SLOW_DOWN_STATUSES
        if is_refusal:
            self.traffic.refused_requests += 1
        if failure and failure.asks_too_long_a_wait:
            return
        if failure and failure.retry_after:
            self._paused_until = max(self._paused_until, time.monotonic() + failure.retry_after)
        if turn.purpose is Purpose.PROBE:
            return
        if is_refusal:
            self.back_off.note_refused(turn.departure)
        elif failure is None:
            self.back_off.note_accepted(turn.departure)


def _timing(result: Result, in_flight: int) -> Timing | None:
    """An error says nothing of how long a page takes, unless the error is that the page took too long."""
    if result.failure is None:
        return Timing(result.millis / 1000, in_flight)
    if result.failure.kind is FailureKind.TIMED_OUT or result.status in _GATEWAY_TIMEOUTS:
        return Timing(result.millis / 1000, in_flight, timed_out=True)
    return None
