"""The commands that need no crawl."""

from collections import Counter
from typing import Annotated, Any

import typer

from crawler.api import lists, sources
from crawler.cli.app import app, examples
from crawler.cli.console import show
from crawler.cli.crawling import with_auth
from crawler.cli.display import Display
from crawler.cli.flags import takes
from crawler.cli.summary import say_written
from crawler.config.options import Options, with_given
from crawler.sitemaps.check import ERROR, Problem
from crawler.text import plural
from crawler.urls.credentials import credentials_of

_PANEL = "Without a crawl"
_SHOWN = 1000


@app.command(
    rich_help_panel=_PANEL, epilog=examples("crawler build urls.csv --gzip", "cat urls.txt | crawler build - -o -")
)
@takes("Output", "quiet")
def build(
    file: Annotated[str, typer.Argument(metavar="FILE", help="Text, CSV, JSON or JSON Lines; - is standard input.")],
    **given: Any,
) -> None:
    """Write a sitemap from a list of URLs."""
    display = Display(given.pop("quiet"))
    say_written(lists.build(file, with_given(Options(), given)), display)


@app.command(
    rich_help_panel=_PANEL,
    epilog=examples("crawler check sitemap.xml", "crawler check https://example.com/sitemap.xml"),
)
@takes("Connection", "Credentials (never stored)", "quiet")
def check(
    source: Annotated[str, typer.Argument(metavar="FILE|URL", help="A sitemap or an index.")], **given: Any
) -> None:
    """Validate anyone's sitemap. Exits 1 if it has errors."""
    quiet, shown = given.pop("quiet"), Counter[str]()
    given["auth"] = given["auth"] or (credentials_of(source) if "://" in source else None)

    def report(problem: Problem) -> None:
        shown[problem.level] += 1
        if shown[problem.level] <= _SHOWN:
            line = f"{problem.file}:{problem.line}: {problem.level}: {problem.message}".replace("\n", " ")
            show(line, "red" if problem.level == ERROR else "yellow")

    totals = sources.check(source, with_given(Options(), with_auth(given)), report)
    if not quiet:
        capped = f" The first {_SHOWN:,} of each are shown." * (max(shown.values(), default=0) > _SHOWN)
        counts = f"{plural(totals.errors, 'error')}, {plural(totals.warnings, 'warning')}"
        show(f"{plural(totals.urls, 'URL')} in {plural(totals.files, 'file')}: {counts}.{capped}", "bold")
    raise typer.Exit(1 if totals.errors else 0)
