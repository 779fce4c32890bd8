"""When the next request may go, for all workers together."""

import math
import threading
import time

_LEAST_BACK_OFF = 0.05
_MOST_BACK_OFF = 5.0
_RECOVERY = 0.96


class Stopped(Exception):
    """The run is ending, so whoever was waiting should give up."""


class RateLimiter:
    """Keeps a gap between requests: the longest that --rate, Crawl-delay and the back-off call for."""

    def __init__(self, rate: float | None) -> None:
        self.crawl_delay = 0.0
        self.stopped = threading.Event()
        self._rate_gap = 1 / rate if rate else 0.0
        self._back_off = 0.0
        self._sent_at = -math.inf
        self._backed_off_at = -math.inf
        self._paused_until = -math.inf
        self._lock = threading.Lock()

    def acquire(self) -> None:
        """Returns when this thread may send."""
        while not self.stopped.is_set():
            with self._lock:
                now = time.monotonic()
                gap = max(self._rate_gap, self.crawl_delay, self._back_off)
                due = max(self._paused_until, self._sent_at + gap)
                if now >= due:
                    self._sent_at = now
                    return
            self.stopped.wait(min(due - now, 1))
        raise Stopped

    def sleep(self, seconds: float) -> None:
        if self.stopped.wait(seconds):
            raise Stopped

    def raise_if_stopped(self) -> None:
        if self.stopped.is_set():
            raise Stopped

    def pause(self, seconds: float) -> None:
        with self._lock:
            self._paused_until = max(self._paused_until, time.monotonic() + seconds)

    def slow_down(self, sent_at: float) -> None:
        """Halves the rate, once for all the requests that were under way together."""
        with self._lock:
            if sent_at > self._backed_off_at:
                self._backed_off_at = time.monotonic()
                self._back_off = min(max(2 * self._back_off, _LEAST_BACK_OFF), _MOST_BACK_OFF)

    def speed_up(self, factor: float = _RECOVERY) -> None:
        """Multiplies the back-off's gap by `factor`."""
        if self._back_off:
            with self._lock:
                self._back_off = self._back_off * factor if self._back_off > 0.002 else 0.0

    def slowdown(self) -> str | None:
        """What the site is holding the crawl to, if anything."""
        pause = self._paused_until - time.monotonic()
        if pause > 0:
            return f"waiting {pause:.0f} s, as the site asked (Retry-After)"
        if self._back_off > max(self._rate_gap, self.crawl_delay, 0.01):
            return f"backing off to {1 / self._back_off:.3g} requests/s after 429 or 503"
        if self.crawl_delay > self._rate_gap:
            return f"Crawl-delay of {self.crawl_delay:g} s from robots.txt"
        return None
