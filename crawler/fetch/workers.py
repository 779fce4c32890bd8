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
from concurrent.futures import Future
from contextlib import suppress
from functools import partial
from queue import SimpleQueue
from typing import IO, NamedTuple, NoReturn, Protocol

from crawler.config.options import Options
from crawler.fetch.visit import Batch, Unread, Visit, Visitor, usable_cores
from crawler.net.client import HttpClient
from crawler.net.sender import RequestSender

_MAX_AUTOMATIC = 4  # processes, which is about what one coordinator can keep busy
_MAX_STARTS = 3  # of each process; after that the threads do its work
_TRIAL_SECONDS = 0.5  # of parsing, which is about what it takes to start the processes
_LEAST_SHARE = 0.25  # of the crawl's time

# Not through multiprocessing, which would run the caller's script again. -P keeps out the working folder.
_COMMAND = [sys.executable, "-P", "-c", "from crawler.fetch.workers import serve; serve()"]


class Worker(Protocol):
    def send(self, batch: Batch) -> None:
        """Returns at once. The inbox then gets a `Visited` for each request, or else a `Lost`."""


class Workers(Protocol):
    max_deaths: float  # a request fails once more workers than this have died with it in hand

    def ready(self) -> Sequence[Worker]:
        """Those that would send a request at once, as its turn has come."""

    def close(self) -> None: ...


class Visited(NamedTuple):
    number: int
    visit: Visit


class Lost(NamedTuple):
    worker: Worker


Inbox = SimpleQueue[Visited | Lost | BaseException]  # an exception ends the run


class ParsingLoad:
    """Whether parsing takes enough of a crawl's time for processes to gain."""

    def __init__(self, now: float) -> None:
        self._since = now
        self._seconds_before = 0.0

    def is_heavy(self, seconds_parsing: float, now: float) -> bool:
        seconds = seconds_parsing - self._seconds_before
        if seconds < _TRIAL_SECONDS:
            return False
        elapsed = now - self._since
        self._since = now
        self._seconds_before = seconds_parsing
        return seconds >= _LEAST_SHARE * elapsed


def automatic_processes(cores: int) -> int:
    return min(cores, _MAX_AUTOMATIC) if cores > 1 else 0


class LocalWorkers:
    """This process's threads, until worker processes have taken over. A crawl that renders keeps its one browser."""

    max_deaths = math.inf

    def __init__(self, options: Options, sender: RequestSender, inbox: Inbox) -> None:
        self._visitor = Visitor(sender.client, options.workers, sender.pace.reserve)
        self._threads = _Threads(self._visitor, inbox)
        self._new_process = partial(_Process, (sender.settings, options.workers), self._visitor, inbox)
        self._given = 0 if options.render else options.processes
        self._wanted = self._given or 0
        self._load = ParsingLoad(time.monotonic())
        self._processes: list[_Process] = []
        self._starts = 0

    def ready(self) -> Sequence[Worker]:
        if self._given is None and self._load.is_heavy(self._visitor.seconds_parsing, time.monotonic()):
            self._wanted = automatic_processes(usable_cores())
        self._processes = [process for process in self._processes if not process.has_ended]
        while len(self._processes) < self._wanted and self._starts < _MAX_STARTS * self._wanted:
            self._starts += 1
            with suppress(OSError, RuntimeError):  # the system may have no room for another process or thread
                self._processes.append(self._new_process())
        started = [process for process in self._processes if process.has_started]
        return started if started or (self._given and self._processes) else [self._threads]

    def close(self) -> None:
        for process in self._processes:
            process.kill()
        self._visitor.close()


class _Threads:
    def __init__(self, visitor: Visitor, inbox: Inbox) -> None:
        self._visitor = visitor
        self._inbox = inbox

    def send(self, batch: Batch) -> None:
        for number, future in self._visitor.visit_batch(batch).items():
            future.add_done_callback(partial(self._deliver, number))

    def _deliver(self, number: int, future: Future[Visit | Unread]) -> None:
        try:
            visit = future.result()
            assert isinstance(visit, Visit)
            self._inbox.put(Visited(number, visit))
        except BaseException as error:
            self._inbox.put(error)


class _Process:
    """A worker process. Batches go to its standard input as pickles, and visits come from its standard output."""

    def __init__(self, setup: object, own_visitor: Visitor, inbox: Inbox) -> None:
        self.has_started = False
        self.has_ended = False
        self._own_visitor = own_visitor
        self._inbox = inbox
        self._process = subprocess.Popen(
            _COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # out of the reach of Ctrl-C
        )
        threading.Thread(target=self._receive, name="worker-process", daemon=True).start()
        self.send(setup)

    def send(self, batch: object) -> None:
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
                    number, visit = pickle.load(self._process.stdout)
                    if isinstance(visit, Unread):
                        visit = self._own_visitor.read(*visit)
                    self._inbox.put(Visited(number, visit))
            finally:
                self.has_ended = True
                self._inbox.put(Lost(self))
                self.kill()


def serve() -> NoReturn:
    """A worker process's whole life. Its input closes however the crawler ends, so it never outlives the crawler."""
    lock = threading.Lock()

    def reply(number: int, future: Future[Visit | Unread]) -> None:
        try:
            with lock:
                _write(sys.stdout.buffer, (number, future.result()))
        except BaseException:  # in the end the crawler's own threads meet the same error, and report it
            os._exit(1)

    try:
        settings, threads = pickle.load(sys.stdin.buffer)
        visitor = Visitor(HttpClient(settings), threads, reads_huge_pages=False)
        gc.freeze()
        gc.set_threshold(50_000, 10, 10)
        _write(sys.stdout.buffer, True)
        while True:
            for number, future in visitor.visit_batch(pickle.load(sys.stdin.buffer)).items():
                future.add_done_callback(partial(reply, number))
    finally:
        os._exit(0)


def _write(pipe: IO[bytes], message: object) -> None:
    pipe.write(pickle.dumps(message, pickle.HIGHEST_PROTOCOL))
    pipe.flush()
