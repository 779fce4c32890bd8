"""Workers on a Dask cluster.

A task cannot stream its results. So each task starts its batch on the worker's own threads, and returns whatever
visits have ended there, of its own batch or an earlier one.
"""

import logging
import pickle
import platform
import threading
import time
import uuid
import warnings
from collections.abc import Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import distributed

from crawler.errors import CrawlError, CrawlFailed, CrawlPaused, UsageError
from crawler.fetch.visit import Batch, Visit
from crawler.fetch.workers import Inbox, Lost, Outbox, Worker
from crawler.net.sender import RequestSender
from crawler.net.settings import HttpSettings
from crawler.urls.hosts import host_of, is_loopback
from crawler.urls.normalise import credentials_of
from crawler.version import __version__

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 60

_ROLL_CALL_SECONDS = 0.5
_LINGER_SECONDS = 0.1  # as a task costs the coordinator as much as five pages do
_PAUSE_SECONDS = 0.02  # before a task without a batch, as one with a batch is likely to come

_dask: Any = distributed  # which has few type annotations
_outboxes: dict[tuple[str, str], Outbox] = {}  # on a Dask worker, by the ids of the run and of the worker
_outboxes_lock = threading.Lock()


class Unreachable(CrawlFailed):
    pass


def visit_on_worker(version: str, run_id: str, arguments: bytes) -> bytes:
    """The task. Its values are pickled beforehand, or Dask would search them for futures and measure them."""
    _check_version("A worker", __version__, version)  # it may have joined since the versions were compared
    _dask.secede()  # the task only waits, and must not keep the next batch waiting
    key = run_id, _dask.get_worker().id
    setup, batch = pickle.loads(arguments)
    with _outboxes_lock:
        outbox = _outboxes[key] = _outboxes.get(key) or Outbox(setup, _LINGER_SECONDS, reads_huge_pages=True)
    outbox.start(batch)
    return pickle.dumps((key, outbox.take()))


def close_on_worker(run_id: str, dask_worker: Any) -> None:
    if outbox := _outboxes.pop((run_id, dask_worker.id), None):
        outbox.visitor.close()


class Cluster:
    def __init__(self, address: str, requests_at_once: int, sender: RequestSender, inbox: Inbox) -> None:
        _check_way_is_safe(address, sender.settings)
        self.client = _connect(address)
        self.inbox = inbox
        self.sender = sender
        self.setup = (sender.settings, requests_at_once)
        self.tasks = ThreadPoolExecutor(2 * requests_at_once, "task")  # each waits for one
        self.run_id = uuid.uuid4().hex
        self._address = address
        self._workers: dict[str, _DaskWorker] = {}
        self._closed = threading.Event()
        try:
            _check_workers(self.client, address)
            self._call_roll()
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._follow_workers, name="cluster", daemon=True).start()

    def ready(self, queued: int) -> Sequence[Worker]:
        return [worker for worker in self._workers.values() if not worker.is_lost]

    def fail(self, error: BaseException) -> None:
        if isinstance(error, CrawlError | UsageError):
            self.inbox.put(error)
        elif self.client.status != "running" or isinstance(error, CancelledError | OSError):
            self.inbox.put(CrawlPaused(f"Lost the scheduler at {self._address}. Without it, add `--cluster none`."))
        else:
            advice = "Install the same sitemap-crawl and extras on each."
            self.inbox.put(CrawlFailed(f"A worker failed ({error!r}). {advice}"))

    def close(self) -> None:
        self._closed.set()
        for worker in self._workers.values():
            worker.give_up()
        self.tasks.shutdown(wait=False, cancel_futures=True)
        # On a thread, as neither call returns soon once the scheduler is gone.
        closing = threading.Thread(target=self._disconnect, daemon=True)
        closing.start()
        closing.join(0.7)

    def _follow_workers(self) -> None:
        had_workers_at = time.monotonic()
        try:
            while time.monotonic() - had_workers_at < NO_WORKERS_SECONDS:
                self._call_roll()
                if self._workers:
                    had_workers_at = time.monotonic()
                if self._closed.wait(_ROLL_CALL_SECONDS):
                    return
            advice = "Start one, or add `--cluster none`."
            raise CrawlPaused(f"The cluster at {self._address} has no workers left. {advice}")
        except Exception as error:
            self.fail(error)

    def _call_roll(self) -> None:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        # A worker that is short of memory pauses, and runs no task.
        present = {address for address, worker in workers.items() if worker["status"] == "running"}
        for address in self._workers.keys() - present:
            self._workers[address].give_up()
        kept = {address: worker for address, worker in self._workers.items() if not worker.is_lost}
        for address in present - kept.keys():
            _check_way_is_safe(address, self.sender.settings)
            kept[address] = _DaskWorker(self, address)
        self._workers = kept

    def _disconnect(self) -> None:
        with suppress(Exception):
            if self._workers and self.client.status == "running":
                self.client.run(close_on_worker, self.run_id, on_error="ignore")
        with suppress(Exception):
            self.client.close(timeout=1)


