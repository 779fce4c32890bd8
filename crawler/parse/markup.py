"""What an HTML document says, with its references as written."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from operator import itemgetter
from typing import NamedTuple

from lxml import etree

from crawler.content.main_part import UNSEEN, Element, mark_ignored, read_main_part
from crawler.parse.tree import is_inside, parse_tree, shown_elements
from crawler.urls.normalise import resolve
from crawler.urls.scope import Scope

_LINK_TAGS = {"a", "area", "frame", "iframe"}
_LANGUAGE_TAG = re.compile(r"[a-z]{2,3}(?:-[a-z0-9]{2,8}){0,3}")
_NO_LANGUAGE = {"und", "mul", "zxx"}

_PIXEL = {"0", "1", "0px", "1px"}
_CANDIDATE = re.compile(r"[\s,]*+(?P<address>\S*[^\s,])(?:,+|\s+(?P<size>[^,]*)|$)")
_SIZE = re.compile(r"(\d{1,6}(?:\.\d+)?)[wx]")
_MAX_SRCSET = 20_000

_UPDATED_IN_A_TAG = re.compile(rb"updated[\w -]{0,200}[\"'>=]")
_MAX_DATES = 500
_OTHER_TYPES = ("Comment", "Answer", "Review", "WebSite")
_OTHER_NAMES = {"comment", "comments", "comment-list", "commentlist", "sidebar", "contentinfo", "complementary"}


class Base(NamedTuple):
    """What a page's references are resolved against."""

    url: str
    scope: Scope
    encoding: str = "utf-8"

    def resolve(self, reference: str) -> str | None:
        return resolve(reference, self.url, self.encoding)


class DateElement(NamedTuple):
    """A date of change that is marked up in the page's body."""

    text: str
    about: str | None  # where the heading of its article leads, if that is a link


class Markup:
    def __init__(self, html: bytes, ignored_selectors: Sequence[str]) -> None:
        roots = parse_tree(html)
        root = roots[0]
        tags: dict[object, list[Element]] = defaultdict(list)
        for tag, element in shown_elements(roots, *_LINK_TAGS, "link", "img", "meta", "script", "base", "title"):
            tags["a" if tag in _LINK_TAGS else tag].append(element)
        self.language = root.get("lang") or root.get("xml:lang", "")
        titles = [title for title in tags["title"] if not is_inside(title, "svg")]
        self.title = " ".join((titles[0].text or "")[:1000].split())[:300] if titles else None
        self.base = next((base.get("href") for base in tags["base"] if "href" in base.attrib), None)
        self.images = list(filter(None, map(_image_source, tags["img"])))
        self._read_links(tags["a"], [link for link in tags["link"] if "href" in link.attrib])
        self._read_metas(tags["meta"])
        self._read_scripts(tags["script"])
        # From here on, elements are renamed. A search of the bytes is much quicker than one of the tree for nothing.
        mark_ignored(roots, ignored_selectors)
        self.microdata_dates = list(_dates_marked(root, "itemprop", "dateModified")) if b"dateModified" in html else []
        self.hatom_dates = list(_dates_marked(root, "class", "updated")) if _UPDATED_IN_A_TAG.search(html) else []
        self.main = read_main_part(roots, html, self.language)
        self.shown_title = self.title or ""  # unless the user ignores it
        # The first test spares most pages a search of the whole tree.
        if root.find("head/title") is None and all(is_inside(title, "svg") for title in root.iter("title")):
            self.shown_title = ""

    def meta_values(self, *names: str) -> list[str]:
        """The contents of the meta tags with these names, in the order of `names`."""
        return [content for wanted in names for name, content in self.metas if name == wanted and content.strip()]

    def meta_value(self, *names: str) -> str:
        return next((value.strip() for value in self.meta_values(*names)), "")

    def _read_links(self, anchors: list[Element], links: list[Element]) -> None:
        self.head_links: list[dict[str, str]] = []  # the attributes of each <link>
        self.body_links: list[dict[str, str]] = []
        pagers = []
        for link in links:
            attributes = dict(link.items())
            (self.body_links if is_inside(link, "body") else self.head_links).append(attributes)
            if has_relation(attributes, "next") or has_relation(attributes, "prev"):
                pagers.append(link)
        self.links: dict[str, str] = {}  # each reference, less its fragment, with its text
        self.nofollow_links: dict[str, str] = {}
        for element in anchors + pagers:  # so that the page's own links are queued first
            reference = element.get("src" if element.tag in ("frame", "iframe") else "href")
            if reference is None:
                continue
            reference = reference.partition("#")[0]
            rel = element.get("rel")
            texts = self.nofollow_links if rel and "nofollow" in rel.lower().replace(",", " ").split() else self.links
            if not texts.get(reference):
                texts[reference] = _link_text(element) if len(element) else (element.text or "").strip()

    def _read_metas(self, metas: list[Element]) -> None:
        self.metas: list[tuple[str, str]] = []  # each name, in lower case, with its content
        self.refresh = ""
        self.noscript_refresh = ""
        for meta in metas:
            content = meta.get("content", "")
            names = list(filter(None, [meta.get("name"), meta.get("property")]))  # a tag may serve as both
            self.metas += [(name.strip().lower(), content) for name in dict.fromkeys(names)]
            if names or meta.get("http-equiv", "").strip().lower() != "refresh":
                continue
            if is_inside(meta, "noscript"):
                self.noscript_refresh = self.noscript_refresh or content
            else:
                self.refresh = self.refresh or content

    def _read_scripts(self, scripts: list[Element]) -> None:
        self.scripts: list[str] = []  # the text of each
        self.json_ld: list[str] = []
        for script in scripts:
            texts = self.json_ld if "ld+json" in script.get("type", "").lower() else self.scripts
            texts.append(script.text or "")
        self.is_next_js = any("/_next/" in script.get("src", "") for script in scripts)


