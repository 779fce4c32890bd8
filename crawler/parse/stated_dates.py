"""When a page, or its server, says that it last changed."""

from collections.abc import Iterator
from typing import NamedTuple

from crawler.dates import DAY, date_or_none, format_time, is_the_present, plausible_date, to_seconds
from crawler.parse.headers import Headers
from crawler.parse.json_ld import JsonLd
from crawler.parse.markup import DateElement, Markup
from storage.lastmod import DateSource, StatedDate

_RECENT_SECONDS = 2 * DAY  # an older date is the present in no time zone


class StatedDates(NamedTuple):
    """The dates of change that one answer gives."""

    declared: StatedDate | None = None  # the best that the page itself gives
    doubted: str | None = None  # a better one that may be just the time of the request
    header: str | None = None
    depend_on_the_time: bool = False  # the same body may give other dates, or another article, on another day


def stated_dates(markup: Markup, headers: Headers, json_ld: JsonLd, now: float) -> StatedDates:
    written = list(_written(markup, json_ld))
    age = headers.get("age") or ""
    cached_at = now - int(age) if age.isdecimal() and len(age) < 10 else now
    times_of_the_request = (now, _sent_at(headers, now), cached_at)
    declared = None
    doubted = None
    for text, source in written:
        date = plausible_date(text, now)
        if date and not any(is_the_present(date, time) for time in times_of_the_request):
            declared = StatedDate(date, source)
            break
        doubted = doubted or date
    published = [node.text("datePublished") for node in json_ld.own_nodes("datePublished")]
    dates = filter(None, map(date_or_none, [*published, *(text for text, _ in written)]))
    has_recent = any(to_seconds(date) > now - _RECENT_SECONDS for date in dates)
    return StatedDates(declared, doubted, last_modified(headers, now), has_recent or doubted is not None)


def _written(markup: Markup, json_ld: JsonLd) -> Iterator[tuple[str, DateSource]]:
    """The page's dates of change as it writes them, best first."""
    written = {
        DateSource.JSON_LD: [node.text("dateModified") for node in json_ld.own_nodes("dateModified")],
        DateSource.ARTICLE_META: markup.meta_values("article:modified_time"),
        DateSource.OPEN_GRAPH: markup.meta_values("og:updated_time"),
        DateSource.MICRODATA: _if_lone(markup.microdata_dates, json_ld),
        DateSource.HATOM: _if_lone(markup.hatom_dates, json_ld),
    }
    for source, texts in written.items():
        for text in texts:
            is_timestamp = len(text) == 10 and text.isdecimal()  # Open Graph's dates are often seconds since 1970
            yield format_time(int(text)) if is_timestamp else text, source


def _if_lone(elements: list[DateElement], json_ld: JsonLd) -> list[str]:
    """The date that the elements agree on. Several different dates belong to a list's items."""
    texts = [element.text for element in elements if element.about is None or json_ld.is_own_url(element.about)]
    dates = set(filter(None, map(date_or_none, texts)))
    return list(dates) if len(dates) == 1 else []


def last_modified(headers: Headers, now: float) -> str | None:
    """Last-Modified, unless the server just stamps every answer with the present."""
    modified = plausible_date(headers.get("last-modified"), now)
    return modified if modified and abs(to_seconds(modified) - _sent_at(headers, now)) > 2 else None


def _sent_at(headers: Headers, now: float) -> float:
    """The time by the server's clock."""
    sent = date_or_none(headers.get("date"))
    return to_seconds(sent) if sent else now
