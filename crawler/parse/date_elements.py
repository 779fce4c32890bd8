"""Dates of change that are marked up in a page's body."""

import re
from typing import NamedTuple

from crawler.parse.tree import Element
from crawler.parse.unseen import UNSEEN

_UPDATED_IN_A_TAG = re.compile(rb"updated[\w -]{0,200}[\"'>=]")
_MAX_ELEMENTS = 500
_OTHER_TYPES = ("Comment", "Answer", "Review", "WebSite")
_OTHER_NAMES = {"comment", "comments", "comment-list", "commentlist", "sidebar", "contentinfo", "complementary"}


class DateElement(NamedTuple):
    text: str
    about: str | None  # where the heading of its article leads, if that is a link


def microdata_dates(root: Element, html: bytes) -> list[DateElement]:
    if b"dateModified" not in html:
        return []
    return _outside_other_things(_with_token(root, "itemprop", "dateModified"))


def hatom_dates(root: Element, html: bytes) -> list[DateElement]:
    if not _UPDATED_IN_A_TAG.search(html):
        return []
    return _outside_other_things(_with_token(root, "class", "updated"))


def _with_token(root: Element, attribute: str, token: str) -> list[Element]:
    values = root.xpath(f"descendant::*/@{attribute}[contains(., $token)]", token=token)
    return [value.getparent() for value in values if token in value.split()]


def _outside_other_things(elements: list[Element]) -> list[DateElement]:
    in_content = filter(_is_in_the_content, elements[:_MAX_ELEMENTS])
    return [DateElement(_value(element), _heading_link(element)) for element in in_content]


def _value(element: Element) -> str:
    written = element.get("datetime") or element.get("content") or element.get("title")
    return (written or "".join(element.itertext())).strip()


def _is_in_the_content(element: Element) -> bool:
    """And not about the site, a comment, or another page in a sidebar. An article may have a footer of its own."""
    apart_in = None
    for holder in [element, *element.iterancestors()]:
        if holder.tag in ("nav", UNSEEN) or _is_another_thing(holder):
            return False
        if holder.tag in ("aside", "footer"):
            apart_in = holder.tag
        elif holder.tag == "article" or (holder.tag == "main" and apart_in == "footer"):
            apart_in = None
    return apart_in is None


def _is_another_thing(element: Element) -> bool:
    if element.tag in ("html", "body", "main"):
        return False
    names = [*element.get("class", "").split(), element.get("id"), element.get("role")]
    is_named_so = not _OTHER_NAMES.isdisjoint(names) and element.find(".//h1") is None
    return is_named_so or element.get("itemtype", "").endswith(_OTHER_TYPES)


def _heading_link(element: Element) -> str | None:
    item = next(element.iterancestors("article", "li"), None)
    heading = None if item is None else next(item.iter("h1", "h2", "h3", "h4"), None)
    link = None if heading is None or heading.tag == "h1" else heading.find("a")
    return None if link is None else link.get("href")
