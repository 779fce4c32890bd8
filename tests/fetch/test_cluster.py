"""--cluster, with a real scheduler and workers on loopback."""

import signal
import socket
import subprocess
import time
from contextlib import nullcontext
from pathlib import Path

import pytest
from seam import CHECKS
from sites import Answer, web
from tools import cases, cli, listed, urls_in

from crawler.config.options import Options
from crawler.net.settings import http_settings

pytest.importorskip("distributed", reason="needs the cluster extra")


@pytest.mark.slow
def test_the_same_pace_and_patience_hold_as_on_one_machine(serve, cluster):
    address, _, _ = cluster(2)
    for check in CHECKS:
        check(serve, cluster=address, fresh=True, force=True)


@pytest.mark.slow
def test_a_worker_that_pauses_for_lack_of_memory_hands_its_requests_back(serve, spawn, cluster):
    from distributed import Client, Status

    address, _, _ = cluster(2, "--memory-limit", 0)
    site = serve(web(200, wait=0.05))
    process = spawn("crawl", site.url, "--cluster", address)
    site.await_requests(30)
    with Client(address) as client:
        client.run(lambda dask_worker: setattr(dask_worker, "status", Status.paused), workers=[min(client.nthreads())])
    assert process.wait(60) == 0
    assert len(urls_in()) == 200


@pytest.mark.slow
def test_a_worker_that_is_started_again_at_its_address_takes_over(serve, spawn, cluster):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        flags = ("--worker-port", probe.getsockname()[1])
    address, _, (worker,) = cluster(1, *flags)
    site = serve(web(100, wait=0.05))
    process = spawn("crawl", site.url, "--cluster", address)
    site.await_requests(30)
    worker.kill()
    worker.wait()
    spawn(command=worker.args, stderr=subprocess.DEVNULL)
    assert process.wait(90) == 0
    assert len(urls_in()) == 100


@pytest.mark.slow
def test_a_dead_worker_costs_nothing_and_the_rate_holds(serve, spawn, cluster):
    site = serve(web(100, wait=0.05) | {"/99": Answer(status=500)})
    listed(site, db="local.db", output="local.xml")
    address, _, workers = cluster(2)
    site.log.clear()
    began = time.monotonic()
    process = spawn("crawl", site.url, "--cluster", address, "--rate", 25)
    site.await_requests(30)
    workers[0].kill()
    assert process.wait(60) == 0
    assert Path("sitemap.xml").read_bytes() == Path("local.xml").read_bytes()
    assert site.log[-1].at - began >= 100 / 25


@pytest.mark.slow
def test_a_dead_scheduler_pauses_and_the_crawl_resumes_without_it(serve, spawn, cluster):
    site = serve(web(200, wait=0.05))
    address, scheduler, _ = cluster(1)
    process = spawn("crawl", site.url, "--cluster", address)
    site.await_requests(30)
    scheduler.kill()
    said = process.communicate(timeout=60)[1]
    assert (process.returncode, "Lost the scheduler" in said, "Traceback" in said) == (3, True, False), said
    assert "goes on without it" in cli("resume").stderr
    assert len(urls_in()) == 200


@pytest.mark.slow
def test_the_time_limit_holds_though_a_worker_is_frozen(serve, spawn, cluster):
    site = serve(web(5000, wait=0.05))
    address, _, (worker,) = cluster(1)
    process = spawn("crawl", site.url, "--cluster", address, "--time-limit", 15)
    site.await_requests(10)
    worker.send_signal(signal.SIGSTOP)
    assert process.wait(60) == 3


def test_a_worker_of_another_version_is_refused(serve, cluster):
    Path("older.py").write_text("import crawler.version\ncrawler.version.__version__ = '0.0.1'\n")
    address, _, _ = cluster(1, "--preload", "older.py")
    site = serve(web(2))
    assert "another version of sitemap-crawl (0.0.1" in cli("crawl", site.url, "--cluster", address, code=1).stderr
    assert site.log == []


@pytest.mark.slow
def test_an_unreachable_scheduler_is_a_clear_error(serve):
    site = serve({})
    site.vanish()
    said = cli("crawl", site.url, "--cluster", f"tcp://127.0.0.1:{site.server_port}", code=1).stderr
    assert said.startswith("Error: No Dask scheduler answers")


def test_a_worker_with_another_python_is_refused_before_any_code_is_sent(serve, cluster):
    Path("other.py").write_text(
        """from distributed import versions
info = versions.get_system_info()
versions.get_system_info = lambda: info | {"python": "3.99.0.final.0"}
import crawler.version
crawler.version.__version__ = "seen only by code that is sent"
"""
    )
    address, _, _ = cluster(1, "--preload", "other.py")
    assert "runs Python 3.99" in cli("crawl", serve(web(2)).url, "--cluster", address, code=1).stderr


@cases(
    ("address", "is_safe"),
    {
        "plain": ("tcp://scheduler.test:8786", False),
        "no scheme": ("scheduler.test:8786", False),
        "TLS": ("tls://scheduler.test:8786", True),
        "loopback": ("tcp://[::1]:8786", True),
    },
)
def test_credentials_travel_only_over_tls_or_loopback(address, is_safe):
    from crawler.fetch.cluster import _check_way_is_safe

    _check_way_is_safe(address, http_settings(Options()))
    with nullcontext() if is_safe else pytest.raises(ValueError, match="unencrypted"):
        _check_way_is_safe(address, http_settings(Options(header=("Cookie: a=1",))))
