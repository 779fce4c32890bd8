"""Single HTTP requests with a deadline and a bounded body. No redirects, cookies or retries happen here."""

import http.client
import threading
import time
import warnings
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass

import urllib3

from crawler.net.failures import FailureKind, FetchError, TooLarge, explain
from crawler.net.internals import Adapter, SocketHandle
from crawler.net.settings import HttpSettings
from crawler.urls.normalise import escape_bytes, resolve


@dataclass(eq=False)
class Deadline:
    due: float
    abort: Callable[[], None]
    expired: bool = False  # a response that was cut off can look complete

    def expire(self) -> None:
        self.expired = True
        self.abort()


class Watchdog:
    """Ends a request at its deadline. A socket timeout restarts with every byte, so it never cuts off a drip."""

    def __init__(self) -> None:
        self._deadlines: set[Deadline] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    @contextmanager
    def deadline(self, seconds: float, abort: Callable[[], None]) -> Iterator[Deadline]:
        deadline = Deadline(time.monotonic() + seconds, abort)
        self._deadlines.add(deadline)
        try:
            if self._closed.is_set():
                deadline.expire()
            yield deadline
        finally:
            self._deadlines.discard(deadline)

    def close(self) -> None:
        """Ends every request that is under way, and any that comes later."""
        self._closed.set()
        for deadline in list(self._deadlines):
            deadline.expire()

    def _run(self) -> None:
        while not self._closed.wait(0.05):
            now = time.monotonic()
            for deadline in list(self._deadlines):
                if deadline.due <= now:
                    deadline.expire()


REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
MAX_REDIRECTS = 20

_CHUNK = 1 << 16
_ERRORS = (OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError)
_DEFAULT_HEADERS = {"Accept": "text/html,application/xhtml+xml,*/*;q=0.8", "Accept-Encoding": "gzip, deflate"}


class Response:
    """An answer whose body has yet to be read."""

    def __init__(self, url: str, raw: urllib3.HTTPResponse, deadline: Deadline) -> None:
        self.url = url
        self.status = raw.status
        self.headers = raw.headers
        self._raw = raw
        self._deadline = deadline

    @property
    def is_redirect(self) -> bool:
        return self.status in REDIRECT_STATUSES and "location" in self.headers

    @property
    def location(self) -> str | None:
        """Where a redirect leads, if to a valid http(s) URL. Its escapes are as they are written."""
        if not self.is_redirect:
            return None
        written = self.headers.getlist("location")[0]
        return resolve(escape_bytes(written.encode("latin-1")), self.url, keep_escapes=True)

    def chunks(self, limit: int) -> Iterator[bytes]:
        """The decoded body. Raises TooLarge once it passes `limit` bytes."""
        return decoded(self._received(), self.headers.get("content-encoding", ""), limit)

    def short_body(self, limit: int) -> bytes:
        """Empty, if it is longer than `limit` bytes or cannot be read."""
        with suppress(*_ERRORS, FetchError, TooLarge):
            return b"".join(self.chunks(limit))
        return b""

    def discard(self) -> None:
        """Reads a short body that nobody needs, as that keeps the connection alive."""
        length = self._raw.length_remaining
        if length is not None and length <= _CHUNK:
            with suppress(*_ERRORS):
                self._raw.read(decode_content=False)

    def _received(self) -> Iterator[bytes]:
        while not self._raw.closed and (chunk := self._raw.read1(_CHUNK, decode_content=False)):
            yield chunk
        if self._deadline.expired or self._raw.length_remaining:
            raise http.client.IncompleteRead(b"")


class HttpClient:
    """Kept-alive connections that threads may share."""

    def __init__(self, settings: HttpSettings) -> None:
        self.settings = settings
        self._adapter = Adapter(settings)
        self._watchdog = Watchdog()
        if settings.insecure:
            warnings.filterwarnings("ignore", category=urllib3.exceptions.InsecureRequestWarning)

    @contextmanager
    def open(
        self, url: str, site: str | None, headers: Mapping[str, str], method: str = "GET", body: bytes | None = None
    ) -> Iterator[Response]:
        """Sends one request, for the sake of `site`. The deadline runs until the block ends. Raises FetchError."""
        handle = SocketHandle()
        raw = None
        try:
            with self._watchdog.deadline(self.settings.timeout, handle.shut_down) as deadline:
                if not deadline.expired:
                    raw = self._adapter.send_as_written(
                        method, url, site, _DEFAULT_HEADERS | dict(headers), body, handle
                    )
                if raw is None or deadline.expired:
                    raise TimeoutError
                yield Response(url, raw, deadline)
        except _ERRORS as error:
            raise explain(error, self.settings.timeout, expired=deadline.expired) from None
        finally:
            if raw is not None and raw.connection:  # the body was not read to its end
                raw.close()
                raw.release_conn()

    def close(self) -> None:
        self._watchdog.close()
        self._adapter.close()


_ZLIB_CODINGS = ("gzip", "x-gzip", "deflate")
_NOT_ASKED_FOR = ("br", "zstd", "compress", "x-compress", "dcb", "dcz")
_MAX_CODINGS = 5
_GZIP_START = 0x1F
_GZIP = zlib.MAX_WBITS + 16
_GZIP_OR_ZLIB = zlib.MAX_WBITS + 32
_BARE_DEFLATE = -zlib.MAX_WBITS
_MAX_CHUNK = 1 << 18


def decoded(chunks: Iterator[bytes], content_encoding: str, limit: int) -> Iterator[bytes]:
    """Undoes a body's content coding. Unlike urllib3's decoder, this notices a stream that ends early.

    Like a browser, it passes over a word that names no coding, such as "utf-8".
    Raises FetchError, or TooLarge once the body passes `limit` bytes at any stage.
    """
    codings = [coding.strip() for coding in content_encoding.lower().split(",")]
    if len(codings) > _MAX_CODINGS:
        raise FetchError(f"the body has more than {_MAX_CODINGS} content codings", FailureKind.UNREADABLE)
    for coding in reversed(codings):
        if coding in _NOT_ASKED_FOR:
            raise FetchError(f"the body is compressed with {coding}, which was not asked for", FailureKind.UNREADABLE)
        if coding in _ZLIB_CODINGS:
            chunks = _inflated(_limited(chunks, limit))
    try:
        yield from _limited(chunks, limit)
    except zlib.error:
        raise FetchError("the compressed body is damaged") from None


def _limited(chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > limit:
            raise TooLarge
        yield chunk


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = None
    for data in chunks:
        while data:
            if inflater is None:
                inflater = zlib.decompressobj(_format_of(data[0]))
            elif inflater.eof:
                if data[0] != _GZIP_START:  # padding, not another member
                    return
                inflater = zlib.decompressobj(_GZIP)
            yield inflater.decompress(data, _MAX_CHUNK)
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if inflater:
        yield inflater.flush()
        if not inflater.eof:
            raise FetchError("the body was cut off")


def _format_of(first_byte: int) -> int:
    """Some servers send deflate without its zlib header."""
    has_header = first_byte == _GZIP_START or first_byte & 0x0F == zlib.DEFLATED
    return _GZIP_OR_ZLIB if has_header else _BARE_DEFLATE
