"""The commands that crawl, or write a sitemap from a crawl."""

import shlex
from collections.abc import Mapping
from typing import Annotated, Any

import typer

from crawler.cli.console import say, say_error
from crawler.cli.display import Display
from crawler.cli.flags import STATE, command, job_of_stored_crawls, job_to_start, takes
from crawler.cli.signals import say_on_interrupt
from crawler.config.job import Command, Job
from crawler.config.options import AUDIT_DB, AUDIT_OPTIONS, CRAWL_OPTIONS, Group, flag_of
from crawler.errors import CrawlError, CrawlPaused, PublishRefused, UsageError
from crawler.urls.scope import names_a_file

PANEL = "Crawl"
RUN_IT_AGAIN = "The state is saved, and the same command continues."
RATE_HELP = "Requests a second at most, to spare the site."

# The few flags that most jobs need, in words for someone who has read nothing else.
_START_HERE = "Start here (the rest can wait)"
_FOR_A_CRAWL = {
    "output": "The sitemap: a .xml, .txt or .gz file, an s3:// URL, or - for standard output. Default: sitemap.xml.",
    "exclude": "Neither fetch nor list URLs in which this regular expression is found, such as /cart/. Repeatable.",
    "rate": RATE_HELP,
    "budget": "For a big site: do the most useful work that fits in 4h, or in 50000 requests, and then publish.",
}
_FOR_AN_AUDIT = {
    "exclude": "Fetch no URL in which this regular expression is found, such as /cart/. Repeatable.",
    "rate": RATE_HELP,
}
_STATE_OF_AN_AUDIT = {"db": f"The state file. Default: {AUDIT_DB}.", "fresh": "Discard the stored audit."}


@command(
    PANEL,
    "crawler crawl https://example.com/",
    "crawler crawl example.com -o public/sitemap.xml --exclude /cart/ --rate 5",
    "crawler crawl example.com/docs/ --no-parent --budget 2h",
    "crawler crawl http://localhost:8000/ --public-url https://example.com",
    "crawler crawl --config site/crawler.toml",
)
@takes(*CRAWL_OPTIONS, own={_START_HERE: _FOR_A_CRAWL})
def crawl(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL", help="Where to start: one URL, or several of one site. Default: the config's."),
    ] = None,
    **flags: Any,
) -> None:
    """Bring a site's sitemap up to date: start a crawl, continue it, or refresh it."""
    _run_job(Command.CRAWL, job_to_start(flags, urls or (), CRAWL_OPTIONS), flags)


@command(
    PANEL,
    "crawler audit https://example.com/",
    "crawler audit https://example.com/sitemap.xml --entries-only",
    "crawler audit http://localhost:8000/ public/sitemap.xml --public-url https://example.com",
)
@takes(*AUDIT_OPTIONS, own={_START_HERE: _FOR_AN_AUDIT, Group.JOB.value: _STATE_OF_AN_AUDIT})
def audit(
    urls: Annotated[
        list[str] | None,
        typer.Argument(metavar="URL|FILE", help="A site, or its sitemap, or both. Default: the config's."),
    ] = None,
    **flags: Any,
) -> None:
    """Find what is wrong in a site's own sitemap, and what is missing. Exits 1 if there is an error."""
    flags["db"] = flags["db"] or AUDIT_DB
    from_config = AUDIT_OPTIONS.keys() - {"db", "keep_state"}  # the config's state file is the crawl's
    files = [argument for argument in urls or () if names_a_file(argument)]
    flags["sitemap_file"] = [*(flags["sitemap_file"] or ()), *files] or None
    _run_job(Command.AUDIT, job_to_start(flags, [url for url in urls or () if url not in files], from_config), flags)


@command(PANEL, "crawler resume", "crawler resume --depth 5")
@takes(*Group, but=["fresh"], has_defaults=False)
def resume(**flags: Any) -> None:
    """Continue with the stored options, and retry pages that failed temporarily."""
    _run_job(Command.RESUME, job_of_stored_crawls(flags), flags)


@command(PANEL, "crawler finalize --gzip", "crawler finalize --include /blog/ -o blog.xml")
@takes(
    *STATE,
    "exclude",
    Group.LISTED,
    Group.OUTPUT,
    Group.GUARD,
    Group.MESSAGES,
    but=["ignore_content"],
    has_defaults=False,
)
def finalize(**flags: Any) -> None:
    """Write the sitemap from the state file, without crawling. Flags apply to this run only."""
    _run_job(Command.FINALIZE, job_of_stored_crawls(flags), flags)


def _run_job(command: Command, job: Job, flags: Mapping[str, Any]) -> None:
    """Runs a job under the display, and says how each site's run ended, or how to continue."""
    from crawler.api.jobs import gravest, run_job
    from crawler.cli.summary import say_result

    options = job.common.options() if job.is_for_all else job.sites[0].given.options()
    display = Display(options, names_sites=job.is_for_all)
    does_crawl = command is not Command.FINALIZE
    only_site = None if job.is_for_all else job.sites[0].name
    say_on_interrupt(
        lambda: _how_to_continue(job, only_site, flags, display) if does_crawl else "",
        stores_state=any(site.given.options().keep_state for site in job.sites),
    )
    with display.panel():
        outcomes = run_job(command, job, display)
    for site, result in outcomes:
        heading = site if job.is_for_all else None
        display.turn_to(site)
        if isinstance(result, CrawlError | UsageError):
            say_error(result, heading)
        elif isinstance(result, Exception):  # a bug, which has stopped no other site
            raise result
        else:
            say_result(result, display, _state_flags(flags, site), heading)
        if does_crawl and isinstance(result, CrawlPaused):
            say(_how_to_continue(job, site, flags, display))
        if does_crawl and isinstance(result, PublishRefused):
            say(f"To do that without crawling again:\n  crawler finalize --force{_state_flags(flags, site)}", "yellow")
    raise typer.Exit(gravest(outcomes).exit_code)


def _state_flags(flags: Mapping[str, Any], site: str | None) -> str:
    """The flags that give another command the state of this site, or with None of the whole job."""
    values = {**flags, "site": site}
    return "".join(f" {flag_of(name)} {shlex.quote(values[name])}" for name in STATE if values[name])


def _how_to_continue(job: Job, site: str | None, flags: Mapping[str, Any], display: Display) -> str:
    progress = None if job.is_for_all else display.meter.progress
    counts = f"{progress.fetched:,} fetched, {progress.queued:,} queued. " if progress else ""
    givens = [job.common, *(given for name, given in job.sites if site in (None, name))]
    has_a_budget = any("budget" in given.values for given in givens)
    if has_a_budget or (site is None and job.is_for_all):  # `resume` knows no budget, and starts no site
        return counts + RUN_IT_AGAIN
    return f"{counts}The state is saved. To continue:\n  crawler resume{_state_flags(flags, site)}"
