"""How a job tells its caller what is going on, and the pace and the time left that follow from it."""

import time
from array import array
from collections import Counter, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

_WINDOW_SECONDS = 30


@dataclass
class Finds:
    """What a run's checks have brought so far. An edit may yet turn out to be the template's."""

    new: "array[int]" = field(default_factory=lambda: array("I"))  # the ids of the pages
    edited: int = 0
    gone: int = 0
    checked: Counter[str] = field(default_factory=Counter)  # by why

    def __str__(self) -> str:
        return f"{len(self.new):,} new, {self.edited:,} edited, {self.gone:,} gone"

    def keep_new(self, is_a_page: Callable[[int], bool]) -> None:
        """Only the end of the walk shows which of the new URLs are junk."""
        self.new = array("I", filter(is_a_page, self.new))


@dataclass(frozen=True)
class Progress:
    activity: str  # such as "Crawling"
    fetched: int
    queued: int
    listed: int | None  # if it makes a sitemap
    failed: int
    remaining: int  # the queue, less what junk detection and --max-pages will leave of it
    slowdown: str | None  # the back-off or delay in force
    budget_used: float | None = None  # as a share
    finds: Finds = field(default_factory=Finds)


class Observer:
    """Hears nothing by default. Every call comes from the thread that started the job."""

    def turn_to(self, site: str | None) -> None:
        """What follows is about this site of the job."""

    def note(self, message: str) -> None:
        pass

    def warn(self, message: str) -> None:
        pass

    def upgrading(self, done: int, total: int) -> None:
        """The state file is being brought to the present format. The counts are of URLs."""

    def visited(self, url: str, status: int | None, outcome: str) -> None:
        pass

    def crawling(self, progress: Progress) -> None:
        pass

    def finalizing(self, step: str, done: int, total: int) -> None:
        pass


class Trend(NamedTuple):
    pages_a_second: float | None = None
    seconds_left: float | None = None
    is_finding_urls: bool = True  # so that more time is left than `seconds_left`


class Meter:
    """Keeps the last half minute of a crawl's progress."""

    def __init__(self) -> None:
        self._began = time.monotonic()
        self._samples: deque[tuple[float, Progress]] = deque()
        self.progress: Progress | None = None
        self.trend = Trend()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    def add_sample(self, progress: Progress) -> None:
        if self.progress and progress.fetched < self.progress.fetched:  # a new walk
            self._samples.clear()
        now = time.monotonic()
        self._samples.append((now, progress))
        while len(self._samples) > 2 and now - self._samples[1][0] > _WINDOW_SECONDS:
            self._samples.popleft()
        first_at, first = self._samples[0]
        self.progress = progress
        self.trend = Trend()
        if now - first_at >= 1:
            fetched = progress.fetched - first.fetched
            found = progress.remaining + fetched - first.remaining
            rate = fetched / (now - first_at)
            self.trend = Trend(rate, progress.remaining / rate if fetched else None, found > 0.05 * fetched)
