"""One pass of the claim, submit, record loop. Only this thread touches the database."""

import math
import time
from contextlib import closing
from dataclasses import dataclass, replace
from enum import Enum, auto

from crawler.config.options import Options
from crawler.crawling.asker import Asker
from crawler.crawling.loader import FetchResult, no_answer
from crawler.crawling.pool import FetchPool
from crawler.crawling.recorder import Recorder
from crawler.crawling.retries import FetchTask, Retrier
from crawler.crawling.reuse import ReusePolicy, find_option_set
from crawler.crawling.trouble import TroubleWatch
from crawler.crawling.walls import Answered, Walls
from crawler.events import Observer, Progress
from crawler.junk.detector import JunkDetector
from crawler.junk.questions import Budget
from crawler.junk.tracker import Claimed
from crawler.net.failures import FailureKind, FetchError
from crawler.net.rate import Stopped
from crawler.net.traffic import Slowdown
from storage import queries, runs
from storage.crawls import add_option_set, save_crawl
from storage.database import Database, transaction
from storage.frontier import Frontier
from storage.marks import LearnedId
from storage.packing import followed_ids
from storage.records import VISITED, Crawl, Page, Url, UrlState

COMMIT_SECONDS = 0.2


class Stop(Enum):
    """Why a pass ended."""

    QUEUE_EMPTY = auto()
    ENOUGH_PAGES = auto()
    ROBOTS_EXPIRED = auto()
    LEARNED_AN_ID = auto()
    NO_TIME_FOR_RETRIES = auto()  # and nothing else is left


_INTERRUPTIONS = (Stop.ROBOTS_EXPIRED, Stop.LEARNED_AN_ID)  # after which another pass goes on


class _Phase(Enum):
    CRAWLING = auto()
    ASKING_ABOUT_PAGES = auto()
    RETRYING = auto()


@dataclass(frozen=True)
class PassLimits:
    max_listable: float
    robots_expire_at: float  # by the monotonic clock


@dataclass(frozen=True)
class PassResult:
    stop: Stop
    listable: int
    needs_new_walk: bool
    learned_id: LearnedId | None


