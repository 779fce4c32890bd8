"""The commands that crawl, or write a sitemap from a crawl."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

import typer

from crawler.cli.console import say_error
from crawler.cli.display import Display
from crawler.cli.flags import STATE, command, job_of_stored_crawls, job_to_start, takes
from crawler.cli.signals import say_on_interrupt
from crawler.config.job import Command, Job
from crawler.config.options import AUDIT_DB, AUDIT_OPTIONS, CRAWL_OPTIONS, STORED_OPTIONS, Group, flag_of
from crawler.errors import CrawlError, CrawlPaused, PublishRefused, UsageError
from crawler.urls.scope import names_a_file

PANEL = "Crawl"
RUN_IT_AGAIN = "The state is saved, and the same command continues."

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
    _run_job(Command.CRAWL, job_to_start(flags, urls or (), CRAWL_OPTIONS), flags)


@command(
    PANEL,
    "crawler audit https://example.com/",
    "crawler audit https://example.com/sitemap.xml --entries-only",
    "crawler audit http://localhost:8000/ public/sitemap.xml --public-url https://example.com",
)
@takes(*AUDIT_OPTIONS, first_panel=True, db=AUDIT_DB)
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
@takes(*Group, but=("fresh",), **_NO_DEFAULTS)
def resume(**flags: Any) -> None:
    """Continue with the stored options, and retry pages that failed temporarily."""
    _run_job(Command.RESUME, job_of_stored_crawls(flags), flags)


@command(PANEL, "crawler finalize --gzip", "crawler finalize --include /blog/ -o blog.xml")
@takes(
    *STATE, "exclude", Group.LISTED, Group.OUTPUT, Group.GUARD, Group.MESSAGES, but=("ignore_content",), **_NO_DEFAULTS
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
    advice = _Advice(job, flags, display)
    does_crawl = command is not Command.FINALIZE
    say_on_interrupt(
        lambda: advice.how_to_continue(None if job.is_for_all else job.sites[0].name) if does_crawl else "",
        stores_state=any(site.given.options().keep_state for site in job.sites),
    )
    with display.panel():
        outcomes = run_job(command, job, display)
    for site, result in outcomes:
        heading = site if job.is_for_all else None
        display.turn_to(site)
        if isinstance(result, CrawlError | UsageError):
            say_error(advice.with_next_step(result, site) if does_crawl else result, heading)
        elif isinstance(result, Exception):  # a bug, which has stopped no other site
            raise result
        else:
            say_result(result, display, advice.state_flags(site), heading)
    raise typer.Exit(gravest(outcomes).exit_code)


@dataclass(frozen=True)
class _Advice:
    """Commands that can be copied. Each is for the named site, or with None for the whole job."""

    job: Job
    flags: Mapping[str, Any]
    display: Display

    def state_flags(self, site: str | None) -> str:
        values = {**self.flags, "site": site}
        return "".join(f" {flag_of(name)} {shlex.quote(values[name])}" for name in STATE if values[name])

    def how_to_continue(self, site: str | None) -> str:
        progress = None if self.job.is_for_all else self.display.meter.progress
        counts = f"{progress.fetched:,} fetched, {progress.queued:,} queued. " if progress else ""
        givens = [self.job.common, *(given for name, given in self.job.sites if site in (None, name))]
        has_a_budget = any("budget" in given.values for given in givens)
        if has_a_budget or (site is None and self.job.is_for_all):  # `resume` knows no budget, and starts no site
            return counts + RUN_IT_AGAIN
        return f"{counts}The state is saved. To continue:\n  crawler resume{self.state_flags(site)}"

    def with_next_step(self, error: CrawlError | UsageError, site: str | None) -> CrawlError | UsageError:
        if isinstance(error, CrawlPaused):
            return CrawlPaused(f"{error}\n{self.how_to_continue(site)}")
        if isinstance(error, PublishRefused):
            shortcut = f"To do that without crawling again:\n  crawler finalize --force{self.state_flags(site)}"
            return PublishRefused(f"{error}\n{shortcut}")
        return error
