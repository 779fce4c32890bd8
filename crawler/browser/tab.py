"""A tab that shows one page after another, and keeps nothing of a page for the next.

It has a browser context to itself, so tabs share no cookies or storage either.
"""

import asyncio
from contextlib import suppress
from importlib.resources import files
from typing import Any, Self

from playwright.async_api import Browser, CDPSession, Error, Page

from crawler.browser.interception import Answerer, Interception
from crawler.browser.settling import Settling
from crawler.urls.normalise import origin_of

MAX_VISITS = 200  # as a renderer's memory grows
RESET_SECONDS = 3

_BLANK = "about:blank"
_COUNT_PENDING = files("crawler.browser").joinpath("pending.js").read_text(encoding="utf-8")
# The renderer holds these, and only a page of the origin can reach them there.
_FORGET = """if (window === top && location.protocol.startsWith("http")) {
    window.name = "";
    sessionStorage.clear();
    localStorage.clear();
}"""
# With these goes all that counts towards an origin's quota. No other origin has any, as frames are not loaded.
_STORAGE_TYPES = "all"
_SCRIPTED_TARGETS = [{"type": kind} for kind in ("page", "worker", "shared_worker", "service_worker", "worklet")]


class Tab:
    def __init__(self, page: Page, session: CDPSession, interception: Interception, context_id: str) -> None:
        self._page = page
        self._session = session
        self._interception = interception
        self._context_id = context_id
        self._origin = ""
        self._visits = 0
        page.once("crash", lambda _: self.close())  # or a call that is under way would wait for ever

    @classmethod
    async def open(cls, browser: Browser, user_agent: str) -> Self:
        context = await browser.new_context(user_agent=user_agent, service_workers="block")
        page = await context.new_page()
        await page.add_init_script(f"{_FORGET}\n{_COUNT_PENDING}")
        session = await context.new_cdp_session(page)
        target = (await session.send("Target.getTargetInfo"))["targetInfo"]
        interception = await Interception.start(session, main_frame=target["targetId"])
        return cls(page, session, interception, target["browserContextId"])

    async def visit(self, url: str, answer: Answerer, settling: Settling) -> None:
        self._origin = origin_of(url)
        self._visits += 1
        self._interception.serve(answer, settling)
        await self._page.goto(url, wait_until="commit", timeout=0)

    async def evaluate(self, expression: str) -> Any:
        """Playwright's own would first compile its helpers in each page."""
        parameters = {"expression": expression, "awaitPromise": True, "returnByValue": True}
        reply = await self._session.send("Runtime.evaluate", parameters)
        if "exceptionDetails" in reply:
            raise Error(reply["result"].get("description", "the page could not be read"))
        return reply["result"]["value"]

    async def reset(self) -> bool:
        """Whether the tab is now as good as new. If not, it is only fit to be closed."""
        self._interception.refuse()
        if self._visits >= MAX_VISITS:
            return False
        with suppress(Error, TimeoutError):
            async with asyncio.timeout(RESET_SECONDS):
                await self._disable_scripts(True)  # or the page could write as it is left
                if await self._has_company():
                    return False
                await self._leave_page()
                await self._forget()
                await self._disable_scripts(False)
                return True
        return False

    async def close(self) -> None:
        self._interception.refuse()
        with suppress(Error):
            await self._page.context.close()

    async def _disable_scripts(self, disabled: bool) -> None:
        await self._session.send("Emulation.setScriptExecutionDisabled", {"value": disabled})

    async def _has_company(self) -> bool:
        """A popup or a worker can outlast its page, and write at any time."""
        reply = await self._session.send("Target.getTargets", {"filter": _SCRIPTED_TARGETS})
        contexts = [target.get("browserContextId") for target in reply["targetInfos"]]
        return contexts.count(self._context_id) > 1 or bool(self._page.workers)

    async def _leave_page(self) -> None:
        """Playwright can report the blank page before the browser has it, and a reset then keeps the old page."""
        await self._page.goto(_BLANK, wait_until="commit", timeout=0)
        while await self._history() != [_BLANK]:
            await self._session.send("Page.resetNavigationHistory")

    async def _history(self) -> list[str]:
        reply = await self._session.send("Page.getNavigationHistory")
        return [entry["url"] for entry in reply["entries"]]

    async def _forget(self) -> None:
        storage = {"origin": self._origin, "storageTypes": _STORAGE_TYPES}
        await self._session.send("Storage.clearDataForOrigin", storage)
        await self._session.send("Network.clearBrowserCookies")


class TabPool:
    """Keeps tabs for the next page, since a new tab costs more than most pages do."""

    def __init__(self, browser: Browser, user_agent: str) -> None:
        self._browser = browser
        self._user_agent = user_agent
        self._spares: list[Tab] = []

    async def take(self) -> Tab:
        if self._spares:
            return self._spares.pop()
        return await Tab.open(self._browser, self._user_agent)

    async def give_back(self, tab: Tab) -> None:
        if await tab.reset():
            self._spares.append(tab)
        else:
            await tab.close()

    async def close_spares(self) -> None:
        while self._spares:
            await self._spares.pop().close()
