"""Crawl, audit, resume and finalize."""

import importlib.util
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Generic, TypeVar

from crawler.api.state import Status, check_purpose, open_for_writing, state_errors, status_of
from crawler.audit.conclusion import Audit, conclude_audit
from crawler.config.given import Given
from crawler.config.options import AUDIT_DB, AUDIT_OPTIONS, CRAWL_OPTIONS, OPTIONS, Options
from crawler.config.stored import credential_names, to_stored
from crawler.crawling.plan import RunPlan, plan_crawl, plan_resume
from crawler.crawling.run import carry_out
from crawler.dates import format_time
from crawler.errors import CrawlError, Interrupted, UsageError, shortages_explained
from crawler.events import Finds, Observer
from crawler.net.pace import Traffic
from crawler.net.settings import http_settings
from crawler.publish.names import check_output, output_path
from crawler.publish.parts import Format
from crawler.publish.publication import Publication, check_part_names, preview, publish
from crawler.text import printable
from crawler.urls.normalise import origin_of, without_credentials
from crawler.urls.scope import check_one_site, start_url
from storage import runs
from storage.database import writing
from storage.errors import explained
from storage.records import Crawl
from storage.state import State

_AFTER_A_SHORTAGE = "the state is saved, so raise the limit, or run `crawler resume` with fewer --workers"

End = TypeVar("End", bound=Publication | Audit, covariant=True)
Conclude = Callable[[State, Options, Observer], End]


@dataclass(frozen=True)
class JobResult(Generic[End]):
    status: Status
    conclusion: End
    traffic: Traffic
    finds: Finds | None = None  # if it was a partial crawl


def crawl_site(given: Given, observer: Observer) -> JobResult[Publication]:
    """Starts, continues or refreshes, as the state file calls for."""
    start_urls, options = _job_from(given)
    check_one_site(given.urls)
    _check_paths_differ(options)
    return _start(start_urls, options, publish, observer, is_audit=False)


def audit_site(given: Given, observer: Observer) -> JobResult[Audit]:
    start_urls, options = _job_from(given.over(Given({"db": AUDIT_DB})))
    return _start(start_urls, options, conclude_audit, observer, is_audit=True)


def resume(given: Given, observer: Observer) -> JobResult[Publication | Audit]:
    def job(traffic: Traffic, finds: Finds) -> Publication | Audit:
        _check_credentials(stored, options)
        _crawl(state, plan_resume(stored, options, given.values), traffic, finds, observer)
        return conclude_audit(state, options, observer) if stored.is_audit else publish(state, options, observer)

    with open_for_writing(given.options().state_path, observer) as (state, stored_options):
        stored = state.crawl
        _check_flags_fit(given, stored)
        options = given.for_site(stored.site).options(stored_options)
        return _recorded(state, options, "resume", job)


def finalize(given: Given, observer: Observer) -> JobResult[Publication]:
    def job(_traffic: Traffic, _finds: Finds) -> Publication:
        _check_output(options)
        return publish(state, options, observer, finalize_options=to_stored(options))

    with open_for_writing(given.options().state_path, observer) as (state, stored_options):
        check_purpose(state.crawl, stored_options, is_audit=False)
        options = given.options(stored_options)
        if _output_name(options) == _output_name(stored_options):
            return _recorded(state, options, "finalize", job)
        # A sitemap at another path must not pass for what the site serves.
        options = given.options(_less_what_a_preview_cannot_hold(stored_options, options.output))
        _check_output(options)
        return JobResult(status_of(state.db, state.crawl), preview(state, options, observer), Traffic())


def _job_from(given: Given) -> tuple[list[str], Options]:
    if not given.urls:
        raise UsageError("Give a URL to start from, or put one in crawler.toml as url.")
    start_urls = [without_credentials(url.strip()) for url in given.urls]
    return start_urls, given.for_site(origin_of(start_url(given.urls[0]))).options()


