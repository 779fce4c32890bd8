"""Checked entries as XML. It is put together as text, because splitting has to count each entry's bytes."""

import html
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from crawler.sitemaps.entry import CheckedEntry

SITEMAP = "http://www.sitemaps.org/schemas/sitemap/0.9"
EXTENSIONS = {
    "xhtml": "http://www.w3.org/1999/xhtml",
    "image": "http://www.google.com/schemas/sitemap-image/1.1",
    "video": "http://www.google.com/schemas/sitemap-video/1.1",
    "news": "http://www.google.com/schemas/sitemap-news/0.9",
}
MAX_BYTES = 52_428_800
MAX_NEWS = 1000

_DECLARATION = '<?xml version="1.0" encoding="UTF-8"?>\n'
_PREFIXES = "".join(f'\n  xmlns:{prefix}="{namespace}"' for prefix, namespace in EXTENSIONS.items())

URLSET_START = f'{_DECLARATION}<urlset xmlns="{SITEMAP}"{_PREFIXES}>\n'.encode()
URLSET_END = b"</urlset>\n"
BEFORE_ADDED = b"</sitemap>\n\n<sitemap>"  # in an index, between its own parts and the files of --add-sitemap


def url_element(entry: CheckedEntry, *, lastmod: bool = True, priority: bool = True) -> bytes:
    """One line."""
    text = f"<url><loc>{_escape(entry.url)}</loc>"
    if entry.modified and lastmod:
        text += f"<lastmod>{entry.modified}</lastmod>"
    if entry.changefreq:
        text += f"<changefreq>{entry.changefreq}</changefreq>"
    if entry.priority is not None and priority:
        text += f"<priority>{_decimal(entry.priority)}</priority>"
    if entry.alternate or entry.images or entry.videos or entry.news:
        text += _extensions(entry)
    return f"{text}</url>\n".encode()


def index_document(parts: list[tuple[str, str | None]], added: Sequence[str] = (), *, lastmod: bool = True) -> bytes:
    """Takes each part's URL and date. A blank line sets the `added` URLs apart, so no later run takes them for ours."""
    text = f'{_DECLARATION}<sitemapindex xmlns="{SITEMAP}">\n'
    for url, date in parts:
        text += f"<sitemap><loc>{_escape(url)}</loc>"
        if date and lastmod:
            text += f"<lastmod>{date}</lastmod>"
        text += "</sitemap>\n"
    if added:
        text += "\n" + "".join(f"<sitemap><loc>{_escape(url)}</loc></sitemap>\n" for url in added)
    return f"{text}</sitemapindex>\n".encode()


def _extensions(entry: CheckedEntry) -> str:
    text = ""
    for tag, url in (entry.alternate or {}).items():
        text += f'<xhtml:link rel="alternate" hreflang="{tag}" href="{_escape(url)}"/>'
    for url in entry.images:
        text += f"<image:image><image:loc>{_escape(url)}</image:loc></image:image>"
    for video in entry.videos:
        text += f"<video:video>{_children('video', video)}</video:video>"
    if news := entry.news:
        publication = _children("news", {"name": news["name"], "language": news["language"]})
        article = _children("news", {"publication_date": news["publication_date"], "title": news["title"]})
        text += f"<news:news><news:publication>{publication}</news:publication>{article}</news:news>"
    return text


def _children(prefix: str, fields: Mapping[str, Any]) -> str:
    text = ""
    for field, value in fields.items():
        name, values = ("tag", value) if field == "tags" else (field, [value])
        text += "".join(f"<{prefix}:{name}>{_value(each)}</{prefix}:{name}>" for each in values)
    return text


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return _decimal(value)
    return _escape(str(value)).replace("\r", "&#13;")


@lru_cache(maxsize=1024)
def _decimal(number: float) -> str:
    text = f"{number:.6f}".rstrip("0")
    return text + "0" if text.endswith(".") else text


def _escape(text: str) -> str:
    if not ("&" in text or "<" in text or ">" in text or "'" in text or '"' in text):  # twice as quick for most URLs
        return text
    return html.escape(text).replace("&#x27;", "&apos;")
