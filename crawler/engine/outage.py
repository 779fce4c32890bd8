"""Tells a page that fails from a site that is down."""

import itertools
import threading
import time
from collections.abc import Callable

from crawler.engine.courier import asks_too_long_a_wait
from crawler.engine.pacing import Pacer
from crawler.errors import CrawlPaused
from crawler.web.visit import Visit

PATIENCE = 55
PROBE_INTERVAL = 2


def may_be_an_outage(result: Visit) -> bool:
    return result.temporary or result.status in (401, 403)


class Lookout:
    """A failure is believed only once a page that worked before is seen to work still."""

    def __init__(self, probe: Callable[[str], Visit], pacer: Pacer, known_good: str) -> None:
        self._probe, self._pacer = probe, pacer
        self._known_good = self._latest_good = known_good
        self._worked_at = 0.0
        self._lock = threading.Lock()
        self._pause: CrawlPaused | None = None
        self.outages = 0
        self.down: str | None = None

    def worked(self, url: str, sent_at: float) -> None:
        self._latest_good, self._worked_at = url, max(self._worked_at, sent_at)

    def before_retry(self, failed: Visit) -> None:
        """Without this, a site that came back during a long last try would leave that page failed."""
        if failed.status is None:
            self.await_site()

    def await_site(self) -> None:
        """Returns once the site has answered since this call. Raises CrawlPaused if it stays down."""
        asked_at = time.monotonic()
        with self._lock:
            if self._pause:
                raise self._pause
            began = time.monotonic()
            for turn in itertools.count():
                if self._worked_at > asked_at:
                    break
                url, sent_at = self._latest_good if turn % 2 else self._known_good, time.monotonic()
                result = self._probe(url)
                if not may_be_an_outage(result):
                    self._worked_at = max(self._worked_at, sent_at, asked_at)
                    break
                if turn == 0 and url != self._latest_good:
                    continue
                self._note_outage(result, time.monotonic() - began)
                self._pacer.sleep(PROBE_INTERVAL)
            if self.down:
                self.down = None
                self._pacer.ease(0.05)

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
