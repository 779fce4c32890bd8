"""Messages and progress: a live panel on a terminal, and a line a minute anywhere else."""

import time
from types import TracebackType
from typing import TYPE_CHECKING

from crawler.cli.console import say
from crawler.cli.meter import Meter, Step
from crawler.events import Observer, Progress
from crawler.text import plural

if TYPE_CHECKING:
    from rich.live import Live

LINE_SECONDS = 60
UPGRADE_LINE_SECONDS = 2


class Display(Observer):
    """It has the panel only within a `with` block."""

    def __init__(self, quiet: bool = False, verbose: bool = False) -> None:
        self.quiet = quiet
        self.meter = Meter()
        self._verbose = verbose
        self._last_line_at = time.monotonic()
        self._live: Live | None = None

    def __enter__(self) -> "Display":
        if not self.quiet:
            from crawler.cli.panel import show_panel  # slow to load

            self._live = show_panel(self.meter)
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        if self._live:
            self._live.stop()
            self._live = None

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
        self._show_step(Step("Upgrading", done, total), UPGRADE_LINE_SECONDS)

    def crawling(self, progress: Progress) -> None:
        self.meter.add_sample(progress)
        if self._is_time_for_a_line(LINE_SECONDS):
            figures = ", ".join(f"{value} {name}" for name, value in self.meter.figures(progress).items())
            say(f"{figures}; {progress.slowdown}" if progress.slowdown else figures)

    def finalizing(self, step: str, done: int, total: int) -> None:
        self._show_step(Step(step, done, total), LINE_SECONDS)

    def _show_step(self, step: Step, line_seconds: float) -> None:
        self.meter.step = step
        if self._is_time_for_a_line(line_seconds):
            say(f"{step.label}: {step.done:,} of {step.total:,}")

    def _is_time_for_a_line(self, seconds: float) -> bool:
        if self._live or self.quiet or time.monotonic() - self._last_line_at < seconds:
            return False
        self._last_line_at = time.monotonic()
        return True
