"""Hands each request to a worker when its turn has come, and each visit back to the steps that asked for it.

Fetching one URL can take several requests, with waits between them. Such work is written from top to bottom as a
generator of *steps*, and the coordinator's one thread drives all generators. A worker is given nothing but requests
that may go at once. So the pace is exact however many workers there are, and a refusal stops them all.
"""

import heapq
import itertools
import threading
import time
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass, field
from queue import Empty
from typing import Any, TypeVar

from crawler.config.options import Options
from crawler.events import Observer
from crawler.fetch.visit import Downloaded, Messages, Request, Visit, no_answer
from crawler.fetch.workers import Inbox, LocalWorkers, Lost, Worker, Workers
from crawler.net.failures import FailureKind, FetchError
from crawler.net.pace import Traffic
from crawler.net.sender import RequestSender
from crawler.net.throttle import Turn
from crawler.urls.scope import start_url

POLL_SECONDS = 0.05

_QUICK_MILLIS = 50
_DEATHS_UNTIL_ALONE = 2  # Such a request may be what kills its workers. If it does so alone too, it has failed.

Value = TypeVar("Value")
Steps = Generator[Request | float, Any, Value]  # each step is `send` or `sleep`


def send(request: Request) -> Steps[Visit]:
    visit: Visit = yield request
    return visit


def sleep(seconds: float) -> Steps[None]:
    yield seconds


@dataclass(slots=True)
class Errand:
    """A generator of steps that is under way."""

    steps: Steps[Any]
    on_done: Callable[[Any], None]
    request: Request = field(init=False)  # its latest
    turn: Turn | None = None  # while that is in flight
    times: tuple[float, float] = (0, 0)  # when that was sent, and answered
    worker: Worker | None = None
    deaths: int = 0  # of workers that had the request in hand

    def end_turn(self) -> Turn | None:
        """Returns the turn, unless it had ended already."""
        turn, self.turn = self.turn, None
        if turn:
            self.times = (turn.began_at, time.monotonic())
        return turn


