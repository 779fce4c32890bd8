"""What an HTML document says, with its references as written but for the links' fragments."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, NamedTuple

from lxml import etree

from crawler.content.main_part import UNSEEN, Element, MainPart, mark_ignored, read_main_part
from crawler.parse import json_ld
from crawler.parse.headers import is_plain_canonical
from crawler.parse.tree import is_inside, parse_tree, shown_elements

_PIXEL = {"0", "1", "0px", "1px"}

_CANDIDATE = re.compile(r"[\s,]*+(?P<address>\S*[^\s,])(?:,+|\s+(?P<size>[^,]*)|$)")
_SIZE = re.compile(r"(\d{1,6}(?:\.\d+)?)[wx]")
_MAX_CHARACTERS = 20_000

_UPDATED_IN_A_TAG = re.compile(rb"updated[\w -]{0,200}[\"'>=]")
_MAX_ELEMENTS = 500
_OTHER_TYPES = ("Comment", "Answer", "Review", "WebSite")
_OTHER_NAMES = {"comment", "comments", "comment-list", "commentlist", "sidebar", "contentinfo", "complementary"}


class DateElement(NamedTuple):
    """A date of change that is marked up in the page's body."""

    text: str
    about: str | None  # where the heading of its article leads, if that is a link


class Meta(NamedTuple):
    name: str  # in lower case
    content: str


@dataclass
class Relations:
    canonicals: list[str] = field(default_factory=list)
    alternates: list[tuple[str, str]] = field(default_factory=list)  # hreflang and reference


@dataclass
class Markup:
    title: str | None = None
    language: str = ""
    base: str | None = None
    links: dict[str, str] = field(default_factory=dict)  # each reference with its text
    nofollow_links: dict[str, str] = field(default_factory=dict)
    in_head: Relations = field(default_factory=Relations)
    in_body: Relations = field(default_factory=Relations)
    images: list[str] = field(default_factory=list)
    metas: list[Meta] = field(default_factory=list)
    refresh: str | None = None
    noscript_refresh: str | None = None
    scripts: list[str] = field(default_factory=list)  # the text of each
    json_ld: list[Any] = field(default_factory=list)
    microdata_dates: list[DateElement] = field(default_factory=list)
    hatom_dates: list[DateElement] = field(default_factory=list)
    is_next_js: bool = False
    main: MainPart = field(default_factory=MainPart)
    is_title_ignored: bool = False

    @property
    def relations(self) -> Relations:
        """Canonicals and alternates in the body count only for Next.js, whose scripts move them to the head."""
        if not self.is_next_js:
            return self.in_head
        canonicals = self.in_head.canonicals or self.in_body.canonicals
        alternates = self.in_head.alternates or self.in_body.alternates
        return Relations(canonicals, alternates)

    def meta_values(self, *names: str) -> list[str]:
        """The contents of the meta tags with these names, in the order of `names`."""
        return [meta.content for name in names for meta in self.metas if meta.name == name and meta.content.strip()]

    def meta_value(self, *names: str) -> str | None:
        return next((value.strip() for value in self.meta_values(*names)), None)


def read_markup(html: bytes, ignored_selectors: Sequence[str]) -> Markup:
    markup = Markup()
    roots = parse_tree(html)
    if not roots:
        return markup
    relations = []
    for element in shown_elements(roots, "link", *_READERS):
        if read := _READERS.get(element.tag):
            read(markup, element)
        else:
            relations.append(element)
    for element in relations:  # last, so that the page's own links are queued first
        _read_relation(markup, element)
    markup.language = roots[0].get("lang") or roots[0].get("xml:lang", "")
    mark_ignored(roots, ignored_selectors)
    if b"dateModified" in html:  # much quicker than searching the tree for nothing
        markup.microdata_dates = _date_elements(roots[0], "itemprop", "dateModified")
    if _UPDATED_IN_A_TAG.search(html):
        markup.hatom_dates = _date_elements(roots[0], "class", "updated")
    markup.main = read_main_part(roots, html, markup.language)
    if roots[0].find("head/title") is None:  # which spares most pages a search of the whole tree
        markup.is_title_ignored = all(is_inside(title, "svg") for title in roots[0].iter("title"))
    return markup


def _read_link(markup: Markup, element: Element, attribute: str = "href") -> None:
    reference = element.get(attribute)
    if reference is None:
        return
    reference = reference.partition("#")[0]
    relations = element.get("rel")
    if relations and "nofollow" in relations.lower().replace(",", " ").split():
        links = markup.nofollow_links
    else:
        links = markup.links
    if not links.get(reference):
        links[reference] = _link_text(element) if len(element) else (element.text or "").strip()


def _link_text(link: Element) -> str:
    text = etree.tostring(link, method="text", encoding="unicode", with_tail=False).strip()
    return text or "".join(image.get("alt", "") for image in link.iter("img"))


