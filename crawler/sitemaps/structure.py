"""Which elements may stand inside which, by the sitemap schema and its extensions."""

import re
from collections.abc import Iterator

from lxml import etree

from crawler.sitemaps.reader import Element

_VIDEO = (
    "thumbnail_loc title description content_loc player_loc duration expiration_date rating content_segment_loc "
    "view_count publication_date tag category family_friendly restriction gallery_loc price requires_subscription "
    "uploader tvshow platform live id"
)
# In order.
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
_SPELLINGS = {
    **dict.fromkeys(("live", "family_friendly", "requires_subscription"), "yes|no|Yes|No|YES|NO"),
    **dict.fromkeys(("duration", "view_count"), r"\s*[0-9]+\s*"),
    "language": "zh-cn|zh-tw|[a-z]{2,3}",
}


def faults_in(element: Element) -> Iterator[tuple[Element, bool, str]]:
    """Each misplaced element, whether search engines will stumble on it, and what is wrong.

    Elements of other namespaces are left to the caller.
    """
    own = etree.QName(element)
    order, reached = _CHILDREN.get(own.localname, []), -1
    if order and any((text or "").strip() for text in (element.text, element.tail, *(child.tail for child in element))):
        yield element, True, f"there is stray text in or after <{own.localname}>"
    if own.localname in _SPELLINGS and not re.fullmatch(_SPELLINGS[own.localname], element.text or ""):
        yield element, True, f"{(element.text or '')[:50]!r} is not how <{own.localname}> is written"
    seen: set[str] = set()
    for child in element.iterchildren(etree.Element):
        name = etree.QName(child)
        if name.namespace not in (own.namespace, None) and own.localname in ("url", "sitemap"):
            reached = len(order)
        elif name.namespace != own.namespace or name.localname not in order:
            yield child, True, f"<{name.localname}> does not belong in <{own.localname}>, or has the wrong namespace"
        else:
            if name.localname in seen - _REPEATABLE:
                yield child, True, f"<{name.localname}> is repeated"
            elif order.index(name.localname) < reached:
                yield child, False, f"<{name.localname}> is out of the schema's order"
            seen.add(name.localname)
            reached = max(reached, order.index(name.localname))
            if len(child) or name.localname in _SPELLINGS:
                yield from faults_in(child)
