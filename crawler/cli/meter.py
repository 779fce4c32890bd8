"""A job's progress in figures: its counts, its pace and the time left."""

import time
from collections import deque
from typing import NamedTuple

from crawler.events import Progress

_WINDOW_SECONDS = 30


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class Step(NamedTuple):
    label: str
    done: int
    total: int


class _Sample(NamedTuple):
    at: float
    progress: Progress


class Trend(NamedTuple):
    pages_a_second: float | None
    is_finding_urls: bool


class Meter:
    def __init__(self) -> None:
        self.step: Step | None = None  # of any work but crawling
        self._began = time.monotonic()
        self._samples: deque[_Sample] = deque()

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def progress(self) -> Progress | None:
        return self._samples[-1].progress if self._samples else None

    def add_sample(self, progress: Progress) -> None:
        self.step = None
        now = time.monotonic()
        samples = self._samples
        if samples and progress.fetched < samples[-1].progress.fetched:  # a new walk
            samples.clear()
        samples.append(_Sample(now, progress))
        while len(samples) > 2 and now - samples[1].at > _WINDOW_SECONDS:
            samples.popleft()

    def trend(self) -> Trend:
        samples = list(self._samples)  # the panel is drawn on another thread
        if not samples or samples[-1].at - samples[0].at < 1:
            return Trend(None, True)
        first = samples[0]
        last = samples[-1]
        fetched = last.progress.fetched - first.progress.fetched
        found = last.progress.remaining + fetched - first.progress.remaining
        return Trend(fetched / (last.at - first.at), found > 0.05 * fetched)

    def figures(self, progress: Progress) -> dict[str, str]:
        trend = self.trend()
        return {
            "fetched": f"{progress.fetched:,}",
            "queued": f"{progress.queued:,}",
            "listed": f"{progress.listed:,}",
            "failed": f"{progress.failed:,}",
            "pages/s": _rate(trend.pages_a_second),
            "elapsed": clock(self.elapsed),
            "remaining": _time_left(progress.remaining, trend),
        }


def _rate(pages_a_second: float | None) -> str:
    if pages_a_second is None:
        return "?"
    return f"{pages_a_second:,.0f}" if pages_a_second >= 10 else f"{pages_a_second:.1f}"


def _time_left(pages: int, trend: Trend) -> str:
    if not trend.pages_a_second:
        return "?"
    sign = ">" if trend.is_finding_urls else "~"
    return sign + clock(pages / trend.pages_a_second)
