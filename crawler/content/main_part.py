"""The main part of a page, as the pieces that a reader would tell apart."""

import re
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator
from functools import cache
from itertools import chain
from typing import NamedTuple

from lxml import etree

from crawler.content.relative_times import without_relative_times

Element = etree._Element

# Marked text is the main part in UTF-8, with its structure told by Unicode's noncharacters, which no page uses.
BREAK = "\ufdd0".encode()  # between blocks
# In pairs, around each:
LINK = "\ufdd1".encode()
MEDIA = "\ufdd2".encode()  # its addresses, with commas between them
TEASER = "\ufdd3".encode()
# At the start of a block. They are gone from `MainPart.marked`.
_HEADLINE = "\ufdd4"
_CONTROL = "\ufdd5"
_CODE = "\ufdd6"
_REFERENCE = "\ufdd7"  # in pairs, around where a link leads
_BLOCK_MARK = re.compile(f"{_HEADLINE}|{_CONTROL}|{_CODE}".encode())

# Elements are renamed to these, so that later steps can tell them by their tag.
UNSEEN = "unseen"  # a reader does not see it, or the user says to ignore it
_TEASER_TAG = "teaser"  # a card that stands for another page: a link, and perhaps a picture, an excerpt or a price

_NOT_TEXT = f"title|script|style|noscript|{UNSEEN}"
_NOT_CONTENT = f"{_NOT_TEXT}|template|nav|header|footer|aside"
_ROLES_NOT_CONTENT = {"navigation", "banner", "contentinfo", "complementary"}
_BLOCKS = (
    "article|blockquote|br|caption|dd|details|div|dl|dt|fieldset|figcaption|figure|form|h2|h3|h4|h5|h6|hr"
    "|legend|li|main|ol|p|section|summary|table|tr|ul"
)
_MEDIA = "img|video|audio|source|iframe|frame|embed|object"
# Lazy loaders keep an image's address in a data- attribute of any name.
_LAZY_ADDRESSES = "@*[starts-with(name(), 'data-')][contains(., '.') or contains(., '/')]"
_BREAK, _LINK, _MEDIA_MARK, _TEASER = map(bytes.decode, (BREAK, LINK, MEDIA, TEASER))

# XSLT walks the tree without the interpreter lock. A table's row is one block, as its cells may mean little alone.
# No `match` has a predicate, as libxslt then takes quadratic time over many siblings.
_STYLESHEET = f"""
<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform">
  <output method="text" encoding="utf-8"/>
  <template match="{{left_out}}"/>
  <template match="{_BLOCKS}">{_BREAK}<apply-templates/>{_BREAK}</template>
  <template match="h1">{_BREAK}{_HEADLINE}<apply-templates/>{_BREAK}</template>
  <template match="button|label|option">{_BREAK}{_CONTROL}<apply-templates/>{_BREAK}</template>
  <template match="pre">{_BREAK}{_CODE}<apply-templates/>{_BREAK}</template>
  <template match="{_TEASER_TAG}">{_BREAK}{_TEASER}{_BREAK}<apply-templates/>{_BREAK}{_TEASER}{_BREAK}</template>
  <template match="td|th"><apply-templates/><text> </text></template>
  <template match="a">
    <if test="not(@href)"><apply-templates/></if>
    <if test="@href">
      <text>{_LINK}{_REFERENCE}</text>
      <value-of select="substring-before(concat(@href, '#'), '#')"/>
      <text>{_REFERENCE}</text>
      <apply-templates mode="in-link"/>
      <text>{_LINK}</text>
    </if>
  </template>
  <template match="time|relative-time">
    <value-of select="@datetime"/>
    <if test="not(@datetime)"><apply-templates/></if>
  </template>
  <template match="{_MEDIA}">
    <text>{_MEDIA_MARK}</text>
    <for-each select="@src|@srcset|@poster|@data|{_LAZY_ADDRESSES}"><value-of select="."/>,</for-each>
    <text>{_MEDIA_MARK}</text>
    <apply-templates/>
  </template>
  <template mode="in-link" match="{_NOT_TEXT}|template"/>
  <template mode="in-link" match="img"><apply-templates select="."/></template>
  <template mode="in-link" match="time|relative-time">
    <value-of select="@datetime"/>
    <if test="not(@datetime)"><apply-templates mode="in-link"/></if>
  </template>
</stylesheet>
"""

# An article's, or one that holds the headline. The site's header has a menu, or a name that leads home.
_IS_THE_PAGES_OWN_HEADER = "ancestor::article or (.//h1 and not(.//nav | .//h1//a | .//a//h1))"
_HIDDEN_AS_A_WORD = re.compile(rb"hidden(?<=[\s\"']hidden)(?![\"'])")
_HIDING_STYLE = re.compile(r"(?<![\w-])(?:display\s*:\s*none|visibility\s*:\s*hidden)", re.I)