def _read_image(markup: Markup, element: Element) -> None:
    source = element.get("data-src") or element.get("data-lazy-src") or element.get("src", "")
    if srcset := element.get("data-srcset") or element.get("data-lazy-srcset") or element.get("srcset"):
        source = _widest(source, srcset)
    is_pixel = element.get("width") in _PIXEL and element.get("height") in _PIXEL
    if is_pixel and source == element.get("src"):  # or else the size is that of a lazy image's placeholder
        return
    if source.strip() and not source.startswith("data:"):
        markup.images.append(source)


def _read_relation(markup: Markup, element: Element) -> None:
    reference = element.get("href")
    if reference is None:
        return
    kinds = element.get("rel", "").lower().split()
    if "next" in kinds or "prev" in kinds:
        _read_link(markup, element)
    relations = markup.in_body if is_inside(element, "body") else markup.in_head
    if "canonical" in kinds and is_plain_canonical(dict(element.attrib)):
        relations.canonicals.append(reference)
    if "alternate" in kinds and (language := element.get("hreflang")):
        relations.alternates.append((language, reference))


def _read_meta(markup: Markup, element: Element) -> None:
    content = element.get("content", "")
    if name := element.get("name") or element.get("property"):
        for each_name in dict.fromkeys([name, element.get("property", name)]):  # a tag may serve as both
            markup.metas.append(Meta(each_name.strip().lower(), content))
    elif element.get("http-equiv", "").strip().lower() == "refresh":
        if is_inside(element, "noscript"):
            markup.noscript_refresh = markup.noscript_refresh or content
        else:
            markup.refresh = markup.refresh or content


def _read_script(markup: Markup, element: Element) -> None:
    if "ld+json" in element.get("type", "").lower():
        markup.json_ld.append(json_ld.read_script(element.text or ""))
        return
    markup.scripts.append(element.text or "")
    if "/_next/" in element.get("src", ""):
        markup.is_next_js = True


def _read_base(markup: Markup, element: Element) -> None:
    if markup.base is None:
        markup.base = element.get("href")


def _read_title(markup: Markup, element: Element) -> None:
    if markup.title is None and not is_inside(element, "svg"):
        words = (element.text or "")[:1000].split()
        markup.title = " ".join(words)[:300]


_READERS: dict[Any, Callable[[Markup, Element], None]] = {
    "a": _read_link,
    "area": _read_link,
    "frame": partial(_read_link, attribute="src"),
    "iframe": partial(_read_link, attribute="src"),
    "img": _read_image,
    "meta": _read_meta,
    "script": _read_script,
    "base": _read_base,
    "title": _read_title,
}


def _widest(src: str, srcset: str) -> str:
    """The largest of an image's candidates, where `src` counts as 1x. An address may itself hold commas."""
    best = src if not src.startswith("data:") and src.strip() else ""
    best_size = 1.0 if best else 0.0
    at = 0
    while len(srcset) <= _MAX_CHARACTERS and (candidate := _CANDIDATE.match(srcset, at)):
        at = candidate.end()
        size = _SIZE.match(candidate["size"] or "1x")
        if size and float(size[1]) > best_size and not candidate["address"].startswith("data:"):
            best = candidate["address"]
            best_size = float(size[1])
    return best


def _date_elements(root: Element, attribute: str, token: str) -> list[DateElement]:
    """The dates in the page's own content that are marked by `token` in `attribute`."""
    values = root.xpath(f"descendant::*/@{attribute}[contains(., $token)]", token=token)
    elements = [value.getparent() for value in values if token in value.split()]
    in_content = filter(_is_in_the_content, elements[:_MAX_ELEMENTS])
    return [DateElement(_value(element), _heading_link(element)) for element in in_content]


def _value(element: Element) -> str:
    written = element.get("datetime") or element.get("content") or element.get("title")
    return (written or "".join(element.itertext())).strip()


def _is_in_the_content(element: Element) -> bool:
    """Whether a date is not about the site, a comment, or a page in a sidebar. An article may have its own footer."""
    apart_in = None
    for holder in [element, *element.iterancestors()]:
        if holder.tag in ("nav", UNSEEN) or _is_another_thing(holder):
            return False
        if holder.tag in ("aside", "footer"):
            apart_in = holder.tag
        elif holder.tag == "article" or (holder.tag == "main" and apart_in == "footer"):
            apart_in = None
    return apart_in is None


def _is_another_thing(element: Element) -> bool:
    if element.tag in ("html", "body", "main"):
        return False
    names = [*element.get("class", "").split(), element.get("id"), element.get("role")]
    is_named_so = not _OTHER_NAMES.isdisjoint(names) and element.find(".//h1") is None
    return is_named_so or element.get("itemtype", "").endswith(_OTHER_TYPES)


def _heading_link(element: Element) -> str | None:
    item = next(element.iterancestors("article", "li"), None)
    heading = None if item is None else next(item.iter("h1", "h2", "h3", "h4"), None)
    link = None if heading is None or heading.tag == "h1" else heading.find("a")
    return None if link is None else link.get("href")
