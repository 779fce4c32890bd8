"""Sends requests at the site's pace, and again when they fail."""

import os
import threading
import time
from collections.abc import Callable
from pathlib import Path

import tenacity

from crawler.config.options import Options
from crawler.config.values import is_secret_header
from crawler.crawling.pacing import MAX_WAIT, Pacer
from crawler.crawling.visit import Job, Visit, visit
from crawler.errors import UsageError
from crawler.net.http import Access, basic_auth
from crawler.net.sessions import release

Attempt = Callable[[], Visit]

_BACK_OFF = tenacity.wait_exponential(multiplier=0.4, max=30) + tenacity.wait_random(0, 0.3)


def access_for(options: Options) -> Access:
    if options.ca_bundle and not Path(options.ca_bundle).exists():
        raise UsageError(f"--ca-bundle {options.ca_bundle} does not exist.")
    public = {"User-Agent": options.user_agent.strip()} if options.user_agent else {}
    secret = dict([basic_auth(options.auth)] if options.auth else [])
    for header in options.header:
        name, _, value = header.partition(": ")
        (secret if is_secret_header(name) else public)[name] = os.fsencode(value).decode("latin-1")
    bundle = options.ca_bundle and str(Path(options.ca_bundle).absolute())
    return Access(
        options.timeout, tuple(public.items()), tuple(secret.items()), options.proxy, bundle, options.insecure
    )


def asks_too_long_a_wait(result: Visit) -> bool:
    return (result.retry_after or 0) > MAX_WAIT


class Courier:
    """Shared by all worker threads. `send` runs a visit: here, unless a cluster takes it over."""

    def __init__(self, options: Options, time_limit: float | None = None) -> None:
        self.access = access_for(options)
        self.pacer = Pacer(options.rate)
        self.send: Callable[[Job], Visit] = visit
        self._retries = options.retries
        self._timer = threading.Timer(time_limit or 0, self.close)
        self._timer.daemon = True
        if time_limit is not None:
            self._timer.start()

    def once(self, attempt: Attempt, *, brakes: bool = True) -> Visit:
        self.pacer.wait()
        sent_at = time.monotonic()
        try:
            result = attempt()
        finally:
            self.pacer.raise_if_stopped()  # whatever came of a request that was cut on purpose means nothing
        if result.status in (429, 503) and not asks_too_long_a_wait(result):
            self.pacer.hold(result.retry_after or 0)
            if brakes:
                self.pacer.brake(sent_at)
        elif not result.temporary:
            self.pacer.ease()
        return result

    def patiently(self, attempt: Attempt, before_retry: Callable[[Visit], object] | None = None) -> Visit:
        """The first result that is not worth another try, or the last one."""
        first = self.once(attempt)
        if not _worth_retrying(first):
            return first
        results = [first]

        def again(state: tenacity.RetryCallState) -> None:
            if before_retry and state.attempt_number > 1 and state.outcome:
                before_retry(state.outcome.result())

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_result(_worth_retrying),
            stop=tenacity.stop_after_attempt(self._retries + 1),
            wait=_BACK_OFF,
            sleep=self.pacer.sleep,
            before_sleep=again,
            retry_error_callback=lambda state: state.outcome and state.outcome.result(),
        )
        # One URL that keeps answering 503 says little about the site, so only its first answer brakes.
        return retrying(lambda: results.pop() if results else self.once(attempt, brakes=False))

    def close(self) -> None:
        """Stops every wait and cuts every request."""
        self._timer.cancel()
        self.pacer.stopped.set()
        release(self.access.session)


def _worth_retrying(result: Visit) -> bool:
    return result.retry and not asks_too_long_a_wait(result)