_QUOTED = re.compile(r"""(["']).*?\1""")
_NAMESPACE = re.compile(r"\|(?!=)")

_CARD_TAGS = {"article", "div", "figure", "li", "section", "tr"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_BLOCKS_AFTER_A_NAME = ("br", "div", "p")
_NO_OTHER_PAGE = re.compile(r"#[^=]*$|\.(?:avif|gif|jpe?g|png|webp)(?:\?|$)", re.I)  # a place in a page, or a picture
_DIGITS = re.compile(r"\d+")


def take_out(marked: bytes, mark: bytes) -> tuple[bytes, list[bytes]]:
    """What stands outside the pairs of marks, and what stands between each."""
    pieces = marked.split(mark)
    return b"".join(pieces[::2]), pieces[1::2]


def outside(marked: bytes, mark: bytes) -> bytes:
    """What stands outside the pairs of marks, with a break in the place of each pair."""
    return BREAK.join(marked.split(mark)[::2])


def without_spaces(text: bytes) -> bytes:
    return text.translate(None, b" \t\r\n")


def has_letters(text: bytes) -> bool:
    """Whether it has a letter or a digit, and so is more than a separator."""
    return any(map(str.isalnum, text.decode()))


class MainPart(NamedTuple):
    """In UTF-8, with white space as written, and with relative times masked."""

    marked: bytes
    headlines: list[bytes]
    prose: bytes  # the blocks outside links and form controls, with each line of code as a block
    link_texts: list[bytes]
    media: list[bytes]  # addresses
    text: bytes  # all of it in order, less white space
    has_empty_container: bool  # with an id, for a script to fill
    references: list[bytes]  # where each link leads, as written but for its fragment


class _Stylesheets(threading.local):
    def __init__(self) -> None:
        self.content = etree.XSLT(etree.XML(_STYLESHEET.format(left_out=_NOT_CONTENT)))
        self.all_text = etree.XSLT(etree.XML(_STYLESHEET.format(left_out=_NOT_TEXT)))


_stylesheets = _Stylesheets()


def read_main_part(roots: list[Element], html: bytes, language_tag: str) -> MainPart:
    """`roots` is the tree of `html`, in which this renames elements."""
    # React sends slow content late and hidden, and its script puts that in place.
    streamed = roots[0].xpath("body/div[@hidden][starts-with(@id, 'S:')]") if b' hidden id="S:' in html else []
    for part in streamed:
        del part.attrib["hidden"]
    main = next((element for element in roots[0].iter("main") if element.get("hidden") is None), None)
    if b"role=" in html:
        main = _apply_roles(roots[0], main)
    parts = roots if main is None else [main, *streamed]
    for header in chain.from_iterable(part.iter("header") for part in parts):
        if main is not None or header.xpath(_IS_THE_PAGES_OWN_HEADER):
            header.tag = "div"
    _mark_hidden(parts, html)
    for part in parts:
        _mark_teasers(part)
    found = _read(parts, _stylesheets.content, language_tag)
    if not found.text and main is None:  # a header that is never closed holds the whole page
        return _read(parts, _stylesheets.all_text, language_tag)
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


def _read(parts: list[Element], stylesheet: etree.XSLT, language_tag: str) -> MainPart:
    marked = b"".join(bytes(stylesheet(part)) for part in parts)  # type: ignore[call-overload]
    marked, references = take_out(marked, _REFERENCE.encode())
    marked = without_relative_times(marked, language_tag)
    marked_text, media = take_out(marked.replace(TEASER, b""), MEDIA)
    pieces = marked_text.split(LINK)
    headlines = [block.replace(LINK, b"") for block in _take_blocks(marked_text, _HEADLINE)[1]]
    prose, _ = _take_blocks(BREAK.join(pieces[::2]), _CONTROL)
    prose, code = _take_blocks(prose.replace(_HEADLINE.encode(), b""), _CODE)
    prose += BREAK + BREAK.join(code).replace(b"\n", BREAK)
    text = without_spaces(_BLOCK_MARK.sub(b"", b"".join(pieces))).replace(BREAK, b"")
    has_empty_container = len(text) < 300 and bool(parts[0].xpath("boolean(.//div[@id][not(normalize-space())])"))
    marked = _BLOCK_MARK.sub(b"", marked)
    return MainPart(marked, headlines, prose, pieces[1::2], media, text, has_empty_container, references)


def _take_blocks(marked: bytes, mark: str) -> tuple[bytes, list[bytes]]:
    """The text without the blocks that start with the mark, and those blocks."""
    first, *marked_pieces = marked.split(mark.encode())
    divided = [piece.partition(BREAK) for piece in marked_pieces]
    return BREAK.join([first, *(rest for _, _, rest in divided)]), [block for block, _, _ in divided]


def mark_ignored(roots: list[Element], selectors: Iterable[str]) -> None:
    ignored = [element for selector in selectors for root in roots for element in root.xpath(xpath_for(selector))]
    for element in ignored:
        for inner in list(element.iter("main")):
            inner.tag = UNSEEN
        element.tag = UNSEEN


def _mark_hidden(parts: list[Element], html: bytes) -> None:
    """Looking for a word in `html` first is much quicker than searching the tree for nothing."""

    def having(attribute: str, hides: Callable[[str], object]) -> list[Element]:
        values = (value for part in parts for value in part.xpath(f"descendant::*/@{attribute}"))
        return [value.getparent() for value in values if hides(value)]

    hidden = [dialog for part in parts for dialog in part.iter("dialog") if dialog.get("open") is None]
    if _HIDDEN_AS_A_WORD.search(html) or b"HIDDEN" in html:
        hidden += having("hidden", lambda value: value != "until-found")
    concealed = having("aria-hidden", lambda value: value == "true") if b"aria-hidden" in html else []
    if b"display" in html or b"visibility" in html:
        concealed += having("style", _HIDING_STYLE.search)
    # Sites conceal the whole page until their scripts have run, or while a dialog is open.
    hidden += [element for element in concealed if next(element.iter("body", "h1"), None) is None]
    for element in hidden:
        element.tag = UNSEEN


@cache
def xpath_for(selector: str) -> str:
    """The XPath of a CSS selector that the user gave. Raises ValueError."""
    from cssselect import HTMLTranslator, SelectorError  # slow to load, and seldom needed

    if _NAMESPACE.search(_QUOTED.sub("", selector)):  # it would fail only on a page that matches the rest
        raise ValueError("HTML has no namespaces")
    try:
        return etree.XPath(HTMLTranslator().css_to_xpath(selector)).path
    except (SelectorError, etree.XPathError, RecursionError) as error:
        raise ValueError(str(error).rstrip(".")) from None


def _mark_teasers(part: Element) -> None:
    """Siblings of one kind that each name a page are teasers. Of lists within lists, it takes the innermost."""
    holders = _with_ancestors((link for link in _links_that_may_name_a_card(part) if _leads_elsewhere(link)), part)
    with_the_headline = _with_ancestors((h1 for h1 in part.iter("h1") if h1.find("a") is None), part)
    by_kind: dict[Hashable, list[Element]] = defaultdict(list)
    for element in holders - with_the_headline:
        if element.tag in _CARD_TAGS:
            first_class = element.get("class", "").strip().partition(" ")[0]  # it may be "post-123"
            by_kind[element.getparent(), element.tag, _DIGITS.sub("", first_class)].append(element)
    lists = [cards for cards in by_kind.values() if len(cards) > 1 and any(map(_has_a_link_with_text, cards))]
    around_lists = _with_ancestors((cards[0].getparent() for cards in lists), part)
    for card in set(chain.from_iterable(lists)) - around_lists:
        card.tag = _TEASER_TAG


def _links_that_may_name_a_card(part: Element) -> Iterator[Element]:
    """The links that are a heading or a picture, or the first thing in their element and a line of their own."""
    headings_and_pictures = list(part.iter("img", *_HEADINGS))
    yield from (element for element in _with_ancestors(headings_and_pictures, part) if element.tag == "a")
    yield from (child for heading in headings_and_pictures for child in heading if child.tag == "a")
    yield from filter(_is_a_first_line, part.iter("a"))


def _is_a_first_line(link: Element) -> bool:
    following = link.getnext()
    if following is None or following.tag not in _BLOCKS_AFTER_A_NAME:
        return False
    before = link.getprevious()
    parent = link.getparent()
    return (before is None or before.tag == "img") and parent is not None and not (parent.text or "").strip()


def _leads_elsewhere(link: Element) -> bool:
    return not _NO_OTHER_PAGE.search(link.get("href", "#")[:2000])


def _has_a_link_with_text(card: Element) -> bool:
    """A gallery's pictures have links too, but are the page's own."""
    return any(text.strip() for link in card.iter("a") if _leads_elsewhere(link) for text in link.itertext())


def _with_ancestors(elements: Iterable[Element | None], part: Element) -> set[Element]:
    found: set[Element] = set()
    for element in elements:
        while element is not None and element is not part and element not in found:
            found.add(element)
            element = element.getparent()
    return found
