"""Pages through Chromium.

The browser has no network of its own. It is handed the page, and each request that the page makes is answered through
our HTTP client, so proxies, certificates, limits and the rule for credentials are those of any other request.
"""

import asyncio
import math
import os
import re
import shutil
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from playwright.async_api import Browser, Error, Page, Playwright, Request, Route, async_playwright

from crawler.errors import CrawlFailed
from crawler.web.http import MAX_REDIRECTS, REDIRECTS, USER_AGENT, Access, FetchError, TooLarge, client_for
from crawler.web.urls import origin_of, resolve

MAX_PAGES = 4
QUIET_SECONDS = 0.5
RESTLESS_SECONDS = 5
IDLE_SECONDS = 60

_BLOCKED = {"image", "media", "font", "eventsource", "ping", "manifest", "texttrack"}
_HOP_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "connection", "accept-encoding", "host"}
_TIMESTAMP = re.compile(r"=(1\d{12}|0\.\d{8,})\b")
_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]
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


def render(url: str, html: bytes, site: str, access: Access, max_bytes: int, spent: float) -> Rendered:
    """The page once it has settled, within what `spent` leaves of the timeout. Raises FetchError or TooLarge."""
    rendered = _chromium_for(access).render(partial(_Tab, url, html, site, access, max_bytes), access.timeout - spent)
    if len(rendered.html) > max_bytes:
        raise TooLarge
    return rendered


class _Tab:
    """One page's load."""

    def __init__(self, url: str, html: bytes, site: str, access: Access, max_bytes: int) -> None:
        self.url, self.access = url, access
        self._html, self._site, self._max_bytes = html, site, max_bytes
        self._served = False
        self._moved_to: str | None = None
        self._failure: str | None = None
        self._asked: set[str] = set()
        self._loading: dict[str, float] = {}  # until when each request may hold the page up
        self._loaded_at = time.monotonic()

    async def load(self, page: Page, seconds: float) -> Rendered:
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
            own = dict(self.access.credentials) if origin_of(url) == self._site else {}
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


class _Chromium:
    """A browser on a thread of its own: started when needed, started again after a crash, closed when idle."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(6 * MAX_PAGES, "subresource"))
        self._tabs, self._launching = asyncio.Semaphore(MAX_PAGES), asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: Browser | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._open = 0
        threading.Thread(target=self._loop.run_forever, name="chromium", daemon=True).start()

    def render(self, new_tab: Callable[[], _Tab], seconds: float) -> Rendered:
        return asyncio.run_coroutine_threadsafe(self._render(new_tab, seconds), self._loop).result()

    def close(self) -> None:
        with suppress(TimeoutError):  # the driver then closes the browser as this process ends
            asyncio.run_coroutine_threadsafe(self._abandon(), self._loop).result(0.7)

    async def _render(self, new_tab: Callable[[], _Tab], seconds: float) -> Rendered:
        self._open += 1
        if self._idle:
            self._idle.cancel()
        try:
            async with self._tabs:
                try:
                    return await self._load(new_tab(), seconds)
                except Error:  # a crash is seldom this page's doing
                    return await self._load(new_tab(), seconds)
        except TimeoutError:
            raise FetchError("the page did not render within --timeout") from None
        except Error as error:
            raise FetchError(f"the browser failed: {error.message.splitlines()[0][:200]}") from None
        finally:
            self._open -= 1
            if not self._open:
                self._idle = self._loop.call_later(IDLE_SECONDS, lambda: self._loop.create_task(self._quit()))

    async def _load(self, tab: _Tab, seconds: float) -> Rendered:
        browser = await self._running()
        headers = dict(tab.access.headers)
        context = await browser.new_context(
            user_agent=headers.pop("User-Agent", USER_AGENT), extra_http_headers=headers, service_workers="block"
        )
        try:
            return await asyncio.wait_for(tab.load(await context.new_page(), seconds), seconds)
        finally:
            with suppress(Error):
                await context.close()

    async def _running(self) -> Browser:
        async with self._launching:
            if not (self._browser and self._browser.is_connected()):
                self._playwright = self._playwright or await async_playwright().start()
                try:
                    self._browser = await self._playwright.chromium.launch(
                        executable_path=find_chromium(), args=_FLAGS, handle_sigint=False
                    )
                except Error as error:
                    raise CrawlFailed(
                        f"Chromium did not start ({error.message.splitlines()[0]}). Install it, name it in "
                        "CRAWLER_CHROMIUM, or run `playwright install chromium`."
                    ) from None
            return self._browser

    async def _quit(self) -> None:
        async with self._launching:
            browser, playwright, self._browser, self._playwright = self._browser, self._playwright, None, None
            with suppress(Error):
                if browser:
                    await browser.close()
                if playwright:
                    await playwright.stop()

    async def _abandon(self) -> None:
        for task in asyncio.all_tasks():
            if getattr(task.get_coro(), "__name__", "") == "_render":
                task.cancel()
        await self._quit()
        self._loop.call_later(1, self._loop.stop)


def find_chromium() -> str | None:
    """None leaves the choice to Playwright, which uses its own."""
    names = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
    return os.environ.get("CRAWLER_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)


_browsers: dict[str, _Chromium] = {}
_browsers_lock = threading.Lock()


def _chromium_for(access: Access) -> _Chromium:
    with _browsers_lock:
        if access.session not in _browsers:
            _browsers[access.session] = _Chromium()
        return _browsers[access.session]


def close_browser(access: Access) -> None:
    with _browsers_lock:
        chromium = _browsers.pop(access.session, None)
    if chromium:
        chromium.close()
