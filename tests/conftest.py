import gc
import os
import secrets
import subprocess
import sys
import time

import buckets
import pytest
from hypothesis import HealthCheck, settings
from sites import Site
from tools import COMMAND

from crawler.fetch import outage
from crawler.net import sender

_OTHER_SETTINGS = ("CRAWLER_AUTH", "FORCE_COLOR", "TTY_COMPATIBLE")


def pytest_addoption(parser):
    parser.addoption("--all", action="store_true", help="also run the tests marked slow, and more random examples")


def pytest_configure(config):
    config.addinivalue_line("markers", "slow: runs only with --all")
    settings.register_profile(
        "seeded",
        derandomize=True,
        deadline=None,
        database=None,
        max_examples=150 if config.getoption("--all") else 50,
        suppress_health_check=list(HealthCheck),
    )
    settings.load_profile("seeded")


def pytest_collection_modifyitems(config, items):
    if not config.getoption("--all"):
        config.hook.pytest_deselected(items=[item for item in items if item.get_closest_marker("slow")])
        items[:] = [item for item in items if not item.get_closest_marker("slow")]


def pytest_collection_finish():
    """The command's own settings for the garbage collector, which would otherwise keep scanning all of pytest."""
    gc.freeze()
    gc.set_threshold(50_000, 10, 10)


@pytest.fixture(autouse=True)
def _scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in list(os.environ):
        if name.lower().endswith("_proxy") or name.startswith(("AWS_", "FSSPEC_", *_OTHER_SETTINGS)):
            monkeypatch.delenv(name)
    for name, value in buckets.OFFLINE.items():
        monkeypatch.setenv(name, value)
    for package in ("gcsfs", "adlfs"):  # which no server on loopback stands in for
        monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each command compiles the product anew
    monkeypatch.setattr(sender, "_RETRY_WAIT", lambda _: 0.01)
    monkeypatch.setattr(outage, "PROBE_INTERVAL", 0.05)


@pytest.fixture
def serve():
    sites = []

    def start(answers, **options):
        sites.append(Site(answers, **options))
        return sites[-1]

    yield start
    for site in sites:
        site.vanish()


@pytest.fixture
def spawn():
    """Starts the command, or another program, in the background."""
    processes = []

    def start(*arguments, command=COMMAND, **options):
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
        processes.append(subprocess.Popen([*command, *map(str, arguments)], **(pipes | options)))
        return processes[-1]

    yield start
    for process in processes:
        process.kill()
        process.wait()


@pytest.fixture
def days_later(monkeypatch):
    """Moves this process's wall clock on."""

    def move(days):
        now = time.time
        monkeypatch.setattr(time, "time", lambda: now() + days * 86_400)

    return move


@pytest.fixture(scope="session")
def chromium():
    pytest.importorskip("playwright", reason="needs the render extra")
    from crawler.browser.chromium import find_chromium

    return find_chromium() or pytest.skip("needs Chromium on PATH, or in CRAWLER_CHROMIUM")


@pytest.fixture(scope="session")
def s3_port():
    pytest.importorskip("s3fs", reason="needs the bucket extra")
    pytest.importorskip("moto", reason="needs the test-bucket extra")
    with buckets.s3_server() as port:
        yield port


@pytest.fixture
def bucket(s3_port, monkeypatch):
    from s3fs import S3FileSystem

    S3FileSystem.clear_instance_cache()  # each bucket has its own endpoint
    monkeypatch.setattr(S3FileSystem, "retries", 1)
    with buckets.Bucket(s3_port, f"bucket-{secrets.token_hex(4)}") as made:
        monkeypatch.setenv("AWS_ENDPOINT_URL", made.endpoint)
        yield made
        made.shutdown()
