"""What an HTML document says, with its references as written but for the links' fragments."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from lxml import etree

from crawler.parse import json_ld
from crawler.parse.date_elements import DateElement, hatom_dates, microdata_dates
from crawler.parse.directives import is_plain_canonical
from crawler.parse.main_part import MainPart, read_main_part
from crawler.parse.srcset import widest
from crawler.parse.tree import Element, is_inside, parse_tree, shown_elements
from crawler.parse.unseen import mark_ignored

_PIXEL = {"0", "1", "0px", "1px"}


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
        """Next.js sends these late, in the body, and its scripts move them up. Otherwise the body's do not count."""
        if not self.is_next_js:
            return self.in_head
        canonicals = self.in_head.canonicals or self.in_body.canonicals
        alternates = self.in_head.alternates or self.in_body.alternates
        return Relations(canonicals, alternates)

    def meta_values(self, *names: str) -> list[str]:
        """In the order of `names`."""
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
    markup.microdata_dates = microdata_dates(roots[0], html)
    markup.hatom_dates = hatom_dates(roots[0], html)
    markup.main = read_main_part(roots, html)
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


def _read_frame(markup: Markup, element: Element) -> None:
    _read_link(markup, element, "src")


def _read_image(markup: Markup, element: Element) -> None:
    source = element.get("data-src") or element.get("data-lazy-src") or element.get("src", "")
    if srcset := element.get("data-srcset") or element.get("data-lazy-srcset") or element.get("srcset"):
        source = widest(source, srcset)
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
    if "canonical" in kinds and is_plain_canonical(dict(element.attrib)):
        _relations_around(markup, element).canonicals.append(reference)
    if "alternate" in kinds and (language := element.get("hreflang")):
        _relations_around(markup, element).alternates.append((language, reference))


def _relations_around(markup: Markup, element: Element) -> Relations:
    return markup.in_body if is_inside(element, "body") else markup.in_head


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
    "frame": _read_frame,
    "iframe": _read_frame,
    "img": _read_image,
    "meta": _read_meta,
    "script": _read_script,
    "base": _read_base,
    "title": _read_title,
}
