"""Single HTTP requests with a deadline and a bounded body. No redirects, cookies or retries happen here."""

import base64
import http.client
import os
import socket
import ssl
import uuid
import warnings
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, cast

import requests
import urllib3
from requests.adapters import HTTPAdapter

from crawler.net.deadline import Watch, Watchdog, WatchedConnection, WatchedTlsConnection
from crawler.net.robots import TOKEN
from crawler.net.sessions import held
from crawler.urls.normalise import escape_bytes, origin_of, resolve, split
from crawler.version import __version__

USER_AGENT = f"{TOKEN}/{__version__} (sitemap generator)"
REDIRECTS = frozenset({301, 302, 303, 307, 308})
MAX_REDIRECTS = 20


_CHUNK = 1 << 16
_ERRORS = (OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError)
_CA_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE", "SSL_CERT_FILE", "SSL_CERT_DIR")


@dataclass(frozen=True)
class Access:
    """How to reach a site."""

    timeout: float = 30
    headers: tuple[tuple[str, str], ...] = ()
    credentials: tuple[tuple[str, str], ...] = field(default=(), repr=False)
    proxy: str | None = field(default=None, repr=False)
    ca_bundle: str | None = None
    insecure: bool = False
    session: str = field(default_factory=lambda: uuid.uuid4().hex)  # two jobs never share connections

    def credentials_for(self, url: str, site: str | None) -> dict[str, str]:
        """None at all, unless `url` is on `site`."""
        return dict(self.credentials) if origin_of(url) == site else {}

    def headers_for(self, url: str, site: str | None) -> dict[str, str]:
        return dict(self.headers) | self.credentials_for(url, site)


def basic_auth(user_and_password: str) -> tuple[str, str]:
    return "Authorization", "Basic " + base64.b64encode(user_and_password.encode(errors="surrogateescape")).decode()


class FetchError(Exception):
    """No usable answer came."""

    def __init__(self, message: str, *, retry: bool = True, certificate: bool = False) -> None:
        super().__init__(message)
        self.retry = retry and not certificate
        self.certificate = certificate


class TooLarge(Exception):
    pass


class Response:
    def __init__(self, url: str, raw: urllib3.HTTPResponse, watch: Watch) -> None:
        self.url, self.status, self.headers = url, raw.status, raw.headers
        self._raw, self._watch = raw, watch

    @property
    def location(self) -> str | None:
        """Where a redirect leads, if to a valid http(s) URL."""
        values = self.headers.getlist("location")
        return resolve(escape_bytes(values[0].encode("latin-1")), self.url) if values else None

    def chunks(self, limit: int) -> Iterator[bytes]:
        """The decoded body. Raises TooLarge once it passes `limit` bytes."""
        coding = self.headers.get("content-encoding", "").strip().lower()
        chunks = self._received()
        if coding in ("gzip", "x-gzip", "deflate"):
            chunks = _inflate(chunks)
        elif coding in ("br", "zstd", "compress"):
            raise FetchError(f"the body is compressed with {coding}, which was not asked for", retry=False)
        size = 0
        for chunk in chunks:
            size += len(chunk)
            if size > limit:
                raise TooLarge
            yield chunk

    def discard(self) -> None:
        """Reads a short body that nobody needs, as that keeps the connection alive."""
        length = self._raw.length_remaining
        if length is not None and length <= _CHUNK:
            with suppress(*_ERRORS):
                self._raw.read(decode_content=False)

    def _received(self) -> Iterator[bytes]:
        while not self._raw.closed and (chunk := self._raw.read1(_CHUNK, decode_content=False)):
            yield chunk
        if self._watch.expired or self._raw.length_remaining:
            raise http.client.IncompleteRead(b"")


