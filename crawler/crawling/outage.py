"""Tells a page that fails from a site that is down."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable

from crawler.crawling.loader import FetchResult
from crawler.errors import CrawlPaused
from crawler.net.failures import FailureKind
from crawler.net.rate import RateLimiter

MAX_OUTAGE_SECONDS = 55
PROBE_INTERVAL = 2

_FAILURES_IN_A_ROW = 3


def may_be_an_outage(result: FetchResult) -> bool:
    return result.failure is not None or result.status in (401, 403)


class OutageDetector:
    """A failure is believed only once a page that worked before is seen to work still."""

    def __init__(self, probe: Callable[[str], FetchResult], limiter: RateLimiter, start_page: str) -> None:
        self.ended_outages = 0
        self.notice: str | None = None  # while the site is down
        self._probe = probe
        self._limiter = limiter
        self._start_page = start_page
        self._worked_lately: deque[str] = deque(maxlen=2)
        self._failed_in_a_row: set[str] = set()
        self._worked_at = 0.0
        self._pause: CrawlPaused | None = None
        self._lock = threading.Lock()

    def note_success(self, url: str, sent_at: float) -> None:
        self._worked_at = max(self._worked_at, sent_at)
        self._failed_in_a_row = set()
        if url != self._start_page:
            self._worked_lately.append(url)

    def before_retry(self, url: str, failed: FetchResult) -> None:
        """Without this, a site that came back during a long last try would leave that page failed."""
        if failed.status is None or failed.millis > 500:
            self.wait_for_site(url)

    def wait_for_site(self, failed_url: str) -> None:
        """Returns once the site has answered since this call. Raises CrawlPaused if it stays down."""
        if len(self._failed_in_a_row) < _FAILURES_IN_A_ROW:
            self._failed_in_a_row.add(failed_url)
        asked_at = time.monotonic()
        with self._lock:
            if self._pause:
                raise self._pause
            self._probe_until_it_works(asked_at)
            if self.notice:
                self.notice = None
                self.ended_outages += 1
                self._limiter.speed_up(0.05)

    def _probe_until_it_works(self, asked_at: float) -> None:
        began = time.monotonic()
        for number in itertools.count():
            if self._worked_at > asked_at:
                return
            urls = self._urls_to_probe()
            sent_at = time.monotonic()
            result = self._probe(urls[number % len(urls)])
            if not may_be_an_outage(result):
                self._worked_at = max(self._worked_at, sent_at)
                return
            if number == 0 and len(urls) > 1:  # one page alone may have broken
                continue
            self.notice = f"the site is down ({result.detail}); waiting for it"
            self._pause = _reason_to_pause(result, time.monotonic() - began)
            if self._pause:
                raise self._pause
            self._limiter.sleep(PROBE_INTERVAL)

    def _urls_to_probe(self) -> list[str]:
        """The start page is often cached, so it is not believed against several failures in a row."""
        lately = list(self._worked_lately)
        if lately and len(self._failed_in_a_row) >= _FAILURES_IN_A_ROW:
            return lately
        return [self._start_page, *lately[-1:]]


def _reason_to_pause(probe: FetchResult, waited: float) -> CrawlPaused | None:
    failure = probe.failure
    if failure and failure.retry_after and failure.asks_too_long_a_wait:
        return CrawlPaused(f"The site asks for a wait of {failure.retry_after / 60:,.0f} minutes ({probe.detail}).")
    if waited > MAX_OUTAGE_SECONDS or (failure and failure.kind is FailureKind.UNTRUSTED_CERTIFICATE):
        return CrawlPaused(f"The site is down or has blocked the crawl: {probe.detail}.")
    return None
