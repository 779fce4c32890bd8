"""When a page in the browser is ready to be read, from what it reports and the requests that it makes."""

import math
import re
import time
from collections.abc import Iterable
from typing import NamedTuple

from crawler.browser.subresources import BrowserRequest, Event, ResourceKind

REPORT_SECONDS = 0.1
QUIET_SECONDS = 0.5
RESTLESS_SECONDS = 5

# Time passes for a starved browser too, so each wait also takes a number of reports, which only a running page gives.
QUIET_REPORTS = 3
RESTLESS_REPORTS = 40
IDLE_REPORTS = 2  # as what one frame or transfer sets off may show only in the next

NETWORK_EVENTS = ("requestWillBeSent", "requestServedFromCache", "loadingFinished", "loadingFailed")

_TIMESTAMP = re.compile(r"=(1\d{12}|0\.\d{8,})\b")


class PageReport(NamedTuple):
    """What pending.js says of the page's work."""

    parsed: bool  # and its deferred scripts have run
    has_links: bool
    busy: bool  # work is pending, or the page has changed since the last report
    idle: bool  # a frame has passed without a step, and nothing is under way, counted or not
    steps: int  # all the work begun and changes made so far
    scripts_run: list[str]  # of <script> elements
    unchanged_seconds: float
    first_callback: bool  # a short timer or a frame is pending, with a function that was not scheduled before
    first_requests: list[str]  # pending, to paths that were not asked for before


class Settling:
    def __init__(self, site: str) -> None:
        self.idle_reports = 0  # in a row
        self._site = site
        self._asked: set[str] = set()
        self._loading: dict[BrowserRequest, float] = {}  # until when each may hold the page up
        self._scripts: dict[str, str] = {}  # the URLs of those that the page has yet to receive, by network id
        self._script_urls: set[str] = set()
        self._transfers: set[str] = set()  # of any kind, blocked and cached ones too
        self._loaded_at = self._progress_at = time.monotonic()
        self._quiet_reports = self._reports_since_progress = 0
        self._steps = 0

    def note_request(self, request: BrowserRequest) -> None:
        """A page that polls would never settle, so a repeated request does not hold it up; nor a slow third party."""
        key = f"{_TIMESTAMP.sub('', request.urls[-1])} {request.body!r}"
        if key in self._asked:
            return
        self._asked.add(key)
        self._loading[request] = math.inf if self.is_own(request.urls[0]) else time.monotonic() + RESTLESS_SECONDS
        if request.kind is ResourceKind.SCRIPT:
            self._scripts[request.network_id] = request.urls[0]

    def note_answer(self, request: BrowserRequest) -> None:
        if self._loading.pop(request, None):
            self._loaded_at = time.monotonic()
            self.note_progress()

    def note_network_event(self, name: str, event: Event) -> None:
        """Unlike the requests that we answer, these also tell of what the tab has in its own cache."""
        if name == "requestServedFromCache":  # which is as good as an answer
            self._loaded_at = time.monotonic()
            self._quiet_reports = 0
        elif name != "requestWillBeSent":  # the only sign that a script has arrived, as the page cannot watch import()
            self._transfers.discard(event["requestId"])
            self._scripts.pop(event["requestId"], None)
        elif "redirectResponse" not in event:
            self._transfers.add(event["requestId"])
            if event.get("type") == "Script":
                self._script_urls.add(event["request"]["url"])

    def note_progress(self) -> None:
        self._progress_at = time.monotonic()
        self._quiet_reports = 0
        self._reports_since_progress = 0

    def note_report(self, report: PageReport) -> None:
        self._count_idle(report)
        self._quiet_reports += 1
        self._reports_since_progress += 1
        if report.busy or self._scripts:
            self._quiet_reports = 0
        if not report.parsed or report.first_callback or self._own(report.first_requests):
            self.note_progress()

    def has_settled(self, report: PageReport) -> bool:
        """The page has finished, or nothing has happened for a while, or it only repeats itself."""
        now = time.monotonic()
        if any(until > now for until in self._loading.values()):
            return False
        if self.idle_reports >= IDLE_REPORTS:
            return True
        quiet_seconds = min(now - self._loaded_at, report.unchanged_seconds)
        if quiet_seconds >= QUIET_SECONDS and self._quiet_reports >= QUIET_REPORTS:
            return True
        return now - self._progress_at >= RESTLESS_SECONDS and self._reports_since_progress >= RESTLESS_REPORTS

    def unfinished(self, report: PageReport) -> str | None:
        """What the page is waiting for, if it cannot be read without that."""
        if scripts := self._own(self._scripts.values()):
            return scripts[0]
        if not report.parsed:
            return "its scripts"
        # A long poll looks just like data that never comes, so a page with something to show is taken as it is.
        if report.has_links:
            return None
        if requests := self._own(report.first_requests):
            return requests[0]
        return "a timer" if report.first_callback else None

    def is_own(self, url: str) -> bool:
        return url.startswith(self._site + "/")

    def _count_idle(self, report: PageReport) -> None:
        # A script that has arrived may still be compiling, and only an element tells when it has run.
        scripts_have_run = self._script_urls.issubset(report.scripts_run)
        if not report.idle or self._transfers or not scripts_have_run:
            self.idle_reports = 0
        elif report.steps == self._steps:
            self.idle_reports += 1
        else:
            self.idle_reports = 1
        self._steps = report.steps

    def _own(self, urls: Iterable[str]) -> list[str]:
        return [url for url in urls if self.is_own(url)]
