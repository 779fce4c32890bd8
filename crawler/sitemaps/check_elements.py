"""Checks what stands inside each <url> or <sitemap> of one file."""

from typing import Any

from lxml import etree

from crawler.sitemaps import fields, xml
from crawler.sitemaps.check_values import (
    check_news_date,
    check_written_date,
    check_written_url,
    check_written_value,
    run_check,
)
from crawler.sitemaps.document import Document
from crawler.sitemaps.items import Element, texts_in
from crawler.sitemaps.problems import Reporter
from crawler.sitemaps.structure import faults_in, without_misspellings
from storage.spool import UrlSpool

# These replace values that have been checked already, so that a bad one is reported once.
_VALID_DATE = "2000-01-01"
_VALID_URL = "https://example.com/"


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
                check_written_value(name.localname, child.text or "", self._reporter)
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
        for fault in faults_in(element):
            self._reporter.add(fault.severity, fault.message, self._document.line_of(fault.element))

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
        texts = without_misspellings(texts_in(element))
        if name == "image":
            check_written_url(texts.get("loc", ""), self._reporter)
        elif name == "video":
            self._check_video(texts, page_url)
        elif name == "news":
            self._check_news(texts)

    def _check_video(self, texts: dict[str, Any], page_url: str | None) -> None:
        video = {key: text for key, text in texts.items() if key in fields.VIDEO_FIELDS}
        for key in ("expiration_date", "publication_date"):
            if key in video:
                check_written_date(key, video[key], self._reporter)
                video[key] = _VALID_DATE
        for key in ("content_loc", "player_loc", "thumbnail_loc"):
            if key in video:
                url = check_written_url(video[key], self._reporter)
                if url and url == page_url:
                    self._reporter.error(f"a video's {key} must not be the page itself: {url}")
                video[key] = url or _VALID_URL
        run_check(fields.check_video, video, self._reporter)

    def _check_news(self, texts: dict[str, Any]) -> None:
        news = {key: text for key, text in texts.items() if key in fields.NEWS_FIELDS}
        if "publication_date" in news:
            check_news_date(news["publication_date"], self._reporter)
            news["publication_date"] = _VALID_DATE
        run_check(fields.check_news, news, self._reporter)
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
        tag = run_check(fields.check_language, written, self._reporter, "hreflang ")
        target = check_written_url(link.get("href", "").strip(), self._reporter)
        if link.get("rel") != "alternate":
            self._reporter.error('an hreflang link needs rel="alternate"')
        if tag and "_" in written:
            self._reporter.error(f"hreflang {written!r} needs a hyphen: {tag!r}")
        return tag, target


def _is_no_translation(link: Element) -> bool:
    """But an app's screen, or the mobile or AMP page."""
    if link.get("href", "").strip().lower().startswith(("android-app://", "ios-app://")):
        return True
    if link.get("hreflang") is not None:
        return False
    return bool(link.get("media")) or link.get("rel") != "alternate"
