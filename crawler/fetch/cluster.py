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
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

import distributed

from crawler.errors import CrawlError, CrawlFailed, CrawlPaused, UsageError
from crawler.fetch.visit import Batch, Visit, Visitor
from crawler.fetch.workers import Inbox, Lost, Outbox, Visits, Worker
from crawler.net.client import HttpClient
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


class Unreachable(CrawlFailed):
    pass


class _RunPlugin(distributed.WorkerPlugin):
    """One run's visitor on a Dask worker.

    The settings come with each task: the scheduler keeps a killed run's plugin, and must not keep its credentials.
    """

    def setup(self, worker: Any) -> None:
        self.life = uuid.uuid4().hex  # tells a worker from one that was started again at its address
        self._opened: tuple[Visitor, Outbox] | None = None
        self._lock = threading.Lock()

    def outbox(self, settings: HttpSettings, requests_at_once: int) -> Outbox:
        with self._lock:
            if self._opened is None:
                visitor = Visitor(HttpClient(settings), requests_at_once)
                self._opened = (visitor, Outbox(visitor, _LINGER_SECONDS))
            return self._opened[1]

    def teardown(self, worker: Any) -> None:
        if self._opened:
            self._opened[0].close()


def visit_on_worker(version: str, plugin_name: str, arguments: bytes) -> bytes:
    """The task. Its values are pickled beforehand, or Dask would search them for futures and measure them."""
    if version != __version__:  # the worker may have joined since the versions were compared
        raise CrawlFailed(_mismatch("A worker", __version__, version))
    secede: Callable[[], None] = distributed.secede
    secede()  # it only waits, and must not keep the next batch waiting
    plugin: Any = distributed.get_worker().plugins[plugin_name]
    setup, batch = pickle.loads(arguments)
    outbox = plugin.outbox(*setup)
    outbox.start(batch)
    return pickle.dumps((plugin.life, outbox.take()))


class Cluster:
    max_deaths: float = 3  # as Dask allows a task

    def __init__(self, address: str, requests_at_once: int, sender: RequestSender, inbox: Inbox) -> None:
        _check_way_is_safe(address, sender.settings)
        _silence_dask()
        self.client = _connect(address)
        self.inbox = inbox
        self.sender = sender
        self.tasks = ThreadPoolExecutor(2 * requests_at_once, "task")  # each waits for one
        self._address = address
        self._setup = (sender.settings, requests_at_once)
        self._plugin_name = f"sitemap-crawl-{uuid.uuid4().hex}"
        self._workers: dict[str, _DaskWorker] = {}
        self._closed = threading.Event()
        try:
            _check_workers(self.client, address, sender.settings)
            self.client.register_plugin(_RunPlugin(), name=self._plugin_name)
        except BaseException:
            self.close()
            raise
        threading.Thread(target=self._follow_workers, name="cluster", daemon=True).start()

    def ready(self, queued: int) -> Sequence[Worker]:
        return [worker for worker in self._workers.values() if not worker.is_lost]

    def submit(self, batch: Batch, address: str) -> Any:
        arguments = pickle.dumps((self._setup, batch))
        return self.client.submit(
            visit_on_worker, __version__, self._plugin_name, arguments, workers=[address], pure=False
        )

    def fail(self, error: BaseException) -> None:
        if isinstance(error, CrawlError | UsageError):
            self.inbox.put(error)
        elif self.client.status != "running" or isinstance(error, CancelledError | OSError):
            self.inbox.put(CrawlPaused(f"Lost the scheduler at {self._address}. Without it, add `--cluster none`."))
        else:
            self.inbox.put(
                CrawlFailed(f"A worker failed ({error!r}). Install the same sitemap-crawl and extras on each.")
            )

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
            raise CrawlPaused(
                f"The cluster at {self._address} has no workers left. Start one, or add `--cluster none`."
            )
        except (Exception, CancelledError) as error:
            self.fail(error)

    def _call_roll(self) -> None:
        workers = self.client.scheduler_info(n_workers=-1)["workers"]
        # A worker that is short of memory pauses, and runs no task.
        present = {address for address, worker in workers.items() if worker["status"] == "running"}
        for address, worker in self._workers.items():
            if address not in present:
                worker.give_up()
        kept = {address: worker for address, worker in self._workers.items() if not worker.is_lost}
        for address in present - kept.keys():
            _check_way_is_safe(address, self.sender.settings)
            kept[address] = _DaskWorker(self, address)
        self._workers = kept

    def _disconnect(self) -> None:
        with suppress(Exception, CancelledError):
            if self.client.status == "running":
                self.client.unregister_worker_plugin(self._plugin_name)
        with suppress(Exception, CancelledError):
            self.client.close(timeout=1)


