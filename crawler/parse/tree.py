"""HTML as lxml elements, with libxml2's departures from browsers put right."""

import re
from collections.abc import Iterator
from itertools import chain

from lxml import etree

from crawler.parse.head import with_implied_tags

Element = etree._Element

_TEMPLATE_END = "template-end"
_TEMPLATE_END_TAG = re.compile(rb"</(?i:template)(?=[\s/>])")
# What a page's links and tags cannot be read without, and what tells its main part from the rest.
_ESSENTIAL_TAGS = "a|area|frame|iframe|link|meta|base|img|script|title|style|noscript|template|html|head|body|textarea"
_LANDMARK_TAGS = "nav|header|footer|aside|main"
_OTHER_TAG = re.compile(
    rf"</?(?!(?:{_ESSENTIAL_TAGS}|{_TEMPLATE_END}|{_LANDMARK_TAGS})[\s/>])[a-z][^\s/<>]*".encode(), re.I
)
_LANDMARK_TAG = re.compile(rf"</?(?:{_LANDMARK_TAGS})(?=[\s/>])".encode(), re.I)


def parse_tree(html: bytes) -> list[Element]:
    """The root element, then whatever followed </html>. Reads any bytes as UTF-8, but never only some of them.

    Raises MemoryError, or an LxmlError.
    """
    # libxml2 overlooks </template> after an element left open, so each one gets a marker.
    html = _TEMPLATE_END_TAG.sub(f"<{_TEMPLATE_END}></{_TEMPLATE_END}></template".encode(), with_implied_tags(html))
    root = _parse_at_any_depth(html)
    return [] if root is None else [root, *root.itersiblings(etree.Element)]


def _parse_at_any_depth(html: bytes) -> Element | None:
    """libxml2 gives up at 2,048 levels. Tags are then made void, those that we can best do without first."""
    for tags in (_OTHER_TAG, _LANDMARK_TAG):
        try:
            return _parse_whole(html)
        except etree.ParserError:
            html = tags.sub(b"<br", html)
    return _parse_whole(html)


def _parse_whole(html: bytes) -> Element | None:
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
    return root


def shown_elements(roots: list[Element], *tags: str) -> Iterator[Element]:
    """The elements with these tags, but for those in templates. A shadow root's template is shown."""
    has_templates = any(next(root.iter(_TEMPLATE_END), None) is not None for root in roots)
    if not has_templates:
        return chain.from_iterable(root.iter(*tags) for root in roots)
    return _outside_templates(chain.from_iterable(root.iter(*tags, "template", _TEMPLATE_END) for root in roots))


def _outside_templates(elements: Iterator[Element]) -> Iterator[Element]:
    open_templates_are_inert: list[bool] = []
    for element in elements:
        if element.tag == "template":
            open_templates_are_inert.append(element.get("shadowrootmode") is None)
        elif element.tag == _TEMPLATE_END:
            del open_templates_are_inert[-1:]
        elif not any(open_templates_are_inert):
            yield element


def is_inside(element: Element, tag: str) -> bool:
    return next(element.iterancestors(tag), None) is not None
