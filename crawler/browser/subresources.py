"""The requests that a page makes in the browser, sent through our own client."""

from dataclasses import dataclass, field
from enum import StrEnum

from crawler.net.client import MAX_REDIRECTS, HttpClient, Response
from crawler.net.failures import FetchError
from crawler.net.settings import HttpSettings, merge_cookies
from crawler.urls.normalise import origin_of, resolve

_HOP_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "connection", "accept-encoding", "host"}


@dataclass(frozen=True)
class FetchedPage:
    """A page as the crawler fetched it."""

    url: str
    html: bytes
    cookies_sent: str | None  # the user's, and those of a cookie gate
    cookies_set: tuple[str, ...]


class ResourceType(StrEnum):
    """Chromium's, as far as we treat them differently."""

    PAGE = "Page"  # Chromium calls the main frame's a document, as it does any frame's
    FRAME = "Document"
    SCRIPT = "Script"
    STYLESHEET = "Stylesheet"
    IMAGE = "Image"
    MEDIA = "Media"
    FONT = "Font"
    EVENT_SOURCE = "EventSource"
    PING = "Ping"
    MANIFEST = "Manifest"
    TEXT_TRACK = "TextTrack"
    PREFETCH = "Prefetch"
    OTHER = "Other"

    @classmethod
    def _missing_(cls, value: object) -> "ResourceType":
        return cls.OTHER


@dataclass(frozen=True, eq=False)
class BrowserRequest:
    url: str
    kind: ResourceType
    method: str
    headers: dict[str, str]
    body: bytes | None
    redirected_from: tuple[str, ...] = ()

    @property
    def first_url(self) -> str:
        """The one that the page asked for."""
        return self.redirected_from[0] if self.redirected_from else self.url


@dataclass(frozen=True)
class Subresource:
    status: int
    headers: list[tuple[str, str]] = field(default_factory=list)
    body: bytes = b""


def as_answer(fetched: FetchedPage) -> Subresource:
    cookies = [("Set-Cookie", cookie) for cookie in fetched.cookies_set]
    return Subresource(200, [("Content-Type", "text/html; charset=utf-8"), *cookies], fetched.html)


def headers_to_send(request: BrowserRequest, fetched: FetchedPage, settings: HttpSettings) -> dict[str, str]:
    """Raises FetchError."""
    url = _url_of(request)
    site = origin_of(fetched.url)
    own = {name.title(): value for name, value in request.headers.items() if name.lower() not in _HOP_HEADERS}
    headers = own | settings.headers_for(url, site)
    if origin_of(url) == site and fetched.cookies_sent:
        headers["Cookie"] = merge_cookies(fetched.cookies_sent, own.get("Cookie", ""))
    return headers


def fetch_subresource(
    client: HttpClient, request: BrowserRequest, site: str, headers: dict[str, str], max_bytes: int
) -> Subresource:
    """The browser follows a redirect itself, so that it knows where a module came from.

    Raises FetchError or TooLarge.
    """
    with client.open(_url_of(request), site, headers, request.method, request.body) as response:
        body = b"" if response.is_redirect else b"".join(response.chunks(max_bytes))
        return Subresource(response.status, _headers_for_browser(response), body)


def _url_of(request: BrowserRequest) -> str:
    url = resolve(request.url, keep_escapes=True)
    if url is None or len(request.redirected_from) >= MAX_REDIRECTS:
        raise FetchError("its redirects lead nowhere")
    return url


def _headers_for_browser(response: Response) -> list[tuple[str, str]]:
    return [(name, value) for name, value in response.headers.items() if name.lower() not in _HOP_HEADERS]
