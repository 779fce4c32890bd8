"""One pass of the claim, submit, record loop. Only this thread touches the database."""

import queue
import shlex
import time
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from enum import Enum, auto
from functools import partial

from crawler.config.options import Options
from crawler.crawling.fetcher import Fetcher
from crawler.crawling.loader import FetchResult, load_options
from crawler.crawling.queue_watch import SAMPLE_SIZE, QueueWatch
from crawler.crawling.recorder import Recorder
from crawler.crawling.reuse import ReusePolicy, find_option_set, followed_ids
from crawler.crawling.url_filter import UrlFilter
from crawler.events import Observer, Progress
from storage import queries
from storage.crawls import add_option_set, save_crawl
from storage.database import LOG_BYTES, Database, log_size, transaction
from storage.frontier import Frontier
from storage.records import VISITED, Crawl, Page, Url, UrlState

COMMIT_SECONDS = 0.2
SAMPLE_EVERY = 1000


class Stop(Enum):
    """Why a pass ended."""

    QUEUE_EMPTY = auto()
    ENOUGH_PAGES = auto()
    ROBOTS_EXPIRED = auto()


@dataclass(frozen=True)
class PassLimits:
    max_listable: float
    robots_expire_at: float  # by the monotonic clock


@dataclass(frozen=True)
class PassResult:
    stop: Stop
    listable: int
    needs_new_walk: bool


