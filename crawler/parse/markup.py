"""What an HTML document says, with its references as written but for the links' fragments."""

import hashlib
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from lxml import etree

from crawler.parse.directives import json_ld_dates

Element = etree._Element

_TAGS = ("a", "area", "frame", "iframe", "link", "meta", "base", "img", "script", "title")
_NOT_TEXT = ("title", "script", "style", "noscript")
_NOT_CONTENT = (*_NOT_TEXT, "template", "nav", "header", "footer", "aside")
_ROLES_NOT_CONTENT = {"navigation", "banner", "contentinfo", "complementary"}
_KEPT_TAGS = "|".join((*_TAGS, *_NOT_CONTENT, "html", "head", "body", "main", "textarea", "template-end")).encode()
_OTHER_TAG = re.compile(rb"</?(?!(?:%b)[\s/>])[a-z][^\s/<>]*" % _KEPT_TAGS, re.I)
_LAZY_SOURCES = ("data-src", "data-lazy-src")


@dataclass
class Markup:
    title: str | None = None
    base: str | None = None
    links: list[str] = field(default_factory=list)
    nofollow: list[str] = field(default_factory=list)
    canonicals: list[str] = field(default_factory=list)
    alternates: list[tuple[str, str]] = field(default_factory=list)
    images: list[str] = field(default_factory=list)
    metas: list[tuple[str, str]] = field(default_factory=list)  # lower-case name, and content
    refresh: str | None = None
    dates: list[str] = field(default_factory=list)  # declared, best first
    has_scripts: bool = False
    fingerprint: int = 0  # of the main content's text; 0 if there is none


def checksum(data: bytes) -> int:
    return int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest()[:6])


def read_markup(html: bytes) -> Markup:
    """Reads any bytes at all, as UTF-8."""
    markup = Markup()
    roots = _parse(html)
    relations: list[Element] = []
    streams_its_head = False
    for element in _shown(roots):
        tag = element.tag
        if tag == "a" or tag == "area":
            _add_link(markup, element, element.get("href"))
        elif tag == "img":
            _add_image(markup, element)
        elif tag == "link":
            relations.append(element)
        elif tag == "meta":
            _add_meta(markup, element)
        elif tag == "script":
            if "ld+json" in element.get("type", "").lower():
                markup.dates += json_ld_dates(element.text or "")
            else:
                markup.has_scripts = True
                streams_its_head |= "/_next/" in element.get("src", "")
        elif tag == "base":
            markup.base = element.get("href") if markup.base is None else markup.base
        elif tag == "title":
            if markup.title is None and not _inside(element, "svg"):
                markup.title = " ".join((element.text or "")[:1000].split())[:300]
        else:
            _add_link(markup, element, element.get("src"))
    _add_relations(markup, relations, streams_its_head)
    markup.dates += [content for name, content in markup.metas if name == "article:modified_time"]
    markup.fingerprint = _fingerprint(roots, html)
    return markup


def _parse(html: bytes) -> list[Element]:
    """The root element, then whatever followed </html>."""
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, collect_ids=False)
    # libxml2 overlooks </template> after an element left open, so each one gets a marker.
    html = html.replace(b"</template>", b"<template-end></template-end></template>")
    try:
        root = etree.fromstring(html, parser)
        if any(entry.level == etree.ErrorLevels.FATAL for entry in parser.error_log):
            # libxml2 gives up at 2,048 levels. With the tags we do not read made void, there is no nesting.
            root = etree.fromstring(_OTHER_TAG.sub(b"<br", html), parser)
    except etree.LxmlError:
        return []
    return [] if root is None else [root, *root.itersiblings(etree.Element)]


def _shown(roots: list[Element]) -> Iterator[Element]:
    """The elements we read, but for those in templates. A shadow root's template is shown."""
    inert: list[bool] = []
    for root in roots:
        if next(root.iter("template-end"), None) is None:
            yield from root.iter(*_TAGS)
            continue
        for element in root.iter(*_TAGS, "template", "template-end"):
            if element.tag == "template":
                inert.append(element.get("shadowrootmode") is None)
            elif element.tag == "template-end":
                del inert[-1:]
            elif not any(inert):
                yield element


def _inside(element: Element, tag: str) -> bool:
    return next(element.iterancestors(tag), None) is not None


def _add_link(markup: Markup, element: Element, reference: str | None) -> None:
    if reference is not None:
        relations = element.get("rel")
        nofollow = relations and "nofollow" in relations.lower().replace(",", " ").split()
        (markup.nofollow if nofollow else markup.links).append(reference.partition("#")[0])


def _add_image(markup: Markup, element: Element) -> None:
    source = next(filter(None, map(element.get, _LAZY_SOURCES)), None) or element.get("src", "")
    if source.strip() and not source.startswith("data:"):
        markup.images.append(source)


def _add_meta(markup: Markup, element: Element) -> None:
    content = element.get("content", "")
    if name := element.get("name") or element.get("property"):
        markup.metas.append((name.strip().lower(), content))
    elif element.get("http-equiv", "").strip().lower() == "refresh" and not _inside(element, "noscript"):
        markup.refresh = markup.refresh or content


def _add_relations(markup: Markup, elements: list[Element], streams_its_head: bool) -> None:
    body = Markup()
    for element in elements:
        reference, relations = element.get("href"), element.get("rel", "").lower().split()
        if reference is None:
            continue
        if "next" in relations or "prev" in relations:
            _add_link(markup, element, reference)
        if "canonical" in relations:
            (body if _inside(element, "body") else markup).canonicals.append(reference)
        if "alternate" in relations and (language := element.get("hreflang")):
            (body if _inside(element, "body") else markup).alternates.append((language, reference))
    if streams_its_head:  # Next.js sends these late, in the body, and its scripts move them up
        markup.canonicals = markup.canonicals or body.canonicals
        markup.alternates = markup.alternates or body.alternates


def _fingerprint(roots: list[Element], html: bytes) -> int:
    if not roots:
        return 0
    main = next((element for element in roots[0].iter("main") if element.get("hidden") is None), None)
    for role in (roots[0] if main is None else main).xpath("descendant::*/@role") if b"role=" in html else ():
        element = role.getparent()
        if role in _ROLES_NOT_CONTENT:
            element.tag = "nav"
        elif role == "main" and main is None:
            main = element
    text = _text_of(roots if main is None else [main], _NOT_CONTENT)
    if not text and main is None:  # a header that is never closed holds the whole page
        text = _text_of(_parse(html), _NOT_TEXT)
    return checksum(text) if text else 0


def _text_of(parts: list[Element], without: tuple[str, ...]) -> bytes:
    """Less its white space. The elements `without` are removed from the tree."""
    for part in parts:
        etree.strip_elements(part, *without, with_tail=False)
    text = b"".join(etree.tostring(part, method="text", encoding="utf-8", with_tail=False) for part in parts)
    return text.translate(None, b" \t\r\n")
