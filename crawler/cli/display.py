"""Progress: a live panel on a terminal, and a line a minute anywhere else."""

import time
from collections import deque
from types import TracebackType
from typing import NamedTuple

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from crawler.cli.console import messages, say
from crawler.events import Observer, Progress
from crawler.text import plural, printable, sentence_case

LINE_SECONDS = 60
UPGRADE_LINE_SECONDS = 2

_WINDOW_SECONDS = 30
_WIDTH = 78


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class _Step(NamedTuple):
    label: str
    done: int
    total: int


class _Sample(NamedTuple):
    at: float
    progress: Progress


class _Trend(NamedTuple):
    pages_a_second: float | None
    is_finding_urls: bool


class Display(Observer):
    def __init__(self, quiet: bool = False, verbose: bool = False) -> None:
        self.quiet = quiet
        self._verbose = verbose
        self._began = time.monotonic()
        self._last_line_at = self._began
        self._samples: deque[_Sample] = deque()
        self._step: _Step | None = None
        self._live: Live | None = None

    def __enter__(self) -> "Display":
        if messages.is_terminal and not messages.is_dumb_terminal and not self.quiet:
            self._live = Live(
                console=messages,
                get_renderable=self._panel,
                refresh_per_second=2,
                transient=True,
                redirect_stdout=False,
                redirect_stderr=False,
            )
            self._live.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._live:
            self._live.stop()
            self._live = None

    @property
    def elapsed(self) -> float:
        return time.monotonic() - self._began

    @property
    def progress(self) -> Progress | None:
        return self._samples[-1].progress if self._samples else None

    def note(self, message: str) -> None:
        if not self.quiet:
            say(message)

    def warn(self, message: str) -> None:
        say(message, "yellow", "Warning: ")

    def visited(self, url: str, status: int | None, outcome: str) -> None:
        if self._verbose:
            say(f"{status or '---'} {url}  {outcome}")

    def upgrading(self, done: int, total: int) -> None:
        if done == 0:
            self.note(f"Upgrading the state file to this release's format: {plural(total, 'URL')}.")
        self._show_step(_Step("Upgrading", done, total), UPGRADE_LINE_SECONDS)

    def crawling(self, progress: Progress) -> None:
        self._add_sample(progress)
        self._step = None
        if self._is_time_for_a_line(LINE_SECONDS):
            figures = ", ".join(f"{value} {name}" for name, value in self._figures(progress).items())
            say(f"{figures}; {progress.slowdown}" if progress.slowdown else figures)

    def finalizing(self, step: str, done: int, total: int) -> None:
        self._show_step(_Step(step, done, total), LINE_SECONDS)

    def _show_step(self, step: _Step, line_seconds: float) -> None:
        self._step = step
        if self._is_time_for_a_line(line_seconds):
            say(f"{step.label}: {step.done:,} of {step.total:,}")

    def _add_sample(self, progress: Progress) -> None:
        now = time.monotonic()
        samples = self._samples
        if samples and progress.fetched < samples[-1].progress.fetched:  # a new walk
            samples.clear()
        samples.append(_Sample(now, progress))
        while len(samples) > 2 and now - samples[1].at > _WINDOW_SECONDS:
            samples.popleft()

    def _is_time_for_a_line(self, seconds: float) -> bool:
        if self._live or self.quiet or time.monotonic() - self._last_line_at < seconds:
            return False
        self._last_line_at = time.monotonic()
        return True

    def _trend(self) -> _Trend:
        samples = list(self._samples)  # the panel is drawn on another thread
        if not samples or samples[-1].at - samples[0].at < 1:
            return _Trend(None, True)
        first = samples[0]
        last = samples[-1]
        fetched = last.progress.fetched - first.progress.fetched
        found = last.progress.remaining + fetched - first.progress.remaining
        return _Trend(fetched / (last.at - first.at), found > 0.05 * fetched)

    def _figures(self, progress: Progress) -> dict[str, str]:
        trend = self._trend()
        return {
            "fetched": f"{progress.fetched:,}",
            "queued": f"{progress.queued:,}",
            "listed": f"{progress.listed:,}",
            "failed": f"{progress.failed:,}",
            "pages/s": _rate(trend.pages_a_second),
            "elapsed": clock(self.elapsed),
            "remaining": _time_left(progress.remaining, trend),
        }

    def _panel(self) -> RenderableType:
        step = self._step
        progress = self.progress
        if step:
            return _bar(*step, "")
        if progress is None:
            return Text(f"Starting  {clock(self.elapsed)}", "dim")
        figures = self._figures(progress)
        width = min(_WIDTH, messages.width)
        if width < 70:
            del figures["listed"], figures["elapsed"]
        table = Table(box=None, padding=0, header_style="dim")
        for name in figures:
            style = "red" if name == "failed" and progress.failed else "bold"
            table.add_column(name, justify="right", width=width // len(figures), no_wrap=True, style=style)
        table.add_row(*figures.values())
        status = Text("Still finding new URLs, so the total will grow." if self._trend().is_finding_urls else "", "dim")
        if progress.slowdown:
            status = Text(printable(sentence_case(progress.slowdown)), "yellow")
        status.truncate(width, overflow="ellipsis")
        known = progress.fetched + progress.remaining
        return Group(_bar("Crawling", progress.fetched, known, " of known URLs"), table, status)


def _rate(pages_a_second: float | None) -> str:
    if pages_a_second is None:
        return "?"
    return f"{pages_a_second:,.0f}" if pages_a_second >= 10 else f"{pages_a_second:.1f}"


def _time_left(pages: int, trend: _Trend) -> str:
    if not trend.pages_a_second:
        return "?"
    sign = ">" if trend.is_finding_urls else "~"
    return sign + clock(pages / trend.pages_a_second)


def _bar(label: str, done: int, total: int, of_what: str) -> Table:
    share = f"{100 * done // max(total, 1):>3}%{of_what}"
    width = max(5, min(_WIDTH, messages.width) - len(label) - len(share) - 3)
    row = Table.grid(padding=(0, 1))
    row.add_row(Text(label, "bold"), ProgressBar(max(total, 1), done, width, complete_style="cyan"), share)
    return row
