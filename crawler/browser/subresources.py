"""The requests that a page makes in the browser and our answers to them, as the DevTools protocol spells both."""

import base64
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any, NamedTuple

from crawler.net.client import MAX_REDIRECTS, HttpClient
from crawler.net.failures import FetchError
from crawler.net.settings import HttpRequest, HttpSettings, merge_cookies
from crawler.urls.normalise import origin_of, resolve

Event = dict[str, Any]

_HOP_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "connection", "accept-encoding", "host"}


class FetchedPage(NamedTuple):
    """A page as the crawler fetched it."""

    url: str
    html: bytes
    cookies_sent: str | None  # the user's, and those of a cookie gate
    cookies_set: tuple[str, ...]


class ResourceKind(Enum):
    DOCUMENT = auto()  # of the page or of a frame
    SCRIPT = auto()
    STYLESHEET = auto()
    UNWANTED = auto()
    OTHER = auto()


_KINDS = {"Document": ResourceKind.DOCUMENT, "Script": ResourceKind.SCRIPT, "Stylesheet": ResourceKind.STYLESHEET}
_UNWANTED_TYPES = {"Image", "Media", "Font", "EventSource", "Ping", "Manifest", "TextTrack", "Prefetch"}


def kind_of(event: Event) -> ResourceKind:
    resource_type = event["resourceType"]
    headers = event["request"]["headers"]
    is_tab_icon = resource_type == "Other" and headers.get("Accept", "").startswith("image/")
    if resource_type in _UNWANTED_TYPES or is_tab_icon or headers.get("Sec-Purpose", "").startswith("prefetch"):
        return ResourceKind.UNWANTED
    return _KINDS.get(resource_type, ResourceKind.OTHER)


@dataclass(frozen=True, eq=False)
class BrowserRequest:
    network_id: str  # which outlasts a redirect
    urls: Sequence[str]  # from the one that the page asked for, through its redirects, to the present one
    kind: ResourceKind
    method: str
    headers: dict[str, str]
    body: bytes | None

    def as_http(self, fetched: FetchedPage, settings: HttpSettings) -> HttpRequest:
        """Raises FetchError."""
        url = resolve(self.urls[-1], keep_escapes=True)
        if url is None or len(self.urls) > MAX_REDIRECTS:
            raise FetchError("its redirects lead nowhere")
        site = origin_of(fetched.url)
        headers = self.headers | settings.headers_for(url, site)
        if origin_of(url) == site and fetched.cookies_sent:
            headers["Cookie"] = merge_cookies(fetched.cookies_sent, self.headers.get("Cookie", ""))
        return HttpRequest(url, site, headers, self.method, self.body)


def request_in(event: Event, urls_by_id: dict[str, list[str]]) -> BrowserRequest:
    """`urls_by_id` keeps the URLs of the page's earlier requests, as a redirect's event does not tell them."""
    request = event["request"]
    network_id = event.get("networkId") or event["requestId"]
    urls = urls_by_id[network_id] = [*urls_by_id.get(network_id, ()), request["url"]]
    body = b"".join(base64.b64decode(part.get("bytes", "")) for part in request.get("postDataEntries", ()))
    # Chromium has read a header's bytes as UTF-8, and our client writes each character as one byte.
    headers = {
        name.title(): value.encode(errors="replace").decode("latin-1")
        for name, value in request["headers"].items()
        if name.lower() not in _HOP_HEADERS
    }
    return BrowserRequest(network_id, urls, kind_of(event), request["method"], headers, body or None)


class Subresource(NamedTuple):
    status: int
    headers: Sequence[tuple[str, str]] = ()
    body: bytes = b""

    def as_parameters(self) -> Event:
        """As bytes, since Chromium refuses the whole answer for one header that it does not like as text."""
        lines = [f"{name}: {value}".encode("latin-1") for name, value in self.headers]
        headers = b"".join(b" ".join(line.split()) + b"\0" for line in lines)
        return {
            "responseCode": self.status,
            "responsePhrase": "Relayed",  # without one, a status that it does not know is refused
            "binaryResponseHeaders": base64.b64encode(headers).decode(),
            "body": base64.b64encode(self.body).decode(),
        }


def fetch_subresource(client: HttpClient, request: HttpRequest, max_bytes: int) -> Subresource:
    """The browser follows a redirect itself, so that it knows a module's address. Raises FetchError or TooLarge."""
    with client.open(request) as response:
        headers = [(name, value) for name, value in response.headers.items() if name.lower() not in _HOP_HEADERS]
        body = b"" if response.is_redirect else b"".join(response.chunks(max_bytes))
        return Subresource(response.status, headers, body)
