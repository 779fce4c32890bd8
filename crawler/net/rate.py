"""When the next request may go, for all workers together."""

import math
import threading
import time
from enum import Enum, auto

from crawler.net.back_off import BackOff, Departure
from crawler.net.traffic import Cause, Slowdown


class Stopped(Exception):
    """The run is ending, so whoever was waiting should give up."""


class Purpose(Enum):
    """Decides what a request's answer says about the site."""

    FIRST_TRY = auto()
    RETRY = auto()  # says less, as the URL may hang or be refused at any load
    PROBE = auto()  # says nothing of the pace, as a cache may answer it


class RateLimiter:
    """Keeps a gap between requests: the longest that --rate, Crawl-delay and the back-off call for."""

    def __init__(self, rate: float | None) -> None:
        self.crawl_delay = 0.0
        self.stopped = threading.Event()
        self._rate_gap = 1 / rate if rate else 0.0
        self._back_off = BackOff()
        self._sent_at = -math.inf
        self._paused_until = -math.inf
        self._lock = threading.Lock()

    def acquire(self, purpose: Purpose) -> Departure:
        """Returns when this thread may send."""
        while not self.stopped.is_set():
            with self._lock:
                now = time.monotonic()
                gap = max(self._rate_gap, self.crawl_delay)
                if purpose is not Purpose.PROBE:  # which has to show whether it is the pace that is refused
                    gap = max(gap, self._back_off.gap)
                due = max(self._paused_until, self._sent_at + gap)
                if now >= due:
                    interval = max(gap, now - max(self._sent_at, self._paused_until))
                    self._sent_at = now
                    return self._back_off.depart(interval, is_retry=purpose is Purpose.RETRY)
            self.stopped.wait(min(due - now, 1))
        raise Stopped

    def reserve(self) -> float:
        """Takes the next turn under --rate, ahead of all threads that wait. Returns the seconds until it comes."""
        if not self._rate_gap:
            return 0
        with self._lock:
            now = time.monotonic()
            self._sent_at = max(now, self._sent_at + self._rate_gap)
            return self._sent_at - now

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise Stopped

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise Stopped

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def note_accepted(self, departure: Departure) -> None:
        with self._lock:
            self._back_off.note_accepted(departure)

    def note_refused(self, departure: Departure) -> None:
        with self._lock:
            self._back_off.note_refused(departure)

    def undo_last_refusals(self) -> None:
        with self._lock:
            self._back_off.undo_last_refusals()

    def slowdown(self) -> Slowdown | None:
        """What the site is holding the crawl to, if anything."""
        with self._lock:
            pause = self._paused_until - time.monotonic()
            gap = self._back_off.gap if self._back_off.sets_the_pace else 0
        if pause > 0:
            return Slowdown(Cause.RETRY_AFTER, f"waiting {pause:.0f} s, as the site asked (Retry-After)")
        if gap > max(self._rate_gap, self.crawl_delay):
            return Slowdown(Cause.REFUSALS, f"backing off to {1 / gap:,.1f} requests/s after 429 or 503")
        if self.crawl_delay > self._rate_gap:
            return Slowdown(Cause.CRAWL_DELAY, f"Crawl-delay of {self.crawl_delay:g} s from robots.txt")
        return None
