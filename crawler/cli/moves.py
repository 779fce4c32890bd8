"""The command that checks a move."""

from contextlib import ExitStack
from http import HTTPStatus
from itertools import islice
from typing import Annotated, Any

import typer

from crawler.audit.moves import RIGHT, MoveVerdict
from crawler.cli.console import say, wrapped
from crawler.cli.crawling import PANEL, RATE_HELP, RUN_IT_AGAIN
from crawler.cli.display import Display
from crawler.cli.files import BaseUrlFlag, EncodingFlag
from crawler.cli.flags import command, given_alone, takes
from crawler.cli.rows import OutputFile, RowFormat, row_output
from crawler.cli.signals import say_on_interrupt
from crawler.config.given import checked
from crawler.config.options import Group
from crawler.config.values import BASE_URL
from crawler.errors import CrawlPaused, UsageError
from crawler.text import plural, tally
from crawler.urls.normalise import is_url, split
from crawler.urls.scope import start_url
from storage import moves

_DB = "redirects.db"
_EXAMPLES = 3
_PANELS = {
    "Options": {"rate": RATE_HELP, "keep": "Never treat matching URLs as the catch-all page. Repeatable."},
    "A staging site": {
        "ignore_robots": "Do not read robots.txt.",
        "ignore_noindex": "Accept pages that are marked noindex.",
        "public_url": "Where the site of --on will be published.",
    },
    Group.JOB.value: {"db": f"The state file. Default: {_DB}.", "fresh": "Discard an unfinished check."},
}


@command(
    PANEL,
    "crawler redirects old-sitemap.xml -o moves.csv",
    "crawler redirects https://example.com/sitemap.xml --on https://staging.example.com",
)
@takes("time_limit", "workers", Group.CONNECTION, Group.CREDENTIALS, Group.MESSAGES, own=_PANELS)
def redirects(
    sources: Annotated[
        list[str], typer.Argument(metavar="OLD", help="The old URLs: any file that `build` reads, or a sitemap's URL.")
    ],
    on: Annotated[str | None, typer.Option(metavar="ORIGIN", help="Ask this site, in place of each URL's own.")] = None,
    output: OutputFile = "-",
    form: RowFormat = None,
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
    origin, path = (None, "/") if on is None else split(start_url(on))
    if path != "/":
        raise UsageError(f"--on takes an origin, without a path: {origin}")
    move = Move(sources, origin, base_url and checked("--base-url", BASE_URL, base_url), encoding)
    display = Display(options)
    say_on_interrupt(lambda: RUN_IT_AGAIN, stores_state=False)
    try:
        with ExitStack() as stack:
            write = stack.enter_context(row_output(output, form, moves.MoveRow._fields, options.state_path))
            with display.panel():
                db = stack.enter_context(checked_move(move, options, display))
            write(moves.rows(db))
            counts = moves.count_verdicts(db)
            wrong = {str(each): counts[each] for each in MoveVerdict if counts[each] and each not in RIGHT}
            examples = {verdict: list(islice(moves.rows(db, verdict), _EXAMPLES)) for verdict in wrong}
    except CrawlPaused as pause:
        raise CrawlPaused(f"{pause}\n{RUN_IT_AGAIN}") from None
    for verdict, rows in examples.items():
        _say_examples(f"{verdict}: {wrong[verdict]:,}", rows)
    if wrong or not options.quiet:
        _say_counts({verdict: counts[verdict] for verdict in RIGHT if counts[verdict]}, wrong)
    raise typer.Exit(1 if wrong else 0)


def _say_examples(heading: str, rows: list[moves.MoveRow]) -> None:
    say(heading, "bold red")
    for row in rows:
        way = f"{row.url} -> {row.final_url}" if row.hops else row.url
        say(wrapped(f"{way}  {row.detail}", "  ", "      "))
    if any(row.final_status == HTTPStatus.UNAUTHORIZED for row in rows):
        say("If the site needs credentials, pass --auth or --header.", "yellow")


def _say_counts(right: dict[str, int], wrong: dict[str, int]) -> None:
    are_right = sum(right.values())
    total = are_right + sum(wrong.values())
    sentence = f"{are_right:,} of {plural(total, 'old URL')} {'is' if 1 in (total, are_right) else 'are'} right"
    sentence += f" ({tally(right)})." if right else "."
    if wrong:
        sentence += f" To fix: {tally(wrong)}."
    say(wrapped(sentence), "bold red" if wrong else "bold green")