class _DaskWorker:
    def __init__(self, cluster: Cluster, address: str) -> None:
        self.is_lost = False
        self._cluster = cluster
        self._address = address
        self._life: str | None = None
        self._awaited: set[int] = set()
        self._open_tasks: set[Any] = set()

    def send(self, batch: Batch) -> None:
        self._awaited.update(batch)
        self._cluster.tasks.submit(self._collect, batch)

    def give_up(self) -> None:
        self.is_lost = True
        self._cluster.inbox.put(Lost(self))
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
        except (Exception, CancelledError) as error:
            if not self.is_lost:
                self._cluster.fail(error)

    def _run_task(self, batch: Batch) -> None:
        task = self._cluster.submit(batch, self._address)
        self._open_tasks.add(task)
        if not self.is_lost:
            reply = task.result()  # with no timeout, as one that strikes makes other threads' results fail too
            self._deliver(*pickle.loads(reply))
        self._open_tasks.discard(task)

    def _deliver(self, life: str, visits: Visits) -> None:
        self._life = self._life or life
        if life != self._life:
            self.give_up()
        ended = {number: visit for number, visit in visits.items() if isinstance(visit, Visit)}
        # A worker's browser cannot wait for its turns, so later pages do.
        for _ in range(sum(visit.site_requests for visit in ended.values())):
            self._cluster.sender.pace.reserve()
        self._awaited.difference_update(ended)
        self._cluster.inbox.put(visits)


def _silence_dask() -> None:
    """It logs tracebacks for what is reported here in a sentence."""
    for log in map(logging.getLogger, ("distributed", "distributed.client")):
        log.handlers = [logging.NullHandler()]
        log.propagate = False
    warnings.filterwarnings("ignore", module=r"distributed\.")


def _connect(address: str) -> Any:
    make: Callable[..., Any] = distributed.Client
    try:
        return make(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise Unreachable(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or check the address."
        ) from None


def _check_way_is_safe(address: str, settings: HttpSettings) -> None:
    """To a scheduler or a worker."""
    has_credentials = settings.credentials or credentials_of(settings.proxy or "")
    scheme, _, place = address.rpartition("://")
    if has_credentials and scheme != "tls" and not is_loopback(host_of(f"//{place}")):
        raise UsageError(
            f"Credentials would travel unencrypted to {address}. Run the cluster with tls://, or add `--cluster none`."
        )


def _check_pythons(client: Any) -> None:
    """Code that is sent to another version of Python can crash it."""
    versions = client.get_versions()
    places = {"The scheduler": versions["scheduler"]}
    places |= {f"The worker at {worker}": found for worker, found in versions["workers"].items()}
    ours = ".".join(platform.python_version_tuple()[:2])
    for who, found in places.items():
        theirs = ".".join(found["host"]["python"].split(".")[:2])
        if theirs != ours:
            raise CrawlFailed(f"{who} runs Python {theirs}, not {ours}. Use the same version everywhere.")


def _check_workers(client: Any, address: str, settings: HttpSettings) -> None:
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
    for worker in client.nthreads():
        _check_way_is_safe(worker, settings)
    _check_pythons(client)
    for worker, version in client.run(installed, on_error="ignore").items():
        if version != __version__:
            raise CrawlFailed(_mismatch(f"The worker at {worker}", version, __version__))


def _mismatch(who: str, theirs: str, ours: str) -> str:
    return f"{who} has another version of sitemap-crawl ({theirs}, not {ours}). Install the same one everywhere."
