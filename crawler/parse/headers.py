"""A response's headers."""

import re
from collections.abc import Iterator
from typing import Protocol

from crawler.urls.normalise import escape_bytes
from storage.packing import checksum
from storage.records import Validators

# A page's facts and links depend on these headers. Its dates depend on others too.
PARSED_HEADERS = ("content-type", "link", "refresh", "x-robots-tag")

_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^",<])*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;]*))')


class Headers(Protocol):
    """Names have any case. Values are Latin-1, which keeps every byte."""

    def get(self, key: str, /) -> str | None: ...

    def getlist(self, key: str, /) -> list[str]: ...


def content_type_in(headers: Headers) -> str:
    values = headers.getlist("content-type")
    return values[-1] if values else ""


def header_links(headers: Headers) -> Iterator[dict[str, str]]:
    """The page's links in the Link headers, each as the attributes that a <link> element would have."""
    for value in headers.getlist("link"):
        for reference, rest in _LINK.findall(value):
            parameters = {name.lower(): quoted or bare.strip() for name, quoted, bare in _LINK_PARAMETER.findall(rest)}
            if "anchor" not in parameters:
                yield parameters | {"href": reference}


def with_escapes(value: str) -> str:
    """A header's value, with the raw bytes of any URL in it as escapes."""
    return escape_bytes(value.encode("latin-1", "replace"))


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
