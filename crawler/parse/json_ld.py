"""Structured data in JSON-LD scripts."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

_CDATA = re.compile(r"(?://|/\*)? ?(?:<!\[CDATA\[|\]\]>)(?: ?\*/)?")


def modified_dates(script: str) -> Iterator[str]:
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
        if isinstance(date, dict):
            date = date.get("@value")
        if isinstance(date, str):
            yield html.unescape(date)
        for key in ("@graph", "mainEntity", "mainEntityOfPage"):
            yield from _dates_in(node.get(key))
