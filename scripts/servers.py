"""The benchmark's servers."""

import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from http.client import HTTPConnection
from pathlib import Path

from stopwatch import without_proxies

HERE = Path(__file__).resolve().parent


@contextmanager
def running(*command: object, **options: object) -> Iterator[subprocess.Popen]:
    with subprocess.Popen(list(map(str, command)), env=without_proxies(), **options) as process:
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

    def early_requests(self) -> int:
        return self._number("/early")

    def other_requests(self) -> int:
        return self._number("/others")

    def script_requests(self) -> int:
        return self._number("/scripts")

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


@contextmanager
def scripted(pages: int) -> Iterator[Generated]:
    with running(sys.executable, HERE / "scripted_site.py", pages, stdout=subprocess.PIPE) as server:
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
def nginx(root: Path, folder: Path, rules: str = "") -> Iterator[Nginx]:
    port = free_port()
    temporary = "".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (folder / "nginx.conf").write_text(
        f"daemon off; master_process off; pid {folder}/nginx.pid; events {{}} http {{ {temporary} sendfile on;"
        "types { text/html html; } default_type application/octet-stream;"
        "log_format brief '$request_method $status $body_bytes_sent $request_uri'; "
        f"access_log {folder}/access.log brief;"
        f"server {{ listen 127.0.0.1:{port}; root {root}; {rules} }} }}"
    )
    with running("nginx", "-c", folder / "nginx.conf", "-e", folder / "error.log"):
        await_port(port)
        yield Nginx(port, folder / "access.log")
