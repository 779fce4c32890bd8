"""A checksum of a page's main text, by which a later crawl tells whether it has changed."""

from lxml import etree

from crawler.parse.checksum import checksum
from crawler.parse.tree import Element, parse_tree

NO_TEXT = 0

_NOT_TEXT = ("title", "script", "style", "noscript")
_NOT_CONTENT = (*_NOT_TEXT, "template", "nav", "header", "footer", "aside")
_ROLES_NOT_CONTENT = {"navigation", "banner", "contentinfo", "complementary"}


def fingerprint(roots: list[Element], html: bytes) -> int:
    """`roots` is the tree of `html`, from which this removes elements."""
    if not roots:
        return NO_TEXT
    main = next((element for element in roots[0].iter("main") if element.get("hidden") is None), None)
    if b"role=" in html:
        main = _apply_roles(roots[0], main)
    text = _text_of(roots if main is None else [main], _NOT_CONTENT)
    if not text and main is None:  # a header that is never closed holds the whole page
        text = _text_of(parse_tree(html), _NOT_TEXT)
    return checksum(text) if text else NO_TEXT


def _apply_roles(root: Element, main: Element | None) -> Element | None:
    """Renames the elements whose role is not content to <nav>. Returns the main element, by tag or else by role."""
    for role in (root if main is None else main).xpath("descendant::*/@role"):
        element = role.getparent()
        if role in _ROLES_NOT_CONTENT:
            element.tag = "nav"
        elif role == "main" and main is None:
            main = element
    return main


def _text_of(parts: list[Element], without: tuple[str, ...]) -> bytes:
    """Less its white space."""
    for part in parts:
        etree.strip_elements(part, *without, with_tail=False)
    text = b"".join(etree.tostring(part, method="text", encoding="utf-8", with_tail=False) for part in parts)
    return text.translate(None, b" \t\r\n")
