"""Single HTTP requests with a deadline and a bounded body. No redirects, cookies or retries happen here."""

import http.client
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress

import urllib3

from crawler.net.compression import decoded
from crawler.net.deadline import Deadline, Watchdog
from crawler.net.failures import FetchError, TooLarge, explain
from crawler.net.internals import Adapter, SocketHandle
from crawler.net.settings import HttpSettings
from crawler.net.traffic import Traffic
from crawler.urls.normalise import escape_bytes, resolve

REDIRECT_STATUSES = frozenset({301, 302, 303, 307, 308})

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

    def __init__(self, settings: HttpSettings, traffic: Traffic) -> None:
        self.settings = settings
        self._traffic = traffic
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
                    self._traffic.count_request()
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
