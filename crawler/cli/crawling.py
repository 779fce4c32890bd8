"""The commands that write a sitemap from a crawl."""

import os
import shlex
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from crawler.api import jobs
from crawler.api.jobs import Outcome, Run
from crawler.cli.app import DEFAULT_DB, app, examples, state_path
from crawler.cli.display import Display
from crawler.cli.flags import EVERY_PANEL, takes
from crawler.cli.signals import on_interrupt
from crawler.cli.summary import say_outcome
from crawler.config.options import parse_duration
from crawler.errors import CrawlPaused, PublishRefused

_PANEL = "Crawl"


@app.command(
    rich_help_panel=_PANEL,
    epilog=examples(
        "crawler crawl https://example.com/",
        "crawler crawl example.com/docs/ --no-parent -o public/sitemap.xml",
        "crawler crawl http://localhost:8000/ --public-url https://example.com",
    ),
)
@takes(*EVERY_PANEL)
def crawl(
    urls: Annotated[list[str], typer.Argument(metavar="URL", help="Where to start: one URL, or several of one site.")],
    **given: Any,
) -> None:
    """Bring a site's sitemap up to date: start a crawl, continue it, or refresh it."""
    _run(partial(jobs.crawl_site, urls), with_auth(given))


@app.command(rich_help_panel=_PANEL, epilog=examples("crawler resume", "crawler resume --depth 5"))
@takes(*EVERY_PANEL, but=("fresh",))
def resume(**given: Any) -> None:
    """Continue with the stored options, and retry pages that failed temporarily."""
    _run(jobs.resume, with_auth(given))


@app.command(
    rich_help_panel=_PANEL, epilog=examples("crawler finalize --gzip", "crawler finalize --include /blog/ -o blog.xml")
)
@takes("db", "exclude", "What is listed", "Output", "Guard", "Messages")
def finalize(**given: Any) -> None:
    """Write the sitemap from the state file, with no network. Flags apply to this run only."""
    _run(jobs.finalize, given, crawls=False)


def with_auth(given: dict[str, Any]) -> dict[str, Any]:
    return given | {"auth": given["auth"] or os.environ.get("CRAWLER_AUTH") or None}


def _run(job: Callable[[Mapping[str, Any], Run], Outcome], given: dict[str, Any], *, crawls: bool = True) -> None:
    db, limit = state_path(given), given.pop("time_limit", None)
    which = "" if db == Path(DEFAULT_DB) else f" --db {shlex.quote(str(db))}"
    display = Display(bool(given.pop("quiet")), bool(given.pop("verbose")))
    seconds = None if limit is None else parse_duration("time_limit", limit)
    run = Run(db, display, bool(given.pop("fresh", None)), bool(given.pop("force")), seconds)

    def way_on() -> str:
        progress = display.progress
        counts = f"{progress.fetched:,} fetched, {progress.queued:,} queued. " if progress else ""
        return f"{counts}The state is saved. To continue:\n  crawler resume{which}"

    if crawls:
        on_interrupt(way_on)
    try:
        with display:
            outcome = job(given, run)
    except CrawlPaused as pause:
        raise CrawlPaused(f"{pause}\n{way_on()}") from None
    except PublishRefused as refusal:
        shortcut = f"\nTo do that without crawling again:\n  crawler finalize --force{which}"
        raise PublishRefused(f"{refusal}{shortcut * crawls}") from None
    say_outcome(outcome, display)
