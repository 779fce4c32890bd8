"""A tab that shows one page after another, and keeps nothing of a page for the next.

It has a browser context to itself, so tabs share no cookies or storage either. Its requests are held and answered
through the DevTools protocol, since Playwright's routes are not told of the request that follows a redirect.
"""

import asyncio
from contextlib import suppress
from functools import partial
from importlib.resources import files
from typing import Any, Self

from playwright.async_api import Browser, CDPSession, Error, Page

from crawler.browser.page_load import PageLoad, Rendered
from crawler.browser.settling import NETWORK_EVENTS
from crawler.browser.subresources import Event, request_in
from crawler.urls.normalise import origin_of

MAX_VISITS = 200  # as a renderer's memory grows
RESET_SECONDS = 3
READING_SECONDS = 3  # for a page that is read as it stands when its time is up

_BLANK = "about:blank"
_COUNT_PENDING = files("crawler.browser").joinpath("pending.js").read_text(encoding="utf-8")
# The renderer holds these, and only a page of the origin can reach them there.
_FORGET = """if (window === top && location.protocol.startsWith("http")) {
    window.name = "";
    sessionStorage.clear();
    localStorage.clear();
}"""
_SCRIPTED_TARGETS = [{"type": kind} for kind in ("page", "worker", "shared_worker", "service_worker", "worklet")]


class Tab:
    def __init__(self, page: Page, session: CDPSession, target: Event) -> None:
        self._page = page
        self._session = session
        self._target = target
        self._load: PageLoad | None = None  # without one, requests fail, or a late answer could set a cookie
        self._urls_by_id: dict[str, list[str]] = {}
        self._visits = 0
        page.once("crash", lambda _: self.close())  # or a call that is under way would wait for ever
        session.on("Fetch.requestPaused", self._on_request)
        for name in NETWORK_EVENTS:
            session.on(f"Network.{name}", partial(self._on_network_event, name))

    @classmethod
    async def open(cls, browser: Browser, user_agent: str) -> Self:
        context = await browser.new_context(user_agent=user_agent, service_workers="block")
        page = await context.new_page()
        await page.add_init_script(f"{_FORGET}\n{_COUNT_PENDING}")
        session = await context.new_cdp_session(page)
        tab = cls(page, session, (await session.send("Target.getTargetInfo"))["targetInfo"])
        await session.send("Network.enable", {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0})  # keeps no bodies
        await session.send("Fetch.enable")
        return tab

    async def visit(self, load: PageLoad) -> Rendered:
        """Raises FetchError, or TimeoutError if the tab hangs."""
        self._load = load
        self._urls_by_id.clear()
        self._visits += 1
        try:
            async with asyncio.timeout(load.seconds + READING_SECONDS):
                await self._page.goto(load.fetched.url, wait_until="commit", timeout=0)
                return await load.read(self._evaluate)
        finally:
            self._load = None

    async def reset(self, url: str) -> bool:
        """Clears what the page at `url` has left. If that returns False, the tab is only fit to be closed."""
        if self._visits >= MAX_VISITS:
            return False
        send = self._session.send
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(RESET_SECONDS):
                await send("Emulation.setScriptExecutionDisabled", {"value": True})  # or the page writes as it is left
                if await self._has_company():
                    return False
                await self._leave_page()
                # That is all that counts towards a quota. No other origin has any, as frames are not loaded.
                await send("Storage.clearDataForOrigin", {"origin": origin_of(url), "storageTypes": "all"})
                await send("Network.clearBrowserCookies")
                await send("Emulation.setScriptExecutionDisabled", {"value": False})
                return True
        return False

    async def close(self) -> None:
        with suppress(Error):
            await self._page.context.close()

    async def _on_request(self, event: Event) -> None:
        load = self._load
        is_main_frame = event.get("frameId") == self._target["targetId"]
        answer = load and await load.answer(request_in(event, self._urls_by_id), is_main_frame=is_main_frame)
        held = {"requestId": event["requestId"]}
        with suppress(Error):  # the tab may close first
            if answer and load is self._load:
                await self._session.send("Fetch.fulfillRequest", held | answer.as_parameters())
            else:
                await self._session.send("Fetch.failRequest", held | {"errorReason": "Failed"})

    def _on_network_event(self, name: str, event: Event) -> None:
        if self._load:
            self._load.settling.note_network_event(name, event)

    async def _evaluate(self, expression: str) -> Any:
        """Playwright's own would first compile its helpers in each page."""
        parameters = {"expression": expression, "awaitPromise": True, "returnByValue": True}
        reply = await self._session.send("Runtime.evaluate", parameters)
        if "exceptionDetails" in reply:
            raise Error(reply["result"].get("description", "the page could not be read"))
        return reply["result"]["value"]

    async def _has_company(self) -> bool:
        """A popup or a worker can outlast its page, and write at any time."""
        reply = await self._session.send("Target.getTargets", {"filter": _SCRIPTED_TARGETS})
        contexts = [target.get("browserContextId") for target in reply["targetInfos"]]
        return contexts.count(self._target["browserContextId"]) > 1 or bool(self._page.workers)

    async def _leave_page(self) -> None:
        """Playwright can report the blank page before the browser has it, and a reset then keeps the old page."""
        await self._page.goto(_BLANK, wait_until="commit", timeout=0)
        while True:
            history = await self._session.send("Page.getNavigationHistory")
            if [entry["url"] for entry in history["entries"]] == [_BLANK]:
                return
            await self._session.send("Page.resetNavigationHistory")
