"""HTML as lxml elements, with libxml2's departures from browsers put right."""

import re
from collections.abc import Iterator
from itertools import chain

from lxml import etree

from crawler.content.main_part import Element

_TEMPLATE_END = "template-end"
_TEMPLATE_END_TAG = re.compile(rb"</(?i:template)(?=[\s/>])")
# What a page's links and tags cannot be read without, and what tells its main part from the rest.
_ESSENTIAL_TAGS = "a|area|frame|iframe|link|meta|base|img|script|title|style|noscript|template|html|head|body|textarea"
_LANDMARK_TAGS = "nav|header|footer|aside|main"
_OTHER_TAG = re.compile(
    rf"</?(?!(?:{_ESSENTIAL_TAGS}|{_TEMPLATE_END}|{_LANDMARK_TAGS})[\s/>])[a-z][^\s/<>]*".encode(), re.I
)
_LANDMARK_TAG = re.compile(rf"</?(?:{_LANDMARK_TAGS})(?=[\s/>])".encode(), re.I)

# Bounded, as each repeat takes memory.
_ATTRIBUTES = rb"""[^>=]*(?:=\s*(?:"[^"]*"|'[^']*')?[^>=]*){0,1000}>?"""
_TOKEN = re.compile(
    rb"\s*(?:<!--(?:-?>|.*?(?:--!?>|\Z))|<[!?][^>]*>?|<(?P<name>/?[a-z][^\s/>]*)%s)" % _ATTRIBUTES, re.I | re.S
)
_BODY_TAG = re.compile(rb"<body(?=[\s/>])" + _ATTRIBUTES, re.I)
_EMPTY = {b"html", b"head", b"base", b"basefont", b"bgsound", b"link", b"meta"}
# With scripts on, what a noscript holds is only text. Only templates nest.
_END_TAGS = {
    name: re.compile(rb"</(?i:%s)(?=[\s/>])" % name)
    for name in (b"title", b"style", b"script", b"noscript", b"noframes")
} | {b"template": re.compile(rb"</?(?i:template)(?=[\s/>])")}
_END_TAGS_THAT_OPEN_THE_BODY = {b"/body", b"/html", b"/br"}


def parse_tree(html: bytes) -> list[Element]:
    """The root element, then whatever followed </html>. Reads any bytes as UTF-8, but never only some of them.

    Raises MemoryError, or an LxmlError.
    """
    # libxml2 overlooks </template> after an element left open, so each one gets a marker.
    html = _TEMPLATE_END_TAG.sub(f"<{_TEMPLATE_END}></{_TEMPLATE_END}></template".encode(), _with_implied_tags(html))
    # libxml2 gives up at 2,048 levels. Tags are then made void, those that we can best do without first.
    for tags in (_OTHER_TAG, _LANDMARK_TAG):
        try:
            return _parse_whole(html)
        except etree.ParserError:
            html = tags.sub(b"<br", html)
    return _parse_whole(html)


def _parse_whole(html: bytes) -> list[Element]:
    """libxml2 returns what it had read when it gave up, and says why only in its log."""
    parser = etree.HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, collect_ids=False)
    try:
        root = etree.fromstring(html, parser)
    finally:
        if any(entry.type == etree.ErrorTypes.ERR_NO_MEMORY for entry in parser.error_log):
            raise MemoryError
    for entry in parser.error_log:
        if entry.level == etree.ErrorLevels.FATAL:
            raise etree.ParserError(entry.message.partition(",")[0])
    return [etree.Element("html")] if root is None else [root, *root.itersiblings(etree.Element)]


def shown_elements(roots: list[Element], *tags: str) -> Iterator[tuple[object, Element]]:
    """Each element with one of these tags, and its tag. A template hides its elements, unless it is a shadow root."""
    if any(next(root.iter(_TEMPLATE_END), None) is not None for root in roots):
        tags += ("template", _TEMPLATE_END)
    open_templates_are_inert: list[bool] = []
    for element in chain.from_iterable(root.iter(*tags) for root in roots):
        tag = element.tag
        if tag == "template":
            open_templates_are_inert.append(element.get("shadowrootmode") is None)
        elif tag == _TEMPLATE_END:
            del open_templates_are_inert[-1:]
        elif not any(open_templates_are_inert):
            yield tag, element


def is_inside(element: Element, tag: str) -> bool:
    return next(element.iterancestors(tag), None) is not None


def _with_implied_tags(html: bytes) -> bytes:
    """The document with a <head> and a <body> where a browser implies them.

    libxml2 keeps in the head any element that HTML 4 did not know, and opens the body for a noscript before <head>.
    """
    position = 0
    is_open = False
    is_closed = False
    while token := _TOKEN.match(html, position):
        name = (token["name"] or b"").lower()
        if name in (b"body", b"frameset"):
            return html
        if _opens_the_body(name, is_closed=is_closed):
            break
        if name in (b"noscript", b"template") and not is_open:
            html = html[:position] + b"<head>" + html[position:]
            continue
        is_open = is_open or name == b"head" or name in _END_TAGS
        is_closed = is_closed or name == b"/head"
        position = _end_of_element(html, token, name)
    if position == len(html):
        return html
    own = _BODY_TAG.search(html, position)  # libxml2 would drop its attributes, as it comes too late
    return html[:position] + (own[0] if own and own[0].endswith(b">") else b"<body>") + html[position:]


def _end_of_element(html: bytes, start_tag: re.Match[bytes], name: bytes) -> int:
    if name not in _END_TAGS or start_tag[0].endswith(b"/>"):
        return start_tag.end()
    depth = 1
    for tag in _END_TAGS[name].finditer(html, start_tag.end()):
        depth += -1 if tag[0].startswith(b"</") else 1
        if depth == 0:
            return tag.start()
    return len(html)


def _opens_the_body(name: bytes, *, is_closed: bool) -> bool:
    """A comment has no name. After </head>, a browser still moves all but a noscript into the head."""
    if not name or name.startswith(b"/"):
        return name in _END_TAGS_THAT_OPEN_THE_BODY
    if name == b"noscript":
        return is_closed
    return name not in _EMPTY and name not in _END_TAGS
