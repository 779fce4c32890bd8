"""All that a worker thread does for one URL: conditional requests, cookie gates, and riding out outages."""

import time
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from crawler.crawling.courier import Courier
from crawler.crawling.outage import Lookout, may_be_an_outage
from crawler.crawling.visit import Job, Visit
from crawler.net.http import MAX_REDIRECTS
from crawler.parse.extract import Reading
from crawler.reasons import DOCUMENT, FAILURES, NOT_MODIFIED, PAGE, Reason
from storage.records import Page

# What a page's `cookie` says: its redirect set one; it is part of a loop that did; it was fetched with a jar.
SET, DUE, JAR = "set", "due", "jar"

_MAX_OUTAGES = 3  # a URL that brings the site down every time must not do so for ever


class Fetcher:
    def __init__(
        self, courier: Courier, reading: Reading, may_fetch: Callable[[str], bool], known_good: str | None = None
    ) -> None:
        """Without a `known_good` URL to compare with, failures are taken as they come."""
        self._courier, self._reading, self._may_fetch = courier, reading, may_fetch
        self._lookout = Lookout(self._probe, courier.pacer, known_good) if known_good else None

    def fetch(self, path: str, previous: Page | None) -> Visit:
        """`previous` is what the URL answered before, if the options still let that be used."""
        url = self._reading.scope.site + path
        if previous and previous.cookie in (DUE, JAR):
            return self._through_cookie_gate(url)
        if previous and (conditions := _conditions(previous)) and not self._reading.render:
            result = self._ask(url, conditions)
            if result.outcome != NOT_MODIFIED or _headers_stand(previous, result):
                return result
        return self._ask_plainly(url)

    def raise_if_stopped(self) -> None:
        self._courier.pacer.raise_if_stopped()

    def slowdown(self) -> str | None:
        return (self._lookout and self._lookout.down) or self._courier.pacer.slowdown()

    def _ask_plainly(self, url: str, headers: tuple[tuple[str, str], ...] = ()) -> Visit:
        result = self._ask(url, headers)
        return replace(result, outcome=Reason.HTTP_ERROR) if result.outcome == NOT_MODIFIED else result

    def _ask(self, url: str, headers: tuple[tuple[str, str], ...]) -> Visit:
        courier, lookout = self._courier, self._lookout
        job = Job(url, self._reading, courier.access, headers)
        if not lookout:
            return courier.patiently(lambda: courier.send(job))
        for _ in range(_MAX_OUTAGES):
            outages, sent_at = lookout.outages - bool(lookout.down), time.monotonic()
            result = courier.patiently(lambda: courier.send(job), partial(lookout.before_retry, url))
            if result.outcome in (PAGE, NOT_MODIFIED) and not (headers and headers[0][0] == "Cookie"):
                lookout.worked(url, sent_at)
            if not may_be_an_outage(result):
                break
            lookout.await_site(url)
            if lookout.outages == outages:
                if result.status == 503:
                    courier.pacer.ease(0.5)  # it was the page, not the pace
                break
        return result

    def _probe(self, url: str) -> Visit:
        job = Job(url, replace(self._reading, render=False), self._courier.access)
        return self._courier.once(lambda: self._courier.send(job), brakes=False)

    def _through_cookie_gate(self, url: str) -> Visit:
        """Follows redirects with a jar of their own. Unless they come back and end on `url`, the first one stands."""
        scope = self._reading.scope
        first = result = self._ask_plainly(url)
        own = dict(self._courier.access.credentials).get("Cookie")
        jar: dict[str, str] = {}
        asked = Counter([url])
        for _ in range(MAX_REDIRECTS):
            path = result.location and scope.path_of(result.location)
            if not path or not self._may_fetch(path) or asked[scope.site + path] >= 2:
                break
            jar |= {cookie.partition("=")[0].strip(): cookie.partition(";")[0].strip() for cookie in result.cookies}
            cookies = "; ".join(pair for pair in (own, *jar.values()) if pair and pair.isprintable())
            asked[scope.site + path] += 1
            result = self._ask_plainly(scope.site + path, (("Cookie", cookies),) if cookies else ())
            if result.temporary or (scope.site + path == url and result.outcome != Reason.REDIRECT):
                return replace(result, cookies=tuple(jar.values()))
        return first


def has_worked(page: Page | None) -> bool:
    return page is not None and page.outcome not in FAILURES


def _conditions(page: Page) -> tuple[tuple[str, str], ...]:
    if page.outcome not in (PAGE, DOCUMENT) or page.mirrored:  # whether it still mirrors depends on another page
        return ()
    headers = (("If-None-Match", page.etag), ("If-Modified-Since", page.last_modified))
    return tuple((name, value) for name, value in headers if value)


def _headers_stand(page: Page, result: Visit) -> bool:
    """Whether a 304 leaves the facts that came from headers as they are.

    A missing X-Robots-Tag counts as a change, or a noindex once removed from the server would hide the page for good.
    """
    now = result.validators
    if now.link_header not in (None, page.link_header):
        return False
    restricted = any(word in (page.robots_header or "").lower() for word in ("noindex", "nofollow", "none"))
    return now.robots_header == page.robots_header or (now.robots_header is None and not restricted)
