"""One page's load in the browser.

The browser has no network of its own. It is handed the page, and each request that the page makes is answered through
our HTTP client, so proxies, certificates, limits and the rule for credentials are those of any other request.
"""

import asyncio
import math
import re
import time
from contextlib import suppress
from dataclasses import dataclass

from playwright.async_api import Browser, Error, Page, Request, Route

from crawler.net.client import HttpClient
from crawler.net.failures import FetchError, TooLarge
from crawler.net.subresources import BrowserRequest, fetch_subresource
from crawler.urls.normalise import resolve

QUIET_SECONDS = 0.5
RESTLESS_SECONDS = 5

_BLOCKED = {"image", "media", "font", "eventsource", "ping", "manifest", "texttrack"}
_TIMESTAMP = re.compile(r"=(1\d{12}|0\.\d{8,})\b")
_WATCH_CHANGES = """
    window.__changedAt = performance.now();
    new MutationObserver(() => { window.__changedAt = performance.now() })
        .observe(document, {childList: true, subtree: true, attributeFilter: ["href", "content", "rel"]});
"""
# Open shadow roots are part of the page, but not of outerHTML.
_SNAPSHOT = """() => {
    const shadows = root => [...root.querySelectorAll("*")].filter(element => element.shadowRoot)
        .flatMap(element => [element.shadowRoot, ...shadows(element.shadowRoot)]);
    const html = document.documentElement?.outerHTML ?? "";
    return [html + shadows(document).map(root => `<div>${root.innerHTML}</div>`).join(""), document.baseURI];
}"""


@dataclass(frozen=True)
class Rendered:
    html: bytes
    base: str
    moved_to: str | None = None  # where a script sent the browser


class Tab:
    def __init__(self, url: str, html: bytes, site: str, client: HttpClient, max_bytes: int) -> None:
        self.opened = False
        self._url = url
        self._html = html
        self._site = site
        self._client = client
        self._max_bytes = max_bytes
        self._served = False
        self._moved_to: str | None = None
        self._failure: str | None = None
        self._asked: set[str] = set()
        self._loading: dict[str, float] = {}  # until when each request may hold the page up
        self._loaded_at = time.monotonic()

    async def load_in(self, browser: Browser, seconds: float) -> Rendered:
        headers = dict(self._client.settings.headers)
        context = await browser.new_context(
            user_agent=headers.pop("User-Agent"), extra_http_headers=headers, service_workers="block"
        )
        try:
            page = await context.new_page()
            self.opened = True
            return await asyncio.wait_for(self._load(page, seconds), seconds)
        finally:
            with suppress(Error):
                await context.close()

    async def _load(self, page: Page, seconds: float) -> Rendered:
        due = time.monotonic() + seconds * 0.9
        await page.add_init_script(_WATCH_CHANGES)
        await page.route("**/*", lambda route: self._answer(page, route))
        await page.goto(self._url, wait_until="commit", timeout=0)
        while not self._moved_to and time.monotonic() < due and not await self._has_settled(page):
            await asyncio.sleep(0.1)
        if self._moved_to:
            return Rendered(self._html, self._url, self._moved_to)
        if self._failure:
            raise FetchError(self._failure)
        html, base = await page.evaluate(_SNAPSHOT)
        return Rendered(html.encode(errors="replace"), base)

    async def _has_settled(self, page: Page) -> bool:
        """No request for a while, and no change to the document, unless it never stops changing."""
        quiet = time.monotonic() - self._loaded_at
        if any(until > time.monotonic() for until in self._loading.values()) or quiet < QUIET_SECONDS:
            return False
        still = await page.evaluate("document.readyState == 'loading' ? 0 : performance.now() - window.__changedAt")
        return bool(still >= QUIET_SECONDS * 1000 or quiet >= RESTLESS_SECONDS)

    async def _answer(self, page: Page, route: Route) -> None:
        request = route.request
        with suppress(Error):  # the tab may close first
            if request.resource_type in _BLOCKED:
                await route.abort()
            elif not request.is_navigation_request():
                await self._relay(route)
            elif not self._served:
                self._served = True
                await route.fulfill(body=self._html, content_type="text/html; charset=utf-8")
            else:
                if request.frame == page.main_frame and (url := resolve(request.url)) != self._url:
                    self._moved_to = url
                await route.fulfill(status=204)  # which leaves the document as it is

    async def _relay(self, route: Route) -> None:
        request = route.request
        # A page that polls would never settle, so a repeated request does not hold it up; nor does a slow third party.
        key = f"{_TIMESTAMP.sub('', request.url)} {request.post_data_buffer!r}"
        first = key not in self._asked
        if first:
            self._asked.add(key)
            self._loading[key] = math.inf if self._is_own(request) else time.monotonic() + RESTLESS_SECONDS
        try:
            wanted = BrowserRequest(request.url, request.method, await request.all_headers(), request.post_data_buffer)
            answer = await asyncio.to_thread(fetch_subresource, self._client, wanted, self._site, self._max_bytes)
            if answer.status == 429 or answer.status >= 500:
                self._note_failure(request, f"HTTP {answer.status}")
            await route.fulfill(status=answer.status, headers=answer.headers, body=answer.body)
        except FetchError as error:
            self._note_failure(request, str(error))
            await route.abort()
        except TooLarge:
            await route.abort()
        finally:
            if first:
                del self._loading[key]
                self._loaded_at = time.monotonic()

    def _note_failure(self, request: Request, why: str) -> None:
        """A page whose own script or data failed would pass for one without links."""
        if self._is_own(request) and request.method == "GET" and request.resource_type != "stylesheet":
            self._failure = f"the page could not load {request.url[:200]}: {why}"

    def _is_own(self, request: Request) -> bool:
        return request.url.startswith(self._site + "/")
