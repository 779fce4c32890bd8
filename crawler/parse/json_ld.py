"""Structured data in JSON-LD scripts."""

import html
import json
import re
from collections.abc import Collection, Iterator, Sequence
from typing import Any, NamedTuple

from crawler.urls.normalise import resolve, split

_CDATA = re.compile(r"(?://|/\*)? ?(?:<!\[CDATA\[|\]\]>)(?: ?\*/)?")
_NEVER_THE_PAGE = {"WebSite", "Comment", "Answer", "BreadcrumbList", "SiteNavigationElement", "WPHeader", "WPFooter"}
_MOSTLY_PARTS = {"Blog", "Organization", "NewsMediaOrganization", "Person", "ImageObject", "VideoObject", "Review"}


class DatedNode(NamedTuple):
    date: str
    types: frozenset[str]
    urls: list[str]  # of the page that it says it is on
    id: str | None
    is_main_entity: bool


def dated_nodes(script: str) -> Iterator[DatedNode]:
    """The things at the top of the data that have a `dateModified`, but not their comments or list items."""
    if "dateModified" in script:
        try:
            yield from _nodes_in(json.loads(_CDATA.sub("", script), strict=False), is_main_entity=False)
        except (ValueError, RecursionError):
            return


def own_dates(nodes: Sequence[DatedNode], page_urls: Collection[str]) -> list[str]:
    """Best first. `page_urls` are the page's own URL, and its canonical."""
    base = next(iter(page_urls))
    places = {_place(url, base) for url in page_urls}
    naming_it = []
    naming_none = []
    for node in nodes:
        if node.types & _NEVER_THE_PAGE:
            continue
        named = {_place(url, base) for url in node.urls}
        is_a_part = bool(node.types) and node.types <= _MOSTLY_PARTS and not node.is_main_entity
        if named & places or (node.id and not is_a_part and _place(node.id, base) in places):
            naming_it.append(node)
        elif named <= {"", None} and not is_a_part:  # some sites put their root in each article
            naming_none.append(node)
    if naming_it:
        return [node.date for node in sorted(naming_it, key=lambda node: node.types <= _MOSTLY_PARTS)]
    return _outside_lists(naming_none)


def _outside_lists(nodes: list[DatedNode]) -> list[str]:
    """Several things of one type with different dates are a list's items."""
    dates: dict[frozenset[str], set[str]] = {}
    for node in nodes:
        dates.setdefault(node.types, set()).add(node.date)
    return [node.date for node in nodes if len(dates[node.types]) == 1]


def _place(reference: str, base: str) -> str | None:
    """Without the host, which a staging site has another of."""
    url = resolve(reference, base)
    return split(url)[1].rstrip("/") if url else None


def _nodes_in(data: Any, *, is_main_entity: bool) -> Iterator[DatedNode]:
    if isinstance(data, list):
        for item in data:
            yield from _nodes_in(item, is_main_entity=is_main_entity)
    elif isinstance(data, dict):
        types = frozenset(name.rpartition("/")[2].rpartition(":")[2] for name in _texts(data.get("@type")))
        urls = _texts(data.get("url")) + _texts(data.get("mainEntityOfPage"))
        node_id = next(iter(_texts(data.get("@id"))), None)
        for date in _texts(data.get("dateModified"))[:1]:
            yield DatedNode(html.unescape(date), types, urls, node_id, is_main_entity)
        yield from _nodes_in(data.get("@graph"), is_main_entity=False)
        yield from _nodes_in(data.get("mainEntity"), is_main_entity=True)
        yield from _nodes_in(data.get("mainEntityOfPage"), is_main_entity=False)


def _texts(value: Any) -> list[str]:
    """A value may be text, an object that holds or names it, or a list of those."""
    if isinstance(value, list):
        return [text for item in value for text in _texts(item)]
    if isinstance(value, dict):
        value = value.get("@value") or value.get("@id")
    return [value] if isinstance(value, str) else []
