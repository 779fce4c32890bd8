"""The commands that crawl, or write a sitemap from a crawl."""

import shlex
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from crawler.api import jobs
from crawler.api.audit import Audit
from crawler.api.jobs import JobResult
from crawler.cli.app import command
from crawler.cli.display import Display
from crawler.cli.flags import STATE, given_for_job, given_for_stored_crawl, takes
from crawler.cli.signals import say_on_interrupt
from crawler.cli.summary import say_audit, say_publication
from crawler.config.given import Given
from crawler.config.model import Group
from crawler.config.options import AUDIT_DB, AUDIT_OPTIONS, CRAWL_OPTIONS
from crawler.errors import CrawlPaused, PublishRefused
from crawler.events import Observer
from crawler.listing.publish import Publication

PANEL = "Crawl"


@command(
    PANEL,
    "crawler crawl https://example.com/",
    "crawler crawl example.com/docs/ --no-parent -o public/sitemap.xml",
    "crawler crawl http://localhost:8000/ --public-url https://example.com",
    "crawler crawl --config site/crawler.toml",
)
@takes(*CRAWL_OPTIONS)
def crawl(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL", help="Where to start: one URL, or several of one site. Default: the config's."),
    ] = None,
    **flags: Any,
) -> None:
    """Bring a site's sitemap up to date: start a crawl, continue it, or refresh it."""
    _crawl_with(jobs.crawl_site, given_for_job(flags, urls or (), CRAWL_OPTIONS), flags)


@command(
    PANEL,
    "crawler audit https://example.com/",
    "crawler audit https://example.com/sitemap.xml --entries-only",
    "crawler report --db audit.db",
)
@takes(*AUDIT_OPTIONS, db=AUDIT_DB)
def audit(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL", help="A site, or its sitemap, or both. Default: the config's."),
    ] = None,
    **flags: Any,
) -> None:
    """Find what is wrong in a site's own sitemap, and what is missing. Exits 1 if there is an error."""
    given = given_for_job(flags, urls or (), AUDIT_OPTIONS.keys() - {"db"})  # the config's state file is the crawl's
    _crawl_with(jobs.audit_site, given, flags | {"db": flags["db"] or AUDIT_DB})


@command(PANEL, "crawler resume", "crawler resume --depth 5")
@takes(*Group, but=("fresh",))
def resume(**flags: Any) -> None:
    """Continue with the stored options, and retry pages that failed temporarily."""
    _crawl_with(jobs.resume, given_for_stored_crawl(flags), flags)


@command(PANEL, "crawler finalize --gzip", "crawler finalize --include /blog/ -o blog.xml")
@takes(*STATE, "exclude", Group.LISTED, Group.OUTPUT, Group.GUARD, Group.MESSAGES)
def finalize(**flags: Any) -> None:
    """Write the sitemap from the state file, with no network. Flags apply to this run only."""
    given = given_for_stored_crawl(flags)
    options = given.options()
    with Display(options.quiet, options.verbose) as display:
        result = jobs.finalize(given, display)
    say_publication(result.conclusion, result.status, result.traffic, display)


def _crawl_with(
    job: Callable[[Given, Observer], JobResult[Publication | Audit]], given: Given, flags: Mapping[str, Any]
) -> None:
    options = given.options()
    display = Display(options.quiet, options.verbose)
    which = _flags_for_the_same_state(flags)

    def how_to_continue() -> str:
        progress = display.progress
        counts = f"{progress.fetched:,} fetched, {progress.queued:,} queued. " if progress else ""
        return f"{counts}The state is saved. To continue:\n  crawler resume{which}"

    say_on_interrupt(how_to_continue)
    try:
        with display:
            result = job(given, display)
    except CrawlPaused as pause:
        raise CrawlPaused(f"{pause}\n{how_to_continue()}") from None
    except PublishRefused as refusal:
        shortcut = f"To do that without crawling again:\n  crawler finalize --force{which}"
        raise PublishRefused(f"{refusal}\n{shortcut}") from None
    if isinstance(result.conclusion, Audit):
        say_audit(result.conclusion, result.status, result.traffic, display, which)
    else:
        say_publication(result.conclusion, result.status, result.traffic, display)
    raise typer.Exit(result.conclusion.exit_code)


def _flags_for_the_same_state(flags: Mapping[str, Any]) -> str:
    return "".join(f" --{name} {shlex.quote(flags[name])}" for name in STATE if flags[name])
