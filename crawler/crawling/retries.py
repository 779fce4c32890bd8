"""The tries at one URL, and whether its failure is its own or the site's."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from crawler.crawling.confirmation import Confirmer
from crawler.crawling.cookie_gate import uses_jar
from crawler.crawling.fetcher import Fetcher
from crawler.crawling.loader import FetchResult
from crawler.crawling.outage import OutageDetector, may_be_an_outage
from crawler.net.rate import Purpose
from crawler.net.sender import RequestSender, Result
from crawler.net.traffic import Slowdown
from storage.records import Outcome, Page, Url

MAX_OUTAGES = 2  # a URL that brings the site down every time must not do so for ever


@dataclass(slots=True)
class FetchTask:
    url: Url
    previous: Page | None
    usable: Page | None  # `previous`, if the options still let that be used
    fetched: FetchResult | None = None  # on the way to the site, so that the first try needs no request
    tries: int = 0
    outages: int = 0  # after each, the tries begin anew
    in_flight_since: float | None = None
    first_sent_at: float = 0.0
    first_failed_at: float = 0.0
    failure: FetchResult | None = None  # the latest
    sent_at: float = 0.0  # the request whose answer counts
    answered_at: float = 0.0

    def begin_anew(self) -> None:
        self.outages += 1
        self.tries = 0
        self.fetched = None
        self.failure = None


class Retry(NamedTuple):
    wait: float


class Retrier:
    """It never waits for a retry itself, so that the worker is free in the meantime."""

    def __init__(self, fetcher: Fetcher, confirmer: Confirmer, sender: RequestSender, start_path: str) -> None:
        self._fetcher = fetcher
        self._confirmer = confirmer
        self.sender = sender
        self._outages = OutageDetector(fetcher.probe, sender.limiter, start_path)

    def try_once(self, task: FetchTask) -> FetchResult | Retry:
        sent_at = time.monotonic()
        send = partial(self._send, task)
        spellings = (task.url.spelling, task.url.path, task.url.linked_as)
        result = task.fetched or self._fetcher.fetch_as_any(spellings, task.usable, send)
        path = result.spelling or task.url.path
        if may_be_an_outage(result):
            return self._after_failure(task, result, sent_at)
        task.failure = None
        # A page that needs a jar's cookie would be no use as a probe.
        if result.outcome in (Outcome.PAGE, Outcome.NOT_MODIFIED) and not uses_jar(task.usable):
            self._outages.note_success(path, sent_at)
        ask_again = partial(self._fetcher.fetch_in_full, path, task.usable, self.sender.send)
        return self._confirmer.compared(result, task.previous, ask_again)

    def ask_again(self, path: str, usable: Page | None) -> FetchResult:
        return self._fetcher.fetch_in_full(path, usable, self.sender.send_with_retries)

    def was_down_since(self, task: FetchTask) -> bool:
        return self._outages.was_down_since(task.sent_at)

    def failure_so_far(self, task: FetchTask) -> FetchResult | None:
        """For a task that is cut short, if the failure is known to be the URL's own."""
        if self._outages.worked_since(task.first_failed_at) and not self._outages.was_down_since(task.first_sent_at):
            return task.failure
        return None

    def slowdown(self) -> Slowdown | None:
        return self._outages.notice or self.sender.slowdown()

    def _send(self, task: FetchTask, request: Callable[[], Result]) -> Result:
        def timed_request() -> Result:
            task.in_flight_since = task.sent_at = time.monotonic()
            return request()

        has_failed = task.tries > 0 or (task.previous is not None and task.previous.failure is not None)
        result = self.sender.send(timed_request, Purpose.RETRY if has_failed else Purpose.FIRST_TRY)
        task.in_flight_since = None
        task.answered_at = time.monotonic()
        return result

    def _after_failure(self, task: FetchTask, result: FetchResult, sent_at: float) -> FetchResult | Retry:
        if task.tries == 0:
            task.first_sent_at = sent_at
            task.first_failed_at = time.monotonic()
        task.tries += 1
        task.failure = result
        self._outages.note_failure(task.url.path)
        wait = self.sender.wait_before_retry(result, task.tries)
        if wait is None or self._outages.is_suspicious(result):
            self._outages.wait_for_site()
        if wait is not None:
            return Retry(wait)
        if self._outages.was_down_since(task.first_sent_at) and task.outages < MAX_OUTAGES:
            task.begin_anew()
            return Retry(0)
        return result
