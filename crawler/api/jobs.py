"""Crawl, resume and finalize."""

import importlib.util
import time
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from crawler.api.state import Status, open_for_writing, state_errors, status_of
from crawler.config.given import Given
from crawler.config.model import Effect
from crawler.config.options import Options
from crawler.config.stored import credential_names, describe_changes, effect_of_change, to_stored
from crawler.crawling.loader import load_options
from crawler.crawling.rules import reading_checksum, usable, walk_checksum
from crawler.crawling.run import finish_crawl, has_work, robots_or_pause
from crawler.crawling.session import Session, open_session
from crawler.crawling.sources import seed_paths
from crawler.crawling.start import ResolvedStart, resolve_start
from crawler.dates import format_time
from crawler.errors import CrawlFailed, UsageError
from crawler.events import Observer
from crawler.listing.publish import Publication, publish
from crawler.listing.verdicts import Verdicts
from crawler.net.settings import http_settings
from crawler.reasons import PAGE
from crawler.sitemaps.writer import check_output, output_path
from crawler.urls.credentials import without_credentials
from crawler.urls.normalise import are_twins, may_lead_to, origin_of, split
from crawler.urls.start import check_one_site, start_url
from storage import queries
from storage.crawls import erase, load_crawl, replace_seeds, save_crawl
from storage.database import Database, transaction, writing
from storage.records import Crawl, Page


@dataclass(frozen=True)
class Run:
    """What applies to one run and is never stored."""

    db: Path
    observer: Observer
    fresh: bool
    force: bool
    time_limit: float | None


@dataclass(frozen=True)
class JobResult:
    status: Status
    publication: Publication


def _run_of(options: Options, observer: Observer) -> Run:
    return Run(options.state_path, observer, options.fresh, options.force, options.time_limit)


def secrets_of(options: Options) -> list[str]:
    return credential_names(to_stored(options))


def crawl_site(given: Given, observer: Observer) -> JobResult:
    """Starts, continues or refreshes, as the state file calls for."""
    if not given.urls:
        raise UsageError("Give a URL to start from, or put one in crawler.toml as url.")
    check_one_site(given.urls)
    options = given.options()
    run = _run_of(options, observer)
    _check(options, run)
    typed = [without_credentials(url.strip()) for url in given.urls]
    new = Crawl(origin_of(start_url(typed[0])), typed, to_stored(options), secrets_of(options))
    with state_errors(), writing(run.db, create=True) as db:
        stored = load_crawl(db)
        if stored is None or _has_nothing_to_lose(stored):
            with transaction(db):
                erase(db)
                save_crawl(db, new)  # so that `resume` works from the first moment
            return _advance(db, new, new, options, run, begins=True)
        if run.fresh:
            return _advance(db, stored, new, options, run, begins=True)
        if not may_lead_to(new.site, stored.site):
            raise _holds_another_site(run, stored)
        _note_differences(stored, new, options, run)
        return _advance(db, stored, new, options, run, begins=stored.finished)


def resume(given: Given, observer: Observer) -> JobResult:
    with open_for_writing(given.options().state_path, observer) as (db, crawl, options):
        options = given.options(options)
        run = _run_of(options, observer)
        if missing := [name for name in crawl.secrets if name not in secrets_of(options)]:
            raise UsageError(f"This crawl used credentials, which are never stored. Pass again: {', '.join(missing)}.")
        _check(options, run)
        wanted = replace(crawl, options=to_stored(options), secrets=secrets_of(options))
        _note_differences(crawl, wanted, options, run)
        if has_work(db, wanted, options):
            return _advance(
                db, crawl, wanted, options, run, begins=not crawl.starts, needs_cluster="cluster" in given.values
            )
        save_crawl(db, wanted)
        return _publish(db, wanted, options, run)


def finalize(given: Given, observer: Observer) -> JobResult:
    with open_for_writing(given.options().state_path, observer) as (db, crawl, stored):
        options = given.options(stored)
        run = _run_of(options, observer)
        _check_output(options, run)
        # Any other output is a preview or an extract, and must not pass for what the site serves.
        target, usual = (
            str(path and path.resolve()).removesuffix(".gz") for path in map(output_path, (options, stored))
        )
        return _publish(db, crawl, options, run, official=target == usual)


