"""When a page, or its server, says that it last changed."""

from collections.abc import Iterator
from typing import NamedTuple

from crawler.dates import date_or_none, format_time, is_the_present, plausible_date, to_seconds
from crawler.parse import json_ld
from crawler.parse.headers import Headers
from crawler.parse.json_ld import OwnUrls
from crawler.parse.markup import DateElement, Markup
from storage.lastmod import DateSource, StatedDate

_RECENT_SECONDS = 2 * 86_400  # an older date is the present in no time zone


class StatedDates(NamedTuple):
    """The dates of change that one answer gives."""

    declared: StatedDate | None = None  # the best that the page itself gives
    doubted: str | None = None  # a better one that may be just the time of the request
    header: str | None = None
    depend_on_the_time: bool = False  # the same body may give other dates, or another article, on another day


def stated_dates(markup: Markup, headers: Headers, own_urls: OwnUrls, now: float) -> StatedDates:
    header = last_modified(headers, now)
    written = list(_written(markup, own_urls))
    published = [node.text("datePublished") for node in json_ld.own_nodes(markup.json_ld, "datePublished", own_urls)]
    has_recent = any(_is_recent(text, now) for text in [*published, *(text for text, _ in written)])
    doubted = None
    for text, source in written:
        date = plausible_date(text, now)
        if date and not any(is_the_present(date, time) for time in _times_of_the_request(headers, now)):
            return StatedDates(StatedDate(date, source), doubted, header, has_recent or doubted is not None)
        doubted = doubted or date
    return StatedDates(None, doubted, header, has_recent or doubted is not None)


def _is_recent(text: str | None, now: float) -> bool:
    """Or still to come."""
    date = date_or_none(text)
    return date is not None and to_seconds(date) > now - _RECENT_SECONDS


def _written(markup: Markup, own_urls: OwnUrls) -> Iterator[tuple[str, DateSource]]:
    own_nodes = json_ld.own_nodes(markup.json_ld, "dateModified", own_urls)
    written = {
        DateSource.JSON_LD: [node.text("dateModified") or "" for node in own_nodes],
        DateSource.ARTICLE_META: markup.meta_values("article:modified_time"),
        DateSource.OPEN_GRAPH: markup.meta_values("og:updated_time"),
        DateSource.MICRODATA: _if_lone(markup.microdata_dates, own_urls),
        DateSource.HATOM: _if_lone(markup.hatom_dates, own_urls),
    }
    for source, texts in written.items():
        for text in texts:
            yield _from_timestamp(text), source


def _if_lone(elements: list[DateElement], own_urls: OwnUrls) -> list[str]:
    """The date that the elements agree on. Several different dates belong to a list's items."""
    texts = [element.text for element in elements if element.about is None or own_urls.include(element.about)]
    dates = set(filter(None, map(date_or_none, texts)))
    return list(dates) if len(dates) == 1 else []


def _from_timestamp(text: str) -> str:
    """Open Graph's dates are often seconds since 1970."""
    return format_time(int(text)) if len(text) == 10 and text.isdecimal() else text


def _times_of_the_request(headers: Headers, now: float) -> list[float]:
    """The time by our clock and by the server's, and when a cache fetched the page."""
    sent = date_or_none(headers.get("date"))
    times = [now, to_seconds(sent)] if sent else [now]
    age = headers.get("age") or ""
    if age.isdecimal() and len(age) < 10:
        times.append(now - int(age))
    return times


def last_modified(headers: Headers, now: float) -> str | None:
    """Last-Modified, unless the server just stamps every answer with the present."""
    modified = plausible_date(headers.get("last-modified"), now)
    if not modified:
        return None
    sent = date_or_none(headers.get("date"))
    sent_at = to_seconds(sent) if sent else now
    return modified if abs(to_seconds(modified) - sent_at) > 2 else None
