"""The commands that need no crawl."""

from typing import Annotated, Any

import typer

from crawler.cli.app import command
from crawler.cli.console import show
from crawler.cli.display import Display
from crawler.cli.flags import given_alone, takes
from crawler.cli.streams import standard_output
from crawler.config.model import Group
from crawler.text import plural
from crawler.urls.normalise import is_url

_PANEL = "Without a crawl"


@command(_PANEL, "crawler build urls.csv --gzip", "cat urls.txt | crawler build - -o -")
@takes(Group.OUTPUT, "max_shrink", "force", "quiet")
def build(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Text, CSV, JSON, workbooks, sitemaps or feeds; - is standard input."),
    ],
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The list's encoding, such as windows-1251. Default: detect it.")
    ] = None,
    base_url: Annotated[
        str | None, typer.Option(metavar="URL", help="Complete paths, such as /prices, with this address.")
    ] = None,
    **flags: Any,
) -> None:
    """Write a sitemap from lists of URLs, or from other sitemaps."""
    from crawler.api import files as jobs
    from crawler.cli.summary import say_written

    options = given_alone(flags).options()
    display = Display(options.quiet)
    say_written(jobs.build(files, options, display, encoding, base_url=base_url), display)


@command(_PANEL, "crawler check sitemap.xml", "crawler check https://example.com/sitemap.xml")
@takes(Group.CONNECTION, Group.CREDENTIALS, "quiet")
def check(
    source: Annotated[str, typer.Argument(metavar="FILE|URL", help="A sitemap, an index or a feed.")],
    show_all: Annotated[
        bool, typer.Option("--all", help="Print every problem, not the first few of each kind.")
    ] = False,
    **flags: Any,
) -> None:
    """Validate anyone's sitemap. Exits 1 if it has errors."""
    from crawler.api.files import check_source
    from crawler.cli.problems import ProblemPrinter, show_problem

    options = given_alone(flags, [source] if is_url(source) else []).options()
    printer = ProblemPrinter()
    totals = check_source(source, options, show_problem if show_all else printer.add)
    printer.show_the_rest()
    if not options.quiet:
        counts = f"{plural(totals.errors, 'error')}, {plural(totals.warnings, 'warning')}"
        with standard_output():
            show(f"{plural(totals.urls, 'URL')} in {plural(totals.files, 'file')}: {counts}.", "bold")
    raise typer.Exit(1 if totals.errors else 0)
