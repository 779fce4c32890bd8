"""When the next request may go, for all workers together."""

import threading
import time

MAX_WAIT = 300

_LEAST_BRAKE, _MOST_BRAKE = 0.05, 5.0
_RECOVERY = 0.96


class Stopped(Exception):
    """The run is ending, so whoever was waiting should give up."""


class Pacer:
    def __init__(self, rate: float | None) -> None:
        self._gap = 1 / rate if rate else 0.0
        self.crawl_delay = 0.0
        self._brake = 0.0  # the gap that 429 and 503 have forced
        self._sent_at = self._braked_at = self._held_until = -float("inf")
        self._lock = threading.Lock()
        self.stopped = threading.Event()

    def wait(self) -> None:
        """Returns when it is this thread's turn to send."""
        while not self.stopped.is_set():
            with self._lock:
                now = time.monotonic()
                due = max(self._held_until, self._sent_at + max(self._gap, self.crawl_delay, self._brake))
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

    def hold(self, seconds: float) -> None:
        with self._lock:
            self._held_until = max(self._held_until, time.monotonic() + seconds)

    def brake(self, sent_at: float) -> None:
        """Halves the pace, once for all the requests that were under way together."""
        with self._lock:
            if sent_at > self._braked_at:
                self._braked_at = time.monotonic()
                self._brake = min(max(2 * self._brake, _LEAST_BRAKE), _MOST_BRAKE)

    def ease(self, factor: float = _RECOVERY) -> None:
        if self._brake:
            with self._lock:
                self._brake = self._brake * factor if self._brake > 0.002 else 0.0

    def slowdown(self) -> str | None:
        if (held := self._held_until - time.monotonic()) > 0:
            return f"waiting {held:.0f} s, as the site asked (Retry-After)"
        if self._brake > max(self._gap, self.crawl_delay, 0.01):
            return f"backing off to {1 / self._brake:.3g} requests/s after 429 or 503"
        return f"Crawl-delay of {self.crawl_delay:g} s from robots.txt" if self.crawl_delay > self._gap else None
