"""Visits on a Dask cluster. Each is still paced, retried and recorded by a thread of the coordinator."""

import logging
import threading
import time
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

import distributed

from crawler.crawling.courier import Courier
from crawler.crawling.pacing import Stopped
from crawler.crawling.visit import Job, Visit, no_answer, visit
from crawler.errors import CrawlError, CrawlFailed, CrawlPaused
from crawler.net.http import FetchError
from crawler.net.sessions import release
from crawler.version import __version__

CONNECT_SECONDS = 10
NO_WORKERS_SECONDS = 60


class Unreachable(CrawlFailed):
    pass


@contextmanager
def visiting_on(address: str, courier: Courier) -> Iterator[None]:
    """Hands the courier's visits to the cluster for the length of the block."""
    # Dask logs tracebacks for what is reported here in a sentence.
    for log in map(logging.getLogger, ("distributed", "distributed.client")):
        log.handlers, log.propagate = [logging.NullHandler()], False
    warnings.filterwarnings("ignore", module=r"distributed\.")
    client = _connect(address)
    try:
        _check_workers(client, address)
        courier.send = _Cluster(client, address, courier.pacer.stopped).visit
        yield
    finally:
        courier.pacer.stopped.set()
        # On a thread, as neither call returns soon once the scheduler is gone.
        leaving = threading.Thread(target=_leave, args=(client, courier), daemon=True)
        leaving.start()
        leaving.join(0.7)


def visit_as(version: str, job: Job) -> Visit:
    """Runs on a worker, which may have joined since the versions were compared."""
    if version != __version__:
        raise CrawlFailed(_mismatch("A worker", __version__, version))
    return visit(job)


class _Cluster:
    def __init__(self, client: Any, address: str, stopped: threading.Event) -> None:
        self._client, self._address, self._stopped = client, address, stopped

    def visit(self, job: Job) -> Visit:
        try:
            return self._await(self._client.submit(visit_as, __version__, job, pure=False))
        except distributed.KilledWorker:
            return no_answer(FetchError("each worker that tried it died", retry=False))
        except (CrawlError, Stopped):
            raise
        except (Exception, CancelledError) as error:
            if self._client.status != "running" or isinstance(error, CancelledError | OSError):
                raise CrawlPaused(f"Lost the scheduler at {self._address}. Without it, add `--cluster none`.") from None
            raise CrawlFailed(
                f"A worker failed ({error!r}). Install the same sitemap-crawl and extras on each."
            ) from None

    def _await(self, future: Any) -> Visit:
        staffed_at = time.monotonic()
        while not self._stopped.is_set():
            with suppress(TimeoutError):
                result: Visit = future.result(timeout=2)
                return result
            if self._client.status != "running":
                raise CancelledError
            if self._client.nthreads():
                staffed_at = time.monotonic()
            elif time.monotonic() - staffed_at > NO_WORKERS_SECONDS:
                raise CrawlPaused(
                    f"The cluster at {self._address} has no workers left. Start one, or add `--cluster none`."
                )
        raise Stopped


def _connect(address: str) -> Any:
    make: Callable[..., Any] = distributed.Client
    try:
        return make(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError, RuntimeError):
        raise Unreachable(
            f"No Dask scheduler answers at {address}. Start one with `dask scheduler`, or check the address."
        ) from None


def _check_workers(client: Any, address: str) -> None:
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
    for worker, version in client.run(installed, on_error="ignore").items():
        if version != __version__:
            raise CrawlFailed(_mismatch(f"The worker at {worker}", version, __version__))


def _mismatch(who: str, theirs: str, ours: str) -> str:
    return f"{who} has another version of sitemap-crawl ({theirs}, not {ours}). Install the same one everywhere."


def _leave(client: Any, courier: Courier) -> None:
    with suppress(Exception, CancelledError):
        if client.status == "running":
            client.run(release, courier.access.session, on_error="ignore")
    with suppress(Exception, CancelledError):
        client.close(timeout=1)
