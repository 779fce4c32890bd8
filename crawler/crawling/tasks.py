"""Takes each claimed URL to the dispatcher, and its answer through the walls to the recorder."""

import math
import time
from collections import deque

from crawler.checks.order import Lane
from crawler.crawling.plan import Run
from crawler.crawling.recorder import Recorder
from crawler.crawling.start import Start
from crawler.crawling.walls import Answered, Walls
from crawler.fetch.confirmation import Confirmer, reading_rules
from crawler.fetch.dispatcher import POLL_SECONDS
from crawler.fetch.fetcher import Fetcher, Retrier, Task
from crawler.fetch.visit import no_answer
from crawler.junk.questions import Allowance
from crawler.lastmod.comparison import Context
from crawler.net.failures import FailureKind, FetchError
from crawler.net.pace import Slowdown
from storage import changes, queries
from storage.frontier import Frontier
from storage.records import Outcome, UrlState

_GATHERED = 40  # On a fast site, so many answers may wait to be recorded together.
_RECORDED_AT_ONCE = 16  # After so many answers, the workers get their next requests.


class Tasks:
    """Its caller owns the transaction."""

    def __init__(self, run: Run, start: Start, fetcher: Fetcher, frontier: Frontier, recorder: Recorder) -> None:
        crawl = run.state.crawl
        context = Context(reading_rules(run.options), crawl.first_run, changes.site_stamps(run.state.db))
        confirmer = Confirmer(context, is_sparing=crawl.is_partial and run.options.budget is not None)
        self._retrier = Retrier(fetcher, confirmer, _working_start_path(run, start))
        self._run = run
        self._options = run.options
        self._dispatcher = run.dispatcher
        self._frontier = frontier
        self._recorder = recorder
        self._answered: deque[Answered] = deque()
        self.unanswered: dict[int, Task] = {}  # by URL id, until the walls have the answer
        self.start_visits = start.visits  # which need no other request
        self.walls = Walls(run.state, fetcher, self._retrier.outages, Allowance(frontier.count_fetched))

    @property
    def outage(self) -> Slowdown | None:
        return self.walls.notice or self._retrier.outages.notice

    @property
    def room(self) -> int:
        """How many tasks to add. A short line of requests is kept ready, so that no turn waits for the database."""
        backlog = max(0, len(self._answered) - _GATHERED)
        in_line = self._dispatcher.open_requests + self._retrier.outages.waiting + backlog
        if in_line >= 2 * self._options.workers:
            return 0
        return 3 * self._options.workers - in_line + (_GATHERED if self._dispatcher.visits_come_in_groups else 0)

    def are_stalled(self, seconds: float) -> bool:
        """No answer is to be expected soon: any task that is left has failed before, or has hung for so long."""
        return all(task.first_failure or task.seconds_in_flight > seconds for task in self.unanswered.values())

    def start(self, task: Task) -> None:
        self.unanswered[task.url.id] = task
        task.is_hinted = self._recorder.watcher.lanes.get(task.url.id) is Lane.HINTED
        task.known_checksum = self._recorder.known_checksum(task)
        steps = self._retrier.answer(task, self.start_visits.pop(task.url.path, None))
        task.errand = self._dispatcher.start(steps, lambda visit: self._answered.append(Answered(task, visit)))

    def await_answers(self, *, may_wait: bool, gather_until: float) -> None:
        """On a fast site, answers pile up while the workers have enough to do. To record them together is cheaper."""
        dispatcher = self._dispatcher
        may_gather = dispatcher.visits_come_in_groups and not self._answered
        dispatcher.queued = self._frontier.counts[UrlState.QUEUED]
        dispatcher.advance(POLL_SECONDS if may_wait and not self._answered else 0)
        while may_gather and dispatcher.open_requests >= 2 * self._options.workers and time.monotonic() < gather_until:
            dispatcher.advance(POLL_SECONDS)

    def record_answers(self) -> None:
        """Each passes through the walls, which may hold it for a while, or have its URL asked for again."""
        for _ in range(min(len(self._answered), _RECORDED_AT_ONCE)):
            answered = self._answered.popleft()
            del self.unanswered[answered.task.url.id]
            self.walls.add(answered)
        for task, visit in self.walls.take_released():
            if visit:
                self._recorder.record(task, visit)
            else:
                self.start(task)

    def cut_short(self) -> None:
        """Records what has failed by the time limit, or URLs that hang would be first in the queue every night."""
        for task in self.unanswered.values():
            hangs = task.seconds_in_flight > (self._options.max_seconds or math.inf) / 2  # its timeout may be longer
            self._run.has_stalled |= hangs or task.first_failure is not None
            if failure := self._retrier.failure_so_far(task):
                self._recorder.record(task, failure)
            elif task.seconds_in_flight and task.usable and task.usable.failure:
                self._recorder.note_cut_retry(task.url, task.usable)
            elif hangs and not self._frontier.postpone(task.url.id):
                error = FetchError("no answer within the time limit, in two runs", FailureKind.TIMED_OUT)
                self._recorder.record(task, no_answer(error))
        for task, visit in self.walls.lone_answers():
            if task.previous and task.previous.failure:  # any other stays in the queue
                self._recorder.record(task, visit)
        self._frontier.cancel_retries()
        self.unanswered.clear()


def _working_start_path(run: Run, start: Start) -> str:
    """The start page, or what it redirects to."""
    for path in start.paths:
        stored = queries.page_by_path(run.state.db, path)
        answer = start.visits.get(path) or (stored.answer if stored else None)
        if answer and answer.outcome in (Outcome.PAGE, Outcome.NOT_MODIFIED):
            return path
    return "/robots.txt" if run.state.crawl.is_audit else start.paths[0]  # an audit needs no start page
