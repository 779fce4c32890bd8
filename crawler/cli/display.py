"""Progress: a live panel on a terminal, and a line a minute anywhere else."""

import time
from collections import deque
from types import TracebackType

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from crawler.cli.console import messages, say
from crawler.events import Observer, Progress
from crawler.text import printable

LINE_SECONDS = 60

_WINDOW_SECONDS = 30
_WIDTH = 78


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


class Display(Observer):
    def __init__(self, quiet: bool = False, verbose: bool = False) -> None:
        self.quiet, self._verbose = quiet, verbose
        self._began = self._lined_at = time.monotonic()
        self._samples: deque[tuple[float, Progress]] = deque()
        self._step: tuple[str, int, int] | None = None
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
        return self._samples[-1][1] if self._samples else None

    def note(self, message: str) -> None:
        if not self.quiet:
            say(message)

    def warn(self, message: str) -> None:
        say(message, "yellow", "Warning: ")

    def visited(self, url: str, status: int | None, outcome: str) -> None:
        if self._verbose:
            say(f"{status or '---'} {url}  {outcome}")

    def crawling(self, progress: Progress) -> None:
        now, samples = time.monotonic(), self._samples
        if samples and progress.fetched < samples[-1][1].fetched:  # a new walk
            samples.clear()
        samples.append((now, progress))
        while len(samples) > 2 and now - samples[1][0] > _WINDOW_SECONDS:
            samples.popleft()
        self._step = None
        if self._is_time_for_a_line():
            figures = ", ".join(f"{value} {name}" for name, value in self._figures(progress).items())
            say(figures + (f"; {progress.slowdown}" if progress.slowdown else ""))

    def finalizing(self, step: str, done: int, total: int) -> None:
        self._step = (step, done, total)
        if self._is_time_for_a_line():
            say(f"{step}: {done:,} of {total:,}")

    def _is_time_for_a_line(self) -> bool:
        due = not self._live and not self.quiet and time.monotonic() - self._lined_at >= LINE_SECONDS
        if due:
            self._lined_at = time.monotonic()
        return due

    def _trend(self) -> tuple[float | None, bool]:
        """Pages a second of late, and whether URLs are still being found."""
        samples = list(self._samples)
        if not samples or samples[-1][0] - samples[0][0] < 1:
            return None, True
        (then, first), (now, last) = samples[0], samples[-1]
        fetched = last.fetched - first.fetched
        return fetched / (now - then), last.remaining + fetched - first.remaining > 0.05 * fetched

    def _figures(self, progress: Progress) -> dict[str, str]:
        rate, growing = self._trend()
        remaining = "?" if not rate else (">" if growing else "~") + clock(progress.remaining / rate)
        return {
            "fetched": f"{progress.fetched:,}",
            "queued": f"{progress.queued:,}",
            "listed": f"{progress.listed:,}",
            "failed": f"{progress.failed:,}",
            "pages/s": "?" if rate is None else f"{rate:,.0f}" if rate >= 10 else f"{rate:.1f}",
            "elapsed": clock(self.elapsed),
            "remaining": remaining,
        }

    def _panel(self) -> RenderableType:
        step, progress = self._step, self.progress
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
        status = Text("Still finding new URLs, so the total will grow." if self._trend()[1] else "", "dim")
        if progress.slowdown:
            status = Text(printable(progress.slowdown[0].upper() + progress.slowdown[1:]), "yellow")
        status.truncate(width, overflow="ellipsis")
        return Group(
            _bar("Crawling", progress.fetched, progress.fetched + progress.remaining, " of known URLs"), table, status
        )


def _bar(label: str, done: int, total: int, of_what: str) -> Table:
    share = f"{100 * done // max(total, 1):>3}%{of_what}"
    width = max(5, min(_WIDTH, messages.width) - len(label) - len(share) - 3)
    row = Table.grid(padding=(0, 1))
    row.add_row(Text(label, "bold"), ProgressBar(max(total, 1), done, width, complete_style="cyan"), share)
    return row
