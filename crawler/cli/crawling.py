"""The commands that crawl, or write a sitemap from a crawl."""

import shlex
from collections.abc import Callable, Mapping
from typing import Annotated, Any

import typer

from crawler.cli.display import Display
from crawler.cli.flags import STATE, command, given_for_job, given_for_stored_crawl, takes
from crawler.cli.signals import say_on_interrupt
from crawler.config.given import Given
from crawler.config.options import AUDIT_DB, AUDIT_OPTIONS, CRAWL_OPTIONS, STORED_OPTIONS, Group
from crawler.errors import CrawlPaused, PublishRefused

PANEL = "Crawl"

_NO_DEFAULTS: dict[str, Any] = dict.fromkeys(STORED_OPTIONS)  # for the help of a command that takes them from the state


@command(
    PANEL,
    "crawler crawl https://example.com/",
    "crawler crawl example.com -o public/sitemap.xml --exclude /cart/ --rate 5",
    "crawler crawl example.com/docs/ --no-parent --budget 2h",
    "crawler crawl http://localhost:8000/ --public-url https://example.com",
    "crawler crawl --config site/crawler.toml",
)
@takes(*CRAWL_OPTIONS, first_panel=True)
def crawl(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL", help="Where to start: one URL, or several of one site. Default: the config's."),
    ] = None,
    **flags: Any,
) -> None:
    """Bring a site's sitemap up to date: start a crawl, continue it, or refresh it."""
    from crawler.api import jobs

    _run_job(jobs.crawl_site, given_for_job(flags, urls or (), CRAWL_OPTIONS), flags)


@command(
    PANEL,
    "crawler audit https://example.com/",
    "crawler audit https://example.com/sitemap.xml --entries-only",
    "crawler report --db audit.db",
)
@takes(*AUDIT_OPTIONS, first_panel=True, db=AUDIT_DB)
def audit(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL", help="A site, or its sitemap, or both. Default: the config's."),
    ] = None,
    **flags: Any,
) -> None:
    """Find what is wrong in a site's own sitemap, and what is missing. Exits 1 if there is an error."""
    from crawler.api import jobs

    given = given_for_job(flags, urls or (), AUDIT_OPTIONS.keys() - {"db"})  # the config's state file is the crawl's
    _run_job(jobs.audit_site, given, flags | {"db": flags["db"] or AUDIT_DB})


@command(PANEL, "crawler resume", "crawler resume --depth 5")
@takes(*Group, but=("fresh",), **_NO_DEFAULTS)
def resume(**flags: Any) -> None:
    """Continue with the stored options, and retry pages that failed temporarily."""
    from crawler.api import jobs

    _run_job(jobs.resume, given_for_stored_crawl(flags), flags)


@command(PANEL, "crawler finalize --gzip", "crawler finalize --include /blog/ -o blog.xml")
@takes(
    *STATE, "exclude", Group.LISTED, Group.OUTPUT, Group.GUARD, Group.MESSAGES, but=("ignore_content",), **_NO_DEFAULTS
)
def finalize(**flags: Any) -> None:
    """Write the sitemap from the state file, with no network. Flags apply to this run only."""
    from crawler.api import jobs
    from crawler.cli.summary import say_result

    given = given_for_stored_crawl(flags)
    display = Display(given.options())
    with display.panel():
        result = jobs.finalize(given, display)
    say_result(result, display)


def _run_job(job: Callable[[Given, Display], Any], given: Given, flags: Mapping[str, Any]) -> None:
    """Runs a job that crawls under the display, and says how it ended, or how to continue."""
    from crawler.cli.summary import say_result

    display = Display(given.options())
    state_flags = "".join(f" --{name} {shlex.quote(flags[name])}" for name in STATE if flags[name])

    def how_to_continue() -> str:
        progress = display.meter.progress
        counts = f"{progress.fetched:,} fetched, {progress.queued:,} queued. " if progress else ""
        if given.options().budget:  # which is not stored, so `resume` would go on without it
            return f"{counts}The state is saved, and the same command continues."
        return f"{counts}The state is saved. To continue:\n  crawler resume{state_flags}"

    say_on_interrupt(how_to_continue)
    try:
        with display.panel():
            result = job(given, display)
    except CrawlPaused as pause:
        raise CrawlPaused(f"{pause}\n{how_to_continue()}") from None
    except PublishRefused as refusal:
        shortcut = f"To do that without crawling again:\n  crawler finalize --force{state_flags}"
        raise PublishRefused(f"{refusal}\n{shortcut}") from None
    say_result(result, display, state_flags)
    raise typer.Exit(result.conclusion.exit_code)
