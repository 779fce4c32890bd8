"""Tells a page that fails from a site that is down."""

import itertools
import math
import time
from collections import deque
from collections.abc import Callable

from crawler.errors import CrawlPaused
from crawler.fetch.dispatcher import POLL_SECONDS, Steps, sleep
from crawler.fetch.visit import Visit
from crawler.net.failures import FailureKind
from crawler.net.pace import Cause, Pace, Slowdown
from storage.records import DENIED_STATUSES

MAX_OUTAGE_SECONDS = 62  # outlasts a rate limit by the minute
FIRST_PROBE_INTERVAL = 0.25
PROBE_INTERVAL = 2

_SUSPICIOUS_FAILURES_IN_A_ROW = 8
_SUSPICIOUS_MILLIS = 500
_URLS_AGAINST_THE_START_PAGE = 3


def may_be_an_outage(visit: Visit) -> bool:
    return visit.failure is not None or visit.status in DENIED_STATUSES


class OutageDetector:
    """A failure is believed only once a page that worked before is seen to work still."""

    def __init__(self, probe: Callable[[str], Steps[Visit]], pace: Pace, start_path: str) -> None:
        self.notice: Slowdown | None = None  # while the site is down
        self.waiting = 0  # the URLs that wait to hear whether it is
        self._probe = probe
        self._pace = pace
        self._start_path = start_path
        self._worked_lately: deque[str] = deque(maxlen=2)
        self._failed_in_a_row: deque[str] = deque(maxlen=_SUSPICIOUS_FAILURES_IN_A_ROW)
        self._worked_at = -math.inf
        self._came_back_at = -math.inf
        self._is_probing = False

    def note_success(self, path: str, sent_at: float) -> None:
        self._worked_at = max(self._worked_at, sent_at)
        self._failed_in_a_row.clear()
        if path != self._start_path:
            self._worked_lately.append(path)

    def note_failure(self, path: str) -> None:
        self._failed_in_a_row.append(path)

    def worked_since(self, moment: float) -> bool:
        return self._worked_at > moment

    def was_down_since(self, moment: float) -> bool:
        return self.notice is not None or self._came_back_at > moment

    def is_suspicious(self, failed: Visit) -> bool:
        """Whether to ask after the site before any retry. A quick error now and then is not worth a probe."""
        if len(self._failed_in_a_row) == _SUSPICIOUS_FAILURES_IN_A_ROW:
            return True
        return failed.status is None or failed.millis > _SUSPICIOUS_MILLIS

    def wait_for_site(self) -> Steps[None]:
        """Ends once the site has answered since this call. Raises CrawlPaused if the site stays down."""
        asked_at = time.monotonic()
        self.waiting += 1
        while self._is_probing:
            yield from sleep(POLL_SECONDS)
        self._is_probing = True
        yield from self._probe_until_it_works(asked_at)
        self._is_probing = False
        self.waiting -= 1
        if self.notice:
            self._came_back_at = time.monotonic()
            self.notice = None

    def _probe_until_it_works(self, asked_at: float) -> Steps[None]:
        began = time.monotonic()
        interval = FIRST_PROBE_INTERVAL
        for number in itertools.count():
            if self.worked_since(asked_at):
                return
            paths = self._paths_to_probe()
            visit = yield from self._probe(paths[number % len(paths)])
            if not may_be_an_outage(visit):
                self._worked_at = max(self._worked_at, visit.sent_at)
                if number == 0:  # so it was the pages, not the pace
                    self._pace.back_off.undo_last_refusals()
                return
            if number == 0 and len(paths) > 1:  # one page alone may have broken
                continue
            self.notice = _notice(visit)
            _pause_if_hopeless(visit, time.monotonic() - began)
            yield from sleep(min(interval, PROBE_INTERVAL))
            interval *= 2

    def _paths_to_probe(self) -> list[str]:
        """The start page is often cached, so it is not believed against several URLs that fail in a row."""
        lately = list(self._worked_lately)
        if lately and len(set(self._failed_in_a_row)) >= _URLS_AGAINST_THE_START_PAGE:
            return lately
        return [self._start_path, *lately[-1:]]


def _notice(probe: Visit) -> Slowdown:
    if probe.status == 429:
        return Slowdown(Cause.REFUSALS, f"the site refuses every request ({probe.detail}); waiting for it")
    return Slowdown(Cause.OUTAGE, f"the site is down ({probe.detail}); waiting for it")


def _pause_if_hopeless(probe: Visit, waited: float) -> None:
    failure = probe.failure
    if failure and failure.retry_after and failure.asks_too_long_a_wait:
        raise CrawlPaused(f"The site asks for a wait of {failure.retry_after / 60:,.0f} minutes ({probe.detail}).")
    if waited > MAX_OUTAGE_SECONDS or (failure and failure.kind is FailureKind.UNTRUSTED_CERTIFICATE):
        raise CrawlPaused(f"The site is down or has blocked the crawler: {probe.detail}.")
