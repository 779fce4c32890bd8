"""Where a browser ends a document's head. libxml2 keeps any element there that HTML 4 did not know."""

import re

_ATTRIBUTES = rb"""[^>=]*(?:=\s*(?:"[^"]*"|'[^']*')?[^>=]*)*>?"""
_TOKEN = re.compile(
    rb"\s*(?:<!--(?:-?>|.*?(?:--!?>|\Z))|<[!?][^>]*>?|<(?P<name>/?[a-z][^\s/>]*)%s)" % _ATTRIBUTES, re.I | re.S
)
_BODY_TAG = re.compile(rb"<body(?=[\s/>])" + _ATTRIBUTES, re.I)
_EMPTY = {b"html", b"head", b"base", b"basefont", b"bgsound", b"link", b"meta"}
# With scripts on, what a noscript holds is only text.
_END_TAGS = {
    name: re.compile(rb"</(?i:%s)(?=[\s/>])" % name)
    for name in (b"title", b"style", b"script", b"noscript", b"noframes", b"template")
}
_END_TAGS_THAT_OPEN_THE_BODY = {b"/body", b"/html", b"/br"}


def with_explicit_body(html: bytes) -> bytes:
    """With a <body> where a browser implies one. It has the attributes of the page's own, which come too late."""
    end = _end_of_head(html)
    following = _TOKEN.match(html, end)
    if end == len(html) or (following and (following["name"] or b"").lower() in (b"body", b"frameset")):
        return html
    own_tag = _BODY_TAG.search(html, end)
    tag = own_tag[0] if own_tag and own_tag[0].endswith(b">") else b"<body>"
    return b"".join((html[:end], tag, html[end:]))


def _end_of_head(html: bytes) -> int:
    position = 0
    is_closed = False
    while token := _TOKEN.match(html, position):
        name = (token["name"] or b"").lower()
        if _opens_the_body(name, is_closed=is_closed):
            break
        is_closed = is_closed or name == b"/head"
        position = token.end()
        if name in _END_TAGS and not token[0].endswith(b"/>"):
            end_tag = _END_TAGS[name].search(html, position)
            position = end_tag.start() if end_tag else len(html)
    return position


def _opens_the_body(name: bytes, *, is_closed: bool) -> bool:
    """A comment has no name. After </head>, a browser still moves all but a noscript into the head."""
    if not name or name.startswith(b"/"):
        return name in _END_TAGS_THAT_OPEN_THE_BODY
    if name == b"noscript":
        return is_closed
    return name not in _EMPTY and name not in _END_TAGS
