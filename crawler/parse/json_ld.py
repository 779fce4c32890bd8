"""Structured data in JSON-LD scripts."""

import html
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import Any, NamedTuple

from crawler.dates import date_or_none
from crawler.urls.normalise import resolve, split

_CDATA = re.compile(r"(?://|/\*)? ?(?:<!\[CDATA\[|\]\]>)(?: ?\*/)?")
_is_of_interest = re.compile("dateModified|NewsArticle|VideoObject").search
_NEVER_THE_PAGE = {"WebSite", "Comment", "Answer", "BreadcrumbList", "SiteNavigationElement", "WPHeader", "WPFooter"}
_MOSTLY_PARTS = {"Blog", "Organization", "NewsMediaOrganization", "Person", "ImageObject", "VideoObject", "Review"}
_KEYS_FOR_OTHER_PAGES = {"itemListElement", "isRelatedTo", "isSimilarTo", "isPartOf", "comment"}
_KEYS_FOR_A_TEXT = ("@value", "contentUrl", "url", "alternateName", "@id")
_MAX_LEVELS = 12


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

    def text(self, *keys: str) -> str:
        """The first text under these keys. Many sites escape it as if it were HTML."""
        return next(map(html.unescape, self.texts(*keys)), "")


def _text_in(value: Any) -> Any:
    return next(filter(None, map(value.get, _KEYS_FOR_A_TEXT)), None) if isinstance(value, dict) else value


class JsonLd:
    """The data of a page's scripts, less those that are broken or hold nothing that we use."""

    def __init__(self, scripts: Iterable[str], url: str, canonical: str | None) -> None:
        self._url = url
        self._canonical = canonical or url
        self.data: list[Any] = []
        for script in filter(_is_of_interest, scripts):
            with suppress(ValueError, RecursionError):
                self.data.append(json.loads(_CDATA.sub("", script), strict=False))

    def own_nodes(self, key: str) -> list[Node]:
        """The page's own nodes that have a date under `key`, best first."""
        naming_it = []
        naming_no_other = []
        for node in _top_nodes(self.data):
            if node.types & _NEVER_THE_PAGE or not node.text(key):
                continue
            urls = node.texts("url", "mainEntityOfPage")
            is_a_part = bool(node.types) and node.types <= _MOSTLY_PARTS and not node.is_main_entity
            if any(map(self.is_own_url, urls if is_a_part else urls + node.texts("@id"))):
                naming_it.append(node)
            elif not is_a_part and not any(map(self._place, urls)):  # some sites give the root as every article's page
                naming_no_other.append(node)
        naming_it.sort(key=lambda node: node.types <= _MOSTLY_PARTS)
        types_named = {node.types for node in naming_it}
        dates = defaultdict(set)  # several things of one type with different dates are a list's items
        for node in naming_no_other:
            dates[node.types].add(date_or_none(node.text(key)))
        others = [node for node in naming_no_other if node.types not in types_named and len(dates[node.types]) == 1]
        return naming_it + others

    def is_own_url(self, reference: str) -> bool:
        """Whether a reference names the page or its canonical. The host is left aside, as staging has another."""
        return self._place(reference) in (self._place(self._url), self._place(self._canonical))

    def _place(self, reference: str) -> str | None:
        url = resolve(reference, self._url)
        return split(url)[1].rstrip("/") if url else None


def _top_nodes(data: Any, level: int = 0, *, is_main_entity: bool = False) -> Iterator[Node]:
    if isinstance(data, list) and level < _MAX_LEVELS:
        for item in data:
            yield from _top_nodes(item, level + 1, is_main_entity=is_main_entity)
    elif isinstance(data, dict) and level < _MAX_LEVELS:
        yield Node(data, is_main_entity)
        for key in ("@graph", "mainEntity", "mainEntityOfPage"):
            yield from _top_nodes(data.get(key), level + 1, is_main_entity=key == "mainEntity")


def nodes_of_type(data: Any, wanted: str, level: int = 0) -> Iterator[Node]:
    """The nodes at any depth, less those that belong to other pages."""
    if isinstance(data, dict):
        if wanted in Node(data).types:
            yield Node(data)
            return
        data = [value for key, value in data.items() if key not in _KEYS_FOR_OTHER_PAGES]
    if isinstance(data, list) and level < _MAX_LEVELS:
        for item in data:
            yield from nodes_of_type(item, wanted, level + 1)
