"""One request and what came of it, for pages, robots.txt, sitemaps and IndexNow alike."""

import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from http.client import responses
from typing import Generic, NamedTuple, TypeVar

from urllib3 import HTTPHeaderDict

from crawler.dates import date_or_none, to_seconds
from crawler.net.client import HttpClient, Response
from crawler.net.failures import FailureKind, FetchError, TemporaryFailure
from crawler.net.settings import HttpRequest
from crawler.urls.normalise import origin_of
from storage.records import DENIED_STATUSES

Body = TypeVar("Body", covariant=True)

SLOW_DOWN_STATUSES = (429, 503)
ORIGIN_DOWN_STATUSES = range(520, 531)  # Cloudflare's


@dataclass(frozen=True)
class Download(Generic[Body]):
    status: int | None  # None if no answer came
    detail: str  # the status in words, or what went wrong
    headers: HTTPHeaderDict
    millis: int
    failure: TemporaryFailure | None = None
    is_redirect: bool = False
    location: str | None = None  # of a redirect, if it is a valid URL
    body: Body | None = None
    denial: bytes = b""  # the body of an answer that turns the request away


def download(client: HttpClient, request: HttpRequest, read: Callable[[Response], Body]) -> Download[Body]:
    """`read` takes the body of a 2xx answer, and may raise TooLarge."""
    began = time.monotonic()
    try:
        with client.open(request) as response:
            status, headers = response.status, response.headers
            denial = response.short_body(_CHALLENGE_BYTES) if status in DENIED_STATUSES else b""
            failure = _failure_in(status, headers, denial)
            body = None
            if 200 <= status < 300 and status not in DENIED_STATUSES and not failure:
                body = read(response)
            else:
                response.discard()
    except FetchError as error:
        return Download(None, str(error), HTTPHeaderDict(), millis_since(began), error.failure)
    detail = f"HTTP {status} {responses.get(status, '')}".strip()
    if failure and failure.kind is FailureKind.FIREWALL_CHALLENGE:
        detail += ", a firewall's challenge"
    elif response.is_redirect and not response.location and origin_of(request.url) == request.site:
        detail += f", to {headers['location'][:200]}, which is no http(s) URL"  # no other origin is quoted
    millis = millis_since(began)
    return Download(status, detail, headers, millis, failure, response.is_redirect, response.location, body, denial)


def millis_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)


def _failure_in(status: int, headers: HTTPHeaderDict, denial: bytes) -> TemporaryFailure | None:
    if has_challenge_header(headers) or is_challenge_page(denial):
        return TemporaryFailure(FailureKind.FIREWALL_CHALLENGE)
    if status in SLOW_DOWN_STATUSES or status in ORIGIN_DOWN_STATUSES:
        wait = retry_after(headers.get("retry-after"), headers.get("date"), time.time())
        return TemporaryFailure(FailureKind.ERROR_STATUS, wait)
    return TemporaryFailure(FailureKind.ERROR_STATUS) if status == 408 or status >= 500 else None


def retry_after(value: str | None, date_header: str | None, now: float) -> float | None:
    """Seconds to wait. A date is read against the server's own clock."""
    if value and re.fullmatch(r"\s*[0-9]{1,12}(\.[0-9]+)?\s*", value):
        return float(value)
    until = time_in(value)
    return None if until is None else max(0.0, until - (time_in(date_header) or now))


def time_in(header: str | None) -> float | None:
    date = date_or_none(header)
    return to_seconds(date) if date else None


_CHALLENGE_BYTES = 1 << 16  # a challenge is a small page

# The marks by which a single answer is known to be a firewall's. An ordinary page must never match one.
_HEADERS = {
    "cf-mitigated": "challenge|captcha",  # Cloudflare
    "x-amzn-waf-action": "challenge|captcha",
    "x-vercel-mitigated": ".+",
    "sg-captcha": ".+",  # SiteGround
    "x-dd-b": ".+",  # DataDome
}

_MARKUP = re.compile(rb"<(script|style|iframe|title)\b.*?(?:</\1>|\Z)|<[^>]*>?|\s+", re.I | re.S)


class _Mark(NamedTuple):
    word: bytes  # which is quick to look for
    pattern: bytes
    is_on_an_empty_page: bool = False


_BODIES = (
    _Mark(b"anubis_challenge", rb"""<\w[^<>]{0,200}\sid=["']?anubis_challenge\b"""),
    _Mark(b"/_fs-ch-", rb"<title>\s*Client Challenge\s*</title>"),  # Fastly
    _Mark(b"_Incapsula_Resource", rb"<meta\b[^<>]{0,200}noindex", is_on_an_empty_page=True),  # Imperva
)


def has_challenge_header(headers: HTTPHeaderDict) -> bool:
    return any(name in headers and re.fullmatch(value, headers[name], re.I) for name, value in _HEADERS.items())


def is_challenge_page(body: bytes) -> bool:
    return len(body) <= _CHALLENGE_BYTES and any(_has_mark(body, mark) for mark in _BODIES)


def _has_mark(body: bytes, mark: _Mark) -> bool:
    if mark.word not in body or not re.search(mark.pattern, body, re.I):
        return False
    return not (mark.is_on_an_empty_page and _MARKUP.sub(b"", body))
