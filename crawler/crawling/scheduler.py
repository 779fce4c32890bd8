"""The coordinator's loop: claim URLs from the frontier, have them fetched, and record their answers."""

import math
import time
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from crawler.checks.order import Lane
from crawler.checks.picker import Claim, Picker
from crawler.checks.watcher import Watcher
from crawler.crawling.plan import UrlFilter
from crawler.crawling.recorder import Recorder
from crawler.crawling.walls import Answered, Walls
from crawler.dates import is_recent_change
from crawler.errors import CrawlPaused
from crawler.events import Finds, Observer, Progress
from crawler.fetch.dispatcher import POLL_SECONDS
from crawler.fetch.fetcher import Fetcher, Retrier, Task
from crawler.fetch.reuse import ReusePolicy, is_due_in_full, needs_request
from crawler.fetch.visit import Visit, no_answer
from crawler.junk.detector import JunkDetector
from crawler.junk.questions import Allowance
from crawler.junk.sampler import Claimed
from crawler.listing.marking import mark_pages
from crawler.net.budget import Budget
from crawler.net.failures import FailureKind, FetchError
from crawler.net.pace import Stopped
from storage import hints, queries, runs
from storage.frontier import Frontier, Queue
from storage.marks import LearnedId
from storage.records import UrlState
from storage.state import State

COMMIT_SECONDS = 0.2

MAX_TASKS = 1000  # in an outage, nearly all of them wait for a retry
_GATHERED = 40  # On a fast site, so many answers may wait to be recorded together.
_RECORDED_AT_ONCE = 16  # After so many answers, the workers get their next requests.
_STALLED_SECONDS = 1
_ESTIMATE_SECONDS = 1


@dataclass
class RulesChanged(Exception):
    """The walk cannot go on as it is: a volatile id has been learned, or else robots.txt has to be read again."""

    learned_id: LearnedId | None


@dataclass(frozen=True)
class Limits:
    max_listable: float
    robots_expire_at: float  # by the monotonic clock
    budget: Budget
    skips_after: float | None  # in a partial crawl, pages that were checked later than this


