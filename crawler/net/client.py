"""Single HTTP requests with a deadline and a bounded body. No redirects, cookies or retries happen here."""

import http.client
import math
import threading
import time
import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import urllib3

from crawler.net.failures import FailureKind, FetchError, TooLarge, explain
from crawler.net.internals import Adapter, Deadline
from crawler.net.settings import HttpRequest, HttpSettings
from crawler.urls.normalise import escape_bytes, resolve

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})
MAX_REDIRECTS = 20

_CHUNK = 1 << 16
_ERRORS = (OSError, ValueError, http.client.HTTPException, urllib3.exceptions.HTTPError)


class Response:
    """An answer whose body has yet to be read."""

    def __init__(self, url: str, raw: urllib3.HTTPResponse, deadline: Deadline) -> None:
        self.url = url
        self.status = raw.status
        self.headers = raw.headers
        self.is_redirect = raw.status in REDIRECT_STATUSES and "location" in raw.headers
        self.location: str | None = None  # of a redirect to a valid http(s) URL, with its escapes as they are written
        if self.is_redirect:
            written = raw.headers.getlist("location")[0]
            self.location = resolve(escape_bytes(written.encode("latin-1")), url, keep_escapes=True)
        self._raw = raw
        self._deadline = deadline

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
        self._deadlines: set[Deadline] = set()
        self._closed = threading.Event()
        threading.Thread(target=self._watch, name="watchdog", daemon=True).start()
        if settings.insecure:
            warnings.filterwarnings("ignore", category=urllib3.exceptions.InsecureRequestWarning)

    @contextmanager
    def open(self, request: HttpRequest) -> Iterator[Response]:
        """Sends the request. Its deadline runs until the block ends. Raises FetchError."""
        deadline = Deadline(time.monotonic() + self.settings.timeout)
        self._deadlines.add(deadline)
        raw = None
        try:
            if not self._closed.is_set():
                raw = self._adapter.send_as_written(request, deadline)
            if raw is None or deadline.expired:
                raise TimeoutError
            yield Response(request.url, raw, deadline)
        except _ERRORS as error:
            raise explain(error, self.settings.timeout, expired=deadline.expired) from None
        finally:
            self._deadlines.discard(deadline)
            if raw is not None and raw.connection:  # the body was not read to its end
                raw.close()
                raw.release_conn()

    def close(self) -> None:
        """Ends every request that is under way, and any that comes later."""
        self._closed.set()
        self._expire_until(math.inf)
        self._adapter.close()

    def _watch(self) -> None:
        """A socket timeout restarts with every byte, so it would never cut off an answer that drips."""
        while not self._closed.wait(0.05):
            self._expire_until(time.monotonic())

    def _expire_until(self, moment: float) -> None:
        for deadline in list(self._deadlines):
            if deadline.due <= moment:
                deadline.expire()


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
                has_header = data[0] == _GZIP_START or data[0] & 0x0F == zlib.DEFLATED  # some servers send none
                inflater = zlib.decompressobj(_GZIP_OR_ZLIB if has_header else _BARE_DEFLATE)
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
