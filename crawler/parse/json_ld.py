"""Structured data in JSON-LD scripts."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from crawler.parse.own_urls import OwnUrls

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


def own_dates(nodes: Sequence[DatedNode], own_urls: OwnUrls) -> list[str]:
    """Best first."""
    naming_it = []
    naming_no_other = []
    for node in nodes:
        if node.types & _NEVER_THE_PAGE:
            continue
        is_a_part = bool(node.types) and node.types <= _MOSTLY_PARTS and not node.is_main_entity
        if any(map(own_urls.include, node.urls)) or (node.id and not is_a_part and own_urls.include(node.id)):
            naming_it.append(node)
        elif not is_a_part and not any(map(own_urls.is_another_page, node.urls)):
            naming_no_other.append(node)
    if naming_it:
        return [node.date for node in sorted(naming_it, key=lambda node: node.types <= _MOSTLY_PARTS)]
    return _outside_lists(naming_no_other)


def _outside_lists(nodes: list[DatedNode]) -> list[str]:
    """Several things of one type with different dates are a list's items."""
    dates: dict[frozenset[str], set[str]] = {}
    for node in nodes:
        dates.setdefault(node.types, set()).add(node.date)
    return [node.date for node in nodes if len(dates[node.types]) == 1]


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