class Scheduler:
    """It works under one set of rules, and only its thread touches the database."""

    def __init__(
        self,
        state: State,
        url_filter: UrlFilter,
        fetcher: Fetcher,
        retrier: Retrier,
        limits: Limits,
        finds: Finds,
        observer: Observer,
    ) -> None:
        crawl = state.crawl
        self._state = state
        self._options = fetcher.options
        self._dispatcher = fetcher.dispatcher
        self._retrier = retrier
        self._limits = limits
        self._budget = limits.budget
        self._finds = finds
        self._observer = observer
        self._reuse = ReusePolicy(state, self._options)
        self._frontier = Frontier(
            state.db,
            crawl.walk,
            url_filter.first_state,
            follows_links=not self._options.entries_only,
            is_nearest_first=bool(self._options.max_pages),
            has_exact_distances=not crawl.is_rolling or bool(self._options.depth or self._options.max_pages),
        )
        self._counts = self._frontier.counts
        self._junk = JunkDetector(state, self._options, fetcher.scope, self._frontier, fetcher.ask)
        self._sampler = self._junk.sampler
        self._watcher = Watcher(state, self._frontier, finds, has_budget=self._options.budget is not None)
        self._recorder = Recorder(
            state, self._options, self._frontier, self._junk, self._reuse, self._watcher, observer
        )
        self._picker: Picker | None = None  # while a partial crawl picks its checks
        self.has_checked_all = False  # as a whole refresh would
        self._walls = Walls(state, fetcher, retrier.outages, Allowance(self._frontier.count_fetched))
        self._start_visits: dict[str, Visit] = {}
        self._tasks: dict[int, Task] = {}  # by URL id, until they are answered
        self._answered: deque[Answered] = deque()
        self._learned_id: LearnedId | None = None
        self._committed_at = time.monotonic()
        self._share_to_fetch = 1.0  # of the queue
        self._estimated_at = -math.inf

    @property
    def listable(self) -> int:
        return self._counts[UrlState.LISTABLE]

    @property
    def has_walked(self) -> bool:
        """Whether the walk has reached its end. A partial crawl may leave some news for the next."""
        return self.has_enough or not self._frontier.claim(1, (), Queue.BACKLOG)

    @property
    def is_cut_short(self) -> bool:
        """Whether the budget has left a whole crawl with work to do."""
        if self._state.crawl.needs_new_walk:
            return self._budget.is_spent
        return self._options.budget is not None and self._has_queue and not self.has_enough

    def begin_walk(self, *, is_new: bool) -> None:
        self._frontier.begin(self._state.crawl.start_paths, is_new_walk=is_new)

    def fetch(self, start_visits: dict[str, Visit]) -> None:
        """The queue, and a partial crawl's checks. Raises RulesChanged, or Stopped at the time limit."""
        self._start_visits = start_visits
        if self._state.crawl.is_partial:
            self._replay()
            traffic = self._dispatcher.pace.traffic
            self._picker = Picker(
                self._state, self._frontier, self._sampler, self._watcher, traffic, self._limits.skips_after
            )
        with self._until_stopped(may_end=False):
            self._fetch_all(retries=False)
            is_done = self.has_enough or not self._has_queue
            self.has_checked_all = is_done and self._picker is not None and self._picker.has_checked_all
        self._picker = None

    def queue_unreached(self, paths: Iterable[str]) -> bool:
        """Once the walk has shown that no link leads to them. Returns whether there were any."""
        if self._has_queue and not self._state.crawl.is_rolling:
            return False
        with self._state.transaction():
            return self._frontier.add_unreached(paths)

    def conclude(self) -> None:
        """Probes for junk, retries failures, and marks the pages. Raises as `fetch` does, if that finds more to do."""
        with self._until_stopped(may_end=True):
            self._probe_for_junk()
            self._retry_failures()
        crawl = self._state.crawl
        if not crawl.needs_new_walk:
            with self._state.transaction():
                if crawl.is_partial:
                    self._sampler.give_verdicts()
                    self._sampler.save()
                self._frontier.cancel_retries()
                hints.drop(self._state.db, self._watcher.distrusted)
                mark_pages(self._state.db, crawl.as_finished(with_its_walk=self.has_walked), self._options)

    @contextmanager
    def _until_stopped(self, *, may_end: bool) -> Iterator[None]:
        """The end of the budget ends the stage. So does the time limit, if it `may_end` and nothing is queued."""
        try:
            yield
        except Stopped:
            self._note_unfinished_tasks()
            if self._learned_id:
                raise RulesChanged(self._learned_id) from None
            if not self._budget.is_spent:
                if (self._has_queue or self._picker) and not (may_end and self.listable >= self._limits.max_listable):
                    raise
            elif slowdown := self._walls.notice or self._retrier.outages.notice:
                raise CrawlPaused(f"The budget ran out while {slowdown.description.partition(';')[0]}.") from None
        finally:
            self._commit()

    def _replay(self) -> None:
        """Takes the stored answers into the walk with no request, as far as it has yet to reach them."""
        for batch in self._frontier.replay():
            with self._state.change():
                for url, page in batch:
                    if self._reuse.usable(page):
                        self._recorder.reuse_stored(url, page)
            if self._is_commit_due:
                self._commit()

    def _fetch_all(self, *, retries: bool) -> None:
        """Without `retries`, a URL that failed in an earlier run is taken as it is stored."""
        self._fetch_queued(retries)
        while not self._counts[UrlState.QUEUED] and self._release_held():
            self._fetch_queued(retries)

    def _release_held(self) -> bool:
        with self._state.change():
            return self._sampler.release_or_close()

    def _probe_for_junk(self) -> None:
        self._commit()
        if not self._state.crawl.needs_new_walk:
            self._junk.ask_about_pages()

    def _retry_failures(self) -> None:
        if not self._budget.urls_at_once(math.inf):
            return
        with self._state.change():
            self._frontier.queue_retries(self._state.crawl.run)
        self._fetch_all(retries=True)

    def _fetch_queued(self, retries: bool) -> None:
        """Ends once nothing is left to claim, no task is under way, and the walls hold no answer."""
        while True:
            self._dispatcher.pace.raise_if_stopped()
            self._ask_questions()
            with self._state.change():
                self._record_answers()
                has_claimed = self._claim(retries)
            if self._is_commit_due:
                self._commit()
            if self._walls.has_question or self._has_junk_question:
                continue
            if not has_claimed and self._walls.has_streak and self._is_idle:
                self._walls.note_idle()  # no other answer will come to tell whether the held ones are a wall's
            elif self._tasks:
                self._await_answers(0 if has_claimed or self._answered else POLL_SECONDS)
            elif not has_claimed:
                break
        if self._rules_have_changed:
            raise RulesChanged(self._learned_id)

    def _await_answers(self, seconds: float) -> None:
        """On a fast site, answers pile up while the workers have enough to do. To record them together is cheaper."""
        may_gather = self._dispatcher.visits_come_in_groups and not self._answered
        self._dispatcher.queued = self._counts[UrlState.QUEUED]
        self._dispatcher.advance(seconds)
        while may_gather and self._dispatcher.open_requests >= 2 * self._options.workers and not self._is_commit_due:
            self._dispatcher.advance(POLL_SECONDS)

    def _ask_questions(self) -> None:
        """An answer may take long, so everything is committed first."""
        if self._walls.has_question:
            self._commit()
            self._walls.ask()
        elif self._has_junk_question:
            self._commit()
            self._learned_id = self._junk.ask_question()

    def _claim(self, retries: bool) -> bool:
        """Keeps a short line of requests ready, so that no turn waits for the database. Returns whether it claimed."""
        workers = self._options.workers
        backlog = max(0, len(self._answered) - _GATHERED)
        in_line = self._dispatcher.open_requests + self._retrier.outages.waiting + backlog
        if in_line >= 2 * workers or len(self._tasks) >= MAX_TASKS + workers:
            return False
        if self._rules_have_changed or self._walls.has_question or self._has_junk_question:
            return False
        room = 3 * workers - in_line + (_GATHERED if self._dispatcher.visits_come_in_groups else 0)
        claimed = self._next_urls(room, [*self._tasks, *self._walls.held])
        tasks = [Task(url, previous, self._reuse.usable(previous)) for url, previous in claimed]
        held = self._sampler.hold_doubtful([self._as_claimed(task, retries) for task in tasks])
        for task in tasks:
            if task.url.id in held:
                continue
            if task.usable and task.url.path not in self._start_visits and not self._needs_request(task, retries):
                self._recorder.reuse_stored(task.url, task.usable)
            else:
                self._start(task)
        return bool(tasks)

    def _next_urls(self, room: int, in_hand: list[int]) -> list[Claim]:
        queued = self._counts[UrlState.QUEUED]
        if self._picker:
            urls_left = queued + self._picker.pages_left
        else:  # on a budget, only a first crawl or the walk that ends a refresh is whole, and that has its answers
            urls_left = queued if self._state.crawl.first_run == 1 else 0
        room = int(min(room, self._budget.urls_at_once(urls_left) - len(in_hand)))
        if room <= 0:
            return []
        if self._picker:
            return self._picker.claim(
                room, in_hand, self._dispatcher.unsent_requests, wants_backlog=not self.has_enough
            )
        if len(in_hand) >= queued:
            return []
        return self._frontier.claim(room, in_hand, Queue.RETRIES if self.has_enough else Queue.WHOLE)

    def _as_claimed(self, task: Task, retries: bool) -> Claimed:
        url = task.url
        previous = task.previous
        if previous is None:
            return Claimed(url, None, may_wait=True)
        may_wait = previous.check.walk != self._state.crawl.walk and self._needs_request(task, retries)
        is_due = is_due_in_full(url.path, previous, time.time())
        return Claimed(
            url, previous, may_wait, is_due, is_recent_change(previous.history.changed_at, previous.check.at)
        )

    def _needs_request(self, task: Task, retries: bool) -> bool:
        if task.usable is None:
            return True
        may_retry = retries or self._picker is not None
        return (may_retry or not task.usable.failure) and needs_request(task.usable, self._state.crawl)

    def _start(self, task: Task) -> None:
        self._tasks[task.url.id] = task
        task.is_hinted = self._watcher.lanes.get(task.url.id) is Lane.HINTED
        task.known_checksum = self._recorder.known_checksum(task)
        steps = self._retrier.answer(task, self._start_visits.pop(task.url.path, None))
        task.errand = self._dispatcher.start(steps, lambda visit: self._answered.append(Answered(task, visit)))

    def _record_answers(self) -> None:
        """Each passes through the walls, which may hold it for a while, or have its URL asked for again."""
        for _ in range(min(len(self._answered), _RECORDED_AT_ONCE)):
            answered = self._answered.popleft()
            del self._tasks[answered.task.url.id]
            self._walls.add(answered)
        for task, visit in self._walls.take_released():
            if visit:
                self._recorder.record(task, visit)
            else:
                self._start(task)

    def _note_unfinished_tasks(self) -> None:
        """Records what has failed by the time limit, or URLs that hang would be first in the queue every night."""
        with self._state.change():
            for task in self._tasks.values():
                if failure := self._retrier.failure_so_far(task):
                    self._recorder.record(task, failure)
                elif sent_at := task.in_flight_since:
                    self._set_aside(task, time.monotonic() - sent_at)
            for task, visit in self._walls.lone_answers():
                if task.previous and task.previous.failure:  # any other stays in the queue
                    self._recorder.record(task, visit)
            self._frontier.cancel_retries()
        self._tasks.clear()

    def _set_aside(self, task: Task, seconds_in_flight: float) -> None:
        """For a request that the time limit cut, perhaps because the limit leaves no room for its timeout."""
        is_long = seconds_in_flight > (self._options.max_seconds or math.inf) / 2
        if task.usable and task.usable.failure:
            self._recorder.note_cut_retry(task.url, task.usable)
        elif is_long and not self._frontier.postpone(task.url.id):
            error = FetchError("no answer within the time limit, in two runs", FailureKind.TIMED_OUT)
            self._recorder.record(task, no_answer(error))

    def _commit(self) -> None:
        """After an error within a change there is nothing to commit, and what is in memory must not be saved."""
        pace = self._dispatcher.pace
        if self._state.has_changes_to_commit:
            with self._state.transaction():
                self._sampler.save()
                self._watcher.save()
                runs.save_requests(self._state.db, pace.traffic.requests)
        slowdown = self._walls.notice or self._retrier.outages.notice or pace.slowdown()
        if slowdown:
            pace.traffic.seconds_slowed[slowdown.cause] += time.monotonic() - self._committed_at
        self._committed_at = time.monotonic()
        self._report_progress(slowdown.description if slowdown else None)

    def _report_progress(self, slowdown: str | None) -> None:
        queued = self._counts[UrlState.QUEUED]
        if time.monotonic() - self._estimated_at > _ESTIMATE_SECONDS:
            self._share_to_fetch = self._sampler.share_to_fetch()
            self._estimated_at = time.monotonic()
        is_audit = self._state.crawl.is_audit
        progress = Progress(
            activity="Auditing" if is_audit else "Crawling",
            fetched=self._finds.checked.total() if self._state.crawl.is_partial else self._frontier.count_fetched(),
            queued=queued,
            listed=None if is_audit else self.listable,
            failed=self._counts[UrlState.FAILED],
            remaining=int(min(queued * self._share_to_fetch, max(0, self._limits.max_listable - self.listable))),
            slowdown=slowdown,
            budget_used=self._budget.share_used if self._options.budget else None,
            finds=replace(self._finds),
        )
        self._observer.crawling(progress)

    @property
    def has_enough(self) -> bool:
        """Whether --max-pages ends the crawl before its queue does."""
        return self.listable >= self._limits.max_listable and self._counts[UrlState.QUEUED] > 0

    @property
    def _has_queue(self) -> bool:
        return bool(self._counts[UrlState.QUEUED] or queries.count_held(self._state.db))

    @property
    def _is_commit_due(self) -> bool:
        return time.monotonic() - self._committed_at > COMMIT_SECONDS

    @property
    def _rules_have_changed(self) -> bool:
        return self._learned_id is not None or time.monotonic() >= self._limits.robots_expire_at

    @property
    def _has_junk_question(self) -> bool:
        return self._learned_id is None and self._junk.has_question

    @property
    def _is_idle(self) -> bool:
        """No answer is to be expected soon: any task that is left has failed before, or hangs."""
        long_ago = time.monotonic() - _STALLED_SECONDS
        return all(task.first_failure or (task.in_flight_since or math.inf) < long_ago for task in self._tasks.values())
