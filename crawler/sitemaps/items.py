"""What reading a sitemap gives."""

from dataclasses import dataclass
from typing import Any

from lxml import etree

Element = etree._Element


class SitemapError(Exception):
    """A file cannot be read, or read any further."""

    def __init__(self, message: str, line: int | None = None) -> None:
        super().__init__(message)
        self.line = line

    def with_line(self) -> str:
        return f"line {self.line}: {self}" if self.line else str(self)


@dataclass(frozen=True, slots=True)
class Item:
    """A child of the root element, or a line of a text sitemap. `element` is valid until the next item is read."""

    loc: str
    line: int
    is_part: bool = False
    element: Element | None = None


def texts_in(element: Element) -> dict[str, Any]:
    """The text of each innermost element in the same namespace, by name; a video's tags as a list."""
    namespace = etree.QName(element).namespace or ""
    texts: dict[str, Any] = {}
    for child in element.iterdescendants(f"{{{namespace}}}*"):
        name = etree.QName(child).localname
        text = (child.text or "").strip()
        if name == "tag":
            texts.setdefault("tags", []).append(text)
        elif len(child) == 0 and name != "tags":
            texts[name] = text
    return texts
