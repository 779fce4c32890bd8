"""All that a worker thread does for one URL: conditional requests, retries, and waiting out an outage."""

import time
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from crawler.crawling.cookie_gate import CookieGateFetch, uses_jar
from crawler.crawling.loader import FetchRequest, FetchResult, LoadOptions
from crawler.crawling.outage import OutageDetector, may_be_an_outage
from crawler.crawling.session import Session
from crawler.parse.page import PARSER_VERSION
from storage.records import Outcome, Page, Validators

_MAX_OUTAGES = 3  # a URL that brings the site down every time must not do so for ever


class Fetcher:
    def __init__(
        self, session: Session, options: LoadOptions, may_fetch: Callable[[str], bool], start_page: str | None = None
    ) -> None:
        """Without a `start_page` that is known to work, outages are not told from failures."""
        self._session = session
        self._sender = session.sender
        self._options = options
        self._scope = options.parsing.scope
        self._may_fetch = may_fetch
        self._outages = OutageDetector(self._probe, self._sender.limiter, start_page) if start_page else None

    def fetch(self, path: str, previous: Page | None) -> FetchResult:
        """`previous` is what the URL answered before, if the options still let that be used."""
        url = self._scope.site + path
        if previous is None:
            return self._request_in_full(url, {})
        if uses_jar(previous):
            own_cookies = self._sender.client.settings.credentials.get("Cookie")
            return CookieGateFetch(url, self._request_in_full, self._scope, self._may_fetch, own_cookies).run()
        conditions = conditional_headers(previous)
        if conditions and not self._options.render:
            result = self._request(url, conditions)
            if result.outcome is not Outcome.NOT_MODIFIED:
                return result
            if headers_are_unchanged(previous.validators, result.validators):
                return result
        return self._request_in_full(url, {})

    def raise_if_stopped(self) -> None:
        self._sender.limiter.raise_if_stopped()

    def slowdown(self) -> str | None:
        if self._outages and self._outages.notice:
            return self._outages.notice
        return self._sender.limiter.slowdown()

    def _request_in_full(self, url: str, headers: Mapping[str, str]) -> FetchResult:
        result = self._request(url, headers)
        if result.outcome is Outcome.NOT_MODIFIED:  # though nothing asked for that
            return result._replace(outcome=Outcome.HTTP_ERROR)
        return result

    def _request(self, url: str, headers: Mapping[str, str]) -> FetchResult:
        request = FetchRequest(url, self._options, headers)
        if self._outages is None:
            return self._sender.send_with_retries(partial(self._session.load, request))
        return self._request_across_outages(request, self._outages)

    def _request_across_outages(self, request: FetchRequest, outages: OutageDetector) -> FetchResult:
        """A failure counts only if the site was up all the while."""
        load = partial(self._session.load, request)
        before_retry: Callable[[FetchResult], None] = partial(outages.before_retry, request.url)
        for _ in range(_MAX_OUTAGES):
            outages_before = outages.ended_outages
            sent_at = time.monotonic()
            result = self._sender.send_with_retries(load, before_retry)
            # A page that needs a jar's cookie would be no use as a probe.
            if result.outcome in (Outcome.PAGE, Outcome.NOT_MODIFIED) and "Cookie" not in request.headers:
                outages.note_success(request.url, sent_at)
            if not may_be_an_outage(result):
                break
            outages.wait_for_site(request.url)
            if outages.ended_outages == outages_before:
                if result.status == 503:
                    self._sender.limiter.speed_up(0.5)  # it was the page, not the rate
                break
        return result

    def _probe(self, url: str) -> FetchResult:
        request = FetchRequest(url, replace(self._options, render=False))
        return self._sender.send(partial(self._session.load, request), may_slow_down=False)


def conditional_headers(page: Page) -> dict[str, str]:
    """None at all, if a 304 could not be trusted to mean the same facts."""
    if page.answer.outcome not in (Outcome.PAGE, Outcome.DOCUMENT):
        return {}
    if page.content is None or page.content.parser_version != PARSER_VERSION:
        return {}
    if page.links.mirrored:  # whether it still mirrors depends on another page
        return {}
    headers = {"If-None-Match": page.validators.etag, "If-Modified-Since": page.validators.last_modified}
    return {name: value for name, value in headers.items() if value}


def headers_are_unchanged(stored: Validators, now: Validators) -> bool:
    """Whether a 304 leaves the facts that came from headers as they are.

    A missing X-Robots-Tag counts as a change, or a noindex once removed from the server would hide the page for good.
    """
    if now.link_header not in (None, stored.link_header):
        return False
    if now.robots_header is not None:
        return now.robots_header == stored.robots_header
    before = (stored.robots_header or "").lower()
    return not any(word in before for word in ("noindex", "nofollow", "none"))
