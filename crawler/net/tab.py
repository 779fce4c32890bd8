"""One page's load in the browser.

The browser has no network of its own. It is handed the page, and each request that the page makes is answered through
our HTTP client, so proxies, certificates, limits and the rule for credentials are those of any other request.
"""

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass
from importlib.resources import files

from playwright.async_api import Browser, Error, Page

from crawler.net.client import HttpClient
from crawler.net.failures import FetchError, TooLarge
from crawler.net.interception import FRAME, PAGE, Interception
from crawler.net.settling import Activity, Settling
from crawler.net.subresources import BrowserRequest, Document, Subresource, as_answer, fetch_subresource
from crawler.urls.normalise import origin_of, resolve

_BLOCKED = {"Image", "Media", "Font", "EventSource", "Ping", "Manifest", "TextTrack"}
_COUNT_PENDING = files("crawler.net").joinpath("pending.js").read_text(encoding="utf-8")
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
    def __init__(self, document: Document, client: HttpClient, max_bytes: int) -> None:
        self.opened = False
        self._document = document
        self._client = client
        self._max_bytes = max_bytes
        self._served = False
        self._moved_to: str | None = None
        self._failure: str | None = None
        self._settling = Settling(origin_of(document.url))

    async def load_in(self, browser: Browser, seconds: float) -> Rendered:
        user_agent = self._client.settings.headers["User-Agent"]
        context = await browser.new_context(user_agent=user_agent, service_workers="block")
        try:
            page = await context.new_page()
            self.opened = True
            return await asyncio.wait_for(self._load(page, seconds), seconds)
        finally:
            with suppress(Error):
                await context.close()

    async def _load(self, page: Page, seconds: float) -> Rendered:
        due = time.monotonic() + seconds * 0.9
        await page.add_init_script(_COUNT_PENDING)
        await Interception.start(page, self._answer, self._settling.note_received)
        await page.goto(self._document.url, wait_until="commit", timeout=0)
        await self._settle(page, due)
        if self._moved_to:
            return Rendered(self._document.html, self._document.url, self._moved_to)
        if self._failure:
            raise FetchError(self._failure)
        html, base = await page.evaluate(_SNAPSHOT)
        return Rendered(html.encode(errors="replace"), base)

    async def _settle(self, page: Page, due: float) -> None:
        self._settling.note_progress()  # the time that the tab took to open is not the page's
        while not self._moved_to:
            activity = Activity(**await page.evaluate("__crawlerActivity()"))
            self._settling.note_activity(activity)
            if self._settling.has_settled(activity):
                return
            if time.monotonic() >= due:
                if awaited := self._settling.unfinished(activity):
                    self._failure = f"the page did not render within --timeout: it was waiting for {awaited}"
                return
            await asyncio.sleep(0.1)

    async def _answer(self, request: BrowserRequest) -> Subresource | None:
        if request.kind in _BLOCKED:
            return None
        if request.kind not in (PAGE, FRAME):
            return await self._relay(request)
        if not self._served:
            self._served = True
            return as_answer(self._document)
        if request.kind == PAGE and (url := resolve(request.url)) != self._document.url:
            self._moved_to = url
        return Subresource(204)  # which leaves the document as it is

    async def _relay(self, request: BrowserRequest) -> Subresource | None:
        self._settling.note_request(request)
        try:
            answer = await asyncio.to_thread(fetch_subresource, self._client, request, self._document, self._max_bytes)
        except FetchError as error:
            self._note_failure(request, str(error))
            return None
        except TooLarge:
            return None
        finally:
            self._settling.note_answer(request)
        if answer.status == 429 or answer.status >= 500:
            self._note_failure(request, f"HTTP {answer.status}")
        return answer

    def _note_failure(self, request: BrowserRequest, why: str) -> None:
        """A page whose own script or data failed would pass for one without links."""
        if self._settling.is_own(request.first_url) and request.method == "GET" and request.kind != "Stylesheet":
            self._failure = f"the page could not load {request.first_url[:200]}: {why}"
