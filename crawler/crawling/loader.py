"""One request for one page: download it, then parse it. Requests and results are plain values, for a cluster's sake."""

import io
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from lxml.etree import LxmlError

from crawler import media_types
from crawler.browser.subresources import FetchedPage
from crawler.config.options import MEGABYTE, Options
from crawler.crawling.parser import LARGE_BYTES, Parser
from crawler.lastmod.comparison import Comparison
from crawler.net.client import HttpClient, Response
from crawler.net.download import Download, download, is_challenge_page, millis_since
from crawler.net.failures import FailureKind, FetchError, TemporaryFailure, TooLarge
from crawler.net.sender import Send
from crawler.parse.body import UnparsedPage
from crawler.parse.headers import Headers, content_type_in, validators_in
from crawler.parse.page import ParsedPage, ParseOptions, parse_page
from crawler.urls.normalise import normalised
from crawler.urls.robots import product_token
from crawler.urls.scope import Scope
from storage.records import Outcome, Validators

if TYPE_CHECKING:
    from crawler.browser.chromium import Browser

_PAGE_ERRORS = (TooLarge, FetchError, MemoryError, RecursionError, ValueError, LxmlError)


@dataclass(frozen=True)
class LoadOptions:
    parsing: ParseOptions
    max_bytes: int
    render: bool


def load_options(options: Options, scope: Scope) -> LoadOptions:
    parsing = ParseOptions(scope, product_token(options.user_agent), options.follow_nofollow, options.ignore_content)
    return LoadOptions(parsing, options.max_page_bytes, options.render)


@dataclass(frozen=True)
class FetchRequest:
    url: str
    options: LoadOptions
    headers: Mapping[str, str] = field(default_factory=dict)


class FetchResult(NamedTuple):
    outcome: Outcome
    status: int | None
    detail: str | None = None  # the error, the content type or the kind of redirect
    millis: int = 0
    size: int = 0  # of the body; if that was too large, the limit it passed
    failure: TemporaryFailure | None = None
    location: str | None = None
    cookies: tuple[str, ...] = ()  # that a redirect set
    validators: Validators = Validators()
    page: ParsedPage | None = None
    server_date: str | None = None  # the Date header
    comparison: Comparison | None = None  # of the page with its snapshot
    spelling: str | None = None  # of the path that answered, if that is not the normalised one
    written_location: str | None = None  # with its escapes as the site wrote them
    site_requests: int = 0  # that the page made in the browser
    not_loaded: str | None = None  # why a request of the page to a private host was not sent


def no_answer(error: FetchError) -> FetchResult:
    return FetchResult(Outcome.NETWORK_ERROR, None, str(error), failure=error.failure)


def blocked(detail: str, status: int | None) -> FetchResult:
    return FetchResult(Outcome.BLOCKED, status, detail, failure=TemporaryFailure(FailureKind.FIREWALL_CHALLENGE))


def _unreadable(why: str, kind: FailureKind = FailureKind.UNREADABLE) -> FetchResult:
    return no_answer(FetchError(f"the page could not be read: {why}", kind))


class _Body(NamedTuple):
    media_type: str | None
    html: bytes = b""  # no other body is downloaded


