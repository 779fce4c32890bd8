"""One page's load in a tab.

The browser has no network of its own. It is handed the page, and each request that the page makes is answered through
our HTTP client, so proxies, certificates, limits and the rule for credentials are those of any other request.
"""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

from crawler.browser.script_cache import ScriptCache
from crawler.browser.settling import REPORT_SECONDS, PageReport, Settling
from crawler.browser.subresources import BrowserRequest, FetchedPage, ResourceKind, Subresource, fetch_subresource
from crawler.net.client import HttpClient
from crawler.net.failures import FailureKind, FetchError, TooLarge
from crawler.net.settings import HttpRequest
from crawler.urls.normalise import origin_of, resolve

# Open shadow roots are part of the page, but not of outerHTML.
_SNAPSHOT = """(() => {
    const shadows = root => [...root.querySelectorAll("*")].filter(element => element.shadowRoot)
        .flatMap(element => [element.shadowRoot, ...shadows(element.shadowRoot)]);
    const html = document.documentElement?.outerHTML ?? "";
    return [html + shadows(document).map(root => `<div>${root.innerHTML}</div>`).join(""), document.baseURI];
})()"""


@dataclass
class Rendered:
    html: bytes
    base: str
    moved_to: str | None = None  # where a script sent the browser
    site_requests: int = 0
    not_loaded: str | None = None  # why a request to a private host was not sent


@dataclass
class PageLoad:
    fetched: FetchedPage
    client: HttpClient
    reserve_turn: Callable[[], float]  # gives the seconds for which a request to the site has to wait
    cache: ScriptCache
    max_bytes: int
    seconds: float
    settling: Settling = field(init=False)
    _rendered: Rendered = field(init=False)
    _began_at: float = field(default_factory=time.monotonic)
    _is_served: bool = False
    _failure: str | None = None

    def __post_init__(self) -> None:
        self.settling = Settling(origin_of(self.fetched.url))
        self._rendered = Rendered(self.fetched.html, self.fetched.url)

    async def read(self, evaluate: Callable[[str], Awaitable[Any]]) -> Rendered:
        """Once the page has settled, or its time is nearly up. Raises FetchError."""
        rendered = self._rendered
        self.settling.note_progress()  # the time that the tab took to open is not the page's
        while not rendered.moved_to:
            asked_at = time.monotonic()
            report = PageReport(**await evaluate(f"__crawlerActivity({REPORT_SECONDS})"))
            self.settling.note_report(report)
            if self.settling.has_settled(report):
                break
            if time.monotonic() >= self._began_at + 0.9 * self.seconds:
                if awaited := self.settling.unfinished(report):
                    self._failure = f"the page did not render within --timeout: it was waiting for {awaited[:200]}"
                break
            if not self.settling.idle_reports:  # a page that seems finished is asked again at once
                await asyncio.sleep(asked_at + REPORT_SECONDS - time.monotonic())
        if rendered.moved_to:
            return rendered
        if self._failure:
            raise FetchError(self._failure)
        html, rendered.base = await evaluate(_SNAPSHOT)
        rendered.html = html.encode(errors="replace")
        return rendered

    async def answer(self, request: BrowserRequest, *, is_main_frame: bool) -> Subresource | None:
        """None makes the request fail."""
        if request.kind is ResourceKind.UNWANTED:
            return None
        if request.kind is not ResourceKind.DOCUMENT:
            return await self._relay(request)
        if not self._is_served:
            self._is_served = True
            cookies = [("Set-Cookie", cookie) for cookie in self.fetched.cookies_set]
            return Subresource(200, [("Content-Type", "text/html; charset=utf-8"), *cookies], self.fetched.html)
        if is_main_frame and (url := resolve(request.urls[-1])) != resolve(self.fetched.url):
            self._rendered.moved_to = url
        return Subresource(204)  # which leaves the document as it is

    async def _relay(self, request: BrowserRequest) -> Subresource | None:
        self.settling.note_request(request)
        try:
            http_request = request.as_http(self.fetched, self.client.settings)
            if request.kind in (ResourceKind.SCRIPT, ResourceKind.STYLESHEET) and request.method == "GET":
                answer = await self.cache.get(http_request, self._fetch)
            else:
                answer = await self._fetch(http_request)
        except FetchError as error:
            if error.failure.kind is FailureKind.PRIVATE_HOST:
                self._rendered.not_loaded = str(error)
            self._note_failure(request, str(error))
            return None
        except TooLarge:
            if request.kind is ResourceKind.SCRIPT:  # anything else of that size is likely to be media
                self._note_failure(request, "it is past --max-page-size")
            return None
        finally:
            self.settling.note_answer(request)
        if answer.status == 429 or answer.status >= 500:
            self._note_failure(request, f"HTTP {answer.status}")
        return answer

    async def _fetch(self, request: HttpRequest) -> Subresource:
        """A page that would run out of time goes on at once, and the next pages wait for the turns that it took."""
        if self.settling.is_own(request.url):
            self._rendered.site_requests += 1
            await asyncio.sleep(min(self.reserve_turn(), self._began_at + self.seconds / 2 - time.monotonic()))
        return await asyncio.to_thread(fetch_subresource, self.client, request, self.max_bytes)

    def _note_failure(self, request: BrowserRequest, why: str) -> None:
        """A page whose own script or data failed would pass for one without links."""
        is_script_or_data = request.method == "GET" and request.kind is not ResourceKind.STYLESHEET
        if is_script_or_data and self.settling.is_own(request.urls[0]):
            self._failure = f"the page could not load {request.urls[0][:200]}: {why}"
