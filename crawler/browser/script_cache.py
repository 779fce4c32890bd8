"""The scripts and stylesheets that a browser's pages share."""

import asyncio
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import NamedTuple

from urllib3 import HTTPHeaderDict

from crawler.browser.subresources import Subresource
from crawler.net.download import time_in
from crawler.net.settings import HttpRequest

MAX_BYTES = 64 * 2**20

_ENTRY_BYTES = 1000  # about what the objects around an answer take
_FRESHNESS_HEADERS = {"age", "cache-control", "date", "expires"}
_NOT_SHARED = re.compile(r"\b(no-store|no-cache|private)\b")
_MAX_AGE = re.compile(r'\bmax-age[ ="]*([0-9]*)')  # s-maxage is left to the site's own proxies, which it can purge
_HEURISTIC_SHARE = 0.1  # of the time since the last modification, as in browsers
_MAX_DIGITS = 18

_Key = tuple[str | None, str]  # the site, which decides whether credentials are sent, and the URL


class _Cached(NamedTuple):
    answer: Subresource
    size: int
    expires_at: float
    chosen_by: dict[str, str | None]  # the request headers that it varies by

    def suits(self, headers: HTTPHeaderDict) -> bool:
        is_same_variant = all(headers.get(name) == value for name, value in self.chosen_by.items())
        return is_same_variant and time.time() < self.expires_at

    def for_tab(self) -> Subresource:
        """A tab keeps scripts too, which saves passing them in again, but it takes all its pages for one visitor."""
        seconds = int(self.expires_at - time.time())
        caching = f"max-age={seconds}" if seconds > 0 and not self.chosen_by else "no-store"
        headers = [(name, value) for name, value in self.answer.headers if name.lower() not in _FRESHNESS_HEADERS]
        return self.answer._replace(headers=[*headers, ("Cache-Control", caching)])


class ScriptCache:
    """Drops what was used longest ago. For one event loop."""

    def __init__(self, patience: float) -> None:
        """A request waits `patience` seconds for another page's download, which may have stalled."""
        self._patience = patience
        self._entries: dict[_Key, _Cached] = {}  # stale ones too, which tell that a download is not worth waiting for
        self._size = 0
        self._downloads: dict[_Key, asyncio.Event] = {}

    async def get(self, request: HttpRequest, fetch: Callable[[HttpRequest], Awaitable[Subresource]]) -> Subresource:
        key = request.site, request.url
        headers = HTTPHeaderDict(request.headers)
        if key in self._downloads and key not in self._entries:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._downloads[key].wait(), self._patience)
        entry = self._entries.get(key)
        if entry is None or not entry.suits(headers):
            ended = self._downloads.setdefault(key, asyncio.Event())
            try:
                entry = _entry_for(request.url, await fetch(request), headers)
            finally:
                self._downloads.pop(key, None)
                ended.set()
        self._store(key, entry)
        return entry.for_tab()

    def _store(self, key: _Key, entry: _Cached) -> None:
        if earlier := self._entries.pop(key, None):
            self._size -= earlier.size
        self._entries[key] = entry
        self._size += entry.size
        while self._size > MAX_BYTES:
            oldest = self._entries.pop(next(iter(self._entries)))
            self._size -= oldest.size


def _entry_for(url: str, answer: Subresource, request_headers: HTTPHeaderDict) -> _Cached:
    now = time.time()
    headers = HTTPHeaderDict(answer.headers)
    size = _ENTRY_BYTES + len(url) + len(answer.body) + sum(len(name + value) for name, value in answer.headers)
    varies_by = set(headers.get("vary", "").lower().replace(",", " ").split())
    chosen_by = {name: request_headers.get(name) for name in varies_by - {"accept-encoding"}}  # as bodies are decoded
    seconds = fresh_seconds(answer.status, headers, now)
    return _Cached(answer, size, now + seconds if seconds else 0, chosen_by)


def fresh_seconds(status: int, headers: HTTPHeaderDict, now: float) -> float:
    """How long after `now` an answer may be used again, by a shared cache's rules, as each page is a new visitor."""
    directives = f"{headers.get('cache-control', '')},{headers.get('pragma', '')}".lower()
    if status != 200 or "set-cookie" in headers or "*" in headers.get("vary", "") or _NOT_SHARED.search(directives):
        return 0
    sent_at = time_in(headers.get("date")) or now
    if max_age := _MAX_AGE.search(directives):
        lifetime = _seconds(max_age[1])
    elif "expires" in headers:
        lifetime = (time_in(headers["expires"]) or sent_at) - sent_at
    elif "must-revalidate" in directives:
        return 0
    else:
        modified_at = time_in(headers.get("last-modified")) or sent_at
        lifetime = (sent_at - modified_at) * _HEURISTIC_SHARE
    age = max(now - sent_at, _seconds(headers.get("age", "")))
    return max(lifetime - age, 0)


def _seconds(text: str) -> float:
    return int(text[:_MAX_DIGITS]) if text.isdecimal() else 0
