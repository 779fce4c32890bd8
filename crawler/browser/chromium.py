"""Pages through Chromium, which is started, replaced and closed as need be."""

import asyncio
import os
import re
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from playwright import async_api
from playwright.async_api import Error, Playwright, async_playwright

from crawler.browser.page_load import PageLoad, Rendered
from crawler.browser.script_cache import ScriptCache
from crawler.browser.subresources import FetchedPage
from crawler.browser.tab import TabPool
from crawler.errors import CrawlFailed
from crawler.net.client import HttpClient
from crawler.net.failures import FetchError, TooLarge

MAX_PAGES = 4
TAB_SECONDS = 20  # to open one, read it, and reset or close it
IDLE_SECONDS = 60
DOWNLOAD_PATIENCE = 0.25  # of --timeout


@dataclass(frozen=True)
class _Launch:
    """What lasts as long as one Chromium process."""

    browser: async_api.Browser
    tabs: TabPool
    scripts: ScriptCache
    gone: asyncio.Future[Any]


class Browser:
    """Chromium on a thread of its own: started when needed, started again after a crash, closed when idle."""

    def __init__(self, client: HttpClient, reserve_turn: Callable[[], float]) -> None:
        """`reserve_turn` gives the seconds for which a request to the site has to wait."""
        self._client = client
        self._reserve_turn = reserve_turn
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(6 * MAX_PAGES, "subresource"))
        self._tabs = asyncio.Semaphore(MAX_PAGES)
        self._launching = asyncio.Lock()
        self._playwright: Playwright | None = None
        self._launch: _Launch | None = None
        self._idle: asyncio.TimerHandle | None = None
        self._open = 0
        threading.Thread(target=self._loop.run_forever, name="chromium", daemon=True).start()

    def render(self, fetched: FetchedPage, max_bytes: int, seconds: float) -> Rendered:
        """The page once it has settled. Raises FetchError or TooLarge."""
        rendering = self._render(fetched, max_bytes, seconds)
        rendered = asyncio.run_coroutine_threadsafe(rendering, self._loop).result()
        if len(rendered.html) > max_bytes:
            raise TooLarge
        return rendered

    def close(self) -> None:
        with suppress(TimeoutError):  # the driver then closes the browser as this process ends
            asyncio.run_coroutine_threadsafe(self._abandon(), self._loop).result(0.7)

    async def _render(self, fetched: FetchedPage, max_bytes: int, seconds: float) -> Rendered:
        self._open += 1
        if self._idle:
            self._idle.cancel()
        try:
            async with self._tabs:
                for _ in range(2):  # a crash is seldom this page's doing, and the next try may be what reveals it
                    with suppress(Error):
                        return await self._load(fetched, max_bytes, seconds)
                return await self._load(fetched, max_bytes, seconds)
        except TimeoutError:
            raise FetchError("the page did not render within --timeout") from None
        except Error as error:
            raise FetchError(f"the browser failed: {error.message.splitlines()[0][:200]}") from None
        finally:
            self._open -= 1
            if not self._open:
                self._idle = self._loop.call_later(IDLE_SECONDS, lambda: self._loop.create_task(self._quit()))

    async def _load(self, fetched: FetchedPage, max_bytes: int, seconds: float) -> Rendered:
        """Playwright leaves some calls waiting for ever when the browser dies or freezes under them."""
        launch = await self._running()
        page = PageLoad(fetched, self._client, self._reserve_turn, launch.scripts, max_bytes)
        loading = asyncio.create_task(_load_in_tab(launch, page, seconds))
        try:
            limit = seconds + TAB_SECONDS
            await asyncio.wait([loading, launch.gone], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
            if loading.done():
                return loading.result()
            if launch.gone.done():
                raise Error("it crashed")
            _mark_gone(launch.gone)  # it is frozen, if it cannot even open or close a tab
            raise TimeoutError
        finally:
            loading.cancel()

    async def _running(self) -> _Launch:
        async with self._launching:
            if not self._launch or self._launch.gone.done():
                await self._stop()
                self._launch = await self._start()
            return self._launch

    async def _start(self) -> _Launch:
        self._playwright = await async_playwright().start()
        try:
            browser = await self._playwright.chromium.launch(
                executable_path=find_chromium(), args=FLAGS, chromium_sandbox=uses_sandbox(), handle_sigint=False
            )
        except Error as error:
            raise CrawlFailed(why_not_started(error.message)) from None
        gone = self._loop.create_future()
        browser.once("disconnected", partial(_mark_gone, gone))
        settings = self._client.settings
        tabs = TabPool(browser, settings.headers["User-Agent"])
        return _Launch(browser, tabs, ScriptCache(settings.timeout * DOWNLOAD_PATIENCE), gone)

    async def _quit(self) -> None:
        async with self._launching:
            await self._stop()

    async def _stop(self) -> None:
        launch = self._launch
        playwright = self._playwright
        self._launch = None
        self._playwright = None
        if launch:
            with suppress(Error):
                await launch.browser.close()
        if playwright:
            with suppress(Error):
                await playwright.stop()

    async def _abandon(self) -> None:
        for task in asyncio.all_tasks():
            if getattr(task.get_coro(), "__name__", "") == "_render":
                task.cancel()
        await self._quit()
        self._loop.call_later(1, self._loop.stop)


async def _load_in_tab(launch: _Launch, page: PageLoad, seconds: float) -> Rendered:
    try:
        tab = await launch.tabs.take()
    except Error:  # the only sign of the death of Playwright's own process
        _mark_gone(launch.gone)
        raise
    try:
        rendered = await page.run_in(tab, seconds)
    except (FetchError, TimeoutError):
        await tab.close()
        raise
    except Error:
        await tab.close()
        await launch.tabs.close_spares()  # which may have crashed too, and would use up the page's tries
        raise
    await launch.tabs.give_back(tab)
    return rendered


def _mark_gone(gone: asyncio.Future[Any], *_: object) -> None:
    if not gone.done():
        gone.set_result(None)


# A headless shell has no windows or toolbars to build, so it starts sooner and takes less for each page.
_NAMES = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "chromium",
    "chromium-browser",
    "google-chrome",
    "google-chrome-stable",
)

