"""Checked entries as XML. It is put together as text, because splitting has to count each entry's bytes."""

from collections.abc import Mapping
from typing import Any, cast

from crawler.sitemaps.entry import Entry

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


def url_element(entry: Entry, *, lastmod: bool = True, priority: bool = True) -> bytes:
    """One line. `entry.alternate` is its whole language group, itself included."""
    text = f"<url><loc>{_escape(entry.url)}</loc>"
    if entry.modified and lastmod:
        text += f"<lastmod>{entry.modified}</lastmod>"
    if entry.changefreq:
        text += f"<changefreq>{entry.changefreq}</changefreq>"
    if entry.priority is not None and priority:
        text += f"<priority>{_decimal(entry.priority)}</priority>"
    for tag, url in (entry.alternate or {}).items():
        text += f'<xhtml:link rel="alternate" hreflang="{tag}" href="{_escape(str(url))}"/>'
    for url in entry.images:
        text += f"<image:image><image:loc>{_escape(url)}</image:loc></image:image>"
    for video in entry.videos:
        text += f"<video:video>{_children('video', cast(Mapping[str, Any], video))}</video:video>"
    if entry.news:
        article = dict(cast(Mapping[str, Any], entry.news))
        publication = _children("news", {name: article.pop(name) for name in ("name", "language")})
        text += f"<news:news><news:publication>{publication}</news:publication>{_children('news', article)}</news:news>"
    return f"{text}</url>\n".encode()


def index_document(parts: list[tuple[str, str | None]]) -> bytes:
    """From each part's URL and lastmod."""
    text = f'{_DECLARATION}<sitemapindex xmlns="{SITEMAP}">\n'
    for url, lastmod in parts:
        text += f"<sitemap><loc>{_escape(url)}</loc>{f'<lastmod>{lastmod}</lastmod>' if lastmod else ''}</sitemap>\n"
    return f"{text}</sitemapindex>\n".encode()


def _children(prefix: str, fields: Mapping[str, Any]) -> str:
    text = ""
    for name, value in fields.items():
        tag, items = ("tag", value) if name == "tags" else (name, [value])
        text += "".join(f"<{prefix}:{tag}>{_value(item)}</{prefix}:{tag}>" for item in items)
    return text


def _value(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return _decimal(value) if isinstance(value, float) else _escape(str(value)).replace("\r", "&#13;")


def _decimal(number: float) -> str:
    text = f"{number:.6f}".rstrip("0")
    return text + "0" if text.endswith(".") else text


def _escape(text: str) -> str:
    return (
        text.replace("&", "&amp;")
        .replace("<", "&lt;")
        .replace(">", "&gt;")
        .replace("'", "&apos;")
        .replace('"', "&quot;")
    )
