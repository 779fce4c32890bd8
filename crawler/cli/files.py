"""The commands that need no crawl. Each imports its own job, so that a crawl starts without them."""

from collections import Counter
from typing import Annotated, Any

import typer

from crawler.cli.app import command
from crawler.cli.console import show
from crawler.cli.display import Display
from crawler.cli.flags import given_alone, takes
from crawler.cli.summary import say_written
from crawler.config.model import Group
from crawler.text import plural
from crawler.urls.normalise import is_url

_PANEL = "Without a crawl"
_SHOWN = 1000


@command(_PANEL, "crawler build urls.csv --gzip", "cat urls.txt | crawler build - -o -")
@takes(Group.OUTPUT, "quiet")
def build(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE", help="Text, CSV, JSON, sitemaps or feeds; - is standard input.")
    ],
    encoding: Annotated[
        str | None, typer.Option(metavar="NAME", help="The list's encoding, such as windows-1251. Default: detect it.")
    ] = None,
    **flags: Any,
) -> None:
    """Write a sitemap from lists of URLs, or from other sitemaps."""
    from crawler.api import lists

    options = given_alone(flags).options()
    display = Display(options.quiet)
    say_written(lists.build(files, options, display, encoding), display)


@command(_PANEL, "crawler check sitemap.xml", "crawler check https://example.com/sitemap.xml")
@takes(Group.CONNECTION, Group.CREDENTIALS, "quiet")
def check(
    source: Annotated[str, typer.Argument(metavar="FILE|URL", help="A sitemap or an index.")], **flags: Any
) -> None:
    """Validate anyone's sitemap. Exits 1 if it has errors."""
    from crawler.api.check import check_source
    from crawler.sitemaps.check import Level, Problem

    options = given_alone(flags, [source] if is_url(source) else []).options()
    shown = Counter[str]()

    def report(problem: Problem) -> None:
        shown[problem.level] += 1
        if shown[problem.level] <= _SHOWN:
            line = f"{problem.file}:{problem.line}: {problem.level}: {problem.message}".replace("\n", " ")
            show(line, "red" if problem.level is Level.ERROR else "yellow")

    totals = check_source(source, options, report)
    if not options.quiet:
        is_capped = any(count > _SHOWN for count in shown.values())
        capped = f" The first {_SHOWN:,} of each are shown." if is_capped else ""
        counts = f"{plural(totals.errors, 'error')}, {plural(totals.warnings, 'warning')}"
        show(f"{plural(totals.urls, 'URL')} in {plural(totals.files, 'file')}: {counts}.{capped}", "bold")
    raise typer.Exit(1 if totals.errors else 0)
