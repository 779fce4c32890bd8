"""Where a browser begins and ends a document's head.

libxml2 keeps any element there that HTML 4 did not know, and opens the body for a noscript that comes before <head>.
"""

import re
from collections.abc import Iterator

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


def with_implied_tags(html: bytes) -> bytes:
    """With a <head> and a <body> where a browser implies them."""
    implied = dict(_implied_tags(html))
    for position in sorted(implied, reverse=True):
        html = html[:position] + implied[position] + html[position:]
    return html


def _implied_tags(html: bytes) -> Iterator[tuple[int, bytes]]:
    position = 0
    is_open = False
    is_closed = False
    while token := _TOKEN.match(html, position):
        name = (token["name"] or b"").lower()
        if name in (b"body", b"frameset"):
            return
        if _opens_the_body(name, is_closed=is_closed):
            break
        if name in (b"noscript", b"template") and not is_open:
            yield position, b"<head>"
        is_open = is_open or name == b"head" or name in _END_TAGS
        is_closed = is_closed or name == b"/head"
        position = _end_of_element(html, token, name)
    if position < len(html):
        yield position, _body_tag(html, position)


def _end_of_element(html: bytes, start_tag: re.Match[bytes], name: bytes) -> int:
    if name not in _END_TAGS or start_tag[0].endswith(b"/>"):
        return start_tag.end()
    depth = 1
    for tag in _END_TAGS[name].finditer(html, start_tag.end()):
        depth += -1 if tag[0].startswith(b"</") else 1
        if depth == 0:
            return tag.start()
    return len(html)


def _body_tag(html: bytes, position: int) -> bytes:
    """With the attributes of the page's own, which libxml2 would drop as it comes too late."""
    own = _BODY_TAG.search(html, position)
    return own[0] if own and own[0].endswith(b">") else b"<body>"


def _opens_the_body(name: bytes, *, is_closed: bool) -> bool:
    """A comment has no name. After </head>, a browser still moves all but a noscript into the head."""
    if not name or name.startswith(b"/"):
        return name in _END_TAGS_THAT_OPEN_THE_BODY
    if name == b"noscript":
        return is_closed
    return name not in _EMPTY and name not in _END_TAGS