_DISABLED_FEATURES = (
    # With these, each page gets a new frame or process, and each tab a toolbar that is itself a web page.
    "BackForwardCache",
    "ProactivelySwapBrowsingInstance",
    "RenderDocument",
    "SpareRendererForSitePerProcess",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "WebUIOmniboxPopup",
    # This list replaces Playwright's, so it repeats those that bear on loading a page.
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "OptimizationHints",
    "PaintHolding",
    "Translate",
)

FLAGS = [
    "--host-resolver-rules=MAP * ~NOTFOUND",
    "--no-proxy-server",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-quic",
    "--force-webrtc-ip-handling-policy=disable_non_proxied_udp",
    "--disable-gpu-compositing",  # which is slow on an emulated GPU; WebGL still works
    f"--disable-features={','.join(_DISABLED_FEATURES)}",
]


def uses_sandbox() -> bool:
    """Chromium cannot have one as root."""
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    return not is_root and os.environ.get("CRAWLER_SANDBOX") != "off"


def why_not_started(error: str) -> str:
    """From Playwright's error, which quotes Chromium's command line too."""
    if uses_sandbox() and re.search(r"(?<![-\w])sandbox", error, re.I):
        return (
            "Chromium's sandbox did not start, as the system does not allow it. Allow user namespaces, or install "
            "the chromium-sandbox package. To render a site that you trust without it, set CRAWLER_SANDBOX=off."
        )
    return (
        f"Chromium did not start ({error.splitlines()[0]}). Install it, name it in CRAWLER_CHROMIUM, or run "
        "`playwright install chromium`."
    )


def find_chromium() -> str | None:
    """None leaves the choice to Playwright, which uses its own headless shell."""
    if named := os.environ.get("CRAWLER_CHROMIUM"):
        return shutil.which(named) or named
    return next(filter(None, map(shutil.which, _NAMES)), None)