class Dispatcher:
    def __init__(self, sender: RequestSender, workers: Workers, inbox: Inbox) -> None:
        self.sender = sender
        self.pace = sender.pace
        self.visits_come_in_groups = False  # as they do from other processes, if the site is fast
        self.queued = 0  # URLs in the frontier, as the scheduler last said
        self.line: deque[Errand] = deque()  # the errands whose requests wait for their turns
        self._workers = workers
        self._inbox = inbox
        self._numbers = itertools.count()
        self._with_workers: dict[int, Errand] = {}  # by the numbers of their requests
        self._sleeping: list[tuple[float, int, Errand]] = []  # a heap of when each wakes

    @property
    def open_requests(self) -> int:
        """The requests that wait for their turns or for their visits."""
        return len(self.line) + len(self._with_workers)

    def start(self, steps: Steps[Value], on_done: Callable[[Value], None]) -> Errand:
        errand = Errand(steps, on_done)
        self._resume(errand, None, self.line.append)
        return errand

    def run(self, steps: Steps[Value]) -> Value:
        """Takes these steps ahead of the line and waits for their end. Other errands go on meanwhile."""
        values: list[Value] = []
        self._resume(Errand(steps, values.append), None, self.line.appendleft)
        while not values:
            self.advance(POLL_SECONDS)
        return values[0]

    def advance(self, seconds: float) -> None:
        """Sends what is due, and takes in what has come. It waits up to `seconds` for something to happen.

        Raises Stopped at the time limit, and whatever stopped a worker or an errand.
        """
        self.pace.raise_if_stopped()
        if self._inbox.empty():  # or else a refusal may be waiting there, and nothing may go before it is read
            until_wake = self._wake_sleepers()
            until_turn = self._send_due()
            with suppress(Empty):
                self._receive(self._inbox.get(timeout=min(seconds, until_wake, until_turn)))
        while not self._inbox.empty():
            self._receive(self._inbox.get())
        self._wake_sleepers()
        self._send_due()

    def _resume(self, errand: Errand, visit: Visit | None, join_line: Callable[[Errand], None]) -> None:
        try:
            step = errand.steps.send(visit)
        except StopIteration as end:
            errand.on_done(end.value)
            return
        if isinstance(step, Request):
            errand.request = step
            errand.deaths = 0
            join_line(errand)
        else:
            heapq.heappush(self._sleeping, (time.monotonic() + step, next(self._numbers), errand))

    def _wake_sleepers(self) -> float:
        """Returns the seconds until the next wakes."""
        while self._sleeping:
            if (seconds := self._sleeping[0][0] - time.monotonic()) > 0:
                return seconds
            _, _, errand = heapq.heappop(self._sleeping)
            self._resume(errand, None, self.line.append)
        return POLL_SECONDS

    def _send_due(self) -> float:
        """Each worker gets one batch. Returns the seconds until the next turn."""
        wait = 0.0
        batches: dict[Worker, dict[int, Request]] = defaultdict(dict)
        ready = self._workers.ready(self.queued)
        in_hand = Counter(errand.worker for errand in self._with_workers.values())
        while ready and self.line and not self._is_testing_a_request():
            if wait := self.pace.seconds_until_turn(self.line[0].request.purpose):
                break
            number = next(self._numbers)
            errand = self._with_workers[number] = self.line.popleft()
            errand.turn = self.pace.begin(errand.request.purpose)
            errand.worker = min(ready, key=in_hand.__getitem__)
            in_hand[errand.worker] += 1
            batches[errand.worker][number] = errand.request
        for worker, batch in batches.items():
            worker.send(batch)
        return wait or POLL_SECONDS

    def _is_testing_a_request(self) -> bool:
        """Whether a request that may be killing workers has gone alone, or is next and waits for the others to end."""
        oldest = next(iter(self._with_workers.values()), None)
        return oldest is not None and max(oldest.deaths, self.line[0].deaths) >= _DEATHS_UNTIL_ALONE

    def _receive(self, news: Messages | Lost | BaseException) -> None:
        self.pace.raise_if_stopped()  # whatever came of a request that was cut on purpose means nothing
        if isinstance(news, BaseException):
            raise news
        if isinstance(news, Lost):
            self._send_again(news.worker)
            return
        quick = sum(isinstance(message, Visit) and message.millis < _QUICK_MILLIS for message in news.values())
        self.visits_come_in_groups = quick > 1
        for number, message in news.items():
            errand = self._with_workers.get(number)
            if errand is None:  # its worker was given up for lost
                continue
            if isinstance(message, Exception):
                raise message
            if isinstance(message, Downloaded | Visit) and (turn := errand.end_turn()):
                self.pace.end(turn, message.status, message.millis, message.failure)
            if isinstance(message, Visit):
                self._end_request(number, message)

    def _end_request(self, number: int, visit: Visit) -> None:
        """An errand's next request goes to the head of the line, so that URLs are finished in order."""
        errand = self._with_workers.pop(number)
        sent_at, answered_at = errand.times
        self._resume(errand, visit._replace(sent_at=sent_at, answered_at=answered_at), self.line.appendleft)

    def _send_again(self, worker: Worker) -> None:
        for number, errand in list(self._with_workers.items()):
            if errand.worker is not worker:
                continue
            if errand.end_turn():
                self.pace.abandon()
            errand.deaths += 1
            if errand.deaths > _DEATHS_UNTIL_ALONE:
                error = FetchError("each worker that tried it died", FailureKind.WORKERS_DIED)
                self._end_request(number, no_answer(error))
            else:
                self.line.appendleft(self._with_workers.pop(number))


@contextmanager
def open_dispatcher(
    options: Options, start_urls: Sequence[str], traffic: Traffic, observer: Observer, *, requires_cluster: bool
) -> Iterator[Dispatcher]:
    """With all that a run keeps open. Whatever waits raises Stopped when the run's time is over."""
    inbox = Inbox()
    with ExitStack() as stack:
        sender = stack.enter_context(closing(RequestSender(options, map(start_url, start_urls), traffic)))
        if options.max_seconds is not None:
            timer = threading.Timer(options.max_seconds, sender.close)
            timer.daemon = True
            timer.start()
            stack.callback(timer.cancel)
        workers = stack.enter_context(closing(_workers(options, sender, inbox, observer, requires_cluster)))
        yield Dispatcher(sender, workers, inbox)


def _workers(
    options: Options, sender: RequestSender, inbox: Inbox, observer: Observer, requires_cluster: bool
) -> Workers:
    if options.cluster:
        from crawler.fetch.cluster import Cluster, Unreachable  # an optional extra

        try:
            return Cluster(options.cluster, options.workers, sender, inbox)
        except Unreachable:
            if requires_cluster:
                raise
            observer.warn(f"The cluster at {options.cluster} is gone, so this run goes on without it.")
    return LocalWorkers(options, sender, inbox)
