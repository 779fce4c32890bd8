"""Elements that a reader does not see, or that the user says to ignore. They are renamed, and later steps skip them."""

import re
from collections.abc import Iterable, Iterator
from typing import Any

from crawler.css import xpath_for
from crawler.parse.tree import Element

UNSEEN = "unseen"

_HIDDEN_AS_A_WORD = re.compile(rb"hidden(?<=[\s\"']hidden)(?![\"'])")
_HIDING_STYLE = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)


def mark_ignored(roots: list[Element], selectors: Iterable[str]) -> None:
    ignored = [element for selector in selectors for root in roots for element in root.xpath(xpath_for(selector))]
    for element in ignored:
        for inner in list(element.iter("main")):
            inner.tag = UNSEEN
        element.tag = UNSEEN


def streamed_parts(root: Element, html: bytes) -> list[Element]:
    """React sends slow content late and hidden, and its script puts that in place. This takes the attribute off."""
    if b' hidden id="S:' not in html:
        return []
    parts: list[Element] = root.xpath("body/div[@hidden][starts-with(@id, 'S:')]")
    for part in parts:
        del part.attrib["hidden"]
    return parts


def mark_hidden(parts: list[Element], html: bytes) -> None:
    """Looking for a word in `html` first is much quicker than searching the tree for nothing."""
    hidden = [dialog for part in parts for dialog in part.iter("dialog") if dialog.get("open") is None]
    if _HIDDEN_AS_A_WORD.search(html) or b"HIDDEN" in html:
        hidden += [value.getparent() for value in _attributes(parts, "hidden") if value != "until-found"]
    concealed = []
    if b"aria-hidden" in html:
        concealed += [value.getparent() for value in _attributes(parts, "aria-hidden") if value == "true"]
    if b"display" in html or b"visibility" in html:
        concealed += [style.getparent() for style in _attributes(parts, "style") if _HIDING_STYLE.search(style)]
    for element in hidden + [element for element in concealed if not _is_the_whole_page(element)]:
        element.tag = UNSEEN


def _attributes(parts: list[Element], name: str) -> Iterator[Any]:
    return (value for part in parts for value in part.xpath(f"descendant::*/@{name}"))


def _is_the_whole_page(element: Element) -> bool:
    """Sites conceal that until their scripts have run, or while a dialog is open."""
    return next(element.iter("body", "h1"), None) is not None
