"""Structured data in JSON-LD scripts."""

import html
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from crawler.dates import date_or_none
from crawler.urls.normalise import resolve, split

_CDATA = re.compile(r"(?://|/\*)? ?(?:<!\[CDATA\[|\]\]>)(?: ?\*/)?")
_WORDS_OF_INTEREST = ("dateModified", "NewsArticle", "VideoObject")
_NEVER_THE_PAGE = {"WebSite", "Comment", "Answer", "BreadcrumbList", "SiteNavigationElement", "WPHeader", "WPFooter"}
_MOSTLY_PARTS = {"Blog", "Organization", "NewsMediaOrganization", "Person", "ImageObject", "VideoObject", "Review"}
_KEYS_FOR_OTHER_PAGES = {"itemListElement", "isRelatedTo", "isSimilarTo", "isPartOf", "comment"}
_MAX_LEVELS = 12


class OwnUrls:
    """Tells whether a reference names the page that it stands on. The host is left aside, as staging has another."""

    def __init__(self, url: str, canonical: str | None) -> None:
        self._url = url
        self._canonical = canonical or url

    def include(self, reference: str) -> bool:
        return self._place(reference) in (self._place(self._url), self._place(self._canonical))

    def is_another_page(self, reference: str) -> bool:
        """The root does not count as another page: some sites give it as the page of every article."""
        return bool(self._place(reference)) and not self.include(reference)

    def _place(self, reference: str) -> str | None:
        url = resolve(reference, self._url)
        return split(url)[1].rstrip("/") if url else None


class Node(NamedTuple):
    properties: dict[str, Any]
    is_main_entity: bool = False

    @property
    def types(self) -> frozenset[str]:
        return frozenset(name.rpartition("/")[2].rpartition(":")[2] for name in self.texts("@type"))

    def texts(self, *keys: str) -> list[str]:
        """A value may be text, an object that holds or names it, or a list of those."""
        values = [self.properties.get(key) for key in keys]
        items = [item for value in values for item in (value if isinstance(value, list) else [value])]
        return [text.strip() for text in map(_text_in, items) if isinstance(text, str) and text.strip()]

    def text(self, *keys: str) -> str | None:
        """The first text under these keys. Many sites escape it as if it were HTML."""
        return next((html.unescape(text) for text in self.texts(*keys)), None)


def _text_in(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    return (
        value.get("@value")
        or value.get("contentUrl")
        or value.get("url")
        or value.get("alternateName")
        or value.get("@id")
    )


def read_script(script: str) -> Any:
    """The script's data; None if it is broken or holds nothing that we use."""
    if not any(word in script for word in _WORDS_OF_INTEREST):
        return None
    try:
        return json.loads(_CDATA.sub("", script), strict=False)
    except (ValueError, RecursionError):
        return None


def nodes_of_type(data: Any, wanted: str, level: int = 0) -> Iterator[Node]:
    """The nodes at any depth, less those that belong to other pages."""
    if isinstance(data, dict) and wanted in Node(data).types:
        yield Node(data)
    elif isinstance(data, dict) and level < _MAX_LEVELS:
        for key, value in data.items():
            if key not in _KEYS_FOR_OTHER_PAGES:
                yield from nodes_of_type(value, wanted, level + 1)
    elif isinstance(data, list) and level < _MAX_LEVELS:
        for item in data:
            yield from nodes_of_type(item, wanted, level + 1)


def own_nodes(data: Any, key: str, own_urls: OwnUrls) -> list[Node]:
    """The page's own nodes that have a date under `key`, best first."""
    naming_it = []
    naming_no_other = []
    for node in _top_nodes(data):
        if not node.text(key) or node.types & _NEVER_THE_PAGE:
            continue
        urls = node.texts("url", "mainEntityOfPage")
        is_a_part = bool(node.types) and node.types <= _MOSTLY_PARTS and not node.is_main_entity
        if any(map(own_urls.include, urls if is_a_part else urls + node.texts("@id"))):
            naming_it.append(node)
        elif not is_a_part and not any(map(own_urls.is_another_page, urls)):
            naming_no_other.append(node)
    naming_it.sort(key=lambda node: node.types <= _MOSTLY_PARTS)
    types_named = {node.types for node in naming_it}
    others = [node for node in _outside_lists(naming_no_other, key) if node.types not in types_named]
    return naming_it + others


def _outside_lists(nodes: Sequence[Node], key: str) -> list[Node]:
    """Several things of one type with different dates are a list's items."""
    values: dict[frozenset[str], set[str | None]] = {}
    for node in nodes:
        values.setdefault(node.types, set()).add(date_or_none(node.text(key)))
    return [node for node in nodes if len(values[node.types]) == 1]


def _top_nodes(data: Any, level: int = 0, *, is_main_entity: bool = False) -> Iterator[Node]:
    if isinstance(data, list) and level < _MAX_LEVELS:
        for item in data:
            yield from _top_nodes(item, level + 1, is_main_entity=is_main_entity)
    elif isinstance(data, dict) and level < _MAX_LEVELS:
        yield Node(data, is_main_entity)
        yield from _top_nodes(data.get("@graph"), level + 1)
        yield from _top_nodes(data.get("mainEntity"), level + 1, is_main_entity=True)
        yield from _top_nodes(data.get("mainEntityOfPage"), level + 1)
