"""One page's load in a tab.

The browser has no network of its own. It is handed the page, and each request that the page makes is answered through
our HTTP client, so proxies, certificates, limits and the rule for credentials are those of any other request.
"""

import asyncio
import time
from collections.abc import Callable
from dataclasses import dataclass

from crawler.browser.script_cache import CacheKey, ScriptCache
from crawler.browser.settling import REPORT_SECONDS, Activity, Settling
from crawler.browser.subresources import (
    BrowserRequest,
    FetchedPage,
    ResourceType,
    Subresource,
    as_answer,
    fetch_subresource,
    headers_to_send,
)
from crawler.browser.tab import Tab
from crawler.net.client import HttpClient
from crawler.net.failures import FailureKind, FetchError, TooLarge
from crawler.urls.normalise import origin_of, resolve

READING_SECONDS = 3  # for a page that is read as it stands when its time is up

_BLOCKED = {
    ResourceType.IMAGE,
    ResourceType.MEDIA,
    ResourceType.FONT,
    ResourceType.EVENT_SOURCE,
    ResourceType.PING,
    ResourceType.MANIFEST,
    ResourceType.TEXT_TRACK,
    ResourceType.PREFETCH,
}
_CACHED = {ResourceType.SCRIPT, ResourceType.STYLESHEET}
# Open shadow roots are part of the page, but not of outerHTML.
_SNAPSHOT = """(() => {
    const shadows = root => [...root.querySelectorAll("*")].filter(element => element.shadowRoot)
        .flatMap(element => [element.shadowRoot, ...shadows(element.shadowRoot)]);
    const html = document.documentElement?.outerHTML ?? "";
    return [html + shadows(document).map(root => `<div>${root.innerHTML}</div>`).join(""), document.baseURI];
})()"""


@dataclass(frozen=True)
class Rendered:
    html: bytes
    base: str
    moved_to: str | None = None  # where a script sent the browser
    site_requests: int = 0
    not_loaded: str | None = None  # why a request to a private host was not sent


class PageLoad:
    def __init__(
        self,
        fetched: FetchedPage,
        client: HttpClient,
        reserve_turn: Callable[[], float],
        cache: ScriptCache,
        max_bytes: int,
    ) -> None:
        self._fetched = fetched
        self._site = origin_of(fetched.url)
        self._client = client
        self._reserve_turn = reserve_turn
        self._cache = cache
        self._max_bytes = max_bytes
        self._served = False
        self._moved_to: str | None = None
        self._failure: str | None = None
        self._not_loaded: str | None = None
        self._site_requests = 0
        self._waits_until = 0.0
        self._settling = Settling(self._site)

    async def run_in(self, tab: Tab, seconds: float) -> Rendered:
        """Raises FetchError, or TimeoutError if the tab hangs."""
        due = time.monotonic() + seconds * 0.9
        self._waits_until = time.monotonic() + seconds / 2
        async with asyncio.timeout(seconds + READING_SECONDS):
            await tab.visit(self._fetched.url, self._answer, self._settling)
            await self._settle(tab, due)
            return await self._read(tab)

    async def _settle(self, tab: Tab, due: float) -> None:
        self._settling.note_progress()  # the time that the tab took to open is not the page's
        while not self._moved_to:
            asked_at = time.monotonic()
            activity = Activity(**await tab.evaluate(f"__crawlerActivity({REPORT_SECONDS})"))
            self._settling.note_activity(activity)
            if self._settling.has_settled(activity):
                return
            if time.monotonic() >= due:
                if awaited := self._settling.unfinished(activity):
                    self._failure = f"the page did not render within --timeout: it was waiting for {awaited}"
                return
            if not self._settling.seems_finished:
                await asyncio.sleep(asked_at + REPORT_SECONDS - time.monotonic())

    async def _read(self, tab: Tab) -> Rendered:
        if self._moved_to:
            return Rendered(self._fetched.html, self._fetched.url, self._moved_to, self._site_requests)
        if self._failure:
            raise FetchError(self._failure)
        html, base = await tab.evaluate(_SNAPSHOT)
        return Rendered(html.encode(errors="replace"), base, None, self._site_requests, self._not_loaded)

    async def _answer(self, request: BrowserRequest) -> Subresource | None:
        if request.kind in _BLOCKED:
            return None
        if request.kind not in (ResourceType.PAGE, ResourceType.FRAME):
            return await self._relay(request)
        if not self._served:
            self._served = True
            return as_answer(self._fetched)
        if request.kind is ResourceType.PAGE and (url := resolve(request.url)) != resolve(self._fetched.url):
            self._moved_to = url
        return Subresource(204)  # which leaves the document as it is

    async def _relay(self, request: BrowserRequest) -> Subresource | None:
        self._settling.note_request(request)
        try:
            answer = await self._fetch(request)
        except FetchError as error:
            if error.failure.kind is FailureKind.PRIVATE_HOST:
                self._not_loaded = str(error)
            self._note_failure(request, str(error))
            return None
        except TooLarge:
            return None
        finally:
            self._settling.note_answer(request)
        if answer.status == 429 or answer.status >= 500:
            self._note_failure(request, f"HTTP {answer.status}")
        return answer

    async def _fetch(self, request: BrowserRequest) -> Subresource:
        headers = headers_to_send(request, self._fetched, self._client.settings)

        async def fetch() -> Subresource:
            if self._settling.is_own(request.url):
                await self._await_turn()
            return await asyncio.to_thread(
                fetch_subresource, self._client, request, self._site, headers, self._max_bytes
            )

        if request.kind in _CACHED and request.method == "GET":
            key = CacheKey(self._site, request.url)
            return await self._cache.get(key, headers, fetch)
        return await fetch()

    async def _await_turn(self) -> None:
        """A page that would run out of time goes on at once, and the next pages wait for the turns that it took."""
        self._site_requests += 1
        await asyncio.sleep(min(self._reserve_turn(), self._waits_until - time.monotonic()))

    def _note_failure(self, request: BrowserRequest, why: str) -> None:
        """A page whose own script or data failed would pass for one without links."""
        is_script_or_data = request.method == "GET" and request.kind is not ResourceType.STYLESHEET
        if is_script_or_data and self._settling.is_own(request.first_url):
            self._failure = f"the page could not load {request.first_url[:200]}: {why}"
