"""Loading pages on a Dask cluster. Each request is still rate-limited, retried and recorded by the coordinator."""

import logging
import operator
import platform
import threading
import time
import uuid
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import distributed

from crawler.crawling.loader import FetchRequest, FetchResult, PageLoader, no_answer
from crawler.errors import CrawlError, CrawlFailed, CrawlPaused, UsageError
from crawler.net.client import HttpClient
from crawler.net.failures import FailureKind, FetchError
from crawler.net.rate import Stopped
from crawler.net.sender import RequestSender, Send
from crawler.net.settings import HttpSettings
from crawler.net.traffic import Traffic
from crawler.urls.hosts import host_of, is_loopback
from crawler.urls.normalise import credentials_of
from crawler.version import __version__

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 60


class Unreachable(CrawlFailed):
    pass


class _RunPlugin(distributed.WorkerPlugin):
    """One run's connections and browser on a worker.

    The settings come with each request: the scheduler keeps a killed run's plugin, and must not keep its credentials.
    """

    def setup(self, worker: Any) -> None:
        self._lock = threading.Lock()
        self._opened: tuple[HttpClient, PageLoader] | None = None

    def loader(self, settings: HttpSettings) -> PageLoader:
        with self._lock:
            if self._opened is None:
                client = HttpClient(settings, Traffic())
                self._opened = (client, PageLoader(client, processes=0, reserve_turn=lambda: 0))
            return self._opened[1]

    def teardown(self, worker: Any) -> None:
        for opened in self._opened or ():
            opened.close()


def load_on_worker(version: str, plugin_name: str, settings: HttpSettings, request: FetchRequest) -> FetchResult:
    if version != __version__:  # it may have joined since the versions were compared
        raise CrawlFailed(_mismatch("A worker", __version__, version))
    plugin: Any = distributed.get_worker().plugins[plugin_name]
    loader: PageLoader = plugin.loader(settings)
    return loader.load(request, operator.call)  # the coordinator has waited for its turn


class Cluster:
    def __init__(self, client: Any, address: str, sender: RequestSender) -> None:
        self._client = client
        self._address = address
        self._settings = sender.client.settings
        self._traffic = sender.traffic
        self._limiter = sender.limiter
        self._plugin_name = f"sitemap-crawl-{uuid.uuid4().hex}"

    def start(self) -> None:
        _check_workers(self._client, self._address, self._settings)
        self._client.register_plugin(_RunPlugin(), name=self._plugin_name)

    def load(self, request: FetchRequest, send: Send) -> FetchResult:
        result = send(partial(self._load_on_a_worker, request))
        for _ in range(result.site_requests):  # a worker's browser cannot wait for its turns, so later pages do
            self._limiter.reserve()
            self._traffic.count_request()
        return result

    def _load_on_a_worker(self, request: FetchRequest) -> FetchResult:
        arguments = (__version__, self._plugin_name, self._settings, request)
        self._traffic.count_request()
        try:
            return self._result_of(self._client.submit(load_on_worker, *arguments, pure=False))
        except distributed.KilledWorker:
            return no_answer(FetchError("each worker that tried it died", FailureKind.WORKERS_DIED))
        except (CrawlError, Stopped):
            raise
        except (Exception, CancelledError) as error:
            if self._client.status != "running" or isinstance(error, CancelledError | OSError):
                raise CrawlPaused(f"Lost the scheduler at {self._address}. Without it, add `--cluster none`.") from None
            raise CrawlFailed(
                f"A worker failed ({error!r}). Install the same sitemap-crawl and extras on each."
            ) from None

    def close(self) -> None:
        # On a thread, as neither call returns soon once the scheduler is gone.
        closing = threading.Thread(target=self._disconnect, daemon=True)
        closing.start()
        closing.join(0.7)

    def _result_of(self, future: Any) -> FetchResult:
        had_workers_at = time.monotonic()
        while not self._limiter.stopped.is_set():
            with suppress(TimeoutError):
                result: FetchResult = future.result(timeout=2)
                return result
            if self._client.status != "running":
                raise CancelledError
            if self._client.nthreads():
                had_workers_at = time.monotonic()
            elif time.monotonic() - had_workers_at > NO_WORKERS_SECONDS:
                raise CrawlPaused(
                    f"The cluster at {self._address} has no workers left. Start one, or add `--cluster none`."
                )
        raise Stopped

    def _disconnect(self) -> None:
        with suppress(Exception, CancelledError):
            if self._client.status == "running":
                self._client.unregister_worker_plugin(self._plugin_name)
        with suppress(Exception, CancelledError):
            self._client.close(timeout=1)


@contextmanager
def connect(address: str, sender: RequestSender) -> Iterator[Cluster]:
    _check_way_is_safe(address, sender.client.settings)
    # Dask logs tracebacks for what is reported here in a sentence.
    for log in map(logging.getLogger, ("distributed", "distributed.client")):
        log.handlers = [logging.NullHandler()]
        log.propagate = False
    warnings.filterwarnings("ignore", module=r"distributed\.")
    cluster = Cluster(_connect(address), address, sender)
    try:
        cluster.start()
    except BaseException:
        cluster.close()
        raise
    try:
        yield cluster
    finally:
        sender.limiter.stopped.set()  # so that no thread goes on waiting for a worker
        cluster.close()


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
