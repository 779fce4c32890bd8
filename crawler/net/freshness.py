"""How long an answer may be used again. The rules are a shared cache's, as each page is a visitor of its own."""

from collections.abc import Mapping
from datetime import UTC
from email.utils import parsedate_to_datetime
from http import HTTPStatus

HEURISTIC_SHARE = 0.1  # of the time since the last modification, as in browsers

_NOT_SHARED = {"no-store", "no-cache", "private"}
_MAX_DIGITS = 18

Headers = Mapping[str, str]  # in which case does not matter, and a repeated header is joined with commas


def fresh_seconds(status: int, headers: Headers, now: float) -> float:
    """From `now`, when the answer came. Zero for one that is only for the page that asked."""
    directives = _directives(headers)
    if status != HTTPStatus.OK or "set-cookie" in headers or "*" in varies_by(headers):
        return 0
    if directives.keys() & _NOT_SHARED or "no-cache" in _items(headers, "pragma"):
        return 0
    sent_at = _timestamp(headers.get("date", "")) or now
    age = max(now - sent_at, _seconds(headers.get("age", "")))
    return max(_lifetime(headers, directives, sent_at) - age, 0)


def varies_by(headers: Headers) -> set[str]:
    """The request headers that chose this answer, in lower case. Bodies are decoded, so the encoding is not one."""
    return set(_items(headers, "vary")) - {"accept-encoding"}


def _lifetime(headers: Headers, directives: Mapping[str, str], sent_at: float) -> float:
    if "max-age" in directives:  # s-maxage is left to the site's own proxies, which it can purge
        return _seconds(directives["max-age"])
    if "expires" in headers:
        expires_at = _timestamp(headers["expires"]) or sent_at
        return expires_at - sent_at
    modified_at = _timestamp(headers.get("last-modified", ""))
    if modified_at is None or "must-revalidate" in directives:
        return 0
    return (sent_at - modified_at) * HEURISTIC_SHARE


def _directives(headers: Headers) -> dict[str, str]:
    directives: dict[str, str] = {}
    for item in _items(headers, "cache-control"):
        name, _, value = item.partition("=")
        directives.setdefault(name.strip(), value.strip(' "'))
    return directives


def _items(headers: Headers, name: str) -> list[str]:
    items = headers.get(name, "").lower().split(",")
    return [item.strip() for item in items if item.strip()]


def _seconds(text: str) -> int:
    return int(text[:_MAX_DIGITS]) if text.isdecimal() else 0


def _timestamp(text: str) -> float | None:
    try:
        moment = parsedate_to_datetime(text)
    except (ValueError, OverflowError):
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
