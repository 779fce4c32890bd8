"""Checks values as they stand in a sitemap, where the schema allows fewer forms than an entry takes."""

import re
import time
from collections.abc import Callable
from typing import Any, TypeVar

from crawler.dates import normalise_date, to_seconds
from crawler.sitemaps import fields
from crawler.sitemaps.problems import Reporter
from crawler.urls.normalise import MIN_LENGTH

_Checked = TypeVar("_Checked")

_DAY_SECONDS = 86_400
_W3C_DATE = re.compile(r"\d{4}-\d\d-\d\d(T\d\d:\d\d:\d\d(\.\d+)?(Z|[+-](0\d|1[0-4]):[0-5]\d))?", re.ASCII)
_WITHOUT_SECONDS = re.compile(r"(T\d\d:\d\d)(?=[Z+-])")
_DECIMAL = re.compile(r"\+?(\d+\.?\d*|\.\d+)", re.ASCII)
_ILLEGAL_IN_URL = re.compile(r'[\0- "<>\\^`{|}\x7f]|%(?![0-9A-Fa-f]{2})')
_WELL_FORMED_URL = re.compile(r"https?://[^/?#@]+([/?#].*)?", re.I | re.S)


def run_check(check: Callable[[Any], _Checked], value: Any, reporter: Reporter, prefix: str = "") -> _Checked | None:
    """What one of the checks in `fields` returns; or None, after reporting its error."""
    try:
        return check(value)
    except ValueError as error:
        reporter.error(f"{prefix}{error}")
        return None


def check_written_url(text: str, reporter: Reporter) -> str | None:
    """Returns the normalised URL, if there is one."""
    if not text:
        reporter.error("the URL is missing")
        return None
    url = run_check(fields.check_url, text, reporter)
    if "\ufffd" in text:
        reporter.error(f"the URL {text!r} is not UTF-8")
    elif url:
        _check_url_form(text, url, reporter)
    return url


def _check_url_form(text: str, url: str, reporter: Reporter) -> None:
    path = text[text.find("/", len("https://")) :]
    if not _WELL_FORMED_URL.fullmatch(text) or len(text) < MIN_LENGTH:
        reporter.error(f"the URL is malformed, or holds credentials; write it as {url}")
    elif illegal := _ILLEGAL_IN_URL.search(text):
        reporter.error(f"the URL {text!r} has an unescaped {illegal[0]!r}; write it as {url}")
    elif not text.isascii() or "#" in text or "[" in path or "]" in path:
        reporter.warn(f"the URL {text!r} has a fragment or unescaped characters; write it as {url}")


def check_written_value(name: str, text: str, reporter: Reporter) -> None:
    """For a child of <url> or <sitemap> in the sitemap's own namespace."""
    if name == "lastmod":
        _check_lastmod(text.strip(), reporter)
    elif name == "priority" and not _is_priority(text.strip()):
        reporter.error(f"priority is {text[:50]!r}, not a number from 0.0 to 1.0")
    elif name == "changefreq" and text not in fields.CHANGEFREQS:
        reporter.error(f"changefreq is {text[:50]!r}, not one of {', '.join(fields.CHANGEFREQS)}")


def _is_priority(text: str) -> bool:
    return _DECIMAL.fullmatch(text) is not None and float(text) <= 1


def _check_lastmod(text: str, reporter: Reporter) -> None:
    if date := check_written_date("lastmod", text, reporter):
        _check_not_future("lastmod", date, reporter)


def check_feed_date(text: str, reporter: Reporter) -> None:
    """In any form that `build` reads, as each kind of feed has its own."""
    if date := run_check(normalise_date, text, reporter, "the item's date: "):
        _check_not_future("the item's date", date, reporter)


def _check_not_future(name: str, date: str, reporter: Reporter) -> None:
    if to_seconds(date) > time.time() + _DAY_SECONDS:
        reporter.warn(f"{name} {date} is in the future")


def check_news_date(text: str, reporter: Reporter) -> None:
    """Google lets this one date leave out its seconds."""
    check_written_date("publication_date", _WITHOUT_SECONDS.sub(r"\1:00", text), reporter)


def check_written_date(name: str, text: str, reporter: Reporter) -> str | None:
    """Returns the normalised date, if there is one."""
    try:
        date = normalise_date(text) if _W3C_DATE.fullmatch(text) else None
    except ValueError:
        date = None
    if date is None:
        reporter.error(f"{name} is {text[:50]!r}, not a date such as 2024-01-31 or 2024-01-31T09:00:00Z")
    return date
