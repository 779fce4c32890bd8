"""The stages of a walk, and the coordinator's loop: which URLs are claimed, and when their answers are committed."""

import math
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from crawler.checks.picker import Picker
from crawler.crawling.plan import Run
from crawler.crawling.recorder import Recorder
from crawler.crawling.start import Start
from crawler.crawling.tasks import Tasks
from crawler.dates import DAY, is_recent_change
from crawler.errors import CrawlPaused
from crawler.events import Progress
from crawler.fetch.fetcher import Task
from crawler.fetch.reuse import is_due_in_full, needs_request
from crawler.junk.detector import JunkDetector
from crawler.junk.sampler import Claimed
from crawler.listing.marking import mark_pages
from crawler.net.pace import Stopped
from storage import hints, queries, runs
from storage.frontier import Claim, Frontier, Queue
from storage.marks import LearnedId
from storage.records import UrlState

COMMIT_SECONDS = 0.2
ROBOTS_SECONDS = DAY  # until robots.txt is read again
MAX_TASKS = 1000  # in an outage, nearly all of them wait for a retry

_STALLED_SECONDS = 1
_ESTIMATE_SECONDS = 1


class RulesChanged(Exception):
    """The walk cannot go on as it is: a volatile id has been learned, or else robots.txt has to be read again."""