class Scheduler:
    """A URL that failed in an earlier run is first taken as it is stored, and retried once all else is done."""

    def __init__(
        self,
        db: Database,
        crawl: Crawl,
        options: Options,
        asker: Asker,
        retrier: Retrier,
        pool: FetchPool,
        observer: Observer,
    ) -> None:
        self._db = db
        self._crawl = crawl
        self._workers = options.workers
        self._time_limit = options.time_limit or math.inf
        self._url_filter = asker.url_filter
        self._retrier = retrier
        self._observer = observer
        self._reuse = _reuse_policy(db, crawl, options)
        self._frontier = Frontier(
            db, crawl.walk, self._first_state, self._reuse.recent_after, follows_links=not options.entries_only
        )
        self._junk = JunkDetector(db, crawl, asker.scope, asker.ask, self._count_fetched)
        self._recorder = Recorder(db, crawl, options, self._frontier, self._junk, self._reuse)
        self._pool = pool
        self._walls = Walls(db, crawl, asker, retrier, Budget(self._count_fetched))
        self._counts = self._frontier.counts
        self._phase = _Phase.CRAWLING
        self._learned_id: LearnedId | None = None
        self._needs_new_walk = False
        self._trouble = TroubleWatch(db, self._frontier, observer)

    def begin_walk(self) -> None:
        self._frontier.begin(self._crawl.start_paths)
        self._junk.save()

    def run(self, fetched: dict[str, FetchResult], limits: PassLimits) -> PassResult:
        """`fetched` holds results that need no request, by path. Raises whatever stopped a worker."""
        try:
            with closing(self._pool):
                stop = self._work(fetched, limits)
        except Stopped:
            with transaction(self._db):
                self._give_up_retries()
                self._junk.save()
            if self._learned_id is None and self._has_more_than_retries_left(limits):
                raise
            stop = Stop.LEARNED_AN_ID if self._learned_id else Stop.NO_TIME_FOR_RETRIES
        if stop not in _INTERRUPTIONS and not self._needs_new_walk:
            with transaction(self._db):
                self._junk.mark_pages()
        return PassResult(stop, self._counts[UrlState.LISTABLE], self._needs_new_walk, self._learned_id)

    def _has_more_than_retries_left(self, limits: PassLimits) -> bool:
        if self._phase is not _Phase.CRAWLING and self._counts[UrlState.LISTABLE] >= limits.max_listable:
            return False
        return bool(self._counts[UrlState.QUEUED] or queries.count_held(self._db))

    def _first_state(self, path: str, depth: int) -> UrlState:
        state = self._url_filter.first_state(path, depth)
        if state is UrlState.QUEUED:
            self._junk.meet(path)
        return state

    def _count_fetched(self) -> int:
        return sum(self._counts[state] for state in VISITED)

    def _work(self, fetched: dict[str, FetchResult], limits: PassLimits) -> Stop:
        sender = self._retrier.sender
        stop = None
        while stop is None:
            sender.limiter.raise_if_stopped()  # a worker that hangs in a connect cannot say so
            began = time.monotonic()
            self._ask_the_site()
            with transaction(self._db):
                stop = self._work_until(time.monotonic() + COMMIT_SECONDS, fetched, limits)
                self._junk.save()
                runs.save_requests(self._db, sender.traffic.requests)
            slowdown = self._walls.notice or self._retrier.slowdown()
            if slowdown:
                sender.traffic.seconds_slowed[slowdown.cause] += time.monotonic() - began
            self._report_progress(limits, slowdown)
            self._trouble.sample_if_due()
        return stop

    @property
    def _has_a_question(self) -> bool:
        if self._walls.has_question:
            return True
        return self._learned_id is None and (
            self._junk.has_parameter_to_test or self._phase is _Phase.ASKING_ABOUT_PAGES
        )

    def _ask_the_site(self) -> None:
        """Between transactions, as an answer may take long."""
        if not self._has_a_question:
            return
        if self._walls.has_question:
            self._walls.ask()
            return
        if self._junk.has_parameter_to_test:
            self._learned_id = self._junk.ask_about_parameter()
            return
        if not self._needs_new_walk:
            self._junk.ask_about_pages()
        self._phase = _Phase.RETRYING
        with transaction(self._db):
            self._frontier.queue_retries(self._crawl.run)

    def _work_until(self, commit_at: float, fetched: dict[str, FetchResult], limits: PassLimits) -> Stop | None:
        """Returns None if there is more to do."""
        while time.monotonic() < commit_at and not self._has_a_question:
            self._record_released()
            limit = self._limit_reached(limits)
            claimed = self._claim(limit)
            self._dispatch(claimed, fetched)
            if not claimed and self._walls.has_streak and self._pool.is_idle:
                self._walls.note_idle()
            elif self._pool.tasks:
                self._collect(wait=not claimed or self._pool.has_backlog)
            elif claimed or (limit is None and self._queue_more()):
                continue
            elif self._phase is _Phase.RETRYING or limit in _INTERRUPTIONS:
                return limit or Stop.QUEUE_EMPTY
            else:
                self._phase = _Phase.ASKING_ABOUT_PAGES
        return None

    def _queue_more(self) -> bool:
        """Once the queue is empty."""
        return self._junk.release_or_close(self._frontier) or self._frontier.keep_published(self._crawl.first_run)

    def _limit_reached(self, limits: PassLimits) -> Stop | None:
        if self._learned_id:
            return Stop.LEARNED_AN_ID
        if time.monotonic() >= limits.robots_expire_at:
            return Stop.ROBOTS_EXPIRED
        if self._counts[UrlState.LISTABLE] >= limits.max_listable and self._counts[UrlState.QUEUED]:
            return Stop.ENOUGH_PAGES
        return None

    def _claim(self, limit: Stop | None) -> list[FetchTask]:
        room = self._pool.room
        if not room or limit in _INTERRUPTIONS:
            return []
        in_hand = [*self._pool.tasks, *self._walls.held]
        if len(in_hand) >= self._counts[UrlState.QUEUED]:
            return []
        claimed = self._frontier.claim(room, in_hand, only_retries=limit is Stop.ENOUGH_PAGES)
        return [FetchTask(url, previous, self._reuse.usable(previous)) for url, previous in claimed]

    def _dispatch(self, tasks: list[FetchTask], fetched: dict[str, FetchResult]) -> None:
        held = self._junk.hold_doubtful([Claimed(task.url, self._may_wait(task)) for task in tasks])
        if held:
            self._frontier.hold(held)
        for task in tasks:
            if task.url.id in held:
                continue
            if task.url.path in fetched:
                self._pool.submit(replace(task, fetched=fetched.pop(task.url.path)))
            elif task.usable and not self._needs_request_now(task.url, task.usable):
                self._recorder.reuse_stored(task.url, task.usable)
            else:
                self._pool.submit(task)

    def _may_wait(self, task: FetchTask) -> bool:
        if task.previous and task.previous.check.walk == self._crawl.walk:
            return False
        return task.usable is None or self._needs_request_now(task.url, task.usable)

    def _needs_request_now(self, url: Url, usable: Page) -> bool:
        if usable.failure and self._phase is not _Phase.RETRYING:
            return False
        return self._reuse.needs_request(url, usable)

    def _collect(self, *, wait: bool) -> None:
        for _ in range(self._workers):
            try:
                done = self._pool.next_result(wait=wait)
            except BaseException:
                self._junk.save()
                self._db.commit()  # no page is half recorded here, so Ctrl-C or a pause need not lose the group
                raise
            if done is None:
                return
            self._walls.add(Answered(*done))
            self._record_released()
            wait = False

    def _record_released(self) -> None:
        for task, result in self._walls.take_released():
            if result:
                self._record(task.url, task.previous, result)
            else:
                self._pool.submit(task)

    def _give_up_retries(self) -> None:
        """Records what has failed so far. Otherwise URLs that hang would be first in the queue every night."""
        for task in self._pool.tasks.values():
            if failure := self._retrier.failure_so_far(task):
                self._record(task.url, task.previous, failure)
            elif sent_at := task.in_flight_since:
                self._set_aside(task, time.monotonic() - sent_at)
        for task, result in self._walls.lone_answers():
            if task.previous and task.previous.failure:  # any other stays in the queue
                self._record(task.url, task.previous, result)
        self._frontier.cancel_retries()

    def _set_aside(self, task: FetchTask, seconds_in_flight: float) -> None:
        """For a request that the time limit cut, perhaps because the limit leaves no room for its timeout."""
        if task.usable and task.usable.failure:
            self._recorder.note_cut_retry(task.url, task.usable)
        elif seconds_in_flight > self._time_limit / 2 and not self._frontier.postpone(task.url.id):
            error = FetchError("no answer within the time limit, in two runs", FailureKind.TIMED_OUT)
            self._record(task.url, task.previous, no_answer(error))

    def _record(self, url: Url, previous: Page | None, result: FetchResult) -> None:
        page = self._recorder.record(url, previous, result)
        if not self._needs_new_walk and _withdrew_a_link(previous, page):
            self._needs_new_walk = True
            save_crawl(self._db, replace(self._crawl, needs_new_walk=True))  # with the page, in case of a crash
        self._observer.visited(self._crawl.site + url.path, result.status, _outcome_in_words(page))
        self._trouble.note_recorded(result)

    def _report_progress(self, limits: PassLimits, slowdown: Slowdown | None) -> None:
        queued = self._counts[UrlState.QUEUED]
        listable = self._counts[UrlState.LISTABLE]
        still_wanted = max(0, limits.max_listable - listable)
        progress = Progress(
            fetched=self._count_fetched(),
            queued=queued,
            listed=listable,
            failed=self._counts[UrlState.FAILED],
            remaining=int(min(queued, still_wanted)),
            slowdown=slowdown.description if slowdown else None,
        )
        self._observer.crawling(progress)


def _reuse_policy(db: Database, crawl: Crawl, options: Options) -> ReusePolicy:
    option_set = find_option_set(db, crawl.options) or add_option_set(db, crawl.options)
    policy = ReusePolicy(crawl, options, option_set)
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
