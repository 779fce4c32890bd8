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
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from queue import SimpleQueue
from typing import IO, NamedTuple, NoReturn, Protocol

from crawler.config.options import Options
from crawler.fetch.visit import Batch, Downloaded, Messages, Unread, Visitor
from crawler.net.client import HttpClient
from crawler.net.sender import RequestSender
from crawler.net.settings import HttpSettings

_MAX_AUTOMATIC = 4  # processes, which is about what one coordinator can keep busy
_TRIAL_SECONDS = 0.5  # of parsing, which is about what it takes to start the processes
_SHORT_TRIAL_SECONDS = 0.05  # if a long queue already shows that the crawl is big
_LONG_QUEUE = 250
_LEAST_SHARE = 0.25  # of the crawl's time
_LINGER_SECONDS = 0.03
_PATIENCE_SECONDS = 2
_FROZEN_SECONDS = 60  # without a reply from a process, which sends one at least every _PATIENCE_SECONDS
_ERROR_EXIT = 1  # of a process that met an error, and was not killed

# Not through multiprocessing, which would run the caller's script again. -P keeps out the working folder.
_COMMAND = [sys.executable, "-P", "-c", "import gc; gc.disable(); from crawler.fetch.workers import serve; serve()"]
# By default, glibc frees a tree's many small nodes in two passes, and the second takes a twentieth of a worker's time.
_ALLOCATOR_SETTINGS = {"GLIBC_TUNABLES": "glibc.malloc.mxfast=0"}


class Worker(Protocol):
    def send(self, batch: Batch) -> None:
        """Returns at once. The inbox then gets the visit of each request, or else a `Lost`."""


class Workers(Protocol):
    def ready(self, queued: int) -> Sequence[Worker]:
        """Those that would send a request at once, as its turn has come. `queued` URLs are known to follow."""

    def close(self) -> None: ...


class Lost(NamedTuple):
    worker: Worker


Inbox = SimpleQueue[Messages | Lost | BaseException]  # an exception ends the run
Setup = tuple[HttpSettings, int]  # of a worker in another process: also the most requests at once


class Outbox:
    """Gathers the visits of a worker in another process, as each message costs the coordinator more than a page does.

    A visit waits for others only while its request is younger than `linger` seconds, and a failure never waits.
    """

    def __init__(self, setup: Setup, linger: float, *, reads_huge_pages: bool) -> None:
        settings, requests_at_once = setup
        self.visitor = Visitor(HttpClient(settings), requests_at_once, self._add, reads_huge_pages=reads_huge_pages)
        self._linger = linger
        self._running: dict[int, float] = {}  # until when the visit of each request may wait
        self._gathered: Messages = {}
        self._due = math.inf
        self._callers = 0
        self._changed = threading.Condition()

    def start(self, batch: Batch) -> None:
        with self._changed:
            self._running |= dict.fromkeys(batch, time.monotonic() + self._linger)
            self.visitor.send(batch)

    def take(self) -> Messages:
        """Waits a while for visits, unless a later caller takes over. Raises what a visit raised."""
        give_up_at = time.monotonic() + _PATIENCE_SECONDS
        with self._changed:
            self._callers += 1
            caller = self._callers
            self._changed.notify_all()
            while caller == self._callers and (seconds := min(self._due, give_up_at) - time.monotonic()) > 0:
                self._changed.wait(seconds)
            gathered, self._gathered = self._gathered, {}
            self._due = math.inf
        for message in gathered.values():
            if isinstance(message, Exception):
                raise message
        return gathered

    def _add(self, messages: Messages) -> None:
        ((number, message),) = messages.items()
        with self._changed:
            self._gathered[number] = message
            due = self._running[number] if isinstance(message, Downloaded) else self._running.pop(number)
            if not self._running or isinstance(message, Unread | Exception) or message.failure:
                due = -math.inf
            if due < self._due:
                self._due = due
                self._changed.notify_all()


@dataclass
class ParsingLoad:
    """Whether parsing takes enough of a crawl's time for processes to gain."""

    trial_began_at: float
    seconds_before: float = 0.0  # of parsing, before the present trial

    def is_heavy(self, seconds_parsing: float, queued: int, now: float) -> bool:
        """Only the first trial may be short. Among many short ones, a few large pages would pass for a heavy load."""
        may_be_short = queued >= _LONG_QUEUE and not self.seconds_before
        seconds = seconds_parsing - self.seconds_before
        if seconds < (_SHORT_TRIAL_SECONDS if may_be_short else _TRIAL_SECONDS):
            return False
        elapsed = now - self.trial_began_at
        self.trial_began_at = now
        self.seconds_before = seconds_parsing
        return seconds >= _LEAST_SHARE * elapsed


