"""The command that checks a move."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from http import HTTPStatus
from typing import Annotated, Any

import typer

from crawler.audit.moves import MoveVerdict
from crawler.cli import crawling
from crawler.cli.console import say, text_output, wrapped
from crawler.cli.display import Display
from crawler.cli.files import BaseUrlFlag, EncodingFlag
from crawler.cli.flags import command, given_alone, takes
from crawler.cli.reports import OutputFile, RowFormat, wants_jsonl
from crawler.cli.signals import say_on_interrupt
from crawler.config.given import checked
from crawler.config.options import Group
from crawler.config.values import BaseUrl
from crawler.errors import CrawlPaused, UsageError
from crawler.report.rows import start_of_rows, write_rows
from crawler.text import plural, tally
from crawler.urls.normalise import is_url, split
from crawler.urls.scope import start_url
from storage.moves import MoveRow

_DB = "redirects.db"
_EXAMPLES = 3


@command(
    crawling.PANEL,
    "crawler redirects old-sitemap.xml -o moves.csv",
    "crawler redirects https://example.com/sitemap.xml --on https://staging.example.com",
)
@takes(
    *("db", "fresh", "time_limit", "ignore_robots", "ignore_noindex", "public_url", "workers", "rate"),
    *(Group.CONNECTION, Group.CREDENTIALS, Group.MESSAGES),
    db=_DB,
)
def redirects(
    sources: Annotated[
        list[str], typer.Argument(metavar="OLD", help="The old URLs: any file that `build` reads, or a sitemap's URL.")
    ],
    on: Annotated[
        str | None, typer.Option("--on", metavar="ORIGIN", help="Ask this site, in place of each URL's own.")
    ] = None,
    form: RowFormat = None,
    output: OutputFile = "-",
    encoding: EncodingFlag = None,
    base_url: BaseUrlFlag = None,
    **flags: Any,
) -> None:
    """Check where a site's old URLs lead after a move. Exits 1 unless each is kept, or has moved rightly."""
    from crawler.api.moves import Move, checked_move

    flags["db"] = flags["db"] or _DB
    options = given_alone(flags, [url for url in [on or "", *sources] if is_url(url)][:1]).options()
    if options.public_url and not on:
        raise UsageError("--public-url says where the site of --on is published. Add --on, or leave it out.")
    move = Move(sources, _origin(on), base_url and checked("--base-url", BaseUrl(), base_url), encoding)
    display = Display(options)
    summary = _Summary()
    say_on_interrupt(lambda: crawling.RUN_IT_AGAIN, stores_state=False)
    try:
        with ExitStack() as stack:
            file = stack.enter_context(text_output(output, options.state_path, start_of_rows(MoveRow._fields)))
            with display.panel():
                rows = summary.noting(stack.enter_context(checked_move(move, options, display)))
            write_rows(MoveRow._fields, rows, file, as_jsonl=wants_jsonl(form, output))
    except CrawlPaused as pause:
        raise CrawlPaused(f"{pause}\n{crawling.RUN_IT_AGAIN}") from None
    if summary.wrong or not options.quiet:
        summary.say()
    raise typer.Exit(1 if summary.wrong else 0)


def _origin(on: str | None) -> str | None:
    if on is None:
        return None
    origin, path = split(start_url(on))
    if path != "/":
        raise UsageError(f"--on takes an origin, without a path: {origin}")
    return origin


class _Summary:
    def __init__(self) -> None:
        self.wrong: Counter[str] = Counter()
        self._right: Counter[str] = Counter()
        self._examples: dict[str, list[MoveRow]] = defaultdict(list)

    def noting(self, rows: Iterator[MoveRow]) -> Iterator[MoveRow]:
        for row in rows:
            counts = self._right if MoveVerdict(row.verdict).is_right else self.wrong
            counts[row.verdict] += 1
            if counts[row.verdict] <= _EXAMPLES:
                self._examples[row.verdict].append(row)
            yield row

    def say(self) -> None:
        for verdict in filter(self.wrong.get, MoveVerdict):
            say(f"{verdict}: {self.wrong[verdict]:,}", "bold red")
            for row in self._examples[verdict]:
                way = f"{row.url} -> {row.final_url}" if row.hops else row.url
                say("\n".join(wrapped(f"{way}  {row.detail}", "  ", "      ")))
        if any(row.final_status == HTTPStatus.UNAUTHORIZED for row in self._examples[MoveVerdict.DEAD]):
            say("If the site needs credentials, pass --auth or --header.", "yellow")
        total = self.wrong.total() + self._right.total()
        verb = "is" if 1 in (total, self._right.total()) else "are"
        right = f"{self._right.total():,} of {plural(total, 'old URL')} {verb} right"
        sentence = f"{right} ({tally(self._right)})." if self._right else f"{right}."
        if self.wrong:
            sentence += f" To fix: {tally(self.wrong)}."
        say("\n".join(wrapped(sentence)), "bold red" if self.wrong else "bold green")
