"""Chromium's requests, held until we answer them.

This speaks the DevTools protocol, since Playwright's routes are not told of the request that follows a redirect.
"""

import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import replace
from typing import Any

from playwright.async_api import CDPSession, Error, Page

from crawler.net.subresources import BrowserRequest, Subresource

Event = dict[str, Any]
Answerer = Callable[[BrowserRequest], Awaitable[Subresource | None]]  # None makes the request fail
Listener = Callable[[BrowserRequest], None]

PAGE = "Page"  # the kind of a main frame's request, which Chromium calls a document as it does any frame's
FRAME = "Document"


class Interception:
    def __init__(self, session: CDPSession, main_frame: str, answer: Answerer, on_received: Listener) -> None:
        self._session = session
        self._main_frame = main_frame
        self._answer = answer
        self._on_received = on_received
        self._unreceived: dict[str, BrowserRequest] = {}  # by network id, which outlasts a redirect
        session.on("Fetch.requestPaused", self._on_paused)
        session.on("Network.loadingFinished", lambda event: self._on_ended(event["requestId"]))
        session.on("Network.loadingFailed", lambda event: self._on_ended(event["requestId"]))

    @classmethod
    async def start(cls, page: Page, answer: Answerer, on_received: Listener) -> None:
        session = await page.context.new_cdp_session(page)
        frames = await session.send("Page.getFrameTree")
        cls(session, frames["frameTree"]["frame"]["id"], answer, on_received)
        await session.send("Network.enable")
        await session.send("Fetch.enable")

    async def _on_paused(self, event: Event) -> None:
        request = _request_in(event, self._main_frame)
        network_id = event.get("networkId") or event["requestId"]
        if before := self._unreceived.get(network_id):
            request = replace(request, redirected_from=(*before.redirected_from, before.url))
            self._on_received(before)
        self._unreceived[network_id] = request
        answer = await self._answer(request)
        held = {"requestId": event["requestId"]}
        with suppress(Error):  # the tab may close first
            if answer:
                await self._session.send("Fetch.fulfillRequest", held | _as_parameters(answer))
            else:
                await self._session.send("Fetch.failRequest", held | {"errorReason": "Failed"})

    def _on_ended(self, network_id: str) -> None:
        if request := self._unreceived.pop(network_id, None):
            self._on_received(request)


def _request_in(event: Event, main_frame: str) -> BrowserRequest:
    request = event["request"]
    is_page = event["resourceType"] == FRAME and event["frameId"] == main_frame
    parts = [base64.b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ())]
    kind = PAGE if is_page else event["resourceType"]
    return BrowserRequest(request["url"], kind, request["method"], request["headers"], b"".join(parts) or None)


def _as_parameters(answer: Subresource) -> Event:
    """As bytes, since Chromium refuses the whole answer for one header that it does not like as text."""
    headers = "".join(f"{name}: {' '.join(value.split())}\0" for name, value in answer.headers)
    return {
        "responseCode": answer.status,
        "responsePhrase": "Relayed",  # without one, a status that it does not know is refused
        "binaryResponseHeaders": base64.b64encode(headers.encode("latin-1")).decode(),
        "body": base64.b64encode(answer.body).decode(),
    }
