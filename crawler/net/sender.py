"""Sends requests within the rate limit, and again when they fail."""

import time
from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

import tenacity

from crawler.config.options import Options
from crawler.net.client import HttpClient, Response
from crawler.net.download import SLOW_DOWN_STATUSES, Body, Download, download
from crawler.net.failures import TemporaryFailure
from crawler.net.rate import RateLimiter
from crawler.net.redirects import MAX_REDIRECTS, follow_redirects
from crawler.net.settings import http_settings

_RETRY_WAIT = tenacity.wait_exponential(multiplier=0.4, max=30) + tenacity.wait_random(0, 0.3)


class _MayFail(Protocol):
    @property
    def status(self) -> int | None: ...

    @property
    def failure(self) -> TemporaryFailure | None: ...


Result = TypeVar("Result", bound=_MayFail)


class RequestSender:
    """Shared by all worker threads."""

    def __init__(self, options: Options) -> None:
        self.client = HttpClient(http_settings(options))
        self.limiter = RateLimiter(options.rate)
        self._retries = options.retries

    def send(self, request: Callable[[], Result], *, may_slow_down: bool = True) -> Result:
        self.limiter.acquire()
        sent_at = time.monotonic()
        try:
            result = request()
        finally:
            self.limiter.raise_if_stopped()  # whatever came of a request that was cut on purpose means nothing
        failure = result.failure
        if failure is None:
            self.limiter.speed_up()
        elif result.status in SLOW_DOWN_STATUSES and not failure.asks_too_long_a_wait:
            self.limiter.pause(failure.retry_after or 0)
            if may_slow_down:
                self.limiter.slow_down(sent_at)
        return result

    def send_with_retries(
        self, request: Callable[[], Result], before_later_retry: Callable[[Result], None] | None = None
    ) -> Result:
        """The first result that is not worth another try, or the last one."""
        result = self.send(request)
        if not _is_worth_retrying(result):  # nearly always, and tenacity is slow to set up
            return result
        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(_is_worth_retrying),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=_RETRY_WAIT,
            sleep=self.limiter.sleep,
            retry_error_callback=lambda _: None,
        )
        for attempt in retrying:
            number = attempt.retry_state.attempt_number
            if number > 1:
                # One URL that keeps answering 503 says little about the site, so only its first answer slows it.
                result = self.send(request, may_slow_down=False)
            if before_later_retry and 1 < number <= self._retries and _is_worth_retrying(result):
                before_later_retry(result)
            attempt.retry_state.set_result(result)
        return result

    def get(
        self, url: str, site: str | None, read: Callable[[Response], Body], max_redirects: int = MAX_REDIRECTS
    ) -> Download[Body]:
        """A file, with retries and through redirects. Credentials go to `site` alone."""

        def request(url: str) -> Download[Body]:
            headers = self.client.settings.headers_for(url, site)
            return self.send_with_retries(partial(download, self.client, url, headers, read))

        return follow_redirects(url, request, limit=max_redirects)

    def close(self) -> None:
        """Stops every wait and cuts every request."""
        self.limiter.stopped.set()
        self.client.close()


def _is_worth_retrying(result: _MayFail) -> bool:
    return result.failure is not None and result.failure.is_worth_retrying
