"""Real HTTP servers on loopback, scripted by a dict."""

import socket
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

NOINDEX = '<meta name="robots" content="noindex">'


@dataclass(frozen=True)
class Answer:
    body: str | bytes = ""
    status: int = 200
    headers: dict = field(default_factory=dict)  # a list repeats its header, and None leaves it out
    wait: float = 0
    wire: object = None  # chunks to send instead of all that, after which the connection closes


@dataclass
class Asked:
    path: str
    headers: object
    at: float
    port: int
    body: bytes
    status: int | None = None


def html(*links, head="", text="", **answer):
    anchors = "".join(f'<a href="{link}"></a>' for link in links)
    return Answer(f"<!doctype html><html><head>{head}</head><body>{text}{anchors}</body></html>", **answer)


def moved(to, status=301, **headers):
    return Answer(status=status, headers={"Location": to} | {name.replace("_", "-"): v for name, v in headers.items()})


def plain(body, kind="text/plain", **answer):
    return Answer(body, headers={"Content-Type": kind}, **answer)


def canonical(url):
    return f'<link rel="canonical" href="{url}">'


def hreflang(**urls):
    return "".join(f'<link rel="alternate" hreflang="{tag}" href="{url}">' for tag, url in urls.items())


def pages(*paths):
    return {path: html(text=f"about {path[1:]}") for path in paths}


def hub(answers):
    """`answers`, behind a start page that links to each."""
    return {"/": html(*answers), **answers}


def web(size, wait=0):
    """A site of `size` pages, each with three children and a link back up."""
    paths = ["/", *(f"/{number}" for number in range(1, size))]
    return {
        path: html(*paths[3 * number + 1 : 3 * number + 4], paths[number // 5], text=f"page {number}", wait=wait)
        for number, path in enumerate(paths)
    }


def sequence(*answers):
    """The answers in turn; the last one stays."""
    turns = iter(answers)
    return lambda _: next(turns, answers[-1])


def drip(start, pause=0.05):
    yield start
    for _ in range(400):
        time.sleep(pause)
        yield b"x"


class Site(ThreadingHTTPServer):
    """Answers by request target; `fallback` takes the rest. With `tls` it speaks both HTTP and HTTPS on its port."""

    request_queue_size = 128

    def __init__(self, answers, fallback=None, etags=False, tls=None, port=0):
        super().__init__(("127.0.0.1", port), _Handler)
        self.answers, self.fallback, self.etags, self.tls = dict(answers), fallback, etags, tls
        self.origin = f"http://127.0.0.1:{self.server_port}"
        self.url = self.origin + "/"
        self.log = []
        self.connections = []
        self.closing = threading.Event()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def asked(self, path):
        return [request for request in self.log if request.path == path]

    def paths(self):
        return [request.path for request in self.log if request.path != "/robots.txt"]

    def await_requests(self, count):
        until(lambda: len(self.log) >= count)

    def vanish(self):
        if not self.closing.is_set():
            self.closing.set()
            self.shutdown()
            self.socket.close()
            for connection in self.connections:
                with suppress(OSError):
                    connection.shutdown(socket.SHUT_RDWR)

    def finish_request(self, connection, address):
        self.connections.append(connection)
        if self.tls and connection.recv(1, socket.MSG_PEEK) == b"\x16":
            with self.tls.wrap_socket(connection, server_side=True) as secure:
                super().finish_request(secure, address)
        else:
            super().finish_request(connection, address)

    def handle_error(self, *_):
        pass


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        site, path = self.server, self.requestline.split()[1]
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        request = Asked(path, self.headers, time.monotonic(), self.client_address[1], body)
        request.secure = hasattr(self.connection, "cipher")
        site.log.append(request)
        answer = site.answers.get(path) or (not path.endswith("/robots.txt") and site.fallback) or Answer(status=404)
        answer = answer(request) if callable(answer) else answer
        site.closing.wait(answer.wait)
        if answer.wire is not None:
            self.close_connection = True
            for chunk in answer.wire:
                self.wfile.write(chunk)
            return
        body = answer.body.encode() if isinstance(answer.body, str) else answer.body
        if site.etags and answer.status == 200:
            etag = f'"{zlib.crc32(body)}"'
            answer = replace(answer, headers=answer.headers | {"ETag": etag})
            if self.headers["If-None-Match"] == etag:
                answer, body = replace(answer, status=304), b""
        request.status = answer.status
        self.send_response(answer.status)
        for name, values in ({"Content-Type": "text/html", "Content-Length": len(body)} | answer.headers).items():
            for value in values if isinstance(values, list) else [values] * (values is not None):
                self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)

    do_POST = do_OPTIONS = do_GET

    def log_message(self, *_):
        pass


def until(condition, seconds=40):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)