def _inflate(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """Unlike urllib3's decoder, this one notices a stream that ends early."""
    inflater = None
    try:
        for data in chunks:
            while data:
                if inflater is None:
                    wrapped = data[0] == 0x1F or data[0] & 0x0F == 8  # some servers send deflate bare
                    inflater = zlib.decompressobj(47 if wrapped else -15)
                elif inflater.eof:
                    if data[0] != 0x1F:
                        return
                    inflater = zlib.decompressobj(31)
                yield inflater.decompress(data, 4 * _CHUNK)
                data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
        if inflater:
            yield inflater.flush()
    except zlib.error:
        raise FetchError("the compressed body is damaged") from None
    if inflater and not inflater.eof:
        raise FetchError("the body was cut off")


class _Adapter(HTTPAdapter):
    """Works out each origin's route once, not for every request."""

    def __init__(self, access: Access) -> None:
        super().__init__(pool_connections=32, pool_maxsize=1024)
        self._proxy = access.proxy
        bundle = access.ca_bundle or next(filter(None, map(os.environ.get, _CA_VARIABLES)), None)
        self._verify = False if access.insecure else bundle or True
        self._routes: dict[str, tuple[Any, bool]] = {}

    def _route(self, request: requests.PreparedRequest) -> tuple[Any, bool]:
        """The connection pool, and whether requests go to a proxy in plain HTTP."""
        origin = origin_of(str(request.url))
        if origin not in self._routes:
            proxies = {"all": self._proxy} if self._proxy else requests.utils.get_environ_proxies(origin)
            pool: Any = super().get_connection_with_tls_context(request, self._verify, proxies)
            super().cert_verify(pool, origin, self._verify, None)
            if not type(pool).__name__.startswith("SOCKS"):
                pool.ConnectionCls = WatchedTlsConnection if pool.scheme == "https" else WatchedConnection
            if len(self._routes) >= 32:
                self._routes.clear()
            self._routes[origin] = route = (pool, pool.proxy is not None and origin.startswith("http:"))
            return route
        return self._routes[origin]

    def get_connection_with_tls_context(self, request: requests.PreparedRequest, *_: Any, **__: Any) -> Any:
        return self._route(request)[0]

    def request_url(self, request: requests.PreparedRequest, proxies: Any) -> str:
        url = str(request.url)
        return url if self._route(request)[1] else split(url)[1]

    def cert_verify(self, conn: Any, url: Any, verify: Any, cert: Any) -> None:
        pass

    def build_response(self, req: Any, resp: Any) -> Any:
        return resp


class Client:
    """Kept-alive connections that threads may share."""

    def __init__(self, access: Access) -> None:
        self._timeout = access.timeout
        self._socket_timeout = urllib3.Timeout(connect=access.timeout, read=access.timeout)
        self._adapter = _Adapter(access)
        self._watchdog = Watchdog()
        if access.insecure:
            warnings.filterwarnings("ignore", category=urllib3.exceptions.InsecureRequestWarning)

    @contextmanager
    def open(
        self, url: str, headers: Mapping[str, str], method: str = "GET", body: bytes | None = None
    ) -> Iterator[Response]:
        """Sends one request. The deadline runs until the block ends. Raises FetchError."""
        # Prepared by hand: requests would spell the URL anew.
        request = requests.PreparedRequest()
        request.method, request.url, request.body = method, url, body
        request.headers = requests.structures.CaseInsensitiveDict(_DEFAULT_HEADERS | dict(headers))
        if body is not None:
            request.headers["Content-Length"] = str(len(body))
        raw = None
        try:
            with self._watchdog.watching(self._timeout) as watch:
                raw = cast(Any, self._adapter.send(request, stream=True, timeout=cast(Any, self._socket_timeout)))
                if watch.expired:
                    raise TimeoutError
                yield Response(url, raw, watch)
        except _ERRORS as error:
            raise self._explain(error, watch.expired) from None
        finally:
            if raw is not None and raw.connection:  # the body was not read to its end
                raw.close()
                raw.release_conn()

    def close(self) -> None:
        self._watchdog.close()
        self._adapter.close()

    def _explain(self, error: BaseException, expired: bool) -> FetchError:
        via = "the proxy failed: " if isinstance(error, requests.exceptions.ProxyError) else ""
        causes = list(_causes(error))
        for cause in causes:
            if isinstance(cause, ssl.SSLCertVerificationError):
                why = getattr(cause, "verify_message", cause)
                return FetchError(f"{via}the TLS certificate is not trusted ({why})", certificate=True)
        if expired or any(isinstance(cause, TimeoutError) for cause in causes):
            return FetchError(f"{via}no complete answer within {self._timeout:g} s")
        for kinds, message in _MESSAGES:
            if any(isinstance(cause, kinds) for cause in causes):
                return FetchError(via + message)
        return FetchError(via + str(getattr(causes[-1], "strerror", None) or causes[-1])[:200])


_DEFAULT_HEADERS = {
    "User-Agent": USER_AGENT,
    "Accept": "text/html,application/xhtml+xml,*/*;q=0.8",
    "Accept-Encoding": "gzip, deflate",
}
_MESSAGES: list[tuple[type[Exception] | tuple[type[Exception], ...], str]] = [
    (socket.gaierror, "the host name was not found"),
    (ConnectionRefusedError, "the connection was refused"),
    (http.client.IncompleteRead, "the body was cut off"),
    ((ConnectionResetError, BrokenPipeError), "the server closed the connection"),
    (ssl.SSLError, "the TLS connection failed"),
    (http.client.BadStatusLine, "the answer was not HTTP"),
    (requests.exceptions.InvalidProxyURL, "the proxy's address is not valid"),
    (urllib3.exceptions.LocationParseError, "the address of the host or the proxy is not valid"),
]


def _causes(error: BaseException | None) -> Iterator[BaseException]:
    for _ in range(10):
        if error is None:
            return
        yield error
        wrapped = next((arg for arg in error.args if isinstance(arg, BaseException)), None)
        error = error.__cause__ or wrapped or error.__context__


def client_for(access: Access) -> Client:
    return held(access.session, Client, access)
