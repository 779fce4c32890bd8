"""Every override of the internals of requests, urllib3 and http.client.

pyproject.toml has upper bounds on the two libraries because of this file. Run tests/net before raising one.
"""

import http.client
import socket
import ssl
import threading
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple, cast

import requests
import urllib3
from requests.adapters import HTTPAdapter
from urllib3.connection import HTTPConnection, HTTPSConnection
from urllib3.util.ssl_ import create_urllib3_context, resolve_cert_reqs

from crawler.net.failures import private_host
from crawler.net.settings import HttpSettings
from crawler.urls.hosts import host_of, is_private
from crawler.urls.normalise import origin_of, split

_MAX_HEADER_LINE = 1 << 16
_MAX_HEADERS = 1 << 20
_MAX_ORIGINS = 32


class SocketHandle:
    """Lets another thread end a request, whether it is connecting, waiting or reading."""

    def __init__(self) -> None:
        self.connection: HTTPConnection | None = None
        self.socket: Any = None  # kept apart, as a connection lets go of its socket on `Connection: close`

    def shut_down(self) -> None:
        found = self.socket
        if found is None and self.connection is not None:
            found = self.connection.sock
        found = getattr(found, "socket", found)  # TLS inside a TLS proxy
        if isinstance(found, socket.socket):
            with suppress(OSError):
                socket.socket.shutdown(found, socket.SHUT_RDWR)


class _Sending(threading.local):
    """urllib3 picks the connection, and offers no way to hand it something with a request."""

    handle: SocketHandle
    origin: str
    target: str  # of the request line
    may_be_private: Callable[[], bool]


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
    pairs: list[list[str]] = []
    size = 0
    while (line := file.readline(_MAX_HEADER_LINE)) not in (b"\r\n", b"\n"):
        size += len(line)
        if not line:
            raise http.client.IncompleteRead(b"")
        if size > _MAX_HEADERS or len(line) == _MAX_HEADER_LINE:
            raise http.client.LineTooLong("the headers")
        name, colon, value = line.partition(b":")
        if line.startswith((b" ", b"\t")) and pairs:
            pairs[-1][1] += " " + line.strip().decode("latin-1")
        elif colon:
            pairs.append([name.strip().decode("latin-1"), value.strip().decode("latin-1")])
    headers = http.client.HTTPMessage()
    for pair in pairs:
        headers.set_raw(*pair)
    return headers


class _Connection(HTTPConnection):
    response_class = _Response

    def connect(self) -> None:
        _sending.handle.connection = self
        super().connect()

    def request(self, method: str, url: str, *arguments: Any, **keywords: Any) -> None:
        """urllib3 has put the escapes of `url` in upper case."""
        super().request(method, _sending.target, *arguments, **keywords)

    def _new_conn(self) -> socket.socket:
        """It connects to the very addresses that were judged, as a name can give others the next time."""
        if self.proxy or _sending.may_be_private():
            return super()._new_conn()
        failure: Exception = private_host(_sending.origin)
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
        _sending.handle.socket = self.sock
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


class _Route(NamedTuple):
    pool: Any
    through_proxy: bool
    through_plain_proxy: bool


class Adapter(HTTPAdapter):
    """Works out each origin's route once, not for every request, and returns urllib3's own response."""

    def __init__(self, settings: HttpSettings) -> None:
        super().__init__(pool_connections=_MAX_ORIGINS, pool_maxsize=1024)
        self._proxy = settings.proxy
        self._hosts = settings.hosts
        self._timeout: Any = urllib3.Timeout(connect=settings.timeout, read=settings.timeout)
        self._verify = settings.verification()
        self._routes: dict[str, _Route] = {}

    def send_as_written(
        self,
        method: str,
        url: str,
        site: str | None,
        headers: Mapping[str, str],
        body: bytes | None,
        handle: SocketHandle,
    ) -> urllib3.HTTPResponse:
        """Prepares the request by hand, as requests would quote the URL anew. Raises FetchError for a private host."""
        request = requests.PreparedRequest()
        request.method = method
        request.url = url
        request.headers = requests.structures.CaseInsensitiveDict(headers)
        request.body = body
        if body is not None:
            request.headers["Content-Length"] = str(len(body))
        origin = origin_of(url)
        # Only a proxy knows where a name leads.
        is_known_to_be_private = self._route(request).through_proxy and is_private(host_of(origin))
        if is_known_to_be_private and not self._hosts.allow(origin, site, is_private):
            raise private_host(origin)
        _sending.handle = handle
        _sending.origin = origin
        _sending.target = self.request_url(request, None)
        _sending.may_be_private = partial(self._hosts.allow, origin, site, _has_private_address)
        return cast(urllib3.HTTPResponse, self.send(request, stream=True, timeout=self._timeout))

    def get_connection_with_tls_context(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> Any:
        return self._route(request).pool

    def request_url(self, request: requests.PreparedRequest, proxies: Any) -> str:
        url = str(request.url)
        return url if self._route(request).through_plain_proxy else split(url)[1]

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        """Done once a route."""

    def build_response(self, req: Any, resp: Any) -> Any:
        return resp

    def _route(self, request: requests.PreparedRequest) -> _Route:
        origin = origin_of(str(request.url))
        route = self._routes.get(origin)
        if route is None:
            route = self._new_route(request, origin)
            if len(self._routes) >= _MAX_ORIGINS:
                self._routes.clear()
            self._routes[origin] = route
        return route

    def _new_route(self, request: requests.PreparedRequest, origin: str) -> _Route:
        proxies = {"all": self._proxy} if self._proxy else requests.utils.get_environ_proxies(origin)
        pool: Any = super().get_connection_with_tls_context(request, self._verify, proxies)
        super().cert_verify(pool, origin, self._verify, None)
        if not type(pool).__name__.startswith("SOCKS"):
            pool.ConnectionCls = _TlsConnection if pool.scheme == "https" else _Connection
        through_proxy = requests.utils.select_proxy(origin, proxies) is not None
        return _Route(pool, through_proxy, pool.proxy is not None and origin.startswith("http:"))