class Scheduler:
    """It works under one set of rules, and only its thread touches the database."""

    def __init__(self, run: Run, start: Start, frontier: Frontier, max_listable: float) -> None:
        fetcher = run.fetcher(run.state.crawl, start.robots)
        self.learned_id: LearnedId | None = None
        self._run = run
        self._state = run.state
        self._frontier = frontier
        self._counts = frontier.counts
        self._max_listable = max_listable
        self._robots_expire_at = start.robots_read_at + ROBOTS_SECONDS
        self._junk = JunkDetector(run.state, run.options, fetcher.scope, frontier, fetcher.ask)
        self._sampler = self._junk.sampler
        self._recorder = Recorder(run, frontier, self._junk)
        self._tasks = Tasks(run, start, fetcher, frontier, self._recorder)
        self._walls = self._tasks.walls
        self._picker: Picker | None = None  # while a partial crawl picks its checks
        self._committed_at = time.monotonic()
        self._share_to_fetch = 1.0  # of the queue
        self._estimated_at = -math.inf

    @property
    def listable(self) -> int:
        return self._counts[UrlState.LISTABLE]

    @property
    def has_enough(self) -> bool:
        """Whether --max-pages ends the crawl before its queue does."""
        return self.listable >= self._max_listable and self._counts[UrlState.QUEUED] > 0

    @property
    def is_cut_short(self) -> bool:
        """Whether the budget has left the walk with work to do."""
        if self._state.crawl.needs_new_walk:
            return self._run.budget.is_spent
        return self._run.options.budget is not None and self._has_queue and not self.has_enough

    def fetch(self) -> bool:
        """Fetches the queue, and a partial crawl's checks. Returns whether those were all of a whole refresh.

        Raises RulesChanged, or Stopped at the time limit.
        """
        run = self._run
        if self._state.crawl.is_partial:
            self._replay()
            self._picker = Picker(self._recorder.watcher, self._sampler, run.budget, run.plan.skips_after(time.time()))
        has_checked_all = False
        with self._until_stopped(may_end=False):
            self._fetch_all(retries=self._picker is not None)
            if self._picker and self._picker.has_checked_all:
                has_checked_all = self.has_enough or not self._has_queue
        self._picker = None
        return has_checked_all

    def queue_unreached(self, paths: Iterable[str]) -> bool:
        """Queues the paths once the walk has shown that no link leads to them. Returns whether there were any."""
        if self._has_queue and not self._state.crawl.is_rolling:
            return False
        with self._state.transaction():
            return self._frontier.add_unreached(paths)

    def conclude(self) -> bool:
        """Probes for junk, retries failures, and marks the pages. Raises as `fetch` does, if that finds more to do.

        Returns whether the walk has reached its end. A partial crawl may leave some news for the next.
        """
        state = self._state
        with self._until_stopped(may_end=True):
            if not state.crawl.needs_new_walk:
                self._junk.ask_about_pages()
            if self._run.budget.urls_at_once(math.inf):
                with state.change():
                    self._frontier.queue_retries(state.crawl.run - 1)
                self._fetch_all(retries=True)
        with state.transaction():
            self._frontier.cancel_retries()
            has_walked = self.has_enough or not self._frontier.claim(1, (), Queue.BACKLOG)
            if not state.crawl.needs_new_walk:
                if state.crawl.is_partial:
                    self._sampler.give_verdicts()
                    self._sampler.save()
                hints.drop_distrusted(state.db, has_budget=self._run.options.budget is not None)
                mark_pages(state.db, state.crawl.as_finished(with_its_walk=has_walked), self._run.options)
        return has_walked

    @contextmanager
    def _until_stopped(self, *, may_end: bool) -> Iterator[None]:
        """A spent budget ends the stage quietly. The time limit pauses the run, unless only retries are left."""
        try:
            yield
        except Stopped:
            with self._state.change():
                self._tasks.cut_short()
            if self.learned_id:
                raise RulesChanged from None
            if not self._run.budget.is_spent:
                needs_no_more = may_end and self.listable >= self._max_listable
                if (self._has_queue or self._picker) and not needs_no_more:
                    raise
            elif outage := self._tasks.outage:
                raise CrawlPaused(f"The budget ran out while {outage.description.partition(';')[0]}.") from None
        finally:
            self._commit()

    def _replay(self) -> None:
        """Takes the stored answers into the walk with no request, as far as it has yet to reach them."""
        for url, page in self._frontier.replay():
            with self._state.change():
                if self._recorder.usable(page):
                    self._recorder.reuse_stored(url, page)
            self._commit_if_due()

    def _fetch_all(self, *, retries: bool) -> None:
        """Without `retries`, a URL that failed in an earlier run is taken as it is stored."""
        while True:
            self._fetch_queued(retries)
            with self._state.change():
                if self._counts[UrlState.QUEUED] or not self._sampler.release_or_close():
                    return

    def _fetch_queued(self, retries: bool) -> None:
        """Ends once nothing is left to claim, no task is under way, and the walls hold no answer."""
        tasks = self._tasks
        while True:
            self._run.dispatcher.pace.raise_if_stopped()
            self._ask_question()
            with self._state.change():
                tasks.record_answers()
                has_claimed = self._claim(retries)
            self._commit_if_due()
            if self._has_question:
                continue
            if not has_claimed and self._walls.streaks and tasks.are_stalled(_STALLED_SECONDS):
                self._walls.note_idle()  # no other answer will come to tell whether the held ones are a wall's
            elif tasks.unanswered:
                tasks.await_answers(may_wait=not has_claimed, gather_until=self._committed_at + COMMIT_SECONDS)
            elif not has_claimed:
                break
        if self._rules_have_changed:
            raise RulesChanged

    def _ask_question(self) -> None:
        if self._has_question:
            self._commit()  # as the answer may take long
            if self._walls.questions:
                self._walls.ask()
            else:
                self.learned_id = self._junk.ask_question()

    def _claim(self, retries: bool) -> bool:
        """Returns whether it has claimed any URL."""
        is_full = len(self._tasks.unanswered) >= MAX_TASKS + self._run.options.workers
        if is_full or not self._tasks.room or self._rules_have_changed or self._has_question:
            return False
        tasks = [Task(url, previous, self._recorder.usable(previous)) for url, previous in self._next_urls()]
        held = self._sampler.hold_doubtful([self._as_claimed(task, retries) for task in tasks])
        for task in tasks:
            if task.url.id in held:
                continue
            if task.usable and task.url.path not in self._tasks.start_visits and not self._needs_request(task, retries):
                self._recorder.reuse_stored(task.url, task.usable)
            else:
                self._tasks.start(task)
        return bool(tasks)

    def _next_urls(self) -> list[Claim]:
        in_hand = [*self._tasks.unanswered, *self._walls.held]
        queued = self._counts[UrlState.QUEUED]
        urls_left = 0 if self._run.plan.is_partial else queued  # once such a run is whole, it has its answers
        if self._picker:
            urls_left = queued + self._picker.pages_left
        room = int(min(self._tasks.room, self._run.budget.urls_at_once(urls_left) - len(in_hand)))
        if room <= 0:
            return []
        if self._picker:
            unsent = len(self._run.dispatcher.line)
            return self._picker.claim(room, in_hand, unsent, wants_backlog=not self.has_enough)
        if len(in_hand) >= queued:
            return []
        return self._frontier.claim(room, in_hand, Queue.RETRIES if self.has_enough else Queue.WHOLE)

    def _as_claimed(self, task: Task, retries: bool) -> Claimed:
        url, previous = task.url, task.previous
        if previous is None:
            return Claimed(url, None, may_wait=True)
        may_wait = previous.check.walk != self._state.crawl.walk and self._needs_request(task, retries)
        is_in_doubt = is_recent_change(previous.history.changed_at, previous.check.at)
        return Claimed(url, previous, may_wait, is_due_in_full(url.path, previous, time.time()), is_in_doubt)

    def _needs_request(self, task: Task, retries: bool) -> bool:
        if task.usable is None:
            return True
        return (retries or not task.usable.failure) and needs_request(task.usable, self._state.crawl)

    def _commit_if_due(self) -> None:
        if time.monotonic() > self._committed_at + COMMIT_SECONDS:
            self._commit()

    def _commit(self) -> None:
        """After an error within a change there is nothing to commit, and what is in memory must not be saved."""
        pace = self._run.dispatcher.pace
        if self._state.db.in_transaction:
            with self._state.transaction():
                self._sampler.save()
                runs.save_requests(self._state.db, pace.traffic.requests)
        slowdown = self._tasks.outage or pace.slowdown()
        if slowdown:
            pace.traffic.seconds_slowed[slowdown.cause] += time.monotonic() - self._committed_at
        self._committed_at = time.monotonic()
        self._report_progress(slowdown.description if slowdown else None)

    def _report_progress(self, slowdown: str | None) -> None:
        run, crawl = self._run, self._state.crawl
        queued = self._counts[UrlState.QUEUED]
        if time.monotonic() - self._estimated_at > _ESTIMATE_SECONDS:
            self._share_to_fetch = self._sampler.share_to_fetch()
            self._estimated_at = time.monotonic()
        progress = Progress(
            activity="Auditing" if crawl.is_audit else "Crawling",
            fetched=run.finds.checked.total() if crawl.is_partial else self._frontier.count_fetched(),
            queued=queued,
            listed=None if crawl.is_audit else self.listable,
            failed=self._counts[UrlState.FAILED],
            remaining=int(min(queued * self._share_to_fetch, max(0, self._max_listable - self.listable))),
            slowdown=slowdown,
            budget_used=run.budget.share_used if run.options.budget else None,
            finds=run.finds,
        )
        run.observer.crawling(progress)

    @property
    def _has_queue(self) -> bool:
        return bool(self._counts[UrlState.QUEUED] or queries.count_held(self._state.db))

    @property
    def _rules_have_changed(self) -> bool:
        return self.learned_id is not None or time.monotonic() >= self._robots_expire_at

    @property
    def _has_question(self) -> bool:
        return bool(self._walls.questions) or (self.learned_id is None and self._junk.has_question)