def _advance(
    db: Database, stored: Crawl, wanted: Crawl, options: Options, run: Run, *, begins: bool, needs_cluster: bool = True
) -> JobResult:
    """Takes the `stored` crawl to its end with the start URLs and options of `wanted`, and publishes.

    A run that `begins` a crawl or a refresh changes nothing that is stored until the start page has answered.
    """
    try:
        with open_session(options, run.observer, requires_cluster=needs_cluster) as session:
            if begins or stored.typed != wanted.typed or (options.no_parent and not stored.options["no_parent"]):
                landing = _find_site(db, stored, wanted.typed, options, run, session)
            else:
                robots = robots_or_pause(stored.site, options, session)
                landing = ResolvedStart(stored.site, robots, stored.starts, stored.roots)
            with transaction(db):
                if run.fresh:
                    erase(db)
                    stored = wanted
                crawl = _for_this_run(stored, wanted, options, landing, begins)
                save_crawl(db, crawl)
                if begins or stored.options["from_sitemap"] != wanted.options["from_sitemap"]:
                    source, scope = options.from_sitemap, options.scope(landing.site)
                    replace_seeds(db, seed_paths(source, scope, session.sender, run.observer) if source else ())
            verb = "Continuing" if not begins else "Refreshing" if stored.finished else "Crawling"
            run.observer.note(f"{verb} {crawl.site}{crawl.starts[0]}")
            crawl = finish_crawl(
                db, crawl, options, session, landing, run.observer, lambda done: Verdicts(db, done, options).listed
            )
    except (CrawlFailed, UsageError):
        if (saved := load_crawl(db)) and not saved.starts:
            erase(db)  # a mistyped URL must not block the corrected command
        raise
    return _publish(db, crawl, options, run)


def _find_site(
    db: Database, stored: Crawl, typed: list[str], options: Options, run: Run, session: Session
) -> ResolvedStart:
    if run.fresh or not stored.starts:
        return resolve_start(typed, options, session, lambda url: None)
    if stored.site.startswith("https:"):  # one dropped connection must not take it, and its credentials, down to http
        typed = list(map(start_url, typed))
    landing = resolve_start(typed, options, session, partial(_stored_page, db, stored, options))
    if not are_twins(landing.site, stored.site):
        raise _holds_another_site(run, stored)
    return landing


def _for_this_run(stored: Crawl, wanted: Crawl, options: Options, landing: ResolvedStart, begins: bool) -> Crawl:
    crawl = replace(stored, typed=wanted.typed, options=wanted.options, secrets=wanted.secrets, run=stored.run + 1)
    crawl = replace(crawl, site=landing.site, starts=landing.paths, roots=landing.root_folders)
    if begins:
        crawl = replace(crawl, first_run=crawl.run, finished=False, started_at=format_time(time.time()))
    return replace(crawl, walk_rules=None) if begins or crawl.walk_rules != walk_checksum(crawl, options) else crawl


def _publish(db: Database, crawl: Crawl, options: Options, run: Run, *, official: bool = True) -> JobResult:
    publication = publish(db, crawl, options, run.observer, force=run.force, official=official)
    return JobResult(status_of(db, load_crawl(db) or crawl), publication)


def _stored_page(db: Database, crawl: Crawl, options: Options, url: str) -> Page | None:
    site, path = split(url)
    found = queries.by_path(db, path) if site == crawl.site else None
    page = (
        usable(found[1], load_options(options, site), reading_checksum(options, secrets_of(options))) if found else None
    )
    return page if page and page.outcome == PAGE else None


def _has_nothing_to_lose(crawl: Crawl) -> bool:
    return not crawl.starts or (crawl.finished and crawl.listed == 0 and not crawl.published_at)


def _holds_another_site(run: Run, stored: Crawl) -> CrawlFailed:
    return CrawlFailed(
        f"{run.db} holds a crawl of {stored.site}. Name another file with --db, or discard it with --fresh."
    )


def _note_differences(stored: Crawl, wanted: Crawl, options: Options, run: Run) -> None:
    before = {"credentials": wanted.options["credentials"]} | stored.options
    changed = describe_changes(before, wanted.options)
    if stored.typed != wanted.typed:
        changed.append(f"the start is {' '.join(wanted.typed)} (was {' '.join(stored.typed)})")
    if changed:
        again = effect_of_change(before, wanted.options) is Effect.REFETCH
        run.observer.note(f"Unlike the stored crawl: {'; '.join(changed)}.{' So every page is fetched anew.' * again}")


def _check(options: Options, run: Run) -> None:
    """Finds what can be found wrong before any request."""
    _check_output(options, run)
    http_settings(options)
    # With a cluster, pages are rendered on the workers.
    needs = (
        ("render", "playwright", options.render and not options.cluster),
        ("cluster", "distributed", options.cluster),
    )
    for extra, package, needed in needs:
        if needed and not importlib.util.find_spec(package):
            raise UsageError(
                f"--{extra} needs the {extra} extra. From a checkout of sitemap-crawl: pip install '.[{extra}]'; "
                f"with pipx: pipx inject sitemap-crawl {package}"
            )


def _check_output(options: Options, run: Run) -> None:
    check_output(options)
    if (path := output_path(options)) and path.resolve() == run.db.resolve():
        raise UsageError(f"--output and --db both name {path}. Give each its own file.")
