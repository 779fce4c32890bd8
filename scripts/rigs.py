"""The benchmark's servers and its stopwatch."""

import os
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

HERE = Path(__file__).resolve().parent
ENVIRONMENT = {name: value for name, value in os.environ.items() if not name.lower().endswith("_proxy")}


@dataclass(frozen=True)
class Usage:
    seconds: float
    cpu: float
    megabytes: float  # peak resident memory


def measure(
    *command: object, cwd: Path, watch: Callable[[], object] | None = None, exits: tuple[int, ...] = (0,)
) -> Usage:
    """Runs a whole process. `watch` is called twenty times a second; if it returns true, the process gets kill -9."""
    with tempfile.TemporaryFile() as errors:
        began = time.monotonic()
        process = subprocess.Popen(
            list(map(str, command)), cwd=cwd, env=ENVIRONMENT, stdout=subprocess.DEVNULL, stderr=errors
        )
        while not (ended := os.wait4(process.pid, os.WNOHANG if watch else 0))[0]:
            if watch():
                os.kill(process.pid, 9)
            time.sleep(0.05)
        seconds, (_, status, usage) = time.monotonic() - began, ended
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode not in exits:
            errors.seek(0)
            sys.exit(f"{command} exited {process.returncode}:\n{errors.read().decode()[-2000:]}")
    return Usage(
        seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )


@contextmanager
def running(*command: object, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), env=ENVIRONMENT, **options) as process:
        try:
            yield process
        finally:
            process.terminate()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def await_port(port: int) -> None:
    for _ in range(300):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.1)
    sys.exit(f"Nothing came to listen on port {port}.")


class Generated:
    def __init__(self, port: int) -> None:
        self.url = f"http://127.0.0.1:{port}/"
        self._connection = HTTPConnection("127.0.0.1", port)

    def pages_served(self) -> int:
        """Distinct pages since the last call."""
        return self._number("/count")

    def requests(self) -> int:
        return self._number("/requests")

    def refusals(self) -> int:
        return self._number("/refusals")

    def other_requests(self) -> int:
        return self._number("/others")

    def next_edition(self) -> None:
        self._number("/edition")

    def _number(self, path: str) -> int:
        self._connection.request("GET", path)
        return int(self._connection.getresponse().read())


@contextmanager
def generated(pages: int, *flags: object, latency: float = 0) -> Iterator[Generated]:
    with running(
        sys.executable, HERE / "generated_site.py", pages, "--latency", latency, *flags, stdout=subprocess.PIPE
    ) as server:
        yield Generated(int(server.stdout.readline()))


class Nginx:
    def __init__(self, port: int, log: Path) -> None:
        self.url, self._log = f"http://127.0.0.1:{port}/", log

    def requests(self) -> list[list[str]]:
        """Method, status, body bytes and path of each request since the last call."""
        time.sleep(0.2)
        lines = self._log.read_text().splitlines()
        self._log.write_text("")
        return [line.split(" ", 3) for line in lines]

    def pages_served(self) -> int:
        return len(
            {path for *answer, _, path in self.requests() if answer == ["GET", "200"] and path.endswith(".html")}
        )


@contextmanager
def nginx(root: Path, folder: Path) -> Iterator[Nginx]:
    port = free_port()
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ {temporary} sendfile on;"
        "types { text/html html; } default_type application/octet-stream;"
        "log_format brief '$request_method $status $body_bytes_sent $request_uri'; "
        f"access_log {folder}/access.log brief;"
        f"server {{ listen 127.0.0.1:{port}; root {root}; }} }}"
    )
    with running("nginx", "-c", folder / "nginx.conf", "-e", folder / "error.log"):
        await_port(port)
        yield Nginx(port, folder / "access.log")
