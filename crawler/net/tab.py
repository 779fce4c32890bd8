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

from crawler.net.http import MAX_REDIRECTS, REDIRECTS, USER_AGENT, Access, FetchError, TooLarge, client_for
from crawler.urls.normalise import origin_of, resolve

QUIET_SECONDS = 0.5
RESTLESS_SECONDS = 5

_BLOCKED = {"image", "media", "font", "eventsource", "ping", "manifest", "texttrack"}
_HOP_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "connection", "accept-encoding", "host"}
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
    def __init__(self, url: str, html: bytes, site: str, access: Access, max_bytes: int) -> None:
        self.url, self.access = url, access
        self._html, self._site, self._max_bytes = html, site, max_bytes
        self.opened = self._served = False
        self._moved_to: str | None = None
        self._failure: str | None = None
        self._asked: set[str] = set()
        self._loading: dict[str, float] = {}  # until when each request may hold the page up
        self._loaded_at = time.monotonic()

    async def load_in(self, browser: Browser, seconds: float) -> Rendered:
        headers = dict(self.access.headers)
        context = await browser.new_context(
            user_agent=headers.pop("User-Agent", USER_AGENT), extra_http_headers=headers, service_workers="block"
        )
        try:
            page, self.opened = await context.new_page(), True
            return await asyncio.wait_for(self._load(page, seconds), seconds)
        finally:
            with suppress(Error):
                await context.close()

    async def _load(self, page: Page, seconds: float) -> Rendered:
        due = time.monotonic() + seconds * 0.9
        await page.add_init_script(_WATCH_CHANGES)
        await page.route("**/*", lambda route: self._answer(page, route))
        await page.goto(self.url, wait_until="commit", timeout=0)
        while not self._moved_to and time.monotonic() < due and not await self._has_settled(page):
            await asyncio.sleep(0.1)
        if self._moved_to:
            return Rendered(self._html, self.url, self._moved_to)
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
                if request.frame == page.main_frame and (url := resolve(request.url)) != self.url:
                    self._moved_to = url
                await route.fulfill(status=204)  # which leaves the document as it is

    async def _relay(self, route: Route) -> None:
        request = route.request
        # A page that polls would never settle, so a repeated request does not hold it up; nor does a slow third party.
        key = f"{_TIMESTAMP.sub('', request.url)} {request.post_data_buffer!r}"
        first = key not in self._asked
        if first:
            self._asked.add(key)
            self._loading[key] = (
                math.inf if request.url.startswith(self._site + "/") else time.monotonic() + RESTLESS_SECONDS
            )
        try:
            status, headers, body = await asyncio.to_thread(self._fetch, request, await request.all_headers())
            if status == 429 or status >= 500:
                self._note_failure(request, f"HTTP {status}")
            await route.fulfill(status=status, headers=headers, body=body)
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
        if (
            request.url.startswith(self._site + "/")
            and request.method == "GET"
            and request.resource_type != "stylesheet"
        ):
            self._failure = f"the page could not load {request.url[:200]}: {why}"

    def _fetch(self, request: Request, asked: dict[str, str]) -> tuple[int, dict[str, str], bytes]:
        url, method, body = resolve(request.url), request.method, request.post_data_buffer
        headers = {name.title(): value for name, value in asked.items() if name not in _HOP_HEADERS and name[0] != ":"}
        for _ in range(MAX_REDIRECTS):
            if url is None:
                break
            own = self.access.credentials_for(url, self._site)
            with client_for(self.access).open(url, headers | own, method, body) as response:
                if response.status not in REDIRECTS:
                    answered = {name.lower(): value for name, value in response.headers.itermerged()}
                    if "set-cookie" in answered:
                        answered["set-cookie"] = "\n".join(response.headers.getlist("set-cookie"))
                    kept = {name: value for name, value in answered.items() if name not in _HOP_HEADERS}
                    return response.status, kept, b"".join(response.chunks(self._max_bytes))
            if response.status not in (307, 308):
                method, body = "GET", None
            if response.location and origin_of(response.location) != origin_of(url):
                headers = {name: value for name, value in headers.items() if name not in ("Cookie", "Authorization")}
            url = response.location
        raise FetchError("its redirects lead nowhere")
