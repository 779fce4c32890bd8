"""Chromium's requests, held until we answer them.

This speaks the DevTools protocol, since Playwright's routes are not told of the request that follows a redirect.
"""

import base64
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any, Self

from playwright.async_api import CDPSession, Error

from crawler.browser.settling import Settling
from crawler.browser.subresources import BrowserRequest, ResourceType, Subresource

Event = dict[str, Any]
Answerer = Callable[[BrowserRequest], Awaitable[Subresource | None]]  # None makes the request fail

_KEEP_NO_BODIES = {"maxTotalBufferSize": 0, "maxResourceBufferSize": 0}


@dataclass(frozen=True)
class _Visit:
    answer: Answerer
    settling: Settling
    unreceived: dict[str, BrowserRequest] = field(default_factory=dict)  # by network id, which outlasts a redirect


class Interception:
    def __init__(self, session: CDPSession, main_frame: str) -> None:
        self._session = session
        self._main_frame = main_frame
        self._visit: _Visit | None = None
        session.on("Fetch.requestPaused", self._on_paused)
        session.on("Network.requestWillBeSent", self._on_begun)
        session.on("Network.requestServedFromCache", self._on_cached)
        session.on("Network.loadingFinished", self._on_ended)
        session.on("Network.loadingFailed", self._on_ended)

    @classmethod
    async def start(cls, session: CDPSession, main_frame: str) -> Self:
        interception = cls(session, main_frame)
        await session.send("Network.enable", _KEEP_NO_BODIES)
        await session.send("Fetch.enable")
        return interception

    def serve(self, answer: Answerer, settling: Settling) -> None:
        self._visit = _Visit(answer, settling)

    def refuse(self) -> None:
        """Also the requests still being answered, since a late answer could set a cookie for the next page."""
        self._visit = None

    async def _on_paused(self, event: Event) -> None:
        visit = self._visit
        answer = await self._answer(visit, event) if visit else None
        held = {"requestId": event["requestId"]}
        with suppress(Error):  # the tab may close first
            if answer and visit is self._visit:
                await self._session.send("Fetch.fulfillRequest", held | _as_parameters(answer))
            else:
                await self._session.send("Fetch.failRequest", held | {"errorReason": "Failed"})

    async def _answer(self, visit: _Visit, event: Event) -> Subresource | None:
        request = _request_in(event, self._main_frame)
        network_id = event.get("networkId") or event["requestId"]
        if before := visit.unreceived.get(network_id):
            request = replace(request, redirected_from=(*before.redirected_from, before.url))
            visit.settling.note_received(before)
        visit.unreceived[network_id] = request
        return await visit.answer(request)

    def _on_begun(self, event: Event) -> None:
        """Unlike a pause, this also tells of what the tab has in its own cache."""
        if self._visit and "redirectResponse" not in event:
            script = event["request"]["url"] if event.get("type") == ResourceType.SCRIPT else None
            self._visit.settling.note_transfer_begun(event["requestId"], script)

    def _on_cached(self, _: Event) -> None:
        if self._visit:
            self._visit.settling.note_cached()

    def _on_ended(self, event: Event) -> None:
        if not self._visit:
            return
        self._visit.settling.note_transfer_ended(event["requestId"])
        if request := self._visit.unreceived.pop(event["requestId"], None):
            self._visit.settling.note_received(request)


def _request_in(event: Event, main_frame: str) -> BrowserRequest:
    request = event["request"]
    parts = [base64.b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ())]
    kind = _kind_of(event, main_frame)
    headers = {name: _as_latin_1(value) for name, value in request["headers"].items()}
    return BrowserRequest(request["url"], kind, request["method"], headers, b"".join(parts) or None)


def _kind_of(event: Event, main_frame: str) -> ResourceType:
    kind = ResourceType(event["resourceType"])
    headers = event["request"]["headers"]
    if headers.get("Sec-Purpose", "").startswith("prefetch"):
        return ResourceType.PREFETCH
    if kind is ResourceType.FRAME and event["frameId"] == main_frame:
        return ResourceType.PAGE
    if event["resourceType"] == ResourceType.OTHER and headers.get("Accept", "").startswith("image/"):
        return ResourceType.IMAGE  # the tab's icon, which a whole browser asks for by itself
    return kind


def _as_latin_1(value: str) -> str:
    """Chromium has read a header's bytes as UTF-8, and our client writes each character as one byte."""
    return value.encode(errors="replace").decode("latin-1")


def _as_parameters(answer: Subresource) -> Event:
    """As bytes, since Chromium refuses the whole answer for one header that it does not like as text."""
    lines = [f"{name}: {value}".encode("latin-1") for name, value in answer.headers]
    headers = b"".join(b" ".join(line.split()) + b"\0" for line in lines)
    return {
        "responseCode": answer.status,
        "responsePhrase": "Relayed",  # without one, a status that it does not know is refused
        "binaryResponseHeaders": base64.b64encode(headers).decode(),
        "body": base64.b64encode(answer.body).decode(),
    }
