"""Checks what stands inside each <url> or <sitemap> of one file."""

import re
from dataclasses import dataclass
from typing import NamedTuple

from lxml import etree

from crawler.sitemaps import fields, xml
from crawler.sitemaps.document import Document, Element, texts_in
from crawler.sitemaps.problems import Reporter
from storage.spool import UrlSpool

_VIDEO = (
    "thumbnail_loc title description content_loc player_loc duration expiration_date rating content_segment_loc "
    "view_count publication_date tag category family_friendly restriction gallery_loc price requires_subscription "
    "uploader tvshow platform live id"
)
# The children that each element may have, in the schema's order.
_CHILDREN = {
    "url": ["loc", "lastmod", "changefreq", "priority"],
    "sitemap": ["loc", "lastmod"],
    "image": ["loc", "caption", "geo_location", "title", "license"],
    "video": _VIDEO.split(),
    "tvshow": ["show_title", "video_type", "episode_title", "season_number", "episode_number", "premier_date"],
    "news": ["publication", "access", "genres", "publication_date", "title", "keywords", "stock_tickers"],
    "publication": ["name", "language"],
}
_REPEATABLE = {"tag", "price", "id", "content_segment_loc"}
_EXTENSIBLE = {"url", "sitemap"}


class _SchemaType(NamedTuple):
    pattern: str
    description: str
    example: str


_YES_OR_NO = _SchemaType("yes|no|Yes|No|YES|NO", "yes or no", "yes")
_WHOLE_NUMBER = _SchemaType(r"\s*[0-9]+\s*", "a whole number", "1")
_SCHEMA_TYPES = {
    **dict.fromkeys(("live", "family_friendly", "requires_subscription"), _YES_OR_NO),
    **dict.fromkeys(("duration", "view_count"), _WHOLE_NUMBER),
    "language": _SchemaType("zh-cn|zh-tw|[a-z]{2,3}", "an ISO 639 code in lower case, or zh-cn or zh-tw", "en"),
}