@dataclass(eq=False)
class _DaskWorker:
    cluster: Cluster
    address: str
    is_lost: bool = False
    _outbox_key: object = None  # tells a worker from one that was started again at its address
    _awaited: set[int] = field(default_factory=set)
    _open_tasks: set[Any] = field(default_factory=set)

    def send(self, batch: Batch) -> None:
        self._awaited.update(batch)
        self.cluster.tasks.submit(self._collect, batch)

    def give_up(self) -> None:
        self.is_lost = True
        self.cluster.inbox.put(Lost(self))
        for task in list(self._open_tasks):  # or Dask would keep them until a worker has that address again
            task.release()

    def _collect(self, batch: Batch) -> None:
        """Runs the batch's task, and more for as long as visits are awaited that no other task would bring."""
        try:
            if not self.is_lost:
                self._run_task(batch)
            while self._awaited and not self.is_lost:
                time.sleep(_PAUSE_SECONDS)
                if self._open_tasks:
                    return
                self._run_task({})
        except distributed.KilledWorker:
            self.give_up()
        except Exception as error:
            if not self.is_lost:
                self.cluster.fail(error)

    def _run_task(self, batch: Batch) -> None:
        cluster = self.cluster
        arguments = (__version__, cluster.run_id, pickle.dumps((cluster.setup, batch)))
        task = cluster.client.submit(visit_on_worker, *arguments, workers=[self.address], pure=False)
        self._open_tasks.add(task)
        if self.is_lost:
            task.release()
            return
        # With no timeout, as one that strikes makes other threads' results fail too.
        outbox_key, messages = pickle.loads(task.result())
        self._outbox_key = self._outbox_key or outbox_key
        if outbox_key != self._outbox_key:
            self.give_up()
        for number, message in messages.items():
            if isinstance(message, Visit):
                self._awaited.discard(number)
                for _ in range(message.site_requests):  # a worker's browser cannot wait for turns, so later pages do
                    cluster.sender.pace.reserve()
        cluster.inbox.put(messages)
        self._open_tasks.discard(task)


def _connect(address: str) -> Any:
    # Dask logs tracebacks for what is reported here in a sentence.
    for log in map(logging.getLogger, ("distributed", "distributed.client")):
        log.handlers = [logging.NullHandler()]
        log.propagate = False
    warnings.filterwarnings("ignore", module=r"distributed\.")
    try:
        return _dask.Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        advice = "Start one with `dask scheduler`, or check the address."
        raise Unreachable(f"No Dask scheduler answers at {address}. {advice}") from None


def _check_way_is_safe(address: str, settings: HttpSettings) -> None:
    """To a scheduler or a worker."""
    has_credentials = settings.credentials or credentials_of(settings.proxy or "")
    scheme, _, place = address.rpartition("://")
    if has_credentials and scheme != "tls" and not is_loopback(host_of(f"//{place}")):
        advice = "Run the cluster with tls://, or add `--cluster none`."
        raise UsageError(f"Credentials would travel unencrypted to {address}. {advice}")


def _check_workers(client: Any, address: str) -> None:
    """Python's version comes first, as code that is sent to another version can crash it."""

    def installed() -> str:  # sent by value, so that it runs where the package is missing
        try:
            from crawler.version import __version__ as version
        except ImportError:
            return "none"
        return version

    try:
        client.wait_for_workers(1, timeout=CONNECT_SECONDS)
    except TimeoutError:
        raise Unreachable(f"The cluster at {address} has no workers. Start one with `dask worker {address}`.") from None
    versions = client.get_versions()
    places = {f"The worker at {worker}": found for worker, found in versions["workers"].items()}
    ours = ".".join(platform.python_version_tuple()[:2])
    for who, found in ({"The scheduler": versions["scheduler"]} | places).items():
        theirs = ".".join(found["host"]["python"].split(".")[:2])
        if theirs != ours:
            raise CrawlFailed(f"{who} runs Python {theirs}, not {ours}. Use the same version everywhere.")
    for worker, version in client.run(installed, on_error="ignore").items():
        _check_version(f"The worker at {worker}", version, __version__)


def _check_version(who: str, theirs: str, ours: str) -> None:
    if theirs != ours:
        advice = "Install the same one everywhere."
        raise CrawlFailed(f"{who} has another version of sitemap-crawl ({theirs}, not {ours}). {advice}")
