"""The scripts and stylesheets that a browser's pages share."""

import asyncio
import time
from collections import OrderedDict
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import NamedTuple

from urllib3 import HTTPHeaderDict

from crawler.browser.subresources import Subresource

MAX_BYTES = 64 * 2**20

_ENTRY_BYTES = 1000  # about what the objects around an answer take
_FRESHNESS_HEADERS = {"age", "cache-control", "date", "expires"}

Fetch = Callable[[], Awaitable[Subresource]]


class CacheKey(NamedTuple):
    site: str  # which decides whether credentials are sent
    url: str


@dataclass(frozen=True)
class _Entry:
    answer: Subresource | None  # None records that it could not be shared
    size: int
    expires_at: float
    chosen_by: dict[str, str | None]  # the request headers that it varies by

    def suits(self, headers: HTTPHeaderDict) -> bool:
        is_same_variant = all(headers.get(name) == value for name, value in self.chosen_by.items())
        return is_same_variant and time.time() < self.expires_at


class ScriptCache:
    """Drops what was used longest ago. For one event loop."""

    def __init__(self, patience: float) -> None:
        """A request waits `patience` seconds for another page's download, which may have stalled."""
        self._patience = patience
        self._entries: OrderedDict[CacheKey, _Entry] = OrderedDict()
        self._size = 0
        self._downloads: dict[CacheKey, asyncio.Event] = {}

    async def get(self, key: CacheKey, request_headers: Mapping[str, str], fetch: Fetch) -> Subresource:
        headers = HTTPHeaderDict(request_headers)
        if answer := self._stored(key, headers):
            return answer
        await self._await_download(key)
        return self._stored(key, headers) or await self._download(key, headers, fetch)

    def _stored(self, key: CacheKey, headers: HTTPHeaderDict) -> Subresource | None:
        entry = self._entries.get(key)
        if not entry or not entry.answer or not entry.suits(headers):
            return None
        self._entries.move_to_end(key)
        return _for_browser(entry.answer, entry)

    async def _await_download(self, key: CacheKey) -> None:
        entry = self._entries.get(key)
        was_unshared = entry and not entry.answer
        if key in self._downloads and not was_unshared:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._downloads[key].wait(), self._patience)

    async def _download(self, key: CacheKey, headers: HTTPHeaderDict, fetch: Fetch) -> Subresource:
        ended = self._downloads.setdefault(key, asyncio.Event())
        try:
            answer = await fetch()
        finally:
            self._downloads.pop(key, None)
            ended.set()
        entry = _entry_for(key, answer, headers)
        self._store(key, entry)
        return _for_browser(answer, entry)

    def _store(self, key: CacheKey, entry: _Entry) -> None:
        if earlier := self._entries.pop(key, None):
            self._size -= earlier.size
        if entry.size > MAX_BYTES:
            return
        self._entries[key] = entry
        self._size += entry.size
        while self._size > MAX_BYTES:
            _, oldest = self._entries.popitem(last=False)
            self._size -= oldest.size


def _entry_for(key: CacheKey, answer: Subresource, request_headers: HTTPHeaderDict) -> _Entry:
    now = time.time()
    headers = HTTPHeaderDict(answer.headers)
    seconds = fresh_seconds(answer.status, headers, now)
    size = _ENTRY_BYTES + len(key.url)
    if not seconds:
        return _Entry(None, size, now, {})
    size += len(answer.body) + sum(len(name) + len(value) for name, value in answer.headers)
    chosen_by = {name: request_headers.get(name) for name in varies_by(headers)}
    return _Entry(answer, size, now + seconds, chosen_by)


def _for_browser(answer: Subresource, entry: _Entry) -> Subresource:
    """A tab keeps scripts from page to page too, which saves passing them in again, but takes all for one visitor."""
    seconds = int(entry.expires_at - time.time())
    caching = f"max-age={seconds}" if seconds > 0 and not entry.chosen_by else "no-store"
    headers = [(name, value) for name, value in answer.headers if name.lower() not in _FRESHNESS_HEADERS]
    return replace(answer, headers=[*headers, ("Cache-Control", caching)])


HEURISTIC_SHARE = 0.1  # of the time since the last modification, as in browsers

_NOT_SHARED = {"no-store", "no-cache", "private"}
_MAX_DIGITS = 18

Headers = Mapping[str, str]  # in which case does not matter, and a repeated header is joined with commas


def fresh_seconds(status: int, headers: Headers, now: float) -> float:
    """How long after `now` an answer may be used again, by a shared cache's rules, as each page is a new visitor."""
    directives = _directives(headers)
    if status != HTTPStatus.OK or "set-cookie" in headers or "*" in varies_by(headers):
        return 0
    if directives.keys() & _NOT_SHARED or "no-cache" in _items(headers, "pragma"):
        return 0
    sent_at = _timestamp(headers.get("date", "")) or now
    age = max(now - sent_at, _seconds(headers.get("age", "")))
    return max(_lifetime(headers, directives, sent_at) - age, 0)


def varies_by(headers: Headers) -> set[str]:
    """The request headers that chose this answer, in lower case. Bodies are decoded, so the encoding is not one."""
    return set(_items(headers, "vary")) - {"accept-encoding"}


def _lifetime(headers: Headers, directives: Mapping[str, str], sent_at: float) -> float:
    if "max-age" in directives:  # s-maxage is left to the site's own proxies, which it can purge
        return _seconds(directives["max-age"])
    if "expires" in headers:
        expires_at = _timestamp(headers["expires"]) or sent_at
        return expires_at - sent_at
    modified_at = _timestamp(headers.get("last-modified", ""))
    if modified_at is None or "must-revalidate" in directives:
        return 0
    return (sent_at - modified_at) * HEURISTIC_SHARE


def _directives(headers: Headers) -> dict[str, str]:
    directives: dict[str, str] = {}
    for item in _items(headers, "cache-control"):
        name, _, value = item.partition("=")
        directives.setdefault(name.strip(), value.strip(' "'))
    return directives


def _items(headers: Headers, name: str) -> list[str]:
    items = headers.get(name, "").lower().split(",")
    return [item.strip() for item in items if item.strip()]


def _seconds(text: str) -> int:
    return int(text[:_MAX_DIGITS]) if text.isdecimal() else 0


def _timestamp(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
