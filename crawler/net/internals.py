"""Every override of the internals of requests, urllib3 and http.client.

pyproject.toml has upper bounds on the two libraries because of this file. Run tests/net before raising one.
"""

import http.client
import os
import socket
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, cast

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util.ssl_ import create_urllib3_context, resolve_cert_reqs

from crawler.net.failures import FailureKind, FetchError
from crawler.net.settings import HttpRequest, HttpSettings
from crawler.urls.hosts import NamedHosts, host_and_port, host_of, is_private
from crawler.urls.normalise import origin_of, split

_MAX_HEADER_LINE = 1 << 16
_MAX_HEADERS = 1 << 20
_MAX_ORIGINS = 32
_DEFAULT_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Accept-Encoding": "gzip, deflate"}
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(eq=False)
class Deadline:
    """Lets another thread end a request, whether it is connecting, waiting or reading."""

    due: float
    expired: bool = False  # a response that was cut off can look complete
    connection: HTTPConnection | None = None
    sock: Any = None  # kept apart, as a connection lets go of its socket on `Connection: close`

    def expire(self) -> None:
        self.expired = True
        found = self.sock or (self.connection and self.connection.sock)
        found = getattr(found, "socket", found)  # TLS inside a TLS proxy
        if isinstance(found, socket.socket):
            with suppress(OSError):
                socket.socket.shutdown(found, socket.SHUT_RDWR)


class _Sending(threading.local):
    """urllib3 picks the connection, and offers no way to hand it something with a request."""

    request: HttpRequest
    deadline: Deadline
    hosts: NamedHosts
    pool: Any
    target: str  # of the request line


_sending = _Sending()


class _Response(http.client.HTTPResponse):
    """Reads the status and headers as browsers do.

    http.client takes `103 Early Hints` for the answer, which leaves the real one for the connection's next request.
    It also drops every header after a malformed one, and refuses more than 100.
    """

    def begin(self: Any) -> None:
        status = 100
        while status < 200 and status != 101:
            version, status, reason = self._read_status()
            headers = _read_headers(self.fp)
        self.code = self.status = status
        self.headers = self.msg = headers
        self.reason = reason.strip()
        self.version = 10 if version in ("HTTP/1.0", "HTTP/0.9") else 11
        self.chunked = "chunked" in headers.get("transfer-encoding", "").lower()
        self.chunk_left = None
        length = headers.get("content-length", "").partition(",")[0].strip()
        self.length = int(length) if length.isdecimal() and not self.chunked else None
        if status in (101, 204, 304) or self._method == "HEAD":
            self.chunked = False
            self.length = 0
        self.will_close = self._check_close() or (self.length is None and not self.chunked)


def _read_headers(file: Any) -> http.client.HTTPMessage:
    lines: list[bytes] = []
    size = 0
    while (line := file.readline(_MAX_HEADER_LINE)) not in (b"\r\n", b"\n"):
        size += len(line)
        if not line:
            raise http.client.IncompleteRead(b"")
        if size > _MAX_HEADERS or len(line) == _MAX_HEADER_LINE:
            raise http.client.LineTooLong("the headers")
        if line.startswith((b" ", b"\t")) and lines:
            lines[-1] += b" " + line.strip()
        elif b":" in line:
            lines.append(line.strip())
    headers = http.client.HTTPMessage()
    for line in lines:
        name, _, value = line.partition(b":")
        headers.set_raw(name.strip().decode("latin-1"), value.strip().decode("latin-1"))
    return headers


class _Connection(HTTPConnection):
    response_class = _Response

    def connect(self) -> None:
        _sending.deadline.connection = self
        super().connect()

    def request(self, method: str, url: str, *arguments: Any, **keywords: Any) -> None:
        """urllib3 has put the escapes of `url` in upper case."""
        super().request(method, _sending.target, *arguments, **keywords)

    def _new_conn(self) -> socket.socket:
        """It connects to the very addresses that were judged, as a name can give others the next time."""
        origin = origin_of(_sending.request.url)
        if self.proxy or _sending.hosts.allow(origin, _sending.request.site, _has_private_address):
            return super()._new_conn()
        failure: Exception = _private_host(origin)
        name = self._dns_host
        for address in _addresses_of(name):
            if is_private(address):
                continue
            self._dns_host = address
            try:
                return super()._new_conn()
            except urllib3.exceptions.ConnectTimeoutError as error:  # as is any failure to connect
                failure = error
            finally:
                self._dns_host = name
        raise failure

    def getresponse(self) -> Any:
        _sending.deadline.sock = self.sock
        return super().getresponse()


