"""One request for one URL, and what came of it."""

import os
import re
import threading
import time
from dataclasses import dataclass, replace
from http.client import responses

from crawler.net.http import REDIRECTS, Access, FetchError, Response, TooLarge, client_for
from crawler.parse.charset import to_utf8
from crawler.parse.directives import header_date, refresh_target, retry_after
from crawler.parse.extract import Facts, Reading, extract
from crawler.parse.markup import Markup, checksum, read_markup
from crawler.reasons import DOCUMENT, NOT_MODIFIED, PAGE, Reason
from crawler.urls.normalise import escape_bytes, resolve

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_UNKNOWN_TYPES = ("", "*/*", "unknown/unknown", "application/unknown")
_DOCUMENT_TYPES = (
    "application/pdf",
    "application/rtf",
    "text/rtf",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    "application/vnd.ms-word",
    "application/vnd.openxmlformats-officedocument.",
    "application/vnd.oasis.opendocument.",
)
_LOOKS_LIKE_HTML = re.compile(
    rb"(?:\xef\xbb\xbf)?\s*(?:<\?xml[^>]*>\s*)?"
    rb"<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)[\s>])",
    re.I,
).match
_CHALLENGE_HEADERS = ("cf-mitigated", "x-vercel-mitigated", "x-amzn-waf-action")
# More trees at once only cost memory, and evict each other from the processor's cache.
_PARSING = threading.Semaphore(min(os.cpu_count() or 1, 4))


@dataclass(frozen=True)
class Job:
    url: str
    reading: Reading
    access: Access
    headers: tuple[tuple[str, str], ...] = ()


@dataclass(frozen=True)
class Validators:
    """What a later request can ask "still this?" with, and the headers that a 304 may change."""

    etag: str | None = None
    last_modified: str | None = None
    robots_header: str | None = None
    link_header: int | None = None


@dataclass(frozen=True)
class Visit:
    outcome: str
    status: int | None = None
    detail: str | None = None
    millis: int = 0
    temporary: bool = False  # a failure that says nothing lasting about the URL
    retry: bool = False
    retry_after: float | None = None
    certificate: bool = False  # the failure is an untrusted certificate
    location: str | None = None
    cookies: tuple[str, ...] = ()
    validators: Validators = Validators()
    modified: str | None = None  # by Last-Modified
    size: int = 0
    digest: int | None = None
    facts: Facts | None = None


def visit(job: Job) -> Visit:
    """Whatever the site does, this returns; it raises only if the machine cannot do the job."""
    headers = job.access.headers_for(job.url, job.reading.scope.site) | dict(job.headers)
    began = time.monotonic()
    try:
        with client_for(job.access).open(job.url, headers) as response:
            if result := judge_status(response):
                response.discard()
                return replace(result, millis=_millis(began))
            outcome, content_type, body = _download(response, job.reading.max_bytes)
        return _read(job, response, outcome, content_type, body, _millis(began))
    except TooLarge:
        limit = job.reading.max_bytes
        return Visit(Reason.TOO_LARGE, 200, f"more than {limit / (1 << 20):g} MB", _millis(began), size=limit)
    except FetchError as error:
        return replace(no_answer(error), millis=_millis(began))
    except (MemoryError, RecursionError, ValueError) as error:  # one page must not end hours of work
        return no_answer(FetchError(f"the page could not be read: {error!r:.100}", retry=False))


def no_answer(error: FetchError) -> Visit:
    return Visit(
        Reason.NETWORK_ERROR, None, str(error), temporary=True, retry=error.retry, certificate=error.certificate
    )