class Scheduler:
    def __init__(
        self, db: Database, crawl: Crawl, options: Options, url_filter: UrlFilter, fetcher: Fetcher, observer: Observer
    ) -> None:
        self._db = db
        self._crawl = crawl
        self._workers = options.workers
        self._url_filter = url_filter
        self._fetcher = fetcher
        self._observer = observer
        recent_after = int(time.time() - options.recheck_after) if options.recheck_after else None
        self._reuse = _reuse_policy(db, crawl, options, recent_after)
        self._frontier = Frontier(db, crawl.walk, url_filter.first_state, recent_after)
        self._recorder = Recorder(db, crawl, options, self._frontier, url_filter, self._reuse)
        self._counts = self._frontier.counts
        self._in_flight: dict[int, tuple[Url, Page | None]] = {}
        self._done: queue.SimpleQueue[tuple[int, Future[FetchResult]]] = queue.SimpleQueue()
        self._needs_new_walk = False
        self._queue_watch = QueueWatch()
        self._recorded_since_sample = 0
        self._warnings: set[str] = set()

    def begin_walk(self) -> None:
        self._frontier.begin(self._crawl.start_paths)

    def run(self, fetched: dict[str, FetchResult], limits: PassLimits) -> PassResult:
        """`fetched` holds results that need no request, by path. Raises whatever stopped a worker."""
        pool = ThreadPoolExecutor(self._workers, "fetch")
        try:
            stop = None
            while stop is None:
                self._fetcher.raise_if_stopped()  # a worker that hangs in a connect cannot say so
                with transaction(self._db):
                    stop = self._work_until(time.monotonic() + COMMIT_SECONDS, pool, fetched, limits)
                self._report_progress(limits)
                self._warn_of_trouble()
        finally:
            pool.shutdown(wait=False, cancel_futures=True)
        return PassResult(stop, self._counts[UrlState.LISTABLE], self._needs_new_walk)

    def _work_until(
        self, commit_at: float, pool: ThreadPoolExecutor, fetched: dict[str, FetchResult], limits: PassLimits
    ) -> Stop | None:
        """Returns None if there is more to do."""
        while time.monotonic() < commit_at:
            limit = self._limit_reached(limits)
            claimed = [] if limit else self._claim()
            for url, previous in claimed:
                self._dispatch(url, previous, pool, fetched)
            if self._in_flight:
                self._collect(wait=not claimed or len(self._in_flight) > self._workers)
            elif not claimed:
                return limit or Stop.QUEUE_EMPTY
        return None

    def _limit_reached(self, limits: PassLimits) -> Stop | None:
        if time.monotonic() >= limits.robots_expire_at:
            return Stop.ROBOTS_EXPIRED
        if self._counts[UrlState.LISTABLE] >= limits.max_listable and self._counts[UrlState.QUEUED]:
            return Stop.ENOUGH_PAGES
        return None

    def _claim(self) -> list[tuple[Url, Page | None]]:
        """Keeps a short line of work before the pool, so that no worker waits for this thread."""
        in_flight = len(self._in_flight)
        if in_flight >= self._counts[UrlState.QUEUED] or in_flight >= 2 * self._workers:
            return []
        return self._frontier.claim(3 * self._workers - in_flight, self._in_flight)

    def _dispatch(
        self, url: Url, previous: Page | None, pool: ThreadPoolExecutor, fetched: dict[str, FetchResult]
    ) -> None:
        usable = self._reuse.usable(previous)
        if self._url_filter.is_fruitless_facet(url.path):
            self._frontier.dequeue(url.id, UrlState.FACETS)
        elif url.path in fetched:
            self._record(url, previous, fetched.pop(url.path))
        elif usable and not self._reuse.needs_request(url, usable):
            self._recorder.reuse_stored(url, usable)
        else:
            self._in_flight[url.id] = (url, previous)
            future = pool.submit(self._fetcher.fetch, url.path, usable)
            future.add_done_callback(partial(self._on_done, url.id))

    def _on_done(self, url_id: int, future: Future[FetchResult]) -> None:
        self._done.put((url_id, future))

    def _collect(self, *, wait: bool) -> None:
        for _ in range(self._workers):
            try:
                url_id, future = self._done.get(wait, 0.1)
                result = future.result()
            except queue.Empty:
                return
            except BaseException:
                self._db.commit()  # no page is half recorded here, so Ctrl-C or a pause need not lose the group
                raise
            url, previous = self._in_flight.pop(url_id)
            self._record(url, previous, result)
            wait = False

    def _record(self, url: Url, previous: Page | None, result: FetchResult) -> None:
        page = self._recorder.record(url, previous, result)
        if not self._needs_new_walk and _withdrew_a_link(previous, page):
            self._needs_new_walk = True
            save_crawl(self._db, replace(self._crawl, needs_new_walk=True))  # with the page, in case of a crash
        self._observer.visited(self._crawl.site + url.path, result.status, _outcome_in_words(page))
        self._recorded_since_sample += 1

    def _report_progress(self, limits: PassLimits) -> None:
        queued = self._counts[UrlState.QUEUED]
        listable = self._counts[UrlState.LISTABLE]
        still_wanted = max(0, limits.max_listable - listable)
        progress = Progress(
            fetched=sum(self._counts[state] for state in VISITED),
            queued=queued,
            listed=listable,
            failed=self._counts[UrlState.FAILED],
            remaining=int(min(queued, still_wanted)),
            slowdown=self._fetcher.slowdown(),
        )
        self._observer.crawling(progress)

    def _warn_of_trouble(self) -> None:
        if self._recorded_since_sample < SAMPLE_EVERY:
            return
        self._recorded_since_sample %= SAMPLE_EVERY
        sample = self._frontier.last_in_queue(SAMPLE_SIZE)
        if shape := self._queue_watch.flooding_shape(sample, self._counts[UrlState.QUEUED]):
            self._warn_once(
                "URLs of one shape keep filling the queue. If they are a trap and not pages, press Ctrl-C and resume "
                f"with:\n  --exclude {shlex.quote(shape)}"
            )
        if log_size(self._db) > 4 * LOG_BYTES:
            self._warn_once("Another program is holding the state file open, so its -wal file grows until it lets go.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            self._observer.warn(message)


def _reuse_policy(db: Database, crawl: Crawl, options: Options, recent_after: int | None) -> ReusePolicy:
    option_set = find_option_set(db, crawl.options) or add_option_set(db, crawl.options)
    policy = ReusePolicy(crawl, option_set, load_options(options, crawl.site).max_bytes, recent_after)
    for path in crawl.start_paths:
        url, page = queries.by_path(db, path) or (None, None)
        if url and page:
            policy.note_page(url, page)
    return policy


def _withdrew_a_link(previous: Page | None, page: Page) -> bool:
    """Distances only ever fall within a walk, so a link that it has followed and that is gone takes a new one."""
    if previous is None or previous.check.walk != page.check.walk:
        return False
    return not followed_ids(previous) <= followed_ids(page)


def _outcome_in_words(page: Page) -> str:
    if page.covered_failure:
        return page.covered_failure
    if page.answer.status is None:
        return f"{page.answer.outcome}: {page.answer.detail}"
    return page.answer.outcome
