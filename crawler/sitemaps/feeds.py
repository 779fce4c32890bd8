"""The items of RSS 2.0 and Atom feeds, which search engines take as sitemaps too."""

from crawler import media_types
from crawler.sitemaps.cells import why_to_skip_post
from crawler.sitemaps.items import Element
from crawler.sitemaps.rows import Skip
from crawler.urls.normalise import resolve

FEED_ROOTS = ("rss", "feed")

_DATE_TAGS = ("updated", "modified", "pubDate", "date", "published")  # best first


def is_feed_item(element: Element) -> bool:
    return str(element.tag).rpartition("}")[2] in ("item", "entry")


def link_of(item: Element) -> str:
    links = [link for link in item.iterfind("{*}link") if link.get("rel", "alternate") == "alternate"]
    for link in sorted(links, key=_is_another_format):
        if url := (link.get("href") or link.text or "").strip():
            return (link.base and resolve(url, link.base)) or url
    guid = item.find("guid")
    is_a_link = guid is not None and guid.get("isPermaLink") != "false" and "://" in (guid.text or "")
    return (item.findtext("guid") or "").strip() if is_a_link else ""


def _is_another_format(link: Element) -> bool:
    return not media_types.is_html(link.get("type", "text/html"))


def why_to_skip(item: Element) -> Skip | None:
    """A WordPress export is a feed of all that its database holds."""
    post_type = item.findtext("{*}post_type")
    if post_type is None:
        return None
    return why_to_skip_post(item.findtext("{*}status", "").strip(), post_type.strip())


def date_of(item: Element) -> str | None:
    return next(filter(None, (item.findtext(f"{{*}}{tag}", "").strip() for tag in _DATE_TAGS)), None)
