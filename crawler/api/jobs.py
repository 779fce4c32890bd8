"""Crawl, audit, resume and finalize, for each of a job's sites in turn."""

import threading
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack, closing
from functools import partial
from typing import NamedTuple

from crawler.api.kept import kept_url
from crawler.api.shares import Shares
from crawler.api.site_run import Command, SiteResult, SiteRun, output_key
from crawler.api.state import open_others
from crawler.config.given import Given
from crawler.config.job import Job, JobSite
from crawler.config.options import Options
from crawler.config.values import is_bucket
from crawler.errors import Interrupted, UsageError, exit_code_of
from crawler.events import Observer
from crawler.listing.alternates import SiteState
from crawler.publish.bucket import check_extra

_BY_GRAVITY = (1, 2, 4, 3, 5, 0)  # exit codes


class Outcome(NamedTuple):
    site: str | None  # if it has a table in the config file
    result: SiteResult | Exception

    @property
    def exit_code(self) -> int:
        if isinstance(self.result, Exception):
            return exit_code_of(self.result)
        return self.result.conclusion.exit_code


def gravest(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=lambda outcome: _BY_GRAVITY.index(outcome.exit_code))


def run_job(command: Command, job: Job, observer: Observer) -> list[Outcome]:
    """Raises UsageError if the job as a whole is wrong. One site's failure is only that site's outcome."""
    _check_job(command, job)
    runs = [SiteRun(command, site, observer) for site in job.sites]
    with ExitStack() as stack:
        for run in runs:
            stack.enter_context(closing(run))
        try:
            for run in runs:
                run.attempt(partial(run.open, _going(runs[: runs.index(run)])))
            unpicked = stack.enter_context(open_others(job, observer))
            if command is not Command.FINALIZE:
                _crawl(runs, job.common.options(), unpicked)
            _conclude(runs, unpicked)
            for run in runs:
                run.attempt(run.store)
        except (Interrupted, KeyboardInterrupt) as interruption:
            _stop(runs, interruption.exit_code if isinstance(interruption, Interrupted) else 130, observer)
            raise
    return [Outcome(run.name, result) for run in runs if (result := run.error or run.result)]


def _going(runs: Iterable[SiteRun]) -> list[SiteRun]:
    return [run for run in runs if not run.error and not run.result]


def _states(runs: Iterable[SiteRun]) -> list[SiteState]:
    return list(filter(None, (run.as_seen_by_others() for run in runs)))


def _crawl(runs: list[SiteRun], common: Options, unpicked: Sequence[SiteState]) -> None:
    def others_than(run: SiteRun) -> list[SiteState]:
        return [*_states(other for other in runs if other is not run), *unpicked]

    going = _going(runs)
    sizes = {run: run.size for run in going}
    shares = Shares(common, {run: run.options for run in going}, sizes)
    for run in going:
        began = time.monotonic()
        run.attempt(partial(run.crawl, Given(shares.limits_for(run)), others_than(run)))
        shares.end_turn(run, run.traffic.requests, time.monotonic() - began)
        if run is not going[-1] and run.options.rate:  # the next site may be on the same server
            threading.Event().wait(1 / run.options.rate)  # time.sleep fails under libfaketime
    for run in _going(going[:-1]):
        run.attempt(partial(run.fetch_alternates, others_than(run)))


def _conclude(runs: list[SiteRun], unpicked: Sequence[SiteState]) -> None:
    """The guard judges all sites first, as only an approved verdict may take an alternate out of another sitemap."""
    for run in _going(runs):
        run.attempt(run.ask_the_guard)
    sites = [*_states(runs), *unpicked]
    for run in _going(runs):
        run.attempt(partial(run.conclude, sites))


def _stop(runs: list[SiteRun], exit_code: int, observer: Observer) -> None:
    for run in _going(runs):
        run.end_record(exit_code, "Stopped.")
    for run in runs:
        error_before = run.error
        run.attempt(run.store)
        if run.error is not error_before:
            observer.warn(str(run.error))


def _check_job(command: Command, job: Job) -> None:
    for site in job.sites:
        options = site.given.options()
        for url in filter(is_bucket, [options.output, options.keep_state or ""]):
            check_extra(url)
    owners: dict[str, JobSite] = {}
    for site in (*job.sites, *job.others):
        options = site.given.options()
        places = {"db": str(options.state_path.resolve()), "keep-state": kept_url(options)}
        if command is Command.CRAWL or "output" in site.given.values:
            places["output"] = output_key(options)
        for key, place in places.items():
            if place and owners.setdefault(place, site) is not site:
                raise UsageError(
                    f"{owners[place].name} and {site.name} would share {place}. Give each [[site]] its own {key}."
                )
        if places["keep-state"] and places["keep-state"] == places.get("output"):
            raise UsageError(f"--output and --keep-state both name {places['output']}. Give each its own file.")
