"""The command that says where a job stands: as a table, as JSON, or as gauges in Prometheus's text format."""

import json
import math
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace
from enum import StrEnum
from typing import Annotated, Any

import typer

from crawler.api.state import Phase, open_job, status_of
from crawler.audit.site import JudgedCrawl
from crawler.cli.console import say_error, show
from crawler.cli.display import Display
from crawler.cli.flags import STATE, command, job_to_read, takes
from crawler.config.given import checked
from crawler.config.values import DURATION
from crawler.dates import past_seconds, to_seconds
from crawler.text import plural
from storage import runs
from storage.database import is_in_use

PANEL = "Look into a crawl"

_KILLED = 137  # as a shell reports `kill -9`


class StatusSyntax(StrEnum):
    TEXT = "text"
    JSON = "json"
    PROMETHEUS = "prometheus"


@command(PANEL, "crawler status --json", "crawler status --max-age 2d", "crawler status --format prometheus")
@takes(*STATE)
def status(
    form: Annotated[
        StatusSyntax, typer.Option("--format", case_sensitive=False, help="How to print.")
    ] = StatusSyntax.TEXT,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
    max_age: Annotated[
        str | None, typer.Option(metavar="TIME", help="Exit 1 unless a run published within this time.")
    ] = None,
    **flags: Any,
) -> None:
    """Show progress, counts and the last run, even while a crawl runs."""
    max_seconds = math.inf if max_age is None else checked("--max-age", DURATION, max_age)
    form = StatusSyntax.JSON if as_json else form
    job = job_to_read(flags)
    with open_job(replace(job, others=()), Display(job.common.options())) as (crawls, failures):
        sites = {name or site.crawl.site: _SiteStatus(site) for name, site in crawls.items()}
    if form is StatusSyntax.PROMETHEUS:
        show("\n".join(_metric_lines(sites, map(str, failures))))
    elif form is StatusSyntax.JSON:
        objects = [asdict(site.counts) | {"last_run": site.run and asdict(site.run)} for site in sites.values()]
        show(json.dumps(objects if job.is_for_all else objects[0]))
    else:
        show("\n\n".join("\n".join(site.table()) for site in sites.values()))
    for name, failure in failures.items():
        say_error(failure, name)
    overdue = {name: site for name, site in sites.items() if site.age > max_seconds}
    for name, site in overdue.items():
        message = f"No sitemap was published within {max_age}. The last run: {site.describe_last_run()}"
        say_error(message, name if job.is_for_all else None)
    is_told_by_a_gauge = form is StatusSyntax.PROMETHEUS and max_age is None
    raise typer.Exit(1 if overdue or (failures and not is_told_by_a_gauge) else 0)


class _SiteStatus:
    def __init__(self, site: JudgedCrawl) -> None:
        self.is_audit = site.crawl.is_audit
        self.counts = status_of(site.db, site.crawl, running=is_in_use(site.options.state_path))
        self.is_running = self.counts.state is Phase.RUNNING
        self.run = runs.last_run(site.db)
        now = time.time()
        # --fresh makes a crawl forget its last publication, but not its runs.
        published_at = past_seconds(site.crawl.published_at or runs.last_success_at(site.db), now)
        self.age = math.inf if published_at is None else now - published_at

    def table(self) -> Iterator[str]:
        values = asdict(self.counts) | {"last_run": self.describe_last_run()}
        if self.is_audit:
            values = {("indexable" if name == "listed" else name): value for name, value in values.items()}
            del values["published_at"], values["oldest_check_at"]
        for name, value in values.items():
            label = name.removesuffix("_at").replace("_", " ").capitalize()
            text = f"{value:,}" if isinstance(value, int) else value
            yield f"{label:<14}{text or 'never'}"

    def describe_last_run(self) -> str:
        if self.run is None:
            return "none is on record."
        began = f"{self.run.command} at {self.run.started_at}, {plural(self.run.requests, 'request')}"
        if self.run.exit is not None:
            return f"{began}, exit {self.run.exit}. {self.run.message}"
        return f"{began}, still running." if self.is_running else f"{began}, killed."

    def gauges(self) -> Iterator[tuple[str, str, int]]:
        """The name, help and value of each gauge that has a value."""
        counts = self.counts
        yield "listed_urls", "URLs in the published sitemap.", counts.listed
        yield "fetched_urls", "URLs that have been fetched.", counts.fetched
        yield "queued_urls", "URLs in the queue.", counts.queued
        yield "unchecked_urls", "URLs that wait for their first request.", counts.unchecked
        yield "failed_urls", "URLs that gave an error or no answer.", counts.failed
        yield "failing_urls", "URLs that failed temporarily.", counts.failing
        yield "running", "1 while a run is going.", int(self.is_running)
        if self.run and (self.run.exit is not None or not self.is_running):
            code = _KILLED if self.run.exit is None else self.run.exit
            yield "last_run_exit_code", f"How the last run ended; {_KILLED} if it was killed.", code
        if self.run:
            yield "last_run_requests", "Requests that the last run sent.", self.run.requests
        published = int(to_seconds(counts.published_at)) if counts.published_at else 0
        meaning = "When a run last published or confirmed the sitemap; 0 if none has."
        yield "last_publication_timestamp_seconds", meaning, published
        if counts.oldest_check_at:
            checked = int(to_seconds(counts.oldest_check_at))
            yield "oldest_check_timestamp_seconds", "The oldest check of a published page.", checked


def _metric_lines(sites: Mapping[str, _SiteStatus], unreadable: Iterable[str]) -> Iterator[str]:
    values: dict[tuple[str, str], dict[str, int]] = defaultdict(dict)  # by a gauge's name and help, and then by site
    for site in (*sites, *unreadable):
        values["state_readable", "1 if the site has a state that can be read."][site] = int(site in sites)
    for site, status in sites.items():
        for name, help, value in status.gauges():
            values[name, help][site] = value
    for (name, help), by_site in values.items():
        yield f"# HELP sitemap_crawl_{name} {help}"
        yield f"# TYPE sitemap_crawl_{name} gauge"
        for site, value in by_site.items():
            label = site.replace("\\", "\\\\").replace('"', '\\"')
            yield f'sitemap_crawl_{name}{{site="{label}"}} {value}'
