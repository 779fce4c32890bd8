"""The live panel that shows progress on a terminal."""

from rich.console import Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from crawler.cli.console import messages
from crawler.cli.meter import Meter, clock
from crawler.events import Progress
from crawler.text import printable, sentence_case

_WIDTH = 78


def show_panel(meter: Meter) -> Live | None:
    """None if messages do not go to a terminal."""
    console = messages()
    if not console.is_terminal or console.is_dumb_terminal:
        return None
    live = Live(
        console=console,
        get_renderable=lambda: _panel(meter),
        refresh_per_second=2,
        transient=True,
        redirect_stdout=False,
        redirect_stderr=False,
    )
    live.start()
    return live


def _panel(meter: Meter) -> RenderableType:
    step = meter.step
    progress = meter.progress
    if step:
        return _bar(*step, "")
    if progress is None:
        return Text(f"Starting  {clock(meter.elapsed)}", "dim")
    return _crawl_panel(meter, progress)


def _crawl_panel(meter: Meter, progress: Progress) -> RenderableType:
    figures = meter.figures(progress)
    width = min(_WIDTH, messages().width)
    if width < 70:
        del figures["listed"], figures["elapsed"]
    table = Table(box=None, padding=0, header_style="dim")
    for name in figures:
        style = "red" if name == "failed" and progress.failed else "bold"
        table.add_column(name, justify="right", width=width // len(figures), no_wrap=True, style=style)
    table.add_row(*figures.values())
    status = Text("Still finding new URLs, so the total will grow." if meter.trend().is_finding_urls else "", "dim")
    if progress.slowdown:
        status = Text(printable(sentence_case(progress.slowdown)), "yellow")
    status.truncate(width, overflow="ellipsis")
    known = progress.fetched + progress.remaining
    return Group(_bar("Crawling", progress.fetched, known, " of known URLs"), table, status)


def _bar(label: str, done: int, total: int, of_what: str) -> Table:
    share = f"{100 * done // max(total, 1):>3}%{of_what}"
    width = max(5, min(_WIDTH, messages().width) - len(label) - len(share) - 3)
    row = Table.grid(padding=(0, 1))
    row.add_row(Text(label, "bold"), ProgressBar(max(total, 1), done, width, complete_style="cyan"), share)
    return row
