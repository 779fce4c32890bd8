"""The commands that need no crawl."""

from collections import Counter
from typing import Annotated, Any

import typer

from crawler.cli.console import show
from crawler.cli.display import Display
from crawler.cli.flags import command, given_alone, takes
from crawler.config.options import Group
from crawler.sitemaps.problems import Problem, Severity
from crawler.text import plural
from crawler.urls.normalise import is_url

_PANEL = "Without a crawl"
_SHOWN_OF_A_KIND = 5
_MAX_KINDS = 400  # further ones count as one kind of error and one kind of warning

EncodingFlag = Annotated[
    str | None, typer.Option(metavar="NAME", help="The list's encoding, such as windows-1251. Default: detect it.")
]
BaseUrlFlag = Annotated[
    str | None, typer.Option(metavar="URL", help="Complete paths, such as /prices, with this address.")
]


@command(_PANEL, "crawler build urls.csv --gzip", "cat urls.txt | crawler build - -o -")
@takes(Group.OUTPUT, "max_shrink", "force", "quiet")
def build(
    files: Annotated[
        list[str],
        typer.Argument(metavar="FILE", help="Text, CSV, JSON, workbooks, sitemaps or feeds; - is standard input."),
    ],
    encoding: EncodingFlag = None,
    base_url: BaseUrlFlag = None,
    **flags: Any,
) -> None:
    """Write a sitemap from lists of URLs, or from other sitemaps."""
    from crawler.api import files as jobs
    from crawler.cli.summary import say_written

    options = given_alone(flags).options()
    display = Display(options)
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

    options = given_alone(flags, [source] if is_url(source) else []).options()
    printer = _ProblemPrinter()
    totals = check_source(source, options, _show_problem if show_all else printer.add)
    printer.show_the_rest()
    if not options.quiet:
        counts = f"{plural(totals.errors, 'error')}, {plural(totals.warnings, 'warning')}"
        show(f"{plural(totals.urls, 'URL')} in {plural(totals.files, 'file')}: {counts}.", "bold")
    raise typer.Exit(1 if totals.errors else 0)


def _show_problem(problem: Problem) -> None:
    line = f"{problem.file}:{problem.line}: {problem.severity}: {problem.message}".replace("\n", " ")
    show(line, "red" if problem.severity is Severity.ERROR else "yellow")


class _ProblemPrinter:
    """Shows the first few problems of each kind, so that one repeated problem hides no other."""

    def __init__(self) -> None:
        self._firsts: dict[str, Problem] = {}
        self._counts: Counter[str] = Counter()

    def add(self, problem: Problem) -> None:
        kind = problem.kind
        if kind not in self._firsts and len(self._firsts) >= _MAX_KINDS:
            kind = problem.severity
        self._firsts.setdefault(kind, problem)
        self._counts[kind] += 1
        if self._counts[kind] <= _SHOWN_OF_A_KIND:
            _show_problem(problem)

    def show_the_rest(self) -> None:
        for kind, first in self._firsts.items():
            if (rest := self._counts[kind] - _SHOWN_OF_A_KIND) > 0:
                show(f"And {plural(rest, f'more {first.severity}')} like: {first.message}".replace("\n", " "), "dim")
