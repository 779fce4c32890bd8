"""The requests that the coordinator sends itself: robots.txt, sitemaps and IndexNow. They keep the run's pace."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress

import tenacity

from crawler.config.options import Options
from crawler.config.values import BudgetSize
from crawler.net.client import MAX_REDIRECTS, HttpClient, Response
from crawler.net.download import Body, Download, download
from crawler.net.failures import TemporaryFailure
from crawler.net.pace import Pace, Traffic
from crawler.net.settings import HttpRequest, http_settings
from crawler.net.throttle import Purpose

_RETRY_WAIT = tenacity.wait_exponential(multiplier=0.4, max=30) + tenacity.wait_random(0, 0.3)


def retry_waits(retries: int) -> Iterator[float]:
    """The seconds before each retry. tenacity notes them and does not sleep, as the caller may have other work."""
    waits: list[float] = []
    with suppress(tenacity.RetryError):
        for attempt in tenacity.Retrying(waits.append, tenacity.stop_after_attempt(retries + 1), _RETRY_WAIT):
            if waits:
                yield waits.pop()
            with attempt:
                raise tenacity.TryAgain


def next_wait(failure: TemporaryFailure | None, waits: Iterator[float]) -> float | None:
    """None if there is to be no other try."""
    return next(waits, None) if failure and failure.is_worth_retrying else None


class RequestSender:
    def __init__(self, options: Options, urls: Iterable[str], traffic: Traffic | None = None) -> None:
        """`urls` are those that the user gave, which may be on a private network."""
        self.settings = http_settings(options, urls)
        self.client = HttpClient(self.settings)
        self.pace = Pace(options.rate, options.workers, traffic or Traffic(), (options.budget or BudgetSize()).requests)
        self._retries = options.retries

    def get(
        self, url: str, site: str | None, read: Callable[[Response], Body], max_redirects: int = MAX_REDIRECTS
    ) -> Download[Body]:
        """A file, with retries and through redirects. Credentials go to `site` alone."""
        for _ in range(1 + max_redirects):
            answer = self._with_retries(HttpRequest(url, site, self.settings.headers_for(url, site)), read)
            if answer.location is None:
                break
            url = answer.location
        return answer

    def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Download[None]:
        request = HttpRequest(url, None, {**self.settings.headers, **headers}, "POST", body)
        return self._with_retries(request, Response.discard)

    def try_once(self, url: str) -> Download[None]:
        """Without credentials, and without reading the body."""
        return self._send(HttpRequest(url, None, self.settings.headers), Response.discard, Purpose.FIRST_TRY)

    def close(self) -> None:
        """Stops every wait and cuts every request."""
        self.pace.stopped.set()
        self.client.close()

    def _with_retries(self, request: HttpRequest, read: Callable[[Response], Body]) -> Download[Body]:
        waits = retry_waits(self._retries)
        answer = self._send(request, read, Purpose.FIRST_TRY)
        while (wait := next_wait(answer.failure, waits)) is not None:
            self.pace.stopped.wait(wait)
            answer = self._send(request, read, Purpose.RETRY)
        return answer

    def _send(self, request: HttpRequest, read: Callable[[Response], Body], purpose: Purpose) -> Download[Body]:
        self.pace.raise_if_stopped()
        while seconds := self.pace.seconds_until_turn(purpose):
            self.pace.stopped.wait(min(seconds, 1))
            self.pace.raise_if_stopped()
        turn = self.pace.begin(purpose)
        try:
            answer = download(self.client, request, read)
        except BaseException:
            self.pace.abandon()
            raise
        self.pace.end(turn, answer.status, answer.millis, answer.failure)
        self.pace.raise_if_stopped()  # whatever came of a request that was cut on purpose means nothing
        return answer
