"""Sends requests at the pace that the site can take, and again when they fail."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Protocol, TypeVar

import tenacity

from crawler.config.options import Options
from crawler.net.back_off import Departure
from crawler.net.client import HttpClient, Response
from crawler.net.concurrency import ConcurrencyLimiter
from crawler.net.download import SLOW_DOWN_STATUSES, Body, Download, download
from crawler.net.failures import FailureKind, TemporaryFailure
from crawler.net.load import Timing
from crawler.net.rate import Purpose, RateLimiter
from crawler.net.redirects import MAX_REDIRECTS, follow_redirects
from crawler.net.settings import http_settings
from crawler.net.traffic import Slowdown, Traffic

_RETRY_WAIT = tenacity.wait_exponential(multiplier=0.4, max=30) + tenacity.wait_random(0, 0.3)
_GATEWAY_TIMEOUTS = (504, 522, 524)


class _MayFail(Protocol):
    @property
    def status(self) -> int | None: ...

    @property
    def failure(self) -> TemporaryFailure | None: ...

    @property
    def millis(self) -> int: ...


Result = TypeVar("Result", bound=_MayFail)


class Send(Protocol):
    """Makes a request when its turn has come."""

    def __call__(self, request: Callable[[], Result], /) -> Result: ...


class RequestSender:
    """Shared by all worker threads."""

    def __init__(self, options: Options, urls: Iterable[str], traffic: Traffic | None = None) -> None:
        """`urls` are those that the user gave, which may be on a private network."""
        self.traffic = traffic or Traffic()
        self.client = HttpClient(http_settings(options, urls), self.traffic)
        self.limiter = RateLimiter(options.rate)
        self._concurrency = ConcurrencyLimiter(options.workers, self.limiter.stopped)
        self._retries = options.retries

    def send(self, request: Callable[[], Result], purpose: Purpose = Purpose.FIRST_TRY) -> Result:
        with self._concurrency.slot():
            departure = self.limiter.acquire(purpose)
            flight = self._concurrency.begin(is_timed=self._is_timed(purpose))
            try:
                result = request()
            except BaseException:
                self._concurrency.end(flight, None)
                raise
            finally:
                self.limiter.raise_if_stopped()  # whatever came of a request that was cut on purpose means nothing
            self._concurrency.end(flight, _timing(result, flight.in_flight))
            self._adjust_rate(result, departure, purpose)
        if result.status in SLOW_DOWN_STATUSES:
            self.traffic.count_refusal()
        return result

    def send_with_retries(self, request: Callable[[], Result]) -> Result:
        """The first result that is not worth another try, or the last one."""
        result = self.send(request)
        tries = 1
        while (wait := self.wait_before_retry(result, tries)) is not None:
            self.limiter.sleep(wait)
            result = self.send(request, Purpose.RETRY)
            tries += 1
        return result

    def wait_before_retry(self, result: _MayFail, tries: int) -> float | None:
        """None if there is to be no other try."""
        if result.failure is None or not result.failure.is_worth_retrying:
            return None
        retrying = tenacity.Retrying(stop=tenacity.stop_after_attempt(self._retries + 1), wait=_RETRY_WAIT)
        state = tenacity.RetryCallState(retrying, None, (), {})
        state.attempt_number = tries
        return None if retrying.stop(state) else retrying.wait(state)

    def slowdown(self) -> Slowdown | None:
        return self.limiter.slowdown() or self._concurrency.slowdown()

    def get(
        self, url: str, site: str | None, read: Callable[[Response], Body], max_redirects: int = MAX_REDIRECTS
    ) -> Download[Body]:
        """A file, with retries and through redirects. Credentials go to `site` alone."""

        def request(url: str) -> Download[Body]:
            headers = self.client.settings.headers_for(url, site)
            return self.send_with_retries(partial(download, self.client, url, site, headers, read))

        return follow_redirects(url, request, limit=max_redirects)

    def close(self) -> None:
        """Stops every wait and cuts every request."""
        self.limiter.stopped.set()
        self.client.close()

    def _is_timed(self, purpose: Purpose) -> bool:
        if purpose is Purpose.RETRY:  # after timeouts there may be little else to send, and the verdict must not wait
            return self._concurrency.follows_timeouts
        return purpose is Purpose.FIRST_TRY

    def _adjust_rate(self, result: _MayFail, departure: Departure, purpose: Purpose) -> None:
        failure = result.failure
        is_refusal = failure is not None and result.status in SLOW_DOWN_STATUSES and not failure.asks_too_long_a_wait
        if failure and failure.retry_after and not failure.asks_too_long_a_wait:
            self.limiter.pause(failure.retry_after)
        if purpose is Purpose.PROBE:
            return
        if is_refusal:
            self.limiter.note_refused(departure)
        elif failure is None:
            self.limiter.note_accepted(departure)


def _timing(result: _MayFail, in_flight: int) -> Timing | None:
    """An error says nothing of how long a page takes, unless it is that the page took too long."""
    if result.failure is None:
        return Timing(result.millis / 1000, in_flight)
    if result.failure.kind is FailureKind.TIMED_OUT or result.status in _GATEWAY_TIMEOUTS:
        return Timing(result.millis / 1000, in_flight, timed_out=True)
    return None