class _TlsConnection(_Connection, HTTPSConnection):
    def connect(self) -> None:
        """From Python 3.13 on, the default refuses the authorities that `openssl req -x509` makes. Browsers do not."""
        self.ssl_context = create_urllib3_context(cert_reqs=resolve_cert_reqs(self.cert_reqs))
        self.ssl_context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        super().connect()


def _addresses_of(host: str) -> list[str]:
    return [str(address[0]) for *_, address in socket.getaddrinfo(host.strip("[]"), None, type=socket.SOCK_STREAM)]


def _has_private_address(host: str) -> bool:
    with suppress(OSError):
        return all(map(is_private, _addresses_of(host)))
    return False


def _private_host(origin: str) -> FetchError:
    host = host_and_port(origin)
    message = f"{host} is on a private network, where the crawler goes only with --allow-host {host}"
    return FetchError(message, FailureKind.PRIVATE_HOST)


class Adapter(HTTPAdapter):
    """Works out each origin's route once, not for every request, and returns urllib3's own response."""

    def __init__(self, settings: HttpSettings) -> None:
        super().__init__(pool_connections=_MAX_ORIGINS, pool_maxsize=1024)
        self._settings = settings
        self._route_to = lru_cache(_MAX_ORIGINS)(self._new_route)

    def send_as_written(self, request: HttpRequest, deadline: Deadline) -> urllib3.HTTPResponse:
        """Prepares the request by hand, as requests would quote the URL anew. Raises FetchError for a private host."""
        origin, target = split(request.url)
        pool, has_proxy = self._route_to(origin)
        hosts = self._settings.hosts
        # Only a proxy knows where a name leads.
        if has_proxy and is_private(host_of(origin)) and not hosts.allow(origin, request.site, is_private):
            raise _private_host(origin)
        _sending.request = request
        _sending.deadline = deadline
        _sending.hosts = hosts
        _sending.pool = pool
        _sending.target = request.url if pool.proxy and origin.startswith("http:") else target
        prepared = requests.PreparedRequest()
        prepared.method = request.method
        prepared.url = request.url
        prepared.headers = requests.structures.CaseInsensitiveDict(_DEFAULT_HEADERS | dict(request.headers))
        prepared.body = request.body
        if request.body is not None:
            prepared.headers["Content-Length"] = str(len(request.body))
        return cast(urllib3.HTTPResponse, self.send(prepared, stream=True, timeout=self._settings.timeout))

    def get_connection_with_tls_context(self, *_: Any, **__: Any) -> Any:
        return _sending.pool

    def request_url(self, request: Any, proxies: Any) -> str:
        return _sending.target

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Done once a route."""

    def build_response(self, req: Any, resp: Any) -> Any:
        return resp

    def _new_route(self, origin: str) -> tuple[Any, bool]:
        """The pool of connections, and whether they lead through a proxy."""
        settings = self._settings
        proxies = {"all": settings.proxy} if settings.proxy else requests.utils.get_environ_proxies(origin)
        bundles = filter(None, (settings.ca_bundle, *map(os.environ.get, _CA_VARIABLES)))
        verify = False if settings.insecure else next(bundles, True)  # True stands for certifi's bundle
        request = requests.PreparedRequest()
        request.url = origin
        pool: Any = super().get_connection_with_tls_context(request, verify, proxies)
        super().cert_verify(pool, origin, verify, None)
        if not type(pool).__name__.startswith("SOCKS"):
            pool.ConnectionCls = _TlsConnection if pool.scheme == "https" else _Connection
        return pool, requests.utils.select_proxy(origin, proxies) is not None
