"""The seam between the coordinator and its workers, and the workers on this machine: threads and processes."""

import gc
import math
import os
import pickle
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, NamedTuple, NoReturn, Protocol

from crawler.config.options import Options
from crawler.fetch.visit import Batch, Downloaded, Message, Unread, Visit, Visitor
from crawler.net.client import HttpClient
from crawler.net.sender import RequestSender
from crawler.net.settings import HttpSettings

_MAX_AUTOMATIC = 4  # processes, which is about what one coordinator can keep busy
_MAX_STARTS = 3  # of each process; after that the threads do its work
_TRIAL_SECONDS = 0.5  # of parsing, which is about what it takes to start the processes
_SHORT_TRIAL_SECONDS = 0.05  # if a long queue already shows that the crawl is big
_LONG_QUEUE = 250
_LEAST_SHARE = 0.25  # of the crawl's time
_LINGER_SECONDS = 0.03
_PATIENCE_SECONDS = 2

# Not through multiprocessing, which would run the caller's script again. -P keeps out the working folder.
_COMMAND = [sys.executable, "-P", "-c", "import gc; gc.disable(); from crawler.fetch.workers import serve; serve()"]
# By default, glibc frees a tree's many small nodes in two passes, and the second takes a twentieth of a worker's time.
_ALLOCATOR_SETTINGS = {"GLIBC_TUNABLES": "glibc.malloc.mxfast=0"}


class Worker(Protocol):
    def send(self, batch: Batch) -> None:
        """Returns at once. The inbox then gets the visit of each request, or else a `Lost`."""


class Workers(Protocol):
    max_deaths: float  # a request fails once more workers than this have died with it in hand

    def ready(self, queued: int) -> Sequence[Worker]:
        """Those that would send a request at once, as its turn has come. `queued` URLs are known to follow."""

    def close(self) -> None: ...


class Lost(NamedTuple):
    worker: Worker


Visits = dict[int, Downloaded | Visit]  # by the numbers of their requests
Inbox = SimpleQueue[Visits | Lost | BaseException]  # an exception ends the run


class Outbox:
    """Gathers the visits of a worker in another process, as each message costs the coordinator more than a page does.

    A visit waits for others only while its request is younger than `linger` seconds, and a failure never waits.
    """

    def __init__(self, visitor: Visitor, linger: float) -> None:
        self._visitor = visitor
        self._linger = linger
        self._running = 0
        self._ended: dict[int, Message] = {}
        self._due = math.inf
        self._callers = 0
        self._changed = threading.Condition()

    def start(self, batch: Batch) -> None:
        with self._changed:
            self._running += len(batch)
        self._visitor.visit_batch(batch, partial(self._add, time.monotonic() + self._linger))

    def take(self) -> dict[int, Downloaded | Visit | Unread]:
        """Waits a while for visits, unless a later caller takes over. Raises what a visit raised."""
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        with self._changed:
            self._callers += 1
            caller = self._callers
            self._changed.notify_all()
            while caller == self._callers and (seconds := min(self._due, give_up_at) - time.monotonic()) > 0:
                self._changed.wait(seconds)
            ended, self._ended = self._ended, {}
            self._due = math.inf
        return {number: _or_raise(visit) for number, visit in ended.items()}

    def _add(self, due: float, number: int, visit: Message) -> None:
        with self._changed:
            if not isinstance(visit, Downloaded):
                self._running -= 1
            self._ended[number] = visit
            if not self._running or isinstance(visit, Unread | Exception) or visit.failure:
                due = -math.inf
            if due < self._due:
                self._due = due
                self._changed.notify_all()


def _or_raise(visit: Message) -> Downloaded | Visit | Unread:
    if isinstance(visit, Exception):
        raise visit
    return visit


class ParsingLoad:
    """Whether parsing takes enough of a crawl's time for processes to gain."""

    def __init__(self, now: float) -> None:
        self._since = now
        self._seconds_before = 0.0

    def is_heavy(self, seconds_parsing: float, queued: int, now: float) -> bool:
        """Only the first trial may be short. Among many short ones, a few large pages would pass for a heavy load."""
        may_be_short = queued >= _LONG_QUEUE and not self._seconds_before
        seconds = seconds_parsing - self._seconds_before
        if seconds < (_SHORT_TRIAL_SECONDS if may_be_short else _TRIAL_SECONDS):
            return False
        elapsed = now - self._since
        self._since = now
        self._seconds_before = seconds_parsing
        return seconds >= _LEAST_SHARE * elapsed


def automatic_processes(cores: int) -> int:
    return min(cores, _MAX_AUTOMATIC) if cores > 1 else 0


