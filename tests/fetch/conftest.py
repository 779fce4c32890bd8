import json
import subprocess
import sys
from pathlib import Path

import pytest
from sites import until

LOCAL = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@pytest.fixture
def cluster(spawn):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")

    def dask(*arguments):
        return spawn(*arguments, *LOCAL, command=[sys.executable, "-m", "dask"], stderr=subprocess.DEVNULL)

    def start(count, *flags):
        scheduler = dask("scheduler", "--port", 0, "--scheduler-file", "scheduler.json")
        until(lambda: Path("scheduler.json").exists() and Path("scheduler.json").read_text().endswith("}"))
        address = json.loads(Path("scheduler.json").read_text())["address"]
        workers = [dask("worker", address, "--nthreads", 4, "--no-nanny", *flags) for _ in range(count)]
        with distributed.Client(address) as client:
            client.wait_for_workers(count, timeout=60)
        return address, scheduler, workers

    return start
