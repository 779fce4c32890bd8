"""Tells a page that fails from a site that is down."""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable

from crawler.crawling.courier import asks_too_long_a_wait
from crawler.crawling.pacing import Pacer
from crawler.crawling.visit import Visit
from crawler.errors import CrawlPaused

PATIENCE = 55
PROBE_INTERVAL = 2

_STREAK = 3


def may_be_an_outage(result: Visit) -> bool:
    return result.temporary or result.status in (401, 403)


class Lookout:
    """A failure is believed only once a page that worked before is seen to work still."""

    def __init__(self, probe: Callable[[str], Visit], pacer: Pacer, known_good: str) -> None:
        self._probe, self._pacer = probe, pacer
        self._known_good = known_good
        self._good_lately: deque[str] = deque(maxlen=2)
        self._failed_in_a_row: set[str] = set()
        self._worked_at = 0.0
        self._lock = threading.Lock()
        self._pause: CrawlPaused | None = None
        self.outages = 0
        self.down: str | None = None

    def worked(self, url: str, sent_at: float) -> None:
        self._worked_at = max(self._worked_at, sent_at)
        self._failed_in_a_row = set()
        if url != self._known_good:
            self._good_lately.append(url)

    def before_retry(self, url: str, failed: Visit) -> None:
        """Without this, a site that came back during a long last try would leave that page failed."""
        if failed.status is None or failed.millis > 500:
            self.await_site(url)

    def await_site(self, failed_url: str) -> None:
        """Returns once the site has answered since this call. Raises CrawlPaused if it stays down."""
        if len(self._failed_in_a_row) < _STREAK:
            self._failed_in_a_row.add(failed_url)
        asked_at = time.monotonic()
        with self._lock:
            if self._pause:
                raise self._pause
            began = time.monotonic()
            for turn in itertools.count():
                if self._worked_at > asked_at:
                    break
                witnesses, sent_at = self._witnesses(), time.monotonic()
                result = self._probe(witnesses[turn % len(witnesses)])
                if not may_be_an_outage(result):
                    self._worked_at = max(self._worked_at, sent_at, asked_at)
                    break
                if turn == 0 and len(witnesses) > 1:
                    continue
                self._note_outage(result, time.monotonic() - began)
                self._pacer.sleep(PROBE_INTERVAL)
            if self.down:
                self.down = None
                self._pacer.ease(0.05)

    def _witnesses(self) -> list[str]:
        """The start page is often cached, so it is not believed against a streak of failures."""
        lately = list(self._good_lately)
        return lately if lately and len(self._failed_in_a_row) >= _STREAK else [self._known_good, *lately[-1:]]

    def _note_outage(self, result: Visit, waited: float) -> None:
        self.outages += not self.down
        self.down = f"the site is down ({result.detail}); waiting for it"
        if asks_too_long_a_wait(result):
            minutes = (result.retry_after or 0) / 60
            self._pause = CrawlPaused(f"The site asks for a wait of {minutes:,.0f} minutes ({result.detail}).")
        elif result.certificate or waited > PATIENCE:
            self._pause = CrawlPaused(f"The site is down or has blocked the crawl: {result.detail}.")
        if self._pause:
            raise self._pause
