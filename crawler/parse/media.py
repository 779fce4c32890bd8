"""A page's videos, from JSON-LD or else from Open Graph, and the news article that it is."""

import re
from collections.abc import Callable, Iterable, Mapping

from crawler.dates import date_or_none, plausible_date
from crawler.parse import json_ld
from crawler.parse.headers import language_tag
from crawler.parse.json_ld import Node, OwnUrls
from crawler.parse.markup import Markup, Meta
from crawler.text import one_line
from storage.records import ArticleFacts, VideoFacts

MAX_VIDEOS_READ = 100

_MAX_TITLE = 100
_MAX_DESCRIPTION = 2048
_MAX_SECONDS = 28_800
_DURATION = re.compile(r"P(?:0+Y)?(?:0+M)?(?:0+D)?T(?:(\d{1,5})H)?(?:(\d{1,5})M)?(?:(\d{1,5})(?:\.\d+)?S)?", re.I)
_VIDEO_FILE = re.compile(r"\.(?:3gp|avi|m3u8|m4v|mkv|mov|mp4|mpe?g|ogv|webm|wmv)(?:$|\?)", re.I)

# As `Scope.to_reference` gives it; None if it is no URL that a sitemap takes, or is the page's own.
Locate = Callable[[str], str | None]

_MAX_HEADLINE = 300


def videos_of(markup: Markup, locate: Locate) -> tuple[VideoFacts, ...]:
    """Incomplete videos are kept too, unless Open Graph has the page's only whole video."""
    nodes = [node for node in json_ld.nodes_of_type(markup.json_ld, "VideoObject") if not _is_a_reference(node)]
    pictures = _pictures_by_id(markup) if nodes else {}
    videos = _each_once([_from_json_ld(node, pictures, locate) for node in nodes[:MAX_VIDEOS_READ]])
    if any(not video.missing for video in videos):
        return videos
    fallback = _from_open_graph(markup, locate)
    return (fallback,) if fallback and not (videos and fallback.missing) else videos


def _is_a_reference(node: Node) -> bool:
    """Whether it only points to a node that stands elsewhere in the graph."""
    return node.properties.keys() == {"@type", "@id"}


def _pictures_by_id(markup: Markup) -> dict[str, str]:
    nodes = json_ld.nodes_of_type(markup.json_ld, "ImageObject")
    return {name: url for node in nodes for name in node.texts("@id") for url in node.texts("url", "contentUrl")}


def _each_once(videos: list[VideoFacts]) -> tuple[VideoFacts, ...]:
    """A theme and a plugin may both describe the same video."""
    by_address: dict[str | None, VideoFacts] = {}
    for video in sorted(videos, key=lambda video: len(video.missing)):
        by_address.setdefault(video.file or video.player or video.title, video)
    return tuple(by_address.values())


def _from_json_ld(node: Node, pictures_by_id: Mapping[str, str], locate: Locate) -> VideoFacts:
    pictures = [pictures_by_id.get(text, text) for text in node.texts("thumbnailUrl", "thumbnail", "image")]
    return VideoFacts(
        thumbnail=_first((picture for picture in pictures if "#" not in picture), locate),
        title=one_line(node.text("name", "headline"), _MAX_TITLE),
        description=one_line(node.text("description"), _MAX_DESCRIPTION),
        file=_first(node.texts("contentUrl"), locate),
        player=_first(node.texts("embedUrl"), locate),
        seconds=_seconds(node.text("duration") or ""),
        published=date_or_none(node.text("uploadDate", "datePublished")),
        expires=date_or_none(node.text("expires")),
    )


def _from_open_graph(markup: Markup, locate: Locate) -> VideoFacts | None:
    metas = _of_the_first_video(markup.metas)
    if not metas:
        return None
    first_video = Markup(metas=metas)
    addresses = first_video.meta_values("og:video:secure_url", "og:video:url", "og:video")
    if not addresses:
        return None
    address = _first(addresses, locate)
    media_type = first_video.meta_value("og:video:type")
    is_a_file = media_type.lower().startswith("video/") if media_type else bool(_VIDEO_FILE.search(address or ""))
    return VideoFacts(
        thumbnail=_first(markup.meta_values("og:image:secure_url", "og:image:url", "og:image"), locate),
        title=one_line(markup.meta_value("og:title"), _MAX_TITLE),
        description=one_line(markup.meta_value("og:description"), _MAX_DESCRIPTION),
        file=address if is_a_file else None,
        player=None if is_a_file else address,
        seconds=_seconds(markup.meta_value("og:video:duration", "video:duration") or ""),
        published=date_or_none(markup.meta_value("og:video:release_date", "video:release_date")),
    )


def _of_the_first_video(metas: list[Meta]) -> list[Meta]:
    """A tag that comes again begins the next video."""
    found: dict[str, Meta] = {}
    for meta in metas:
        if meta.name in found:
            break
        if meta.name.startswith("og:video"):
            found[meta.name] = meta
    return list(found.values())


def _first(references: Iterable[str], locate: Locate) -> str | None:
    return next(filter(None, (locate(reference.replace("&amp;", "&")) for reference in references)), None)


def _seconds(duration: str) -> int | None:
    """A duration in ISO 8601, or as a number. The protocol takes up to eight hours."""
    found = _DURATION.fullmatch(f"PT{duration}S" if duration.isdecimal() else duration)
    if not found:
        return None
    hours, minutes, seconds = (int(number or 0) for number in found.groups())
    total = hours * 3600 + minutes * 60 + seconds
    return total if 0 < total <= _MAX_SECONDS else None


def article_of(markup: Markup, own_urls: OwnUrls, now: float) -> ArticleFacts | None:
    for node in json_ld.own_nodes(markup.json_ld, "datePublished", own_urls):
        is_news = any(name.endswith("NewsArticle") for name in node.types)  # ReportageNewsArticle, say
        published = plausible_date(node.text("datePublished"), now)
        title = one_line(node.text("headline", "name") or markup.title, _MAX_HEADLINE)
        if is_news and published and title:
            return ArticleFacts(title, published, language_tag(node.text("inLanguage") or ""))
    return None
