"""What every worker does: send a request, and read its answer. Requests and visits are plain values."""

import io
import json
import time
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from lxml.etree import LxmlError

from crawler import media_types
from crawler.browser.subresources import FetchedPage
from crawler.config.options import MEGABYTE
from crawler.content.passages import Passages
from crawler.lastmod.comparison import Comparison, Context, compare
from crawler.media_types import Html
from crawler.net.client import HttpClient, Response
from crawler.net.download import Download, download, is_challenge_page, millis_since
from crawler.net.failures import FailureKind, FetchError, TemporaryFailure, TooLarge
from crawler.net.settings import HttpRequest
from crawler.net.throttle import Purpose
from crawler.parse.headers import PARSED_HEADERS, Headers, content_type_in, validators_in
from crawler.parse.page import ParsedPage, ParseOptions, parse_page
from crawler.parse.stated_dates import last_modified
from crawler.urls.normalise import normalised
from storage.lastmod import Snapshot
from storage.packing import checksum
from storage.records import Outcome, Validators

if TYPE_CHECKING:
    from crawler.browser.chromium import Browser

_LARGE_BYTES = 1 << 20  # such a page keeps its turn until it is read, which bounds the memory
_HUGE_BYTES = 4 << 20  # and such is read in the crawler's own process, as its tree takes up to 40 times as much
_PAGE_ERRORS = (TooLarge, FetchError, MemoryError, RecursionError, ValueError, LxmlError)


class Request(NamedTuple):
    url: str
    parsing: ParseOptions
    max_bytes: int
    render: bool
    purpose: Purpose = Purpose.FIRST_TRY
    headers: Mapping[str, str] = {}
    context: Context | None = None  # if the page is to be compared with its snapshot
    snapshot: Snapshot | None = None
    known_checksum: int | None = None  # an answer that has it is not parsed, and counts as not modified


class Visit(NamedTuple):
    """What came of one request."""

    outcome: Outcome
    status: int | None
    detail: str | None = None  # the error, the content type or the kind of redirect
    millis: int = 0
    size: int = 0  # of the body; if that was too large, the limit it passed
    failure: TemporaryFailure | None = None
    location: str | None = None  # with its escapes as the site wrote them
    cookies: tuple[str, ...] = ()  # that a redirect set
    validators: Validators = Validators()
    page: ParsedPage | None = None
    server_date: str | None = None  # the Date header
    comparison: Comparison | None = None  # of the page with its snapshot
    checksum: int | None = None  # of all that its page was parsed from, unless it was rendered
    site_requests: int = 0  # that the page made in the browser
    not_loaded: str | None = None  # why a request of the page to a private host was not sent
    # The coordinator adds these:
    spelling: str | None = None  # of the path that answered, if that is not the normalised one
    sent_at: float = 0.0
    answered_at: float = 0.0

    @property
    def redirects_to(self) -> str | None:
        return self.location and normalised(self.location)


class _Body(NamedTuple):
    media_type: str | None
    html: bytes = b""  # no other body is downloaded


class Downloaded(NamedTuple):
    """Word that a page has come, so that the next request need not wait until this page is read."""

    status: int | None
    millis: int
    failure: None = None


class Unread(NamedTuple):
    """A request with its answer. A worker process leaves a huge page so, for the crawler's own process to read."""

    request: Request
    answer: Download[_Body | None]
    checksum: int | None

    @property
    def is_unchanged(self) -> bool:
        return self.checksum is not None and self.checksum == self.request.known_checksum


Batch = Mapping[int, Request]  # by the numbers that the coordinator gave them
Message = Downloaded | Visit | Unread | Exception  # about one request
Messages = dict[int, Message]  # by the same numbers


def no_answer(error: FetchError) -> Visit:
    return Visit(Outcome.NETWORK_ERROR, None, str(error), failure=error.failure)


def blocked(detail: str, status: int | None) -> Visit:
    return Visit(Outcome.BLOCKED, status, detail, failure=TemporaryFailure(FailureKind.FIREWALL_CHALLENGE))


