"""Cards that stand for other pages, each with a link and perhaps a picture, an excerpt or a price."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterable

from crawler.parse.tree import Element

TEASER_TAG = "teaser"

_CARD_TAGS = {"article", "div", "figure", "li", "section", "tr"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS_AFTER_A_NAME = ("br", "div", "p")
_NO_OTHER_PAGE = re.compile(r"#[^=]*$|\.(?:avif|gif|jpe?g|png|webp)(?:\?|$)", re.I)  # a place in a page, or a picture
_DIGITS = re.compile(r"\d+")


def mark_teasers(part: Element) -> None:
    """Renames the siblings of one kind that each name a page. Of lists within lists, it takes the innermost."""
    holders = _with_ancestors(filter(_leads_elsewhere, filter(_may_name_a_card, part.iter("a"))), part)
    if not holders:
        return
    with_the_headline = _with_ancestors((h1 for h1 in part.iter("h1") if h1.find("a") is None), part)
    by_kind: dict[Hashable, list[Element]] = defaultdict(list)
    for element in holders - with_the_headline:
        if element.tag in _CARD_TAGS:
            by_kind[element.getparent(), element.tag, _first_class(element)].append(element)
    lists = [cards for cards in by_kind.values() if len(cards) > 1 and any(map(_has_a_link_with_text, cards))]
    around_lists = _with_ancestors((parent for cards in lists if (parent := cards[0].getparent()) is not None), part)
    for cards in lists:
        for card in cards:
            if card not in around_lists:
                card.tag = TEASER_TAG


def _first_class(element: Element) -> str:
    """Without digits, as it may be "post-123"."""
    return _DIGITS.sub("", element.get("class", "").strip().partition(" ")[0])


def _may_name_a_card(link: Element) -> bool:
    """It is a heading or a picture, or it is the first thing in its element and a line of its own."""
    parent = link.getparent()
    if parent is None:
        return False
    if parent.tag in _HEADINGS or (len(link) and next(link.iter("img", *_HEADINGS), None) is not None):
        return True
    following = link.getnext()
    if following is None or following.tag not in _BLOCKS_AFTER_A_NAME:
        return False
    before = link.getprevious()
    return (before is None or before.tag == "img") and not (parent.text or "").strip()


def _leads_elsewhere(link: Element) -> bool:
    return not _NO_OTHER_PAGE.search(link.get("href", "#")[:2000])


def _has_a_link_with_text(card: Element) -> bool:
    """A gallery's pictures have links too, but are the page's own."""
    return any(text.strip() for link in card.iter("a") if _leads_elsewhere(link) for text in link.itertext())


def _with_ancestors(elements: Iterable[Element], part: Element) -> set[Element]:
    found: set[Element] = set()
    for first in elements:
        element: Element | None = first
        while element is not None and element is not part and element not in found:
            found.add(element)
            element = element.getparent()
    return found