def _usable_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


class LocalWorkers:
    """This process's threads, until worker processes have taken over. A crawl that renders keeps its one browser."""

    max_deaths = math.inf

    def __init__(self, options: Options, sender: RequestSender, inbox: Inbox) -> None:
        self._visitor = Visitor(sender.client, options.workers, sender.pace.reserve)
        self._threads = _Threads(self._visitor, inbox)
        self._new_process = partial(_Process, (sender.settings, options.workers), self._threads, inbox)
        self._is_automatic = options.processes is None and not options.render
        self._wanted = 0 if options.render else options.processes or 0
        self._load = ParsingLoad(time.monotonic())
        self._processes: list[_Process] = []
        self._starts = 0

    def ready(self, queued: int) -> Sequence[Worker]:
        if self._is_automatic and self._load.is_heavy(self._visitor.seconds_parsing, queued, time.monotonic()):
            self._wanted = automatic_processes(_usable_cores())
        self._processes = [process for process in self._processes if not process.has_ended]
        while len(self._processes) < self._wanted and self._starts < _MAX_STARTS * self._wanted:
            self._starts += 1
            with suppress(OSError, RuntimeError):  # the system may have no room for another process or thread
                self._processes.append(self._new_process())
        started = [process for process in self._processes if process.has_started]
        waits_for_them = self._processes and not self._is_automatic
        return started if started or waits_for_them else [self._threads]

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._visitor.close()


_Setup = tuple[HttpSettings, int]  # and the most requests at once


class _Threads:
    def __init__(self, visitor: Visitor, inbox: Inbox) -> None:
        self._visitor = visitor
        self._inbox = inbox

    def send(self, batch: Batch) -> None:
        self._visitor.visit_batch(batch, self._deliver)

    def read(self, number: int, unread: Unread) -> None:
        self._visitor.read_later(unread, partial(self._deliver, number))

    def _deliver(self, number: int, visit: Message) -> None:
        assert not isinstance(visit, Unread)
        self._inbox.put(visit if isinstance(visit, Exception) else {number: visit})


class _Process:
    """A worker process. Batches go to its standard input as pickles, and visits come from its standard output."""

    def __init__(self, setup: _Setup, threads: _Threads, inbox: Inbox) -> None:
        self.has_started = False
        self.has_ended = False
        self._threads = threads
        self._inbox = inbox
        self._process = subprocess.Popen(
            _COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_ALLOCATOR_SETTINGS | os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # out of the reach of Ctrl-C
        )
        threading.Thread(target=self._receive, name="worker-process", daemon=True).start()
        self.send(setup)

    def send(self, batch: Batch | _Setup) -> None:
        assert self._process.stdin
        with suppress(OSError, ValueError):  # it has died, as `_receive` will say
            _write(self._process.stdin, batch)

    def kill(self) -> None:
        self._process.kill()

    def _receive(self) -> None:
        assert self._process.stdout
        # However it ends, even in the middle of a pickle, its requests are sent again.
        with suppress(Exception), self._process:
            try:
                self.has_started = pickle.load(self._process.stdout)
                while True:
                    self._deliver(pickle.load(self._process.stdout))
            finally:
                self.has_ended = True
                self._inbox.put(Lost(self))
                self.kill()

    def _deliver(self, visits: dict[int, Downloaded | Visit | Unread]) -> None:
        self._inbox.put({number: visit for number, visit in visits.items() if not isinstance(visit, Unread)})
        for number, visit in visits.items():
            if isinstance(visit, Unread):
                self._threads.read(number, visit)


def serve() -> NoReturn:
    """A worker process's whole life. Its input closes however the crawler ends, so it never outlives the crawler."""
    try:
        settings, requests_at_once = pickle.load(sys.stdin.buffer)
        visitor = Visitor(HttpClient(settings), requests_at_once, reads_huge_pages=False)
        outbox = Outbox(visitor, _LINGER_SECONDS)
        gc.freeze()
        sys.setswitchinterval(0.0002)  # or each step of a download would wait for the page that is being parsed
        gc.set_threshold(50_000, 10, 10)
        gc.enable()
        threading.Thread(target=_reply, args=(outbox,)).start()
        while True:
            outbox.start(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(0)


def _reply(outbox: Outbox) -> NoReturn:
    """An error ends the process. If it keeps coming, the crawler's own threads meet it in the end, and report it."""
    try:
        _write(sys.stdout.buffer, True)
        while True:
            if visits := outbox.take():
                _write(sys.stdout.buffer, visits)
    finally:
        os._exit(1)


def _write(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()