class Visitor:
    """One worker's threads, with its connections, and its browser if it needs one."""

    def __init__(
        self,
        client: HttpClient,
        requests_at_once: int,
        deliver: Callable[[Messages], None],
        reserve_turn: Callable[[], float] = lambda: 0,  # gives the seconds for which a browser's request has to wait
        reads_huge_pages: bool = True,
    ) -> None:
        self.seconds_parsing = 0.0  # on pages that another process could have read
        self._client = client
        self._keeps_order = requests_at_once == 1  # each URL is then finished before the next begins
        self._deliver = deliver
        self._reserve_turn = reserve_turn
        self._reads_huge_pages = reads_huge_pages
        self._threads = ThreadPoolExecutor(requests_at_once, "download")
        # One thread builds all trees. That is quicker, and the allocator keeps a tree's memory for each such thread.
        self._reader = ThreadPoolExecutor(1, "read")
        self._browser: Browser | None = None

    def send(self, batch: Batch) -> None:
        """Sends all requests at once. Each visit is delivered as it ends, so one that hangs holds up no other."""
        for number, request in batch.items():
            if request.render and self._browser is None:
                from crawler.browser import chromium  # an optional extra

                self._browser = chromium.Browser(self._client, self._reserve_turn)
            self._threads.submit(self._run, number, partial(self._download, number, request))

    def read_later(self, number: int, unread: Unread) -> None:
        self._reader.submit(self._run, number, partial(self._read, unread))

    def close(self) -> None:
        self._client.close()
        for executor in (self._threads, self._reader):
            executor.shutdown(wait=False, cancel_futures=True)
        if self._browser:
            self._browser.close()

    def _run(self, number: int, work: Callable[[], Message | None]) -> None:
        try:
            message = work()
        except Exception as error:  # which the executor would keep to itself
            message = error
        if message is not None:
            self._deliver({number: message})

    def _download(self, number: int, request: Request) -> Message | None:
        """None if the page is left to the reading thread."""
        began = time.monotonic()
        try:
            answer = download(self._client, self._as_http(request), partial(_download_body, limit=request.max_bytes))
        except _PAGE_ERRORS as error:
            return _failed(request, error)._replace(millis=millis_since(began))
        unread = Unread(request, answer, _checksum_of(request, answer))
        if answer.body is None or unread.is_unchanged or request.render:
            return self._read(unread)  # there is nothing to parse, or else this thread has to wait for the browser
        if len(answer.body.html) > _HUGE_BYTES and not self._reads_huge_pages:
            return unread
        if len(answer.body.html) <= _LARGE_BYTES and not self._keeps_order:
            self._deliver({number: Downloaded(answer.status, answer.millis)})
        self.read_later(number, unread)
        return None

    def _as_http(self, request: Request) -> HttpRequest:
        site = request.parsing.scope.site
        headers = self._client.settings.headers_for(request.url, site)
        return HttpRequest(request.url, site, headers | dict(request.headers))

    def _read(self, unread: Unread) -> Visit:
        """Whatever the site has sent, this gives a visit. It raises only if the machine cannot do the job."""
        request, answer, _ = unread
        try:
            if answer.body is None:
                visit = _without_body(request, answer)
            elif unread.is_unchanged:
                has_date = bool(last_modified(answer.headers, time.time()))
                visit = Visit(Outcome.NOT_MODIFIED, 200, validators=validators_in(answer.headers, trust_date=has_date))
            else:
                visit = self._read_body(request, answer, answer.body)
        except _PAGE_ERRORS as error:
            visit = _failed(request, error)
        visit = visit._replace(millis=answer.millis, server_date=answer.headers.get("date"), checksum=unread.checksum)
        return _compared(request, visit)

    def _read_body(self, request: Request, answer: Download[object], body: _Body) -> Visit:
        headers = answer.headers
        if is_challenge_page(body.html):
            return blocked("HTTP 200 OK, a firewall's challenge", 200)
        detail = (body.media_type or "no content type")[:100]
        if media_types.is_document(body.media_type):
            page = parse_page(request.url, headers, None, request.parsing, time.time())
            return _with_page(request, headers, page, Visit(Outcome.DOCUMENT, 200, detail))
        if not media_types.is_html(body.media_type):
            return Visit(Outcome.NOT_HTML, 200, detail)
        visit = Visit(Outcome.PAGE, 200, size=len(body.html))
        html = media_types.decode_html(body.html, content_type_in(headers), request.url)
        if media_types.is_binary(html):
            raise ValueError("its body is binary, perhaps compressed in a way that its headers do not name")
        page = self._parse(request, headers, html)
        if not (request.render and self._browser) or page.meta_refresh:
            return _with_page(request, headers, page, visit)
        fetched = FetchedPage(request.url, html.utf8, self._as_http(request).headers.get("Cookie"), _cookies(headers))
        seconds_left = self._client.settings.timeout - answer.millis / 1000
        rendered = self._browser.render(fetched, request.max_bytes, seconds_left)
        page = self._parse(request, headers, replace(html, utf8=rendered.html, base=rendered.base))
        visit = visit._replace(site_requests=rendered.site_requests, not_loaded=rendered.not_loaded)
        return _with_page(request, headers, page, visit, rendered.moved_to)

    def _parse(self, request: Request, headers: Headers, html: Html) -> ParsedPage:
        parse = partial(parse_page, request.url, headers, html, request.parsing, time.time())
        if request.render:  # so this is a thread that waits for the browser
            return self._reader.submit(parse).result()
        began = time.monotonic()
        page = parse()
        if len(html.utf8) <= _HUGE_BYTES:
            self.seconds_parsing += time.monotonic() - began
        return page