@dataclass
class ElementChecker:
    document: Document
    spool: UrlSpool
    reporter: Reporter
    news_count: int = 0

    def check_name(self, element: Element, expected: str) -> bool:
        name = etree.QName(element)
        if name.localname == expected and name.namespace == etree.QName(self.document.root or "").namespace:
            return True
        self.reporter.error(f"<{name.localname}> stands where <{expected}> should")
        return False

    def check_children(self, element: Element, url: str | None) -> None:
        self._check_structure(element)
        namespace = etree.QName(element).namespace
        image_count = 0
        links = []
        for child in element.iterchildren(etree.Element):
            self.reporter.line = self.document.line_of(child)
            name = etree.QName(child)
            prefix = "xhtml" if name.localname == "link" else name.localname
            expected = xml.EXTENSIONS.get(prefix)
            if name.namespace == namespace:
                self.reporter.check_value(name.localname, child.text or "")
            elif expected is None:
                if name.namespace in xml.EXTENSIONS.values():
                    self.reporter.error(f"<{name.localname}> does not belong in <url>")
            elif name.namespace != expected:
                self.reporter.error(f"<{name.localname}> has the namespace {name.namespace}, not {expected}")
            elif name.localname == "link":
                links.append(child)
            else:
                self._check_media(child, name.localname, url)
                image_count += name.localname == "image"
        if image_count > fields.MAX_IMAGES:
            self.reporter.error(f"{image_count:,} images are more than the {fields.MAX_IMAGES:,} allowed for a page")
        if links and url:
            self._check_alternates(url, links)

    def _check_structure(self, element: Element) -> None:
        """Reports what is misplaced or misspelt in an element. Elements of other namespaces are left to the caller."""
        parent = etree.QName(element)
        order = _CHILDREN.get(parent.localname, [])
        line = self.document.line_of(element)
        if order and _has_stray_text(element):
            self.reporter.error(f"there is stray text in or after <{parent.localname}>", line)
        text = element.text or ""
        if schema_type := _missed_type(parent.localname, text):
            self.reporter.error(f"<{parent.localname}> is {text[:50]!r}, not {schema_type.description}", line)
        furthest = 0  # in that order
        seen: set[str] = set()
        for child in element.iterchildren(etree.Element):
            qualified = etree.QName(child)
            name = qualified.localname
            line = self.document.line_of(child)
            if parent.localname in _EXTENSIBLE and qualified.namespace not in (parent.namespace, None):
                furthest = len(order)  # extensions come last
                continue
            if qualified.namespace != parent.namespace or name not in order:
                message = f"<{name}> does not belong in <{parent.localname}>, or has the wrong namespace"
                self.reporter.error(message, line)
                continue
            if name in seen and name not in _REPEATABLE:
                self.reporter.error(f"<{name}> is repeated", line)
            elif order.index(name) < furthest:
                self.reporter.warn(f"<{name}> is out of the schema's order", line)
            seen.add(name)
            furthest = max(furthest, order.index(name))
            if len(child) > 0 or name in _SCHEMA_TYPES:
                self._check_structure(child)

    def _check_media(self, element: Element, name: str, page_url: str | None) -> None:
        self._check_structure(element)
        if name == "image":
            self.reporter.check_url(texts_in(element, ["loc"]).get("loc", ""))
        elif name == "video":
            video = self._vetted(texts_in(element, fields.VIDEO_FIELDS), page_url)
            video["title"] = video.get("title", "")[: fields.MAX_VIDEO_TITLE]  # only the schema limits its length
            self.reporter.run(fields.check_video, video)
        elif name == "news":
            self.reporter.run(fields.check_news, self._vetted(texts_in(element, fields.NEWS_FIELDS), page_url))
            self.news_count += 1
            if self.news_count == xml.MAX_NEWS + 1:
                self.reporter.error(f"there are more than {xml.MAX_NEWS:,} news entries in this file")

    def _vetted(self, texts: dict[str, str], page_url: str | None) -> dict[str, str]:
        """Checks dates and URLs by the schema. Valid values replace the checked ones, so none is reported twice."""
        for field, text in texts.items():
            if field.endswith("_date"):
                self.reporter.check_date(field, text)
                texts[field] = "2000-01-01"
            elif field.endswith("_loc"):
                url = self.reporter.check_url(text)
                if url and url == page_url:
                    self.reporter.error(f"a video's {field} must not be the page itself: {url}")
                texts[field] = "https://example.com/"
            elif schema_type := _missed_type(field, text):
                texts[field] = schema_type.example
        return texts

    def _check_alternates(self, url: str, links: list[Element]) -> None:
        group: dict[str, str] = {}
        for link in filter(_is_for_a_translation, links):
            self.reporter.line = self.document.line_of(link)
            written = link.get("hreflang", "")
            tag = self.reporter.run(fields.check_language, written, "hreflang ")
            target = self.reporter.check_url(link.get("href", "").strip())
            if link.get("rel") != "alternate":
                self.reporter.error('an hreflang link needs rel="alternate"')
            if tag and "_" in written:
                self.reporter.error(f"hreflang {written!r} needs a hyphen: {tag!r}")
            if tag and target and group.setdefault(tag, target) != target:
                self.reporter.error(f"hreflang {tag!r} is given to both {group[tag]} and {target}")
            if target and target != url:
                self.spool.add_alternate(url, target, self.reporter.line)
        if group and url not in group.values():
            self.reporter.warn(f"the hreflang links of {url} do not name the page itself")


def _missed_type(name: str, text: str) -> _SchemaType | None:
    schema_type = _SCHEMA_TYPES.get(name)
    return schema_type if schema_type and not re.fullmatch(schema_type.pattern, text) else None


def _has_stray_text(element: Element) -> bool:
    texts = [element.text, element.tail, *(child.tail for child in element)]
    return any(text and text.strip() for text in texts)


def _is_for_a_translation(link: Element) -> bool:
    """A link may also name an app's screen, or the mobile or AMP page."""
    if link.get("href", "").strip().lower().startswith(("android-app://", "ios-app://")):
        return False
    return "hreflang" in link.attrib or (link.get("rel") == "alternate" and not link.get("media"))
