"""Opening a stored crawl, and what can be said of it at a glance."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from crawler.api.kept import kept_state
from crawler.audit.site import JudgedCrawl
from crawler.config.given import Given
from crawler.config.job import Job, JobSite
from crawler.config.options import AUDIT_DB, Options
from crawler.config.stored import from_stored
from crawler.dates import format_time
from crawler.errors import CrawlError, CrawlFailed, CrawlPaused, StateInUse, UsageError
from crawler.events import Observer
from crawler.listing.alternates import SiteState
from storage import listings, queries, runs
from storage.database import Database, is_in_use, reading, writing
from storage.errors import StateBusy, StateError
from storage.records import VISITED, Crawl, UrlState
from storage.state import State, load_crawl

JobView = tuple[dict[str | None, JudgedCrawl], dict[str | None, CrawlError]]  # what opened and what did not, by site


class Phase(StrEnum):
    RUNNING = "running"
    PAUSED = "paused"
    FINISHED = "finished"


@dataclass(frozen=True)
class Status:
    """A crawl's counts. `failed` includes broken links; `failing` is those of them that may pass."""

    site: str
    state: Phase
    fetched: int
    queued: int
    listed: int
    failed: int
    failing: int
    started_at: str | None
    published_at: str | None
    unchecked: int  # URLs that wait for their first request
    oldest_check_at: str | None  # of a published page


@contextmanager
def state_errors() -> Iterator[None]:
    try:
        yield
    except StateBusy as error:
        raise StateInUse(str(error)) from error
    except StateError as error:
        raise CrawlFailed(str(error)) from error


@contextmanager
def open_for_reading(path: Path, observer: Observer) -> Iterator[tuple[Database, Crawl, Options]]:
    """With the options that the sitemap was published under, so that every answer agrees with it."""
    with state_errors(), reading(path, observer.upgrading) as db:
        crawl = _existing(load_crawl(db), path)
        yield db, crawl, from_stored(crawl.finalize_options or crawl.options, path)


@contextmanager
def open_job(job: Job, observer: Observer) -> Iterator[JobView]:
    """Opens each site's state for reading. A failure is raised only if the job is for one site."""
    picked = [site.name for site in job.sites]
    opened, failures = {}, {}
    with ExitStack() as stack:
        for name, given in (*job.sites, *job.others):
            options = given.options()
            try:
                _fetch_for_reading(options, observer)
                opened[name] = stack.enter_context(open_for_reading(options.state_path, observer))
            except CrawlError as error:
                if name in picked:
                    failures[name] = error
        if failures and not job.is_for_all:
            raise next(iter(failures.values()))
        sites = [SiteState(*stored) for stored in opened.values()]
        yield {name: JudgedCrawl(*opened[name], sites) for name in picked if name in opened}, failures


@contextmanager
def open_others(sites: list[JobSite], observer: Observer) -> Iterator[list[SiteState]]:
    """Sites that the command does not work on. The alternates on one that cannot be opened are counted as unchecked."""
    with open_job(Job(sites, Given(), is_for_all=True), observer) as (crawls, _):
        yield [SiteState(site.db, site.crawl, site.options) for site in crawls.values()]


def _fetch_for_reading(options: Options, observer: Observer) -> None:
    """A reader may lack the credentials, or the right to write here, and still be served by the file on disk."""
    kept = kept_state(options, observer)
    if kept is None or is_in_use(options.state_path):
        return
    try:
        with state_errors():
            kept.fetch()
    except (CrawlError, UsageError) as error:
        if not options.state_path.exists():
            raise
        observer.warn(f"{error} This answer is from {options.state_path}.")


@contextmanager
def open_for_writing(path: Path, observer: Observer) -> Iterator[tuple[State, Options]]:
    if path == Options().state_path and not path.exists() and Path(AUDIT_DB).exists():
        raise CrawlFailed(f"There is no crawl at {path}. For the audit in this folder, add --db {AUDIT_DB}.")
    with state_errors(), writing(path, observer.upgrading) as db:
        state = State(db)
        yield state, from_stored(_existing(state.stored, path).options, path)


def check_purpose(stored: Crawl, options: Options, *, is_audit: bool) -> None:
    """Keeps a crawl's state and an audit's apart, even under --fresh, as a slip would cost a crawl's dates."""
    _existing(stored, options.state_path)
    if stored.is_audit and not is_audit:
        raise CrawlFailed(f"{options.state_path} holds an audit, which never publishes. Name another file with --db.")
    if is_audit and not stored.is_audit:
        raise CrawlFailed(f"{options.state_path} holds a crawl, and an audit needs a file of its own. Change --db.")


def _existing(crawl: Crawl | None, path: Path) -> Crawl:
    if crawl is None:
        raise CrawlFailed(f"{path} holds no crawl yet. Start one with `crawler crawl URL`.")
    if crawl.checks_a_move:
        raise CrawlFailed(f"{path} holds a check of a move. To continue that, run the same `crawler redirects` again.")
    return crawl


def status_of(db: Database, crawl: Crawl, *, running: bool = False) -> Status:
    counts = queries.count_states(db, crawl.walk)
    run = runs.last_run(db)
    waits_to_catch_up = not crawl.published_at and run is not None and run.exit == CrawlPaused.exit_code
    phase = Phase.FINISHED if crawl.finished and not waits_to_catch_up else Phase.PAUSED
    listable = counts[UrlState.LISTABLE] if crawl.listed is None else crawl.listed
    oldest_check = listings.oldest_check(db)
    return Status(
        site=crawl.site,
        state=Phase.RUNNING if running else phase,
        fetched=sum(counts[state] for state in VISITED),
        queued=counts[UrlState.QUEUED] + queries.count_held(db),
        listed=listings.count_published(db) if crawl.published_at else listable,
        failed=counts[UrlState.FAILED],
        failing=sum(queries.count_failing(db, crawl.walk).values()),
        started_at=crawl.started_at,
        published_at=crawl.published_at,
        unchecked=queries.count_unchecked(db, crawl.walk),
        oldest_check_at=None if oldest_check is None else format_time(oldest_check),
    )