def _download_body(response: Response, limit: int) -> _Body | None:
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


def _checksum_of(request: Request, answer: Download[_Body | None]) -> int | None:
    """It leaves out the options and the parser's version, which the stored page tells."""
    if answer.body is None or not answer.body.html or request.render:
        return None
    headers = [answer.headers.getlist(name) for name in PARSED_HEADERS]
    inputs = [checksum(answer.body.html), headers, request.url, request.parsing.scope.volatile_ids]
    return checksum(json.dumps(inputs).encode())


def _without_body(request: Request, answer: Download[object]) -> Visit:
    visit = Visit(Outcome.HTTP_ERROR, answer.status, answer.detail, failure=answer.failure)
    if answer.status is None:
        return visit._replace(outcome=Outcome.NETWORK_ERROR)
    if answer.failure and answer.failure.kind is FailureKind.FIREWALL_CHALLENGE:
        return visit._replace(outcome=Outcome.BLOCKED)
    if answer.status == 304 and any(name.startswith("If-") for name in request.headers):
        return visit._replace(outcome=Outcome.NOT_MODIFIED, validators=validators_in(answer.headers, trust_date=True))
    if answer.is_redirect:
        return visit._replace(outcome=Outcome.REDIRECT, location=answer.location, cookies=_cookies(answer.headers))
    return visit


def _with_page(
    request: Request, headers: Headers, page: ParsedPage, visit: Visit, script_redirect: str | None = None
) -> Visit:
    """A page that sends the browser on to another URL is a redirect."""
    visit = visit._replace(page=page, validators=validators_in(headers, trust_date=bool(page.dates.header)))
    redirects = {"Refresh header": page.header_refresh, "meta refresh": page.meta_refresh, "script": script_redirect}
    for how, url in redirects.items():
        if url and not request.parsing.scope.are_same(url, normalised(request.url)):
            return visit._replace(outcome=Outcome.REDIRECT, detail=how, location=url, cookies=_cookies(headers))
    return visit


def _compared(request: Request, visit: Visit) -> Visit:
    """The page's text travels back only if it has changed, as the coordinator may then compare another answer."""
    if visit.page is None or request.context is None:
        return visit
    comparison = compare(request.snapshot, [visit.page.passages], request.context, time.time())
    page = visit.page if comparison.differences.suspects else visit.page._replace(passages=Passages())
    return visit._replace(page=page, comparison=comparison)


def _failed(request: Request, error: Exception) -> Visit:
    if isinstance(error, TooLarge):
        return Visit(Outcome.TOO_LARGE, 200, f"more than {request.max_bytes / MEGABYTE:g} MB", size=request.max_bytes)
    if isinstance(error, FetchError):
        return no_answer(error)
    if isinstance(error, MemoryError):  # one page must not end hours of work
        return no_answer(FetchError("the page could not be read: out of memory", FailureKind.OUT_OF_MEMORY))
    return no_answer(FetchError(f"the page could not be read: {error!s:.100}", FailureKind.UNREADABLE))


def _cookies(headers: Headers) -> tuple[str, ...]:
    return tuple(headers.getlist("set-cookie"))
