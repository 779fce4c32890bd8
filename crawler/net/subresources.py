"""The requests that a page makes in the browser, sent through our own client."""

from dataclasses import dataclass, field

from crawler.net.client import REDIRECT_STATUSES, HttpClient, Response
from crawler.net.failures import FetchError
from crawler.net.redirects import follow_redirects
from crawler.urls.normalise import origin_of, resolve

_HOP_HEADERS = {"content-encoding", "content-length", "transfer-encoding", "connection", "accept-encoding", "host"}


@dataclass(frozen=True)
class BrowserRequest:
    url: str
    method: str
    headers: dict[str, str]
    body: bytes | None


@dataclass(frozen=True)
class Subresource:
    status: int
    location: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    body: bytes = b""


def fetch_subresource(client: HttpClient, request: BrowserRequest, site: str, max_bytes: int) -> Subresource:
    """Through its redirects. Raises FetchError or TooLarge."""
    url = resolve(request.url)
    answer = follow_redirects(url, _Relay(client, request, site, max_bytes).send) if url else None
    if answer is None or answer.status in REDIRECT_STATUSES:
        raise FetchError("its redirects lead nowhere")
    return answer


class _Relay:
    """Changes the request from one redirect to the next, as a browser does."""

    def __init__(self, client: HttpClient, request: BrowserRequest, site: str, max_bytes: int) -> None:
        self._client = client
        self._site = site
        self._max_bytes = max_bytes
        self._method = request.method
        self._body = request.body
        self._headers = {
            name.title(): value
            for name, value in request.headers.items()
            if name not in _HOP_HEADERS and not name.startswith(":")
        }

    def send(self, url: str) -> Subresource:
        headers = self._headers | self._client.settings.credentials_for(url, self._site)
        with self._client.open(url, headers, self._method, self._body) as response:
            if response.status not in REDIRECT_STATUSES:
                body = b"".join(response.chunks(self._max_bytes))
                return Subresource(response.status, headers=_headers_for_browser(response), body=body)
        if response.status not in (307, 308):
            self._method = "GET"
            self._body = None
        if response.location and origin_of(response.location) != origin_of(url):
            self._headers.pop("Cookie", None)
            self._headers.pop("Authorization", None)
        return Subresource(response.status, response.location)


def _headers_for_browser(response: Response) -> dict[str, str]:
    headers = {name.lower(): value for name, value in response.headers.itermerged()}
    if "set-cookie" in headers:
        headers["set-cookie"] = "\n".join(response.headers.getlist("set-cookie"))
    return {name: value for name, value in headers.items() if name not in _HOP_HEADERS}