def judge_status(response: Response) -> Visit | None:
    """The outcome of any answer but a plain 200."""
    status, headers = response.status, response.headers
    if status == 200 and "cf-mitigated" not in headers:
        return None
    detail = f"HTTP {status} {responses.get(status, '')}".strip()
    if any(headers.get(name, "").lower() in ("challenge", "captcha") for name in _CHALLENGE_HEADERS):
        return Visit(Reason.BLOCKED, status, f"{detail}, a firewall's challenge", temporary=True)
    if status == 304:
        return Visit(NOT_MODIFIED, status, detail, validators=_validators(response, True))
    if status in REDIRECTS and "location" in headers:
        location = response.location
        detail += "" if location else f", to {headers['location'][:200]}, which is no http(s) URL"
        return Visit(Reason.REDIRECT, status, detail, location=location, cookies=tuple(headers.getlist("set-cookie")))
    if status in (408, 429) or status >= 500:
        wait = (
            retry_after(headers.get("retry-after"), headers.get("date"), time.time()) if status in (429, 503) else None
        )
        return Visit(Reason.HTTP_ERROR, status, detail, temporary=True, retry=True, retry_after=wait)
    return Visit(Reason.HTTP_ERROR, status, detail) if status != 200 else None


def _download(response: Response, limit: int) -> tuple[str, str, bytes]:
    """The outcome, the content type and, of HTML alone, the body."""
    content_type = (response.headers.getlist("content-type") or [""])[-1]
    kind = re.split("[;, ]", content_type)[0].lower()
    chunks = response.chunks(limit)
    start = b""
    if kind in _UNKNOWN_TYPES:
        while len(start) < 512 and (chunk := next(chunks, None)) is not None:
            start += chunk
        kind = "text/html" if _LOOKS_LIKE_HTML(start) else "application/pdf" if start.startswith(b"%PDF-") else ""
    if kind in _HTML_TYPES:
        return PAGE, content_type, b"".join([start, *chunks])
    return (DOCUMENT if kind.startswith(_DOCUMENT_TYPES) else Reason.NOT_HTML), kind[:100] or "no content type", b""


def _read(job: Job, response: Response, outcome: str, content_type: str, body: bytes, millis: int) -> Visit:
    if outcome == Reason.NOT_HTML:
        return Visit(outcome, 200, content_type, millis)
    now, headers, scope = time.time(), response.headers, job.reading.scope
    markup, encoding, digest, moved = Markup(), "utf-8", None, None
    if outcome == PAGE:
        html, encoding = to_utf8(body, content_type)
        with _PARSING:
            markup = read_markup(html)
        if job.reading.render and not (markup.refresh and refresh_target(markup.refresh)):
            from crawler.net.render import render  # an optional extra

            rendered = render(job.url, html, scope.site, job.access, job.reading.max_bytes, millis / 1000)
            html, moved = rendered.html, rendered.moved_to
            with _PARSING:
                markup = read_markup(html)
            markup.base = rendered.base
        digest = checksum(html)
    facts = extract(
        job.url, markup, encoding, headers.getlist("x-robots-tag"), headers.getlist("link"), job.reading, now
    )
    detail = content_type if outcome == DOCUMENT else None
    location = None
    for how, url in (("Refresh header", _refresh_header(response)), ("meta refresh", facts.refresh), ("script", moved)):
        if url and not location and scope.place(url) != scope.place(job.url):
            outcome, detail, location = Reason.REDIRECT, how, url
    modified = header_date(headers.get("last-modified"), headers.get("date"), now)
    return Visit(
        outcome,
        200,
        detail,
        millis,
        location=location,
        cookies=tuple(headers.getlist("set-cookie")) if location else (),
        validators=_validators(response, bool(modified)),
        modified=modified,
        size=len(body),
        digest=digest,
        facts=facts,
    )


def _refresh_header(response: Response) -> str | None:
    value = response.headers.get("refresh")
    target = value and refresh_target(escape_bytes(value.encode("latin-1")))
    return resolve(target, response.url) if target else None


def _validators(response: Response, dated: bool) -> Validators:
    """An untrue Last-Modified would hide changes, so it is kept only if `dated`."""
    headers = response.headers
    etag, links = headers.get("etag"), headers.get("link")
    return Validators(
        etag if etag and etag.isprintable() and len(etag) < 300 else None,
        headers.get("last-modified") if dated else None,
        headers.get("x-robots-tag"),
        checksum(links.encode()) if links else None,
    )


def _millis(began: float) -> int:
    return round((time.monotonic() - began) * 1000)
