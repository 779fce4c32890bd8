"""Which elements may stand inside which, by the sitemap schema and its extensions."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from lxml import etree

from crawler.sitemaps.items import Element
from crawler.sitemaps.problems import Severity

_VIDEO = (
    "thumbnail_loc title description content_loc player_loc duration expiration_date rating content_segment_loc "
    "view_count publication_date tag category family_friendly restriction gallery_loc price requires_subscription "
    "uploader tvshow platform live id"
)
# In order.
_CHILDREN = {
    "url": ["loc", "lastmod", "changefreq", "priority"],
    "sitemap": ["loc", "lastmod"],
    "image": ["loc", "caption", "geo_location", "title", "license"],
    "video": _VIDEO.split(),
    "tvshow": ["show_title", "video_type", "episode_title", "season_number", "episode_number", "premier_date"],
    "news": ["publication", "access", "genres", "publication_date", "title", "keywords", "stock_tickers"],
    "publication": ["name", "language"],
}
_REPEATABLE = {"tag", "price", "id", "content_segment_loc"}
_EXTENSIBLE = {"url", "sitemap"}


class _Spelling(NamedTuple):
    pattern: str
    description: str
    example: str


_YES_OR_NO = _Spelling("yes|no|Yes|No|YES|NO", "yes or no", "yes")
_WHOLE_NUMBER = _Spelling(r"\s*[0-9]+\s*", "a whole number", "1")
_SPELLINGS = {
    **dict.fromkeys(("live", "family_friendly", "requires_subscription"), _YES_OR_NO),
    **dict.fromkeys(("duration", "view_count"), _WHOLE_NUMBER),
    "language": _Spelling("zh-cn|zh-tw|[a-z]{2,3}", "an ISO 639 code in lower case, or zh-cn or zh-tw", "en"),
}


class Fault(NamedTuple):
    element: Element
    severity: Severity
    message: str


def faults_in(element: Element) -> Iterator[Fault]:
    """What is misplaced or miswritten in an element. Elements of other namespaces are left to the caller."""
    name = etree.QName(element)
    if name.localname in _CHILDREN and _has_stray_text(element):
        yield Fault(element, Severity.ERROR, f"there is stray text in or after <{name.localname}>")
    text = element.text or ""
    if spelling := _missed_spelling(name.localname, text):
        yield Fault(element, Severity.ERROR, f"<{name.localname}> is {text[:50]!r}, not {spelling.description}")
    yield from _faults_in_children(element, name)


def without_misspellings(texts: dict[str, Any]) -> dict[str, Any]:
    """With a valid value for each that `faults_in` reports, so that no other check reports it again."""
    missed = {name: _missed_spelling(name, text) for name, text in texts.items()}
    return texts | {name: spelling.example for name, spelling in missed.items() if spelling}


def _missed_spelling(name: str, text: str) -> _Spelling | None:
    spelling = _SPELLINGS.get(name)
    return spelling if spelling and not re.fullmatch(spelling.pattern, text) else None


def _has_stray_text(element: Element) -> bool:
    texts = [element.text, element.tail, *(child.tail for child in element)]
    return any(text and text.strip() for text in texts)


def _faults_in_children(element: Element, parent: etree.QName) -> Iterator[Fault]:
    order = _CHILDREN.get(parent.localname, [])
    furthest = 0  # in that order
    seen: set[str] = set()
    for child in element.iterchildren(etree.Element):
        qualified = etree.QName(child)
        name = qualified.localname
        if parent.localname in _EXTENSIBLE and qualified.namespace not in (parent.namespace, None):
            furthest = len(order)  # extensions come last
            continue
        if qualified.namespace != parent.namespace or name not in order:
            message = f"<{name}> does not belong in <{parent.localname}>, or has the wrong namespace"
            yield Fault(child, Severity.ERROR, message)
            continue
        if name in seen and name not in _REPEATABLE:
            yield Fault(child, Severity.ERROR, f"<{name}> is repeated")
        elif order.index(name) < furthest:
            yield Fault(child, Severity.WARNING, f"<{name}> is out of the schema's order")
        seen.add(name)
        furthest = max(furthest, order.index(name))
        if len(child) > 0 or name in _SPELLINGS:
            yield from faults_in(child)
