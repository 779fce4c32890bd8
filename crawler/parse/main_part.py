"""The main part of a page, as the pieces that a reader would tell apart."""

import threading
from collections.abc import Sequence
from typing import NamedTuple

from lxml import etree

from crawler.parse.marks import BREAK, LINK, MEDIA, TEASER, take_out, without_spaces
from crawler.parse.teasers import TEASER_TAG, mark_teasers
from crawler.parse.tree import Element, is_inside
from crawler.parse.unseen import UNSEEN, mark_hidden, streamed_parts

_NOT_TEXT = f"title|script|style|noscript|{UNSEEN}"
_NOT_CONTENT = f"{_NOT_TEXT}|template|nav|header|footer|aside"
_ROLES_NOT_CONTENT = {"navigation", "banner", "contentinfo", "complementary"}
_BLOCKS = (
    "article|blockquote|br|button|caption|dd|details|div|dl|dt|fieldset|figcaption|figure|form|h1|h2|h3|h4|h5|h6|hr"
    "|label|legend|li|main|ol|option|p|pre|section|summary|table|tr|ul"
)
_MEDIA = "img|video|audio|source|iframe|frame|embed|object"
_LAZY_ADDRESSES = "@*[starts-with(name(), 'data-')][contains(., '.') or contains(., '/')]"
_BREAK, _LINK, _MEDIA_MARK, _TEASER = map(bytes.decode, (BREAK, LINK, MEDIA, TEASER))

# XSLT walks the tree without the interpreter lock. A table's row is one block, as its cells may mean little alone.
# Lazy loaders keep an image's address in a data- attribute of any name.
_STYLESHEET = f"""
<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
  <output method="text" encoding="utf-8"/>
  <template match="{{left_out}}"/>
  <template match="{_BLOCKS}">{_BREAK}<apply-templates/>{_BREAK}</template>
  <template match="{TEASER_TAG}">{_BREAK}{_TEASER}{_BREAK}<apply-templates/>{_BREAK}{_TEASER}{_BREAK}</template>
  <template match="td|th"><apply-templates/><text> </text></template>
  <template match="a">
    <choose>
      <when test="@href">{_LINK}<apply-templates mode="in-link"/>{_LINK}</when>
      <otherwise><apply-templates/></otherwise>
    </choose>
  </template>
  <template match="time|relative-time">
    <value-of select="@datetime"/>
    <if test="not(@datetime)"><apply-templates/></if>
  </template>
  <template match="{_MEDIA}">
    <text>{_MEDIA_MARK}</text>
    <for-each select="@src|@srcset|@poster|@data|{_LAZY_ADDRESSES}">
      <value-of select="."/>
      <text>,</text>
    </for-each>
    <text>{_MEDIA_MARK}</text>
    <apply-templates/>
  </template>
  <template mode="in-link" match="{_NOT_TEXT}|template"/>
  <template mode="in-link" match="img|time[@datetime]|relative-time[@datetime]"><apply-templates select="."/></template>
</stylesheet>
"""


class MainPart(NamedTuple):
    """In UTF-8, with white space as written."""

    marked: bytes = b""  # see marks.py
    prose: bytes = b""  # all but the links' text
    link_texts: Sequence[bytes] = ()
    media: Sequence[bytes] = ()  # addresses
    text: bytes = b""  # all of it in order, less white space
    has_empty_container: bool = False  # with an id, for a script to fill


class _Stylesheets(threading.local):
    def __init__(self) -> None:
        self.content = etree.XSLT(etree.XML(_STYLESHEET.format(left_out=_NOT_CONTENT)))
        self.all_text = etree.XSLT(etree.XML(_STYLESHEET.format(left_out=_NOT_TEXT)))


_stylesheets = _Stylesheets()


def read_main_part(roots: list[Element], html: bytes) -> MainPart:
    """`roots` is the tree of `html`, in which this renames elements."""
    streamed = streamed_parts(roots[0], html)
    main = next((element for element in roots[0].iter("main") if element.get("hidden") is None), None)
    if b"role=" in html:
        main = _apply_roles(roots[0], main)
    parts = roots if main is None else [main, *streamed]
    for part in parts:
        _keep_own_headers(part, is_main=main is not None)
    mark_hidden(parts, html)
    for part in parts:
        mark_teasers(part)
    found = _read(parts, _stylesheets.content)
    if not found.text and main is None:  # a header that is never closed holds the whole page
        return _read(parts, _stylesheets.all_text)
    return found


def _apply_roles(root: Element, main: Element | None) -> Element | None:
    """Renames the elements whose role is not content to <nav>. Returns the main element, by tag or else by role."""
    for role in (root if main is None else main).xpath("descendant::*/@role"):
        element = role.getparent()
        if role in _ROLES_NOT_CONTENT:
            element.tag = "nav"
        elif role == "main" and main is None:
            main = element
    return main


def _keep_own_headers(part: Element, *, is_main: bool) -> None:
    for header in part.iter("header"):
        if is_main or is_inside(header, "article") or _holds_the_headline(header):
            header.tag = "div"


def _holds_the_headline(header: Element) -> bool:
    """The site's own header has a menu, or a name that leads home."""
    return header.find(".//h1") is not None and not header.xpath("boolean(.//nav | .//h1//a | .//a//h1)")


def _read(parts: list[Element], stylesheet: etree.XSLT) -> MainPart:
    marked = b"".join(bytes(stylesheet(part)) for part in parts)  # type: ignore[call-overload]
    marked_text, media = take_out(marked.replace(TEASER, b""), MEDIA)
    prose, link_texts = take_out(marked_text, LINK)
    text = without_spaces(marked_text).replace(BREAK, b"").replace(LINK, b"")
    has_empty_container = len(text) < 300 and bool(parts[0].xpath("boolean(.//div[@id][not(normalize-space())])"))
    return MainPart(marked, prose, link_texts, media, text, has_empty_container)
