"""One request and what came of it, for pages, robots.txt, sitemaps and IndexNow alike."""

import re
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from http.client import responses
from typing import Generic, NamedTuple, TypeVar

from urllib3 import HTTPHeaderDict

from crawler.dates import date_or_none, to_seconds
from crawler.net.client import HttpClient, Response
from crawler.net.failures import FailureKind, FetchError, TemporaryFailure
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


def download(
    client: HttpClient,
    url: str,
    site: str | None,
    headers: Mapping[str, str],
    read: Callable[[Response], Body],
    post: bytes | None = None,
) -> Download[Body]:
    """`read` takes the body of a 2xx answer, and may raise TooLarge."""
    began = time.monotonic()
    try:
        with client.open(url, site, headers, "GET" if post is None else "POST", post) as response:
            is_denied = response.status in DENIED_STATUSES
            denial = response.short_body(_CHALLENGE_BYTES) if is_denied else b""
            failure = _failure_in(response, denial)
            body = None
            if 200 <= response.status < 300 and not is_denied and not failure:
                body = read(response)
            else:
                response.discard()
    except FetchError as error:
        return Download(None, str(error), HTTPHeaderDict(), millis_since(began), error.failure)
    detail = _detail(response, failure, may_quote=origin_of(url) == site)
    millis = millis_since(began)
    return Download(
        response.status,
        detail,
        response.headers,
        millis,
        failure,
        response.is_redirect,
        response.location,
        body,
        denial,
    )


def millis_since(began: float) -> int:
    return round((time.monotonic() - began) * 1000)


def _failure_in(response: Response, denial: bytes) -> TemporaryFailure | None:
    headers = response.headers
    if has_challenge_header(headers) or is_challenge_page(denial):
        return TemporaryFailure(FailureKind.FIREWALL_CHALLENGE)
    if response.status in SLOW_DOWN_STATUSES or response.status in ORIGIN_DOWN_STATUSES:
        wait = retry_after(headers.get("retry-after"), headers.get("date"), time.time())
        return TemporaryFailure(FailureKind.ERROR_STATUS, wait)
    if response.status == 408 or response.status >= 500:
        return TemporaryFailure(FailureKind.ERROR_STATUS)
    return None


def _detail(response: Response, failure: TemporaryFailure | None, *, may_quote: bool) -> str:
    status = f"HTTP {response.status} {responses.get(response.status, '')}".strip()
    if failure and failure.kind is FailureKind.FIREWALL_CHALLENGE:
        return f"{status}, a firewall's challenge"
    if response.is_redirect and not response.location and may_quote:
        return f"{status}, to {response.headers['location'][:200]}, which is no http(s) URL"
    return status


def retry_after(value: str | None, date_header: str | None, now: float) -> float | None:
    """Seconds to wait. A date is read against the server's own clock."""
    if value and re.fullmatch(r"\s*[0-9]{1,12}(\.[0-9]+)?\s*", value):
        return float(value)
    until = date_or_none(value)
    if until is None:
        return None
    sent = date_or_none(date_header)
    return max(0.0, to_seconds(until) - (to_seconds(sent) if sent else now))


_CHALLENGE_BYTES = 1 << 16  # a challenge is a small page

# The marks by which a single answer is known to be a firewall's. An ordinary page must never match one.
_ANY = ".+"
_HEADERS = {
    "cf-mitigated": "challenge|captcha",  # Cloudflare
    "x-amzn-waf-action": "challenge|captcha",
    "x-vercel-mitigated": _ANY,
    "sg-captcha": _ANY,  # SiteGround
    "x-dd-b": _ANY,  # DataDome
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
