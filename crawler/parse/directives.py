"""The small languages of headers and meta tags: robots directives, Link, Refresh, Retry-After and dates."""

import html
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from crawler.dates import normalise_date, to_seconds

MAX_REFRESH_SECONDS = 5

_WITH_VALUES = {"max-snippet", "max-image-preview", "max-video-preview", "unavailable_after"}
_LINK = re.compile(r'<([^<>]*)>((?:"[^"]*"|[^",<])*)')
_LINK_PARAMETER = re.compile(r';\s*([\w*-]+)\s*=\s*(?:"([^"]*)"|([^;]*))')
_CDATA = re.compile(r"(?://|/\*)? ?(?:<!\[CDATA\[|\]\]>)(?: ?\*/)?")
_REFRESH = re.compile(r"\s*(\d{0,9})(?:\.[\d.]*)?(?:\s*[;,]|\s)\s*(?:url\s*=\s*)?(.*)", re.I | re.S)


def robots_directives(value: str, token: str) -> set[str]:
    """Which of `noindex` and `nofollow` a meta tag's content or one X-Robots-Tag header gives to us."""
    words: set[str] = set()
    for_us = True
    for part in value.lower().replace(";", ",").split(","):
        name, colon, rest = (text.strip() for text in part.partition(":"))
        if colon and (name in _WITH_VALUES or " " in name):
            part = " ".join([name, *rest.split()[1:]])
        elif colon:
            for_us, part = is_for_us(name, token), rest.partition(":")[0]
        if for_us:
            words.update(part.split())
    return {"noindex", "nofollow"} if "none" in words else words & {"noindex", "nofollow"}


def is_for_us(name: str, token: str) -> bool:
    return name in ("robots", "*", "googlebot", token)


def header_links(values: Iterable[str]) -> Iterator[tuple[str, list[str], str | None]]:
    """The reference, relations and hreflang of each link in Link headers."""
    for value in values:
        for reference, rest in _LINK.findall(value):
            parameters = {name.lower(): quoted or bare.strip() for name, quoted, bare in _LINK_PARAMETER.findall(rest)}
            if "anchor" not in parameters:
                yield reference, parameters.get("rel", "").lower().split(), parameters.get("hreflang")


def refresh_target(content: str) -> str | None:
    """The reference that a refresh goes to, if it does so soon enough to be a redirect."""
    found = _REFRESH.fullmatch(content.strip())
    if not found or int(found[1] or 0) > MAX_REFRESH_SECONDS:
        return None
    target = found[2].strip()
    return (target[1:].partition(target[0])[0] if target.startswith(("'", '"')) else target) or None


def retry_after(value: str | None, date_header: str | None, now: float) -> float | None:
    """Seconds to wait. A date is read against the server's own clock."""
    if value and re.fullmatch(r"\s*[0-9]{1,12}(\.[0-9]+)?\s*", value):
        return float(value)
    until, sent = _date_or_none(value), _date_or_none(date_header)
    return max(0.0, to_seconds(until) - (to_seconds(sent) if sent else now)) if until else None


def plausible_date(text: str | None, now: float) -> str | None:
    normalised = _date_or_none(text)
    return normalised if normalised and normalised >= "1990" and to_seconds(normalised) <= now + 86_400 else None


def header_date(last_modified: str | None, date_header: str | None, now: float) -> str | None:
    """Last-Modified, unless the server just stamps every answer with the present."""
    modified = plausible_date(last_modified, now)
    if not modified:
        return None
    sent = _date_or_none(date_header)
    return None if abs(to_seconds(modified) - (to_seconds(sent) if sent else now)) <= 2 else modified


def json_ld_dates(script: str) -> Iterator[str]:
    """Each `dateModified` of the things a page is about, but not of their comments or list items."""
    if "dateModified" in script:
        try:
            yield from _dates_in(json.loads(_CDATA.sub("", script), strict=False))
        except (ValueError, RecursionError):
            return


def _dates_in(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for item in node:
            yield from _dates_in(item)
    elif isinstance(node, dict):
        date = node.get("dateModified")
        if isinstance(date := date.get("@value") if isinstance(date, dict) else date, str):
            yield html.unescape(date)
        for key in ("@graph", "mainEntity", "mainEntityOfPage"):
            yield from _dates_in(node.get(key))


def _date_or_none(text: str | None) -> str | None:
    try:
        return normalise_date(text) if text and len(text) < 100 else None
    except ValueError:
        return None
