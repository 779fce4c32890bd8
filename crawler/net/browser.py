"""Pages through Chromium, which is started, replaced and closed as need be."""

import asyncio
import os
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from playwright import async_api
from playwright.async_api import Error, Playwright, async_playwright

from crawler.errors import CrawlFailed
from crawler.net.client import HttpClient
from crawler.net.failures import FetchError, TooLarge
from crawler.net.subresources import Document
from crawler.net.tab import Rendered, Tab

MAX_PAGES = 4
TAB_SECONDS = 10  # to open and close one
IDLE_SECONDS = 60

_FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
]


class Browser:
    """Chromium on a thread of its own: started when needed, started again after a crash, closed when idle."""

    def __init__(self, client: HttpClient) -> None:
        self._client = client
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(6 * MAX_PAGES, "subresource"))
        self._tabs = asyncio.Semaphore(MAX_PAGES)
        self._launching = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._browser: async_api.Browser | None = None
        self._gone: asyncio.Future[Any] = self._loop.create_future()
        self._idle: asyncio.TimerHandle | None = None
        self._open = 0
        threading.Thread(target=self._loop.run_forever, name="chromium", daemon=True).start()

    def render(self, document: Document, max_bytes: int, seconds: float) -> Rendered:
        """The page once it has settled. Raises FetchError or TooLarge."""
        new_tab = partial(Tab, document, self._client, max_bytes)
        rendered = asyncio.run_coroutine_threadsafe(self._render(new_tab, seconds), self._loop).result()
        if len(rendered.html) > max_bytes:
            raise TooLarge
        return rendered

    def close(self) -> None:
        with suppress(TimeoutError):  # the driver then closes the browser as this process ends
            asyncio.run_coroutine_threadsafe(self._abandon(), self._loop).result(0.7)

    async def _render(self, new_tab: Callable[[], Tab], seconds: float) -> Rendered:
        self._open += 1
        if self._idle:
            self._idle.cancel()
        try:
            async with self._tabs:
                for _ in range(2):  # a crash is seldom this page's doing, and the next try may be what reveals it
                    with suppress(Error):
                        return await self._load(new_tab(), seconds)
                return await self._load(new_tab(), seconds)
        except TimeoutError:
            raise FetchError("the page did not render within --timeout") from None
        except Error as error:
            raise FetchError(f"the browser failed: {error.message.splitlines()[0][:200]}") from None
        finally:
            self._open -= 1
            if not self._open:
                self._idle = self._loop.call_later(IDLE_SECONDS, lambda: self._loop.create_task(self._quit()))

    async def _load(self, tab: Tab, seconds: float) -> Rendered:
        """Playwright leaves some calls waiting for ever when the browser dies or freezes under them."""
        browser = await self._running()
        loading = asyncio.create_task(tab.load_in(browser, seconds))
        gone = self._gone
        try:
            await asyncio.wait([loading, gone], timeout=seconds + TAB_SECONDS, return_when=asyncio.FIRST_COMPLETED)
            if loading.done():
                return loading.result()
            if gone.done():
                raise Error("it crashed")
            raise TimeoutError
        finally:
            loading.cancel()
            if not tab.opened:  # the only sign of a frozen browser, or of the death of Playwright's own process
                _mark_gone(gone)

    async def _running(self) -> async_api.Browser:
        async with self._launching:
            if not self._browser or self._gone.done():
                await self._stop()
                self._playwright = await async_playwright().start()
                try:
                    self._browser = await self._playwright.chromium.launch(
                        executable_path=find_chromium(), args=_FLAGS, handle_sigint=False
                    )
                except Error as error:
                    raise CrawlFailed(
                        f"Chromium did not start ({error.message.splitlines()[0]}). Install it, name it in "
                        "CRAWLER_CHROMIUM, or run `playwright install chromium`."
                    ) from None
                self._gone = self._loop.create_future()
                self._browser.once("disconnected", partial(_mark_gone, self._gone))
            return self._browser

    async def _quit(self) -> None:
        async with self._launching:
            await self._stop()

    async def _stop(self) -> None:
        browser = self._browser
        playwright = self._playwright
        self._browser = None
        self._playwright = None
        if browser:
            with suppress(Error):
                await browser.close()
        if playwright:
            with suppress(Error):
                await playwright.stop()

    async def _abandon(self) -> None:
        for task in asyncio.all_tasks():
            if getattr(task.get_coro(), "__name__", "") == "_render":
                task.cancel()
        await self._quit()
        self._loop.call_later(1, self._loop.stop)


def _mark_gone(gone: asyncio.Future[Any], *_: object) -> None:
    if not gone.done():
        gone.set_result(None)


def find_chromium() -> str | None:
    """None leaves the choice to Playwright, which uses its own."""
    names = ("chromium", "chromium-browser", "google-chrome", "google-chrome-stable")
    return os.environ.get("CRAWLER_CHROMIUM") or next(filter(None, map(shutil.which, names)), None)
