"""Crawl, audit, resume and finalize."""

import importlib.util
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Generic

from crawler.api.runs import End, recorded
from crawler.api.state import Status, check_purpose, open_for_writing, state_errors, status_of
from crawler.audit.conclusion import Audit, conclude_audit
from crawler.config.given import Given
from crawler.config.options import AUDIT_DB, AUDIT_OPTIONS, CRAWL_OPTIONS, OPTIONS, Options
from crawler.config.stored import credential_names, to_stored
from crawler.crawling.plan import RunPlan, has_nothing_to_lose, plan_crawl, plan_resume
from crawler.crawling.run import carry_out, has_work
from crawler.errors import UsageError
from crawler.events import Observer
from crawler.net.settings import http_settings
from crawler.net.traffic import Traffic
from crawler.publish.names import check_output, output_path
from crawler.publish.parts import Format
from crawler.publish.publication import Publication, check_part_names, preview, publish
from crawler.urls.normalise import origin_of, without_credentials
from crawler.urls.scope import check_one_site, start_url
from storage.crawls import erase, load_crawl, save_crawl
from storage.database import Database, transaction, writing
from storage.records import Crawl


@dataclass(frozen=True)
class JobResult(Generic[End]):
    status: Status
    conclusion: End
    traffic: Traffic


@dataclass(frozen=True)
class _Purpose(Generic[End]):
    """All that differs between a crawl and an audit, once there is a plan."""

    command: str
    is_audit: bool
    conclude: Callable[[Database, Crawl, Options, Observer], End]


_TO_PUBLISH = _Purpose("crawl", False, publish)
_TO_AUDIT = _Purpose("audit", True, conclude_audit)


def crawl_site(given: Given, observer: Observer) -> JobResult[Publication]:
    """Starts, continues or refreshes, as the state file calls for."""
    start_urls, options = _job_from(given)
    check_one_site(given.urls)
    _check_paths_differ(options)
    return _start(_TO_PUBLISH, start_urls, options, observer)


def audit_site(given: Given, observer: Observer) -> JobResult[Audit]:
    start_urls, options = _job_from(given.over(Given({"db": AUDIT_DB})))
    return _start(_TO_AUDIT, start_urls, options, observer)


def resume(given: Given, observer: Observer) -> JobResult[Publication | Audit]:
    with open_for_writing(given.options().state_path, observer) as (db, stored, stored_options):
        _check_flags_fit(given, stored)
        options = given.for_site(stored.site).options(stored_options)
        plan = plan_resume(stored, options, given.values)
        purpose: _Purpose[Publication | Audit] = _TO_AUDIT if stored.is_audit else _TO_PUBLISH
        return _run(db, options, "resume", partial(_resume, db, purpose, plan, observer))


def finalize(given: Given, observer: Observer) -> JobResult[Publication]:
    with open_for_writing(given.options().state_path, observer) as (db, crawl, stored_options):
        check_purpose(crawl, stored_options, is_audit=False)
        options = given.options(stored_options)
        if _output_name(options) != _output_name(stored_options):  # it must not pass for what the site serves
            options = given.options(_less_what_a_preview_cannot_hold(stored_options, options.output))
            _check_output(options)
            return JobResult(status_of(db, crawl), preview(db, crawl, options, observer), Traffic())
        crawl = replace(crawl, finalize_options=to_stored(options))
        return _run(db, options, "finalize", lambda _: _finalize(db, crawl, options, observer))


def _job_from(given: Given) -> tuple[list[str], Options]:
    if not given.urls:
        raise UsageError("Give a URL to start from, or put one in crawler.toml as url.")
    start_urls = [without_credentials(url.strip()) for url in given.urls]
    return start_urls, given.for_site(origin_of(start_url(given.urls[0]))).options()


def _start(purpose: _Purpose[End], start_urls: list[str], options: Options, observer: Observer) -> JobResult[End]:
    if not options.state_path.exists():  # or else the run checks, so that an error is on record
        _check_before_crawling(options, is_audit=purpose.is_audit)
    with state_errors(), writing(options.state_path, observer.upgrading, create=True) as db:
        stored = load_crawl(db)
        if stored:
            check_purpose(stored, options, is_audit=purpose.is_audit)
        return _run(db, options, purpose.command, partial(_crawl, db, purpose, stored, start_urls, options, observer))


def _less_what_a_preview_cannot_hold(stored: Options, output: str) -> Options:
    if output == "-":
        return replace(stored, section=(), split_by=None, add_sitemap=(), news=None)
    return replace(stored, news=None) if Format(stored, Path(output)).is_text else stored


def _finalize(db: Database, crawl: Crawl, options: Options, observer: Observer) -> Publication:
    _check_output(options)
    return publish(db, crawl, options, observer)


def _crawl(
    db: Database,
    purpose: _Purpose[End],
    stored: Crawl | None,
    start_urls: list[str],
    options: Options,
    observer: Observer,
    traffic: Traffic,
) -> End:
    _check_before_crawling(options, is_audit=purpose.is_audit)
    check_part_names(db, options)
    plan = plan_crawl(stored, start_urls, options, is_audit=purpose.is_audit)
    if stored is None or has_nothing_to_lose(stored):
        with transaction(db):
            erase(db)
            save_crawl(db, plan.wanted)  # so that `resume` works from the first moment
    _note_changes(plan, observer)
    return purpose.conclude(db, carry_out(db, plan, traffic, observer), options, observer)


def _resume(db: Database, purpose: _Purpose[End], plan: RunPlan, observer: Observer, traffic: Traffic) -> End:
    _check_credentials(plan.before, plan.options)
    _check_before_crawling(plan.options, is_audit=purpose.is_audit)
    check_part_names(db, plan.options)
    _note_changes(plan, observer)
    if has_work(db, plan):
        crawl = carry_out(db, plan, traffic, observer)
    else:
        crawl = plan.wanted.without_counts()
        save_crawl(db, crawl)
    return purpose.conclude(db, crawl, plan.options, observer)


def _run(db: Database, options: Options, command: str, job: Callable[[Traffic], End]) -> JobResult[End]:
    traffic = Traffic()
    conclusion = recorded(db, options.state_path, command, traffic, partial(job, traffic))
    return JobResult(status_of(db, conclusion.crawl), conclusion, traffic)


def _output_name(options: Options) -> str | None:
    """The same with and without --gzip."""
    path = output_path(options)
    return str(path.resolve()).removesuffix(".gz") if path else None


def _note_changes(plan: RunPlan, observer: Observer) -> None:
    if changes := plan.describe_changes():
        observer.note(changes)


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
