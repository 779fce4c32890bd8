"""What a response's headers say about its page."""

import re
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from crawler.dates import date_or_none, to_seconds
from crawler.parse.checksum import checksum
from crawler.parse.directives import plausible_date, refresh_target
from crawler.urls.normalise import escape_bytes, resolve
from storage.records import Validators

_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^",<])*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;]*))')


class Headers(Protocol):
    """Names have any case. Values are Latin-1, which keeps every byte."""

    def get(self, key: str, /) -> str | None: ...

    def getlist(self, key: str, /) -> list[str]: ...


class HeaderLink(NamedTuple):
    reference: str
    relations: list[str]
    parameters: dict[str, str]


def content_type_in(headers: Headers) -> str:
    values = headers.getlist("content-type")
    return values[-1] if values else ""


def header_links(values: Iterable[str]) -> Iterator[HeaderLink]:
    for value in values:
        for reference, rest in _LINK.findall(value):
            parameters = {name.lower(): quoted or bare.strip() for name, quoted, bare in _LINK_PARAMETER.findall(rest)}
            if "anchor" not in parameters:
                yield HeaderLink(reference, parameters.get("rel", "").lower().split(), parameters)


def escape_header(value: str) -> str:
    """A URL in a header, with its raw bytes as escapes."""
    return escape_bytes(value.encode("latin-1", "replace"))


def refresh_url(headers: Headers, url: str) -> str | None:
    value = headers.get("refresh")
    if not value:
        return None
    target = refresh_target(escape_header(value))
    return resolve(target, url) if target else None


def modified_date(headers: Headers, now: float) -> str | None:
    """Last-Modified, unless the server just stamps every answer with the present."""
    modified = plausible_date(headers.get("last-modified"), now)
    if not modified:
        return None
    sent = date_or_none(headers.get("date"))
    sent_at = to_seconds(sent) if sent else now
    return modified if abs(to_seconds(modified) - sent_at) > 2 else None


def validators_in(headers: Headers, *, trust_date: bool) -> Validators:
    """An untrue Last-Modified would hide changes, so it is kept only if trusted."""
    etag = headers.get("etag")
    links = headers.get("link")
    return Validators(
        etag=etag if etag and etag.isprintable() and len(etag) < 300 else None,
        last_modified=headers.get("last-modified") if trust_date else None,
        robots_header=headers.get("x-robots-tag"),
        link_header=checksum(links.encode()) if links else None,
    )