def _start(
    start_urls: list[str], options: Options, conclude: Conclude[End], observer: Observer, *, is_audit: bool
) -> JobResult[End]:
    def job(traffic: Traffic, finds: Finds) -> End:
        _crawl(state, plan_crawl(state.stored, start_urls, options, is_audit=is_audit), traffic, finds, observer)
        return conclude(state, options, observer)

    if not options.state_path.exists():  # or else the run checks, so that an error is on record
        _check_before_crawling(options, is_audit=is_audit)
    with state_errors(), writing(options.state_path, observer.upgrading, create=True) as db:
        state = State(db)
        if state.stored:
            check_purpose(state.stored, options, is_audit=is_audit)
        return _recorded(state, options, "audit" if is_audit else "crawl", job)


def _crawl(state: State, plan: RunPlan, traffic: Traffic, finds: Finds, observer: Observer) -> None:
    _check_before_crawling(plan.options, is_audit=plan.wanted.is_audit)
    check_part_names(state.db, plan.options)
    if changes := plan.describe_changes():
        observer.note(changes)
    carry_out(state, plan, traffic, finds, observer)


def _recorded(state: State, options: Options, command: str, job: Callable[[Traffic, Finds], End]) -> JobResult[End]:
    """Keeps the record of the run in the state file, however it ends."""

    def end(exit_code: int, message: str) -> None:
        now = format_time(time.time())
        runs.end_run(state.db, exit_code, printable(message), now, traffic.requests, traffic.refused_requests)

    traffic = Traffic()
    finds = Finds()
    runs.begin_run(state.db, command, format_time(time.time()))
    try:
        with shortages_explained(_AFTER_A_SHORTAGE), state_errors(), explained(options.state_path, files=False):
            conclusion = job(traffic, finds)
    except (CrawlError, UsageError) as error:
        end(error.exit_code, str(error))
        raise
    except (Interrupted, KeyboardInterrupt) as interruption:
        end(interruption.exit_code if isinstance(interruption, Interrupted) else 130, "Stopped.")
        raise
    except Exception as error:
        end(1, repr(error))
        raise
    end(conclusion.exit_code, conclusion.message)
    return JobResult(
        status_of(state.db, state.crawl),
        conclusion,
        traffic,
        finds if state.crawl.is_partial and traffic.requests else None,
    )


def _less_what_a_preview_cannot_hold(stored: Options, output: str) -> Options:
    if output == "-":
        return replace(stored, section=(), split_by=None, add_sitemap=(), news=None)
    return replace(stored, news=None) if Format(stored, Path(output)).is_text else stored


def _output_name(options: Options) -> str | None:
    """The same with and without --gzip."""
    path = output_path(options)
    return str(path.resolve()).removesuffix(".gz") if path else None


def _check_credentials(stored: Crawl, options: Options) -> None:
    given = credential_names(to_stored(options))
    if missing := [name for name in credential_names(stored.options) if name not in given]:
        raise UsageError(f"This crawl used credentials, which are never stored. Pass again: {', '.join(missing)}.")


def _check_flags_fit(given: Given, stored: Crawl) -> None:
    """`resume` takes the flags of both a crawl and an audit."""
    for name in given.values:
        if name not in (AUDIT_OPTIONS if stored.is_audit else CRAWL_OPTIONS):
            job = "an audit, which writes no sitemap" if stored.is_audit else "a crawl"
            raise UsageError(f"{OPTIONS[name].flag} has no meaning for {job}. Leave it out.")


def _check_before_crawling(options: Options, *, is_audit: bool) -> None:
    """Finds what can be found wrong before any request."""
    if not is_audit:
        _check_output(options)
    http_settings(options)
    if options.cluster:  # whose workers do any rendering
        _check_extra("cluster", "distributed")
    elif options.render:
        _check_extra("render", "playwright")


def _check_extra(extra: str, package: str) -> None:
    if not importlib.util.find_spec(package):
        raise UsageError(
            f"--{extra} needs the {extra} extra. From a checkout of sitemap-crawl: pip install '.[{extra}]'; "
            f"with pipx: pipx inject sitemap-crawl {package}"
        )


def _check_output(options: Options) -> None:
    check_output(options, has_news=bool(options.news))
    _check_paths_differ(options)


def _check_paths_differ(options: Options) -> None:
    path = output_path(options)
    if path and path.resolve() == options.state_path.resolve():
        raise UsageError(f"--output and --db both name {path}. Give each its own file.")
