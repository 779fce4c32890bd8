"""Messages and progress: a live panel on a terminal, and a line a minute anywhere else.

Rich is slow to load and a quiet run needs none of it, so each function that draws imports its own parts.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from crawler.cli.console import messages, say, warn
from crawler.config.options import Options
from crawler.events import Meter, Observer, Progress
from crawler.text import plural, printable, sentence_case
from storage.records import FAILURES

if TYPE_CHECKING:
    from rich.console import RenderableType

LINE_SECONDS = 60
UPGRADE_LINE_SECONDS = 2

_WIDTH = 78


class Display(Observer):
    def __init__(self, options: Options, *, names_sites: bool = False) -> None:
        self._names_sites = names_sites
        self._site: str | None = None
        self.quiet = options.quiet
        self.meter = Meter()
        self._verbose = options.verbose
        self._step: tuple[str, int, int] | None = None  # of any work but crawling: its label, done and total
        self._latest_url = ""
        self._latest_error = ""
        self._has_panel = False
        self._last_line_at = time.monotonic()

    @contextmanager
    def panel(self) -> Iterator[None]:
        """Shows the panel in place of lines of progress, if messages go to a terminal."""
        if self.quiet or not messages().is_terminal or messages().is_dumb_terminal:
            yield
            return
        from rich.live import Live

        self._has_panel = True
        with Live(
            console=messages(),
            get_renderable=self._draw,
            refresh_per_second=2,
            transient=True,
            redirect_stdout=False,
            redirect_stderr=False,
        ):
            yield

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
        self._show_step("Upgrading", done, total, UPGRADE_LINE_SECONDS)

    def crawling(self, progress: Progress) -> None:
        self.meter.add_sample(progress)
        self._step = None
        if self._is_time_for_a_line(LINE_SECONDS):
            figures = ", ".join(f"{value} {name}" for name, value in _figures(self.meter, progress).items())
            on_a_budget = "" if progress.budget_used is None else f"{min(progress.budget_used, 1):.0%} of the budget"
            self.note(
                "; ".join(
                    filter(None, [figures, on_a_budget and f"{on_a_budget}, {progress.finds}", progress.slowdown])
                )
            )

    def finalizing(self, step: str, done: int, total: int) -> None:
        self._show_step(step, done, total, LINE_SECONDS)

    def _show_step(self, label: str, done: int, total: int, line_seconds: float) -> None:
        self._step = (label, done, total)
        if self._is_time_for_a_line(line_seconds):
            self.note(f"{label}: {done:,} of {total:,}")

    def _is_time_for_a_line(self, seconds: float) -> bool:
        if self._has_panel or self.quiet or time.monotonic() - self._last_line_at < seconds:
            return False
        self._last_line_at = time.monotonic()
        return True

    def _draw(self) -> "RenderableType":
        from rich.text import Text

        if step := self._step:
            return _bar(*step)
        if progress := self.meter.progress:
            return _crawl_panel(self.meter, progress, self._latest_url, self._latest_error)
        return Text(f"Starting  {clock(self.meter.elapsed)}", "dim")


def clock(seconds: float) -> str:
    minutes, seconds = divmod(round(seconds), 60)
    return f"{minutes // 60}:{minutes % 60:02}:{seconds:02}"


def _figures(meter: Meter, progress: Progress) -> dict[str, str]:
    rate, seconds_left, is_finding_urls = meter.trend
    sign = ">" if is_finding_urls else "~"
    if used := progress.budget_used:
        sign = "<"
        seconds_left = max(0, meter.elapsed / used - meter.elapsed)
    figures = {
        "fetched": f"{progress.fetched:,}",
        "queued": f"{progress.queued:,}",
        "listed": "" if progress.listed is None else f"{progress.listed:,}",
        "failed": f"{progress.failed:,}",
        "pages/s": "?" if rate is None else format(rate, ",.0f" if rate >= 10 else ".1f"),
        "elapsed": clock(meter.elapsed),
        "remaining": "?" if seconds_left is None else sign + clock(seconds_left),
    }
    return {name: text for name, text in figures.items() if text}


def _crawl_panel(meter: Meter, progress: Progress, latest_url: str, latest_error: str) -> "RenderableType":
    from rich.console import Group
    from rich.table import Table
    from rich.text import Text

    figures = _figures(meter, progress)
    width = min(_WIDTH, messages().width)
    if width < 70:
        figures = {name: text for name, text in figures.items() if name not in ("listed", "elapsed")}
    table = Table(box=None, padding=0, header_style="dim")
    for name in figures:
        style = "red" if name == "failed" and progress.failed else "bold"
        table.add_column(name, justify="right", width=width // len(figures), no_wrap=True, style=style)
    table.add_row(*figures.values())
    status = Text("Still finding new URLs, so the total will grow." if meter.trend.is_finding_urls else "", "dim")
    bar = _bar(progress.activity, progress.fetched, progress.fetched + progress.remaining, " of known URLs")
    if progress.budget_used is not None:
        status = Text(f"Found so far: {progress.finds}.")
        bar = _bar(progress.activity, round(100 * min(progress.budget_used, 1)), 100, " of the budget")
    if progress.slowdown:
        status = Text(printable(sentence_case(progress.slowdown)), "yellow")
    lines = [Text.assemble(("Latest URL    ", "dim"), printable(latest_url))]
    if latest_error:
        lines.append(Text.assemble(("Latest error  ", "dim"), (printable(" ".join(latest_error.split())), "red")))
    for line in (*lines, status):
        line.truncate(width, overflow="ellipsis")
    return Group(bar, table, *lines, status)


def _bar(label: str, done: int, total: int, of_what: str = "") -> "RenderableType":
    from rich.progress_bar import ProgressBar
    from rich.table import Table
    from rich.text import Text

    share = f"{100 * done // max(total, 1):>3}%{of_what}"
    width = max(5, min(_WIDTH, messages().width) - len(label) - len(share) - 3)
    row = Table.grid(padding=(0, 1))
    row.add_row(Text(label, "bold"), ProgressBar(max(total, 1), done, width, complete_style="cyan"), share)
    return row