class PageLoader:
    """Shared by threads. It owns the parser, and the browser if one is needed, but not the client."""

    def __init__(self, client: HttpClient, processes: int | None, reserve_turn: Callable[[], float]) -> None:
        self._client = client
        self._reserve_turn = reserve_turn
        self.parser = Parser(processes)
        self._browser: Browser | None = None
        self._closed = False
        self._lock = threading.Lock()

    def load(self, request: FetchRequest, send: Send) -> FetchResult:
        """Whatever the site does, this returns; it raises only if the machine cannot do the job."""
        result = send(partial(self._download, request))
        return self._read(request, result) if isinstance(result, Download) else result

    def close(self) -> None:
        with self._lock:
            self._closed = True
            browser = self._browser
            self._browser = None
        self.parser.close()
        if browser:
            browser.close()

    def _download(self, request: FetchRequest) -> FetchResult | Download[_Body | None]:
        """A page is read here, within its request's turn, only if the next request has a reason to wait for that."""
        began = time.monotonic()
        read_body = partial(_read_body, limit=request.options.max_bytes)
        site = request.options.parsing.scope.site
        try:
            answer = download(self._client, request.url, site, self._headers_for(request), read_body)
        except _PAGE_ERRORS as error:
            return _failed(request, error)._replace(millis=millis_since(began))
        if answer.body is None or request.options.render or len(answer.body.html) > LARGE_BYTES:
            return self._read(request, answer)
        return answer

    def _read(self, request: FetchRequest, answer: Download[_Body | None]) -> FetchResult:
        try:
            result = self._result_of(request, answer)
        except _PAGE_ERRORS as error:
            result = _failed(request, error)
        return result._replace(millis=answer.millis, server_date=answer.headers.get("date"))

    def _headers_for(self, request: FetchRequest) -> dict[str, str]:
        site = request.options.parsing.scope.site
        return self._client.settings.headers_for(request.url, site) | dict(request.headers)

    def _result_of(self, request: FetchRequest, answer: Download[_Body | None]) -> FetchResult:
        body = answer.body
        if body is None:
            return _without_body(answer)
        if is_challenge_page(body.html):
            return blocked("HTTP 200 OK, a firewall's challenge", answer.status)
        if media_types.is_html(body.media_type):
            return self._read_html(request, answer.headers, body.html, answer.millis)
        detail = (body.media_type or "no content type")[:100]
        if media_types.is_document(body.media_type):
            page = parse_page(request.url, answer.headers, None, request.options.parsing, time.time())
            return _with_page(request, answer.headers, page, FetchResult(Outcome.DOCUMENT, 200, detail))
        return FetchResult(Outcome.NOT_HTML, 200, detail)

    def _read_html(self, request: FetchRequest, headers: Headers, body: bytes, millis: int) -> FetchResult:
        unparsed = UnparsedPage(request.url, headers, body, request.options.parsing, time.time())
        page = self.parser.parse(unparsed)
        result = FetchResult(Outcome.PAGE, 200, size=len(body))
        script_redirect = None
        if request.options.render and not page.meta_refresh:
            html = unparsed.html()
            fetched = FetchedPage(request.url, html.utf8, self._headers_for(request).get("Cookie"), _cookies(headers))
            seconds_left = self._client.settings.timeout - millis / 1000
            rendered = self._open_browser().render(fetched, request.options.max_bytes, seconds_left)
            html = replace(html, utf8=rendered.html, base=rendered.base)
            page = self.parser.parse(unparsed._replace(body=html))
            script_redirect = rendered.moved_to
            result = result._replace(site_requests=rendered.site_requests, not_loaded=rendered.not_loaded)
        return _with_page(request, headers, page, result, script_redirect)

    def _open_browser(self) -> "Browser":
        from crawler.browser.chromium import Browser  # an optional extra

        with self._lock:
            if self._closed:
                raise FetchError("the run has ended")
            if self._browser is None:
                self._browser = Browser(self._client, self._reserve_turn)
            return self._browser


def _failed(request: FetchRequest, error: Exception) -> FetchResult:
    if isinstance(error, TooLarge):
        limit = request.options.max_bytes
        return FetchResult(Outcome.TOO_LARGE, 200, f"more than {limit / MEGABYTE:g} MB", size=limit)
    if isinstance(error, FetchError):
        return no_answer(error)
    if isinstance(error, MemoryError):  # one page must not end hours of work
        return _unreadable("out of memory", FailureKind.OUT_OF_MEMORY)
    return _unreadable(f"{error!s:.100}")


def _read_body(response: Response, limit: int) -> _Body | None:
    if response.status != 200:
        response.discard()
        return None
    chunks = response.chunks(limit)
    start = b""
    media_type = media_types.declared_media_type(content_type_in(response.headers))
    if media_type is None:
        while len(start) < media_types.SNIFF_BYTES and (chunk := next(chunks, None)) is not None:
            start += chunk
        media_type = media_types.sniff_media_type(start)
    if not media_types.is_html(media_type):
        return _Body(media_type)
    html = io.BytesIO()  # joining the chunks would take twice the memory
    html.write(start)
    html.writelines(chunks)
    return _Body(media_type, html.getvalue())


def _without_body(answer: Download[object]) -> FetchResult:
    result = FetchResult(Outcome.HTTP_ERROR, answer.status, answer.detail, failure=answer.failure)
    if answer.status is None:
        return result._replace(outcome=Outcome.NETWORK_ERROR)
    if answer.failure and answer.failure.kind is FailureKind.FIREWALL_CHALLENGE:
        return result._replace(outcome=Outcome.BLOCKED)
    if answer.status == 304:
        return result._replace(outcome=Outcome.NOT_MODIFIED, validators=validators_in(answer.headers, trust_date=True))
    if answer.is_redirect:
        result = result._replace(outcome=Outcome.REDIRECT, cookies=_cookies(answer.headers))
        return result._replace(
            location=answer.location and normalised(answer.location), written_location=answer.location
        )
    return result


def _with_page(
    request: FetchRequest, headers: Headers, page: ParsedPage, result: FetchResult, script_redirect: str | None = None
) -> FetchResult:
    """A page that sends the browser on to another URL is a redirect."""
    result = result._replace(page=page, validators=validators_in(headers, trust_date=bool(page.dates.header)))
    redirects = {"Refresh header": page.header_refresh, "meta refresh": page.meta_refresh, "script": script_redirect}
    for how, url in redirects.items():
        if url and not request.options.parsing.scope.are_same(url, normalised(request.url)):
            return result._replace(outcome=Outcome.REDIRECT, detail=how, location=url, cookies=_cookies(headers))
    return result


def _cookies(headers: Headers) -> tuple[str, ...]:
    return tuple(headers.getlist("set-cookie"))
