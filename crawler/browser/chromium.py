"""Pages through Chromium, which is started, replaced and closed as need be."""

import asyncio
import os
import re
import shutil
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from typing import Any

from playwright import async_api
from playwright.async_api import Error, async_playwright

from crawler.browser.page_load import PageLoad, Rendered
from crawler.browser.script_cache import ScriptCache
from crawler.browser.subresources import FetchedPage
from crawler.browser.tab import Tab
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
    scripts: ScriptCache
    life: asyncio.Future[Any] = field(default_factory=asyncio.Future)  # cancelled when the process is gone
    spare_tabs: list[Tab] = field(default_factory=list)  # as a new tab costs more than most pages do

    def note_gone(self, *_: object) -> None:
        self.life.cancel()


class Browser:
    """Chromium on a thread of its own: started when needed, started again after a crash, closed when idle."""

    def __init__(self, client: HttpClient, reserve_turn: Callable[[], float]) -> None:
        self._client = client
        self._reserve_turn = reserve_turn
        self._loop = asyncio.new_event_loop()
        self._loop.set_default_executor(ThreadPoolExecutor(6 * MAX_PAGES, "subresource"))
        self._tabs = asyncio.Semaphore(MAX_PAGES)
        self._launching = asyncio.Lock()
        self._launch: _Launch | None = None
        self._processes = AsyncExitStack()  # of Playwright and Chromium
        self._renders: set[asyncio.Task[Any] | None] = set()
        self._idle: asyncio.TimerHandle | None = None
        self._is_closed = False
        threading.Thread(target=self._loop.run_forever, name="chromium", daemon=True).start()

    def render(self, fetched: FetchedPage, max_bytes: int, seconds: float) -> Rendered:
        """The page once it has settled. Raises FetchError or TooLarge."""
        if self._is_closed:
            raise FetchError("the run has ended")
        try:
            rendered = asyncio.run_coroutine_threadsafe(self._render(fetched, max_bytes, seconds), self._loop).result()
        except TimeoutError:
            raise FetchError("the page did not render within --timeout") from None
        except Error as error:
            raise FetchError(f"the browser failed: {error.message.splitlines()[0][:200]}") from None
        if len(rendered.html) > max_bytes:
            raise TooLarge
        return rendered

    def close(self) -> None:
        self._is_closed = True
        with suppress(TimeoutError):  # the driver then closes the browser as this process ends
            asyncio.run_coroutine_threadsafe(self._abandon(), self._loop).result(0.7)

    async def _render(self, fetched: FetchedPage, max_bytes: int, seconds: float) -> Rendered:
        self._renders.add(asyncio.current_task())
        if self._idle:
            self._idle.cancel()
        try:
            async with self._tabs:
                for _ in range(2):  # a crash is seldom this page's doing, and the next try may be what reveals it
                    with suppress(Error):
                        return await self._try(fetched, max_bytes, seconds)
                return await self._try(fetched, max_bytes, seconds)
        finally:
            self._renders.remove(asyncio.current_task())
            if not self._renders:
                self._idle = self._loop.call_later(IDLE_SECONDS, lambda: self._loop.create_task(self._quit()))

    async def _try(self, fetched: FetchedPage, max_bytes: int, seconds: float) -> Rendered:
        """Playwright leaves some calls waiting for ever when the browser dies or freezes under them."""
        launch = await self._running()
        loading = asyncio.create_task(self._load(launch, fetched, max_bytes, seconds))
        try:
            limit = seconds + TAB_SECONDS
            await asyncio.wait([loading, launch.life], timeout=limit, return_when=asyncio.FIRST_COMPLETED)
            if loading.done():
                return loading.result()
            if launch.life.cancelled():
                raise Error("it crashed")
            launch.note_gone()  # it is frozen, if it cannot even open or close a tab
            raise TimeoutError
        finally:
            loading.cancel()

    async def _load(self, launch: _Launch, fetched: FetchedPage, max_bytes: int, seconds: float) -> Rendered:
        spares = launch.spare_tabs
        user_agent = self._client.settings.headers["User-Agent"]
        try:
            tab = spares.pop() if spares else await Tab.open(launch.browser, user_agent)
        except Error:  # the only sign of the death of Playwright's own process
            launch.note_gone()
            raise
        load = PageLoad(fetched, self._client, self._reserve_turn, launch.scripts, max_bytes, seconds)
        try:
            rendered = await tab.visit(load)
        except (FetchError, TimeoutError, Error) as error:
            await tab.close()
            while isinstance(error, Error) and spares:  # which may have crashed too, and would use up the page's tries
                await spares.pop().close()
            raise
        if await tab.reset(fetched.url):
            spares.append(tab)
        else:
            await tab.close()
        return rendered

    async def _running(self) -> _Launch:
        async with self._launching:
            if self._launch and not self._launch.life.cancelled():
                return self._launch
            await self._stop()
            playwright = await self._processes.enter_async_context(async_playwright())
            try:
                browser = await playwright.chromium.launch(
                    executable_path=find_chromium(), args=FLAGS, chromium_sandbox=uses_sandbox(), handle_sigint=False
                )
            except Error as error:
                raise CrawlFailed(why_not_started(error.message)) from None
            self._processes.push_async_callback(browser.close)
            launch = self._launch = _Launch(browser, ScriptCache(self._client.settings.timeout * DOWNLOAD_PATIENCE))
            browser.once("disconnected", launch.note_gone)
            return launch

    async def _quit(self) -> None:
        async with self._launching:
            await self._stop()

    async def _stop(self) -> None:
        self._launch = None
        with suppress(Error):
            await self._processes.aclose()

    async def _abandon(self) -> None:
        for render in filter(None, self._renders):
            render.cancel()
        await self._quit()
        self._loop.call_later(1, self._loop.stop)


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
