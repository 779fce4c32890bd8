"""Dates of change that are marked up in a page's body."""

import re
from collections.abc import Iterable

from crawler.parse.tree import Element

_UPDATED_IN_A_TAG = re.compile(rb"updated[\w -]{0,200}[\"'>=]")
_OTHER_THINGS = ("Comment", "Answer", "Review", "WebSite")
_COMMENT_CLASSES = {"comment", "comments", "comment-list", "commentlist"}


def microdata_dates(root: Element, html: bytes) -> list[str]:
    if b"dateModified" not in html:
        return []
    return _own_dates(_with_token(root, "itemprop", "dateModified"))


def hatom_dates(root: Element, html: bytes) -> list[str]:
    if not _UPDATED_IN_A_TAG.search(html):
        return []
    return _own_dates(_with_token(root, "class", "updated") + _with_token(root, "class", "dt-updated"))


def _with_token(root: Element, attribute: str, token: str) -> list[Element]:
    values = root.xpath(f"descendant::*/@{attribute}[contains(., $token)]", token=token)
    return [value.getparent() for value in values if token in value.split()]


def _own_dates(elements: Iterable[Element]) -> list[str]:
    return [_value(element) for element in elements if _is_about_the_page(element)]


def _value(element: Element) -> str:
    written = element.get("datetime") or element.get("content") or element.get("title")
    return (written or "".join(element.itertext())).strip()


def _is_about_the_page(element: Element) -> bool:
    """And not about the site, a comment, or another page in a sidebar."""
    is_beside_the_content = False
    for ancestor in element.iterancestors():
        if ancestor.tag == "nav" or _is_another_thing(ancestor):
            return False
        if ancestor.tag in ("aside", "footer"):
            is_beside_the_content = True
        elif ancestor.tag in ("article", "main"):
            is_beside_the_content = False
    return not is_beside_the_content


def _is_another_thing(element: Element) -> bool:
    if element.tag in ("html", "body"):
        return False
    is_a_comment = not _COMMENT_CLASSES.isdisjoint(element.get("class", "").split())
    return is_a_comment or element.get("itemtype", "").endswith(_OTHER_THINGS)
