"""Checks what stands inside each <url> or <sitemap> of one file."""

import re
from typing import Any, NamedTuple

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
# These replace values that have been checked already, so that a bad one is reported once.
_VALID_DATE = "2000-01-01"
_VALID_URL = "https://example.com/"


class _Spelling(NamedTuple):
    pattern: str
    description: str
    example: str


_YES_OR_NO = _Spelling("yes|no|Yes|No|YES|NO", "yes or no", "yes")
_WHOLE_NUMBER = _Spelling(r"\s*[0-9]+\s*", "a whole number", "1")
_SPELLINGS = {
    **dict.fromkeys(("live", "family_friendly", "requires_subscription"), _YES_OR_NO),
    **dict.fromkeys(("duration", "view_count"), _WHOLE_NUMBER),
    "language": _Spelling("zh-cn|zh-tw|[a-z]{2,3}", "an ISO 639 code in lower case, or zh-cn or zh-tw", "en"),
}


class ElementChecker:
    def __init__(self, document: Document, spool: UrlSpool, reporter: Reporter) -> None:
        self._document = document
        self._spool = spool
        self._reporter = reporter
        self._news_count = 0

    def check_name(self, element: Element, expected: str) -> bool:
        name = etree.QName(element)
        if name.localname == expected and name.namespace == etree.QName(self._document.root or "").namespace:
            return True
        self._reporter.error(f"<{name.localname}> stands where <{expected}> should")
        return False

    def check_children(self, element: Element, url: str | None) -> None:
        self._check_structure(element)
        namespace = etree.QName(element).namespace
        image_count = 0
        links = []
        for child in element.iterchildren(etree.Element):
            self._reporter.line = self._document.line_of(child)
            name = etree.QName(child)
            if name.namespace == namespace:
                self._reporter.check_value(name.localname, child.text or "")
            elif not self._check_extension(name):
                continue
            elif name.localname == "link":
                links.append(child)
            else:
                self._check_media(child, name.localname, url)
                if name.localname == "image":
                    image_count += 1
        if image_count > fields.MAX_IMAGES:
            self._reporter.error(f"{image_count:,} images are more than the {fields.MAX_IMAGES:,} allowed for a page")
        if links and url:
            self._check_alternates(url, links)

    def _check_structure(self, element: Element) -> None:
        """Reports what is misplaced or misspelt in an element. Elements of other namespaces are left to the caller."""
        name = etree.QName(element)
        line = self._document.line_of(element)
        if name.localname in _CHILDREN and _has_stray_text(element):
            self._reporter.error(f"there is stray text in or after <{name.localname}>", line)
        text = element.text or ""
        if spelling := _missed_spelling(name.localname, text):
            self._reporter.error(f"<{name.localname}> is {text[:50]!r}, not {spelling.description}", line)
        self._check_order(element, name)

    def _check_order(self, element: Element, parent: etree.QName) -> None:
        order = _CHILDREN.get(parent.localname, [])
        furthest = 0  # in that order
        seen: set[str] = set()
        for child in element.iterchildren(etree.Element):
            qualified = etree.QName(child)
            name = qualified.localname
            line = self._document.line_of(child)
            if parent.localname in _EXTENSIBLE and qualified.namespace not in (parent.namespace, None):
                furthest = len(order)  # extensions come last
                continue
            if qualified.namespace != parent.namespace or name not in order:
                message = f"<{name}> does not belong in <{parent.localname}>, or has the wrong namespace"
                self._reporter.error(message, line)
                continue
            if name in seen and name not in _REPEATABLE:
                self._reporter.error(f"<{name}> is repeated", line)
            elif order.index(name) < furthest:
                self._reporter.warn(f"<{name}> is out of the schema's order", line)
            seen.add(name)
            furthest = max(furthest, order.index(name))
            if len(child) > 0 or name in _SPELLINGS:
                self._check_structure(child)

    def _check_extension(self, name: etree.QName) -> bool:
        """Whether it is an extension that we know, in its right namespace."""
        prefix = "xhtml" if name.localname == "link" else name.localname
        namespace = xml.EXTENSIONS.get(prefix)
        if namespace is None:
            if name.namespace in xml.EXTENSIONS.values():
                self._reporter.error(f"<{name.localname}> does not belong in <url>")
            return False
        if name.namespace != namespace:
            self._reporter.error(f"<{name.localname}> has the namespace {name.namespace}, not {namespace}")
            return False
        return True

    def _check_media(self, element: Element, name: str, page_url: str | None) -> None:
        self._check_structure(element)
        texts = texts_in(element)
        for field, text in texts.items():
            if spelling := _missed_spelling(field, text):
                texts[field] = spelling.example  # as it has been reported
        if name == "image":
            self._reporter.check_url(texts.get("loc", ""))
        elif name == "video":
            self._check_video(texts, page_url)
        elif name == "news":
            self._check_news(texts)

    def _check_video(self, texts: dict[str, Any], page_url: str | None) -> None:
        video = {key: text for key, text in texts.items() if key in fields.VIDEO_FIELDS}
        if "title" in video:  # only the schema limits its length
            video["title"] = video["title"].strip()[: fields.MAX_VIDEO_TITLE]
        for key in ("expiration_date", "publication_date"):
            if key in video:
                self._reporter.check_date(key, video[key])
                video[key] = _VALID_DATE
        for key in ("content_loc", "player_loc", "thumbnail_loc"):
            if key in video:
                url = self._reporter.check_url(video[key])
                if url and url == page_url:
                    self._reporter.error(f"a video's {key} must not be the page itself: {url}")
                video[key] = url or _VALID_URL
        self._reporter.run(fields.check_video, video)

    def _check_news(self, texts: dict[str, Any]) -> None:
        news = {key: text for key, text in texts.items() if key in fields.NEWS_FIELDS}
        if "publication_date" in news:
            self._reporter.check_date("publication_date", news["publication_date"])
            news["publication_date"] = _VALID_DATE
        self._reporter.run(fields.check_news, news)
        self._news_count += 1
        if self._news_count == xml.MAX_NEWS + 1:
            self._reporter.error(f"there are more than {xml.MAX_NEWS:,} news entries in this file")

    def _check_alternates(self, url: str, links: list[Element]) -> None:
        group: dict[str, str] = {}
        for link in links:
            self._reporter.line = self._document.line_of(link)
            if _is_no_translation(link):
                continue
            tag, target = self._check_link(link)
            if tag and target:
                first_target = group.setdefault(tag, target)
                if first_target != target:
                    self._reporter.error(f"hreflang {tag!r} is given to both {first_target} and {target}")
            if target and target != url:
                self._spool.add_alternate(url, target, self._reporter.line)
        if group and url not in group.values():
            self._reporter.warn(f"the hreflang links of {url} do not name the page itself")

    def _check_link(self, link: Element) -> tuple[str | None, str | None]:
        """Returns its normalised language tag and URL, where they are valid."""
        written = link.get("hreflang", "")
        tag = self._reporter.run(fields.check_language, written, "hreflang ")
        target = self._reporter.check_url(link.get("href", "").strip())
        if link.get("rel") != "alternate":
            self._reporter.error('an hreflang link needs rel="alternate"')
        if tag and "_" in written:
            self._reporter.error(f"hreflang {written!r} needs a hyphen: {tag!r}")
        return tag, target


def _missed_spelling(name: str, text: str) -> _Spelling | None:
    spelling = _SPELLINGS.get(name)
    return spelling if spelling and not re.fullmatch(spelling.pattern, text) else None


def _has_stray_text(element: Element) -> bool:
    texts = [element.text, element.tail, *(child.tail for child in element)]
    return any(text and text.strip() for text in texts)


def _is_no_translation(link: Element) -> bool:
    """A link may also name an app's screen, or the mobile or AMP page."""
    if link.get("href", "").strip().lower().startswith(("android-app://", "ios-app://")):
        return True
    if link.get("hreflang") is not None:
        return False
    return bool(link.get("media")) or link.get("rel") != "alternate"