def automatic_processes(cores: int) -> int:
    return min(cores, _MAX_AUTOMATIC) if cores > 1 else 0


class LocalWorkers:
    """This process's threads, until worker processes have taken over. A crawl that renders keeps its one browser."""

    def __init__(self, options: Options, sender: RequestSender, inbox: Inbox) -> None:
        self._threads = Visitor(sender.client, options.workers, inbox.put, sender.pace.reserve)
        self._setup = (sender.settings, options.workers)
        self._inbox = inbox
        self._is_undecided = options.processes is None and not options.render
        self._wanted = 0 if options.render else options.processes or 0
        self._load = ParsingLoad(time.monotonic())
        self._processes: list[_Process] = []

    def ready(self, queued: int) -> Sequence[Worker]:
        now = time.monotonic()
        if self._is_undecided and self._load.is_heavy(self._threads.seconds_parsing, queued, now):
            cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
            self._wanted = automatic_processes(cores or 1)
        for process in self._processes:
            if now - process.heard_at > _FROZEN_SECONDS:
                process.kill()
        if any(process.has_failed for process in self._processes):
            self._do_without_processes()
        self._processes = [process for process in self._processes if not process.has_ended]
        try:
            while len(self._processes) < self._wanted:
                self._processes.append(_Process(self._setup, self._threads, self._inbox))
        except (OSError, RuntimeError):  # the system has no room for another process or thread
            self._do_without_processes()
        started = [process for process in self._processes if process.has_started]
        if started:  # the threads do not stand in for one that dies, as its page could kill the crawler too
            self._is_undecided = False
        return [self._threads] if self._is_undecided or not self._processes else started

    def close(self) -> None:
        self._do_without_processes()
        self._threads.close()

    def _do_without_processes(self) -> None:
        """The threads need less of the system. If an error was not for want of that, they meet it too and report it."""
        self._is_undecided = False
        self._wanted = 0
        while self._processes:
            self._processes.pop().kill()


class _Process:
    """A worker process. Batches go to its standard input as pickles, and visits come from its standard output."""

    def __init__(self, setup: Setup, threads: Visitor, inbox: Inbox) -> None:
        self.has_started = self.has_ended = False
        self.has_failed = False  # it never came up, or met an error
        self.heard_at = time.monotonic()
        self._writer = ThreadPoolExecutor(1, "pipe")  # as the pipe of a frozen process would block the coordinator
        self._process = subprocess.Popen(
            _COMMAND,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_ALLOCATOR_SETTINGS | os.environ | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))},
            process_group=0,  # out of the reach of Ctrl-C
        )
        self.kill = self._process.kill
        self.send(setup)
        threading.Thread(target=self._receive, args=(threads, inbox), name="worker-process", daemon=True).start()

    def send(self, batch: Batch | Setup) -> None:
        """If that fails, the process has died, as `_receive` will say."""
        assert self._process.stdin
        self._writer.submit(_write, self._process.stdin, pickle.dumps(batch))

    def _receive(self, threads: Visitor, inbox: Inbox) -> None:
        assert self._process.stdout
        # However it ends, even in the middle of a pickle, its requests are sent again.
        with suppress(Exception), self._process:
            try:
                while True:
                    messages = pickle.load(self._process.stdout)
                    self.has_started = True
                    self.heard_at = time.monotonic()
                    inbox.put(messages)
                    for number, message in messages.items():
                        if isinstance(message, Unread):
                            threads.read_later(number, message)
            finally:
                self.kill()
                self.has_failed = self._process.wait() == _ERROR_EXIT or not self.has_started
                self.has_ended = True
                inbox.put(Lost(self))


def serve() -> NoReturn:
    """A worker process's whole life. Its input closes however the crawler ends, so it never outlives the crawler."""
    try:
        outbox = Outbox(pickle.load(sys.stdin.buffer), _LINGER_SECONDS, reads_huge_pages=False)
        gc.freeze()
        sys.setswitchinterval(0.0002)  # or each step of a download would wait for the page that is being parsed
        gc.set_threshold(50_000, 10, 10)
        gc.enable()
        threading.Thread(target=_reply, args=(outbox,)).start()
        while True:
            outbox.start(pickle.load(sys.stdin.buffer))
    finally:
        os._exit(_ERROR_EXIT)


def _reply(outbox: Outbox) -> NoReturn:
    """Even an empty reply is sent, as a sign of life."""
    try:
        messages: Messages = {}
        while True:
            _write(sys.stdout.buffer, pickle.dumps(messages))
            messages = outbox.take()
    finally:
        os._exit(_ERROR_EXIT)


def _write(pipe: IO[bytes], message: bytes) -> None:
    pipe.write(message)
    pipe.flush()
