"""A page behind a redirect loop that sets a cookie, and lets the request through once it has that cookie."""

from collections import Counter
from collections.abc import Callable, Mapping

from crawler.crawling.loader import FetchResult
from crawler.net.redirects import follow_redirects
from crawler.net.settings import merge_cookies
from crawler.urls.scope import Scope
from storage.distance import MAX_HOPS
from storage.records import CookieGate, Outcome, Page

Request = Callable[[str, Mapping[str, str]], FetchResult]


def uses_jar(page: Page | None) -> bool:
    return page is not None and page.cookie_gate in (CookieGate.AWAITS_JAR, CookieGate.NEEDS_JAR)


def redirect_loop(url_id: int, page: Page, page_of: Callable[[int], Page | None]) -> dict[int, Page]:
    """The redirects of this walk that lead from the URL back to it, by id; none if they do not."""
    loop = {url_id: page}
    while page.target != url_id:
        if not isinstance(page.target, int) or page.target in loop or len(loop) > MAX_HOPS:
            return {}
        following = page_of(page.target)
        if not following or following.answer.outcome is not Outcome.REDIRECT or following.check.walk != page.check.walk:
            return {}
        loop[page.target] = following
        page = following
    return loop


class CookieGateFetch:
    """One URL's redirects, followed with a cookie jar of their own."""

    def __init__(
        self, url: str, request: Request, scope: Scope, may_fetch: Callable[[str], bool], own_cookies: str | None
    ) -> None:
        self._url = url
        self._request = request
        self._scope = scope
        self._may_fetch = may_fetch
        self._own_cookies = own_cookies
        self._jar: dict[str, str] = {}
        self._results: list[FetchResult] = []
        self._times_asked: Counter[str] = Counter()
        self._last_url = url

    def run(self) -> FetchResult:
        """Unless the redirects come back and end on the URL, its first answer counts."""
        last = follow_redirects(self._url, self._send, self._next_url)
        if len(self._results) > 1 and self._is_final(last):
            return last._replace(cookies=tuple(self._jar.values()))
        return self._results[0]

    def _send(self, url: str) -> FetchResult:
        self._times_asked[url] += 1
        self._last_url = url
        self._results.append(self._request(url, self._headers()))
        return self._results[-1]

    def _headers(self) -> dict[str, str]:
        cookies = [cookie for cookie in self._jar.values() if cookie and cookie.isprintable()]
        if not cookies:
            return {}
        return {"Cookie": merge_cookies(self._own_cookies or "", "; ".join(cookies))}

    def _is_final(self, result: FetchResult) -> bool:
        is_the_page = self._last_url == self._url and result.outcome is not Outcome.REDIRECT
        return is_the_page or result.failure is not None

    def _next_url(self, result: FetchResult) -> str | None:
        path = self._scope.path_of(result.location) if result.location else None
        if path is None or not self._may_fetch(path) or self._times_asked[self._scope.site + path] >= 2:
            return None
        for cookie in result.cookies:
            name = cookie.partition("=")[0].strip()
            self._jar[name] = cookie.partition(";")[0].strip()
        return self._scope.site + path
