"""Crawl, audit, resume and finalize, for each of a job's sites in turn."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing
from functools import partial
from itertools import permutations
from typing import NamedTuple

from crawler.api.kept import kept_url
from crawler.api.shares import Shares
from crawler.api.site_run import SiteResult, SiteRun, output_key
from crawler.api.state import open_others
from crawler.config.given import Given
from crawler.config.job import Command, Job, JobSite
from crawler.config.options import Options
from crawler.crawling.run import AlternatePaths
from crawler.errors import Interrupted, UsageError, exit_code_of
from crawler.events import Observer
from crawler.listing.alternates import SiteState, paths_named_by
from crawler.publish.names import section_of
from crawler.urls.scope import Scope

_BY_GRAVITY = (1, 2, 4, 3, 5, 0)  # exit codes


class SiteOutcome(NamedTuple):
    site: str | None  # if it has a table in the config file
    result: SiteResult | Exception

    @property
    def exit_code(self) -> int:
        if isinstance(self.result, Exception):
            return exit_code_of(self.result)
        return self.result.conclusion.exit_code


def gravest(outcomes: Iterable[SiteOutcome]) -> SiteOutcome:
    return min(outcomes, key=lambda outcome: _BY_GRAVITY.index(outcome.exit_code))


def run_job(command: Command, job: Job, observer: Observer) -> list[SiteOutcome]:
    """Raises UsageError if the job as a whole is wrong. One site's failure is only that site's outcome."""
    _check_job(command, job)
    with ExitStack() as stack:
        runs = [stack.enter_context(closing(SiteRun(command, site, observer))) for site in job.sites]
        try:
            for turn, run in enumerate(runs):
                run.attempt(run.open, _going(runs[:turn]))
            unopened = [JobSite(run.name, Given({"db": run.options.db})) for run in runs if not run.is_open]
            others = partial(open_others, [*job.others, *unopened], observer)
            if command is not Command.FINALIZE:
                _crawl(runs, job.common.options(), others)
            with others() as unpicked:
                # The guard judges all first, as only an approved verdict may take an alternate out of another sitemap.
                for run in _going(runs):
                    run.attempt(run.ask_the_guard)
                sites = [*_states(runs), *unpicked]
                for run in _going(runs):
                    run.attempt(run.conclude, sites)
            for run in runs:
                run.attempt(run.store)
        except (Interrupted, KeyboardInterrupt) as interruption:
            _stop(runs, interruption.exit_code if isinstance(interruption, Interrupted) else 130, observer)
            raise
    return [SiteOutcome(run.name, result) for run in runs if (result := run.error or run.result)]


def _going(runs: Iterable[SiteRun]) -> list[SiteRun]:
    return [run for run in runs if not run.error and not run.result]


def _states(runs: Iterable[SiteRun]) -> list[SiteState]:
    return list(filter(None, (run.as_seen_by_others() for run in runs)))


def _crawl(runs: list[SiteRun], common: Options, others: Callable[[], AbstractContextManager[list[SiteState]]]) -> None:
    """A site gets a second turn if the later ones have named more of its pages, or have left it some of the budget."""

    def named_on(run: SiteRun, scope: Scope) -> Iterator[str]:
        with others() as unpicked:  # not for long, as a reader keeps another run's log from being emptied
            yield from paths_named_by([*_states(other for other in runs if other is not run), *unpicked], scope)

    def take_turn(run: SiteRun, step: Callable[[Given, AlternatePaths], None], later: list[SiteRun]) -> None:
        began, requests_before = time.monotonic(), run.traffic.requests
        run.attempt(step, shares.limits_for(run, later), partial(named_on, run))
        requests = run.traffic.requests - requests_before
        shares.end_turn(run, requests, time.monotonic() - began)
        if requests and run.options.rate and len(runs) > 1:  # the next site may be on the same server
            threading.Event().wait(1 / run.options.rate)  # time.sleep fails under libfaketime

    going = _going(runs)
    shares = Shares(common, going)
    is_half_done = any(run.state.stored and not run.state.stored.finished for run in going)
    for turn, run in enumerate(going, 1):
        take_turn(run, partial(run.crawl, job_is_half_done=is_half_done), going[turn:])
    going = _going(going[:-1])
    for turn, run in enumerate(going, 1):
        if shares.allows_another_turn(run):
            take_turn(run, run.crawl_on, [later for later in going[turn:] if later.was_cut_short])


def _stop(runs: list[SiteRun], exit_code: int, observer: Observer) -> None:
    for run in _going(runs):
        run.end_record(exit_code, "Stopped.")
    for run in runs:
        if error := run.attempt(run.store):
            observer.warn(str(error))


def _check_job(command: Command, job: Job) -> None:
    owners: dict[str, JobSite] = {}
    outputs = []
    for site in (*job.sites, *job.others):
        options = site.given.options()
        places = {"db": str(options.state_path.resolve()), "keep-state": kept_url(options)}
        if command is Command.CRAWL or "output" in site.given.values:
            places["output"] = output = output_key(options)
            outputs.append(output)
        for key, place in places.items():
            if place and owners.setdefault(place, site) is not site:
                raise UsageError(
                    f"{owners[place].name} and {site.name} would share {place}. Give each [[site]] its own {key}."
                )
        if places["keep-state"] and places["keep-state"] == places.get("output"):
            raise UsageError(f"--output and --keep-state both name {places['output']}. Give each its own file.")
    for output, other in permutations(outputs, 2):
        if section_of(output, other) is not None:
            raise UsageError(f"The output {other} has the name of a part of {output}. Rename it.")
