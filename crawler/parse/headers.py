"""A response's headers, and the small languages that they share with tags: robots directives, refresh, languages."""

import re
from collections.abc import Iterator, Mapping
from enum import Flag, auto
from typing import NamedTuple, Protocol

from crawler.dates import date_or_none
from crawler.urls.normalise import escape_bytes, resolve
from storage.packing import checksum
from storage.records import Validators

_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^",<])*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;]*))')

# Those that a page's facts and links depend on. Its dates depend on others too.
PARSED_HEADERS = ("content-type", "link", "refresh", "x-robots-tag")
MAX_REFRESH_SECONDS = 5

_WITH_VALUES = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}
_COMMA_IN_A_DATE = re.compile(r"(unavailable_after\s*:\s*[a-z]+),|,(?=\s*\d+\b)")
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:-[a-z0-9]{2,8}){0,3}")
_NO_LANGUAGE = {"und", "mul", "zxx"}
_REFRESH = re.compile(r"\s*(\d{0,9})(?:\.[\d.]*)?(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(.*)", re.I | re.S)
_MAX_STUB_SCRIPT = 2000
_STRING = re.compile(r"""(["'`])(.*?)\1""")
_NAVIGATION = re.compile(r"\blocation(?:\.href)?\s*=(?!=)|\blocation\.(?:replace|assign)\(")
_CONDITION = re.compile(r"\bif\b|=>|[{?&|]")


class Headers(Protocol):
    """Names have any case. Values are Latin-1, which keeps every byte."""

    def get(self, key: str, /) -> str | None: ...

    def getlist(self, key: str, /) -> list[str]: ...


class HeaderLink(NamedTuple):
    reference: str
    url: str | None
    relations: list[str]
    parameters: dict[str, str]


def content_type_in(headers: Headers) -> str:
    values = headers.getlist("content-type")
    return values[-1] if values else ""


def header_links(headers: Headers, page_url: str) -> Iterator[HeaderLink]:
    for value in headers.getlist("link"):
        for reference, rest in _LINK.findall(value):
            parameters = {name.lower(): quoted or bare.strip() for name, quoted, bare in _LINK_PARAMETER.findall(rest)}
            if "anchor" not in parameters:
                url = resolve(_escaped(reference), page_url)
                yield HeaderLink(reference, url, parameters.get("rel", "").lower().split(), parameters)


def _escaped(value: str) -> str:
    """A URL in a header, with its raw bytes as escapes."""
    return escape_bytes(value.encode("latin-1", "replace"))


def refresh_url(headers: Headers, url: str) -> str | None:
    value = headers.get("refresh")
    if not value:
        return None
    target = refresh_target(_escaped(value))
    return resolve(target, url) if target else None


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


class Directive(Flag):
    NOINDEX = auto()
    NOFOLLOW = auto()


_MEANINGS = {
    "noindex": Directive.NOINDEX,
    "nofollow": Directive.NOFOLLOW,
    "none": Directive.NOINDEX | Directive.NOFOLLOW,
}


def robots_directives(value: str, token: str) -> Directive:
    """What a meta tag's content or one X-Robots-Tag header tells the robot named `token`."""
    directives = Directive(0)
    for name, words in _parts_for(value, token):
        for word in words[1:] if name else words:
            directives |= _MEANINGS.get(word, Directive(0))
    return directives


def unavailable_after(value: str, token: str) -> str | None:
    """The time from which the page is noindex. A day without a time lasts to its end."""
    moments = []
    for name, words in _parts_for(value, token):
        date_words = [word for word in words if word not in _MEANINGS]
        if name == "unavailable_after" and (date := date_or_none(" ".join(date_words))):
            moments.append(date if "T" in date else f"{date}T23:59:59Z")
    return min(moments, default=None)


def _parts_for(value: str, token: str) -> Iterator[tuple[str | None, list[str]]]:
    """What stands between commas: a directive that takes a value, if any, and then the words."""
    for_us = True
    for part in _COMMA_IN_A_DATE.sub(r"\1 ", value.lower()).replace(";", ",").split(","):
        before, colon, rest = part.partition(":")
        if colon and len(before.split()) == 1 and before.strip() not in _WITH_VALUES:
            for_us = is_for_us(before.strip(), token)
            before, colon, rest = rest.partition(":")
        if not for_us:
            continue
        yield None, before.split()
        if colon and before.strip():
            yield before.split()[-1], rest.split()


def is_plain_canonical(attributes: Mapping[str, str]) -> bool:
    """Google ignores a canonical that names another medium, language or type of the page."""
    return not any(attributes.get(name) for name in ("media", "hreflang", "lang", "type"))


def is_for_us(name: str, token: str) -> bool:
    return name in ("robots", "*", "googlebot", token)


def refresh_target(content: str) -> str | None:
    """The reference that a refresh goes to, if it does so soon enough to be a redirect."""
    found = _REFRESH.fullmatch(content.strip())
    if not found or int(found[1] or 0) > MAX_REFRESH_SECONDS:
        return None
    target = found[2].strip()
    if target.startswith(("'", '"')):
        quote = target[0]
        target = target[1:].partition(quote)[0]
    return target or None


def is_instant(refresh: str) -> bool:
    found = _REFRESH.fullmatch(refresh.strip())
    return found is not None and not int(found[1] or 0)


def script_targets(script: str) -> list[str]:
    """The strings of a short script that sends every browser on, whatever the case. One of them says where."""
    if len(script) > _MAX_STUB_SCRIPT:
        return []
    code = _STRING.sub("", script)
    navigation = _NAVIGATION.search(code)
    if navigation is None or _CONDITION.search(code, 0, navigation.start()):
        return []
    return [text.replace("\\/", "/") for _, text in _STRING.findall(script)]


def language_tag(text: str) -> str | None:
    """The text in lower case, if it has a tag's form."""
    tag = text.strip().lower().replace("_", "-")
    return tag if _LANGUAGE_TAG.fullmatch(tag) and tag not in _NO_LANGUAGE else None
