"""The requests that the coordinator sends itself: robots.txt, sitemaps and IndexNow. They keep the run's pace."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial

import tenacity

from crawler.config.options import Options
from crawler.config.values import BudgetSize
from crawler.net.client import MAX_REDIRECTS, HttpClient, Response
from crawler.net.download import Body, Download, download
from crawler.net.pace import Pace, Purpose, Result, Traffic
from crawler.net.settings import http_settings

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


def next_wait(result: Result, waits: Iterator[float]) -> float | None:
    """None if there is to be no other try."""
    return next(waits, None) if result.failure and result.failure.is_worth_retrying else None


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
            headers = self.settings.headers_for(url, site)
            answer = self._with_retries(partial(download, self.client, url, site, headers, read))
            if answer.location is None:
                break
            url = answer.location
        return answer

    def post(self, url: str, headers: Mapping[str, str], body: bytes) -> Download[None]:
        headers = {**self.settings.headers, **headers}
        return self._with_retries(partial(download, self.client, url, None, headers, Response.discard, body))

    def try_once(self, url: str) -> Download[None]:
        """Without credentials, and without reading the body."""
        request = partial(download, self.client, url, None, self.settings.headers, Response.discard)
        return self._send(Purpose.FIRST_TRY, request)

    def close(self) -> None:
        """Stops every wait and cuts every request."""
        self.pace.stopped.set()
        self.client.close()

    def _with_retries(self, request: Callable[[], Download[Body]]) -> Download[Body]:
        waits = retry_waits(self._retries)
        answer = self._send(Purpose.FIRST_TRY, request)
        while (wait := next_wait(answer, waits)) is not None:
            self.pace.sleep(wait)
            answer = self._send(Purpose.RETRY, request)
        return answer

    def _send(self, purpose: Purpose, request: Callable[[], Download[Body]]) -> Download[Body]:
        while seconds := self.pace.seconds_until_turn(purpose):
            self.pace.sleep(min(seconds, 1))
        turn = self.pace.begin(purpose)
        answer = None
        try:
            answer = request()
        finally:
            self.pace.end(turn, answer)
            self.pace.raise_if_stopped()  # whatever came of a request that was cut on purpose means nothing
        return answer
