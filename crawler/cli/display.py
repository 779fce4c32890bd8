"""Messages and progress: a live panel on a terminal, and a line a minute anywhere else."""

import time
from contextlib import AbstractContextManager, nullcontext

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from crawler.cli.console import messages, say, warn
from crawler.config.options import Options
from crawler.events import Meter, Observer, Progress
from crawler.text import plural, printable, sentence_case
from storage.records import FAILURES

LINE_SECONDS = 60
UPGRADE_LINE_SECONDS = 2

_WIDTH = 78
_STILL_FINDING = "Still finding new URLs, so the total will grow."


class Display(Observer):
    def __init__(self, options: Options, *, names_sites: bool = False) -> None:
        self.quiet = options.quiet
        self.meter = Meter()
        self._verbose = options.verbose
        self._names_sites = names_sites
        self._site: str | None = None
        self._step: tuple[str, int, int] | None = None  # of any work but crawling: its label, done and total
        self._latest_url = self._latest_error = ""
        self._has_panel = False
        self._last_line_at = time.monotonic()

    def panel(self) -> AbstractContextManager[object]:
        """Shows the panel in place of lines of progress, if messages go to a terminal."""
        if self.quiet or not messages().is_terminal or messages().is_dumb_terminal:
            return nullcontext()
        self._has_panel = True
        return Live(
            console=messages(),
            get_renderable=self._draw,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        )

    def turn_to(self, site: str | None) -> None:
        if self._names_sites and site != self._site:
            self._site = site
            self.meter = Meter()
            self._latest_url = self._latest_error = ""

    def note(self, message: str) -> None:
        if not self.quiet:
            say(self._with_site(message))

    def warn(self, message: str) -> None:
        warn(self._with_site(message))

    def _with_site(self, message: str) -> str:
        return f"{self._site}: {message}" if self._site and self._site not in message else message

    def visited(self, url: str, status: int | None, outcome: str) -> None:
        self._latest_url = url
        if status is None or status >= 400 or outcome.partition(":")[0] in FAILURES:
            self._latest_error = f"{outcome.partition(': ')[2] or status or outcome}  {url}"
        if self._verbose:
            say(f"{status or '---'} {url}  {outcome}")

    def upgrading(self, done: int, total: int) -> None:
        if done == 0:
            self.note(f"Upgrading the state file to this release's format: {plural(total, 'URL')}.")
        self.finalizing("Upgrading", done, total, UPGRADE_LINE_SECONDS)

    def crawling(self, progress: Progress) -> None:
        self.meter.add_sample(progress)
        self._step = None
        if self._is_time_for_a_line(LINE_SECONDS):
            line = ", ".join(f"{value} {name}" for name, value in self._figures(progress).items())
            if progress.budget_used is not None:
                line += f"; {min(progress.budget_used, 1):.0%} of the budget, {progress.finds}"
            self.note(f"{line}; {progress.slowdown}" if progress.slowdown else line)

    def finalizing(self, step: str, done: int, total: int, line_seconds: float = LINE_SECONDS) -> None:
        self._step = (step, done, total)
        if self._is_time_for_a_line(line_seconds):
            self.note(f"{step}: {done:,} of {total:,}")

    def _is_time_for_a_line(self, seconds: float) -> bool:
        if self._has_panel or self.quiet or time.monotonic() - self._last_line_at < seconds:
            return False
        self._last_line_at = time.monotonic()
        return True

    def _figures(self, progress: Progress) -> dict[str, str]:
        rate, seconds_left, is_finding_urls = self.meter.trend
        sign = ">" if is_finding_urls else "~"
        if used := progress.budget_used:
            sign = "<"
            seconds_left = max(0, self.meter.elapsed / used - self.meter.elapsed)
        figures = {
            "fetched": f"{progress.fetched:,}",
            "queued": f"{progress.queued:,}",
            "listed": "" if progress.listed is None else f"{progress.listed:,}",
            "failed": f"{progress.failed:,}",
            "pages/s": "?" if rate is None else format(rate, ",.0f" if rate >= 10 else ".1f"),
            "elapsed": clock(self.meter.elapsed),
            "remaining": "?" if seconds_left is None else sign + clock(seconds_left),
        }
        return {name: text for name, text in figures.items() if text}

    def _draw(self) -> RenderableType:
        width = min(_WIDTH, messages().width)
        if step := self._step:
            return _bar(width, *step)
        progress = self.meter.progress
        if progress is None:
            return Text(f"Starting  {clock(self.meter.elapsed)}", "dim")
        status = Text(_STILL_FINDING if self.meter.trend.is_finding_urls else "", "dim")
        bar = _bar(width, progress.activity, progress.fetched, progress.fetched + progress.remaining, " of known URLs")
        if progress.budget_used is not None:
            status = Text(f"Found so far: {progress.finds}.")
            bar = _bar(width, progress.activity, round(100 * min(progress.budget_used, 1)), 100, " of the budget")
        if progress.slowdown:
            status = Text(printable(sentence_case(progress.slowdown)), "yellow")
        lines = [Text.assemble(("Latest URL    ", "dim"), printable(self._latest_url))]
        if error := printable(" ".join(self._latest_error.split())):
            lines.append(Text.assemble(("Latest error  ", "dim"), (error, "red")))
        for line in (*lines, status):
            line.truncate(width, overflow="ellipsis")
        return Group(bar, _table(width, self._figures(progress)), *lines, status)


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _table(width: int, figures: dict[str, str]) -> Table:
    if width < 70:
        figures = {name: text for name, text in figures.items() if name not in ("listed", "elapsed")}
    table = Table(box=None, padding=0, header_style="dim")
    for name, text in figures.items():
        style = "red" if name == "failed" and text != "0" else "bold"
        table.add_column(name, justify="right", width=width // len(figures), no_wrap=True, style=style)
    table.add_row(*figures.values())
    return table


def _bar(width: int, label: str, done: int, total: int, of_what: str = "") -> Table:
    share = f"{100 * done // max(total, 1):>3}%{of_what}"
    length = max(5, width - len(label) - len(share) - 3)
    row = Table.grid(padding=(0, 1))
    row.add_row(Text(label, "bold"), ProgressBar(max(total, 1), done, length, complete_style="cyan"), share)
    return row
