"""A body's media type, whether a sitemap can list that, and the text of an HTML body."""

import codecs
import re
from dataclasses import dataclass

from w3lib.encoding import html_to_unicode

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_DOCUMENT_TYPES = (
    "application/pdf",
    "application/rtf",
    "text/rtf",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    "application/vnd.ms-word",
    "application/vnd.openxmlformats-officedocument.",
    "application/vnd.oasis.opendocument.",
)

SNIFF_BYTES = 512

_UNKNOWN_TYPES = ("", "*/*", "unknown/unknown", "application/unknown")
_HTML_START = re.compile(
    rb"\s*(?:<\?xml[^>]*>\s*)?"
    rb"<(?:!--|(?:!doctype html|html|head|script|iframe|h1|div|font|table|a|style|title|b|body|br|p)[\s>])",
    re.I,
)
_CONTROL = re.compile(rb"[\0-\x08\x0e-\x1a\x1c-\x1f]")
# Browsers write the queries of such pages' links in UTF-8.
_NOT_FOR_QUERIES = ("utf-16-le", "utf-16-be", "replacement", "x-user-defined")


def is_html(media_type: str | None) -> bool:
    return media_type in _HTML_TYPES


def is_document(media_type: str | None) -> bool:
    return media_type is not None and media_type.startswith(_DOCUMENT_TYPES)


@dataclass(frozen=True)
class Html:
    utf8: bytes
    query_encoding: str = "utf-8"
    base: str | None = None  # as a browser worked it out


def declared_media_type(content_type: str) -> str | None:
    media_type = re.split("[;, ]", content_type)[0].lower()
    return None if media_type in _UNKNOWN_TYPES else media_type


def sniff_media_type(start: bytes) -> str | None:
    """The media type that shows in a body's first SNIFF_BYTES or more."""
    if start.startswith(b"%PDF-"):
        return "application/pdf"
    return "text/html" if _HTML_START.match(decode_html(start, "").utf8) else None


def is_binary(html: Html) -> bool:
    """A parser would take a binary body for a page without links."""
    start = html.utf8[:SNIFF_BYTES]
    return bool(_CONTROL.search(start)) and not _HTML_START.search(html.utf8, endpos=8 * SNIFF_BYTES)


def decode_html(body: bytes, content_type: str, url: str | None = None) -> Html:
    """Decodes as browsers do. The URL's top-level domain helps where nothing declares an encoding."""
    encoding, text = html_to_unicode(content_type, body, url=url)
    is_utf8_already = encoding == "utf-8" and "\ufffd" not in text and not body.startswith(codecs.BOM_UTF8)
    return Html(body if is_utf8_already else text.encode(), "utf-8" if encoding in _NOT_FOR_QUERIES else encoding)