def has_relation(link: Mapping[str, str], relation: str) -> bool:
    return relation in link.get("rel", "").lower().split()


def language_tag(text: str) -> str | None:
    """The text in lower case, if it has a language tag's form."""
    tag = text.strip().lower().replace("_", "-")
    return tag if _LANGUAGE_TAG.fullmatch(tag) and tag not in _NO_LANGUAGE else None


def _link_text(link: Element) -> str:
    text = etree.tostring(link, method="text", encoding="unicode", with_tail=False).strip()
    return text or "".join(image.get("alt", "") for image in link.iter("img"))


def _image_source(image: Element) -> str | None:
    """The widest of an image's sources, where `src` counts as 1x. An address in `srcset` may itself hold commas."""
    source = image.get("data-src") or image.get("data-lazy-src") or image.get("src", "")
    srcset = image.get("data-srcset") or image.get("data-lazy-srcset") or image.get("srcset", "")
    sources = [(source, 1.0)]
    at = 0
    while len(srcset) <= _MAX_SRCSET and (candidate := _CANDIDATE.match(srcset, at)):
        at = candidate.end()
        if size := _SIZE.match(candidate["size"] or "1x"):
            sources.append((candidate["address"], float(size[1])))
    files = [(address, width) for address, width in sources if address.strip() and not address.startswith("data:")]
    widest, _ = max(files, key=itemgetter(1), default=(None, 0))
    is_pixel = image.get("width") in _PIXEL and image.get("height") in _PIXEL
    return None if is_pixel and widest == image.get("src") else widest  # a lazy image has its placeholder's size


def _dates_marked(root: Element, attribute: str, token: str) -> Iterator[DateElement]:
    """The dates in the page's own content that are marked by `token` in `attribute`."""
    values = root.xpath(f"descendant::*/@{attribute}[contains(., $token)]", token=token)
    elements = [value.getparent() for value in values if token in value.split()]
    for element in filter(_is_in_the_content, elements[:_MAX_DATES]):
        text = element.get("datetime") or element.get("content") or element.get("title") or "".join(element.itertext())
        yield DateElement(text.strip(), _heading_link(element))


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
