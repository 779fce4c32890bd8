"""The requests that one URL takes: conditional where that is safe, and in full otherwise."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial

from crawler.config.options import Options
from crawler.crawling.conditional import conditional_headers, headers_are_unchanged, is_due_in_full, is_kept_out
from crawler.crawling.cookie_gate import CookieGateFetch, uses_jar
from crawler.crawling.loader import FetchRequest, FetchResult, load_options
from crawler.crawling.session import Session
from crawler.net.rate import Purpose
from crawler.net.redirects import follow_redirects
from crawler.net.sender import Send
from crawler.urls.normalise import has_unusual_escape, normalised, split
from crawler.urls.scope import Scope
from storage.records import Outcome, Page

_MAX_REDIRECTS_TO_ITSELF = 3


class Fetcher:
    def __init__(self, session: Session, options: Options, scope: Scope, may_fetch: Callable[[str], bool]) -> None:
        self._session = session
        self._options = options
        self._load_options = load_options(options, scope)
        self._scope = scope
        self._may_fetch = may_fetch

    def fetch_as_any(self, spellings: Iterable[str | None], previous: Page | None, send: Send) -> FetchResult:
        """By the first spelling of one path that the site knows."""
        for path in dict.fromkeys(filter(None, spellings)):
            result = self.fetch(path, previous, send)
            if result.status != 404:
                break
        return result

    def fetch(self, path: str, previous: Page | None, send: Send) -> FetchResult:
        """`previous` is what the URL answered before, if the options still let that be used."""
        if previous and not uses_jar(previous) and (conditions := self._conditions(path, previous)):
            result = self._request(send, self._scope.site + path, conditions)
            if result.outcome is not Outcome.NOT_MODIFIED:
                return result
            if headers_are_unchanged(previous.validators, result.validators):
                return result
        return self.fetch_in_full(path, previous, send)

    def fetch_in_full(self, path: str, previous: Page | None, send: Send) -> FetchResult:
        url = self._scope.site + path
        if uses_jar(previous):
            own_cookies = self._session.sender.client.settings.credentials.get("Cookie")
            request = partial(self._request_in_full, send)
            return CookieGateFetch(url, request, self._scope, self._may_fetch, own_cookies).run()
        return self._request_in_full(send, url, {})

    def probe(self, path: str) -> FetchResult:
        request = FetchRequest(self._scope.site + path, replace(self._load_options, render=False))
        return self._session.load(request, partial(self._session.sender.send, purpose=Purpose.PROBE))

    def _conditions(self, path: str, previous: Page) -> dict[str, str]:
        if self._options.render or is_kept_out(previous, self._options) or is_due_in_full(path, previous, time.time()):
            return {}
        return conditional_headers(previous)

    def _request_in_full(self, send: Send, url: str, headers: Mapping[str, str]) -> FetchResult:
        result = self._request(send, url, headers)
        if result.outcome is Outcome.NOT_MODIFIED:  # though nothing asked for that
            return result._replace(outcome=Outcome.HTTP_ERROR)
        return result

    def _request(self, send: Send, url: str, headers: Mapping[str, str]) -> FetchResult:
        def request(url: str) -> FetchResult:
            result = self._session.load(FetchRequest(url, self._load_options, headers), send)
            if not has_unusual_escape(url):
                return result
            return result._replace(spelling=self._scope.without_ids(split(url)[1]))

        def next_url(result: FetchResult) -> str | None:
            return self._same_page_elsewhere(url, result)

        return follow_redirects(url, request, next_url, _MAX_REDIRECTS_TO_ITSELF)

    def _same_page_elsewhere(self, url: str, result: FetchResult) -> str | None:
        """Some sites show a page only with the session id that a redirect hands out, or with escapes of their own."""
        location = result.written_location or result.location
        if location is None or location == url:
            return None
        site, target = split(normalised(location))
        is_same_page = site + self._scope.without_ids(target) == normalised(url)
        return location if is_same_page and self._may_fetch(target) else None
