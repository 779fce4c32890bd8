"""A page's images, its videos from JSON-LD or else from Open Graph, and the news article that it is."""

import re
from collections.abc import Callable, Iterable, Iterator

from crawler.dates import date_or_none, plausible_date
from crawler.parse.json_ld import JsonLd, nodes_of_type
from crawler.parse.markup import Base, Markup, language_tag
from crawler.text import one_line
from crawler.urls.normalise import MAX_LENGTH
from storage.records import ArticleFacts, VideoFacts

_MAX_IMAGES = 1000
_MAX_VIDEOS = 100
_MAX_TITLE = 100
_MAX_DESCRIPTION = 2048
_MAX_HEADLINE = 300
_MAX_SECONDS = 28_800
_DURATION = re.compile(r"P(?:0+Y)?(?:0+M)?(?:0+D)?T(?:(\d{1,5})H)?(?:(\d{1,5})M)?(?:(\d{1,5})(?:\.\d+)?S)?", re.I)
_VIDEO_FILE = re.compile(r"\.(?:3gp|avi|m3u8|m4v|mkv|mov|mp4|mpe?g|ogv|webm|wmv)(?:$|\?)", re.I)

_Locate = Callable[[Iterable[str]], str | None]


def images_of(markup: Markup, base: Base) -> list[str]:
    """As `Scope.to_reference` gives them."""
    urls = dict.fromkeys(_urls_for_a_sitemap(dict.fromkeys(markup.images), base))
    return [base.scope.to_reference(url) for url in list(urls)[:_MAX_IMAGES]]


def _urls_for_a_sitemap(references: Iterable[str], base: Base) -> Iterator[str]:
    return (url for url in map(base.resolve, references) if url and len(url) <= MAX_LENGTH)


def videos_of(markup: Markup, json_ld: JsonLd, base: Base, page_url: str) -> tuple[VideoFacts, ...]:
    """Incomplete videos are kept too, unless Open Graph has the page's only whole video."""

    def locate(references: Iterable[str]) -> str | None:
        """The first address that is not the page's own, as `Scope.to_reference` gives it."""
        urls = _urls_for_a_sitemap((reference.replace("&amp;", "&") for reference in references), base)
        return next((base.scope.to_reference(url) for url in urls if not base.scope.are_same(url, page_url)), None)

    by_address: dict[str | None, VideoFacts] = {}  # a theme and a plugin may both describe the same video
    for video in sorted(_from_json_ld(json_ld, locate), key=lambda video: len(video.missing)):
        by_address.setdefault(video.file or video.player or video.title, video)
    videos = tuple(by_address.values())
    if any(not video.missing for video in videos):
        return videos
    fallback = _from_open_graph(markup, locate)
    return (fallback,) if fallback and not (videos and fallback.missing) else videos


def _from_json_ld(json_ld: JsonLd, locate: _Locate) -> Iterator[VideoFacts]:
    # A node with only a type and an id points to one that stands elsewhere in the graph.
    nodes = [node for node in nodes_of_type(json_ld.data, "VideoObject") if set(node.properties) != {"@type", "@id"}]
    images = list(nodes_of_type(json_ld.data, "ImageObject")) if nodes else []
    by_id = {name: url for node in images for name in node.texts("@id") for url in node.texts("url", "contentUrl")}
    for node in nodes[:_MAX_VIDEOS]:
        pictures = [by_id.get(text, text) for text in node.texts("thumbnailUrl", "thumbnail", "image")]
        yield VideoFacts(
            thumbnail=locate(picture for picture in pictures if "#" not in picture),
            title=one_line(node.text("name", "headline"), _MAX_TITLE),
            description=one_line(node.text("description"), _MAX_DESCRIPTION),
            file=locate(node.texts("contentUrl")),
            player=locate(node.texts("embedUrl")),
            seconds=_seconds(node.text("duration")),
            published=date_or_none(node.text("uploadDate", "datePublished")),
            expires=date_or_none(node.text("expires")),
        )


def _from_open_graph(markup: Markup, locate: _Locate) -> VideoFacts | None:
    first_video: dict[str, str] = {}
    for name, content in markup.metas:
        if name in first_video:  # a tag that comes again begins the next video
            break
        if name.startswith("og:video"):
            first_video[name] = content.strip()
    addresses = list(filter(None, map(first_video.get, ("og:video:secure_url", "og:video:url", "og:video"))))
    if not addresses:
        return None
    address = locate(addresses)
    media_type = first_video.get("og:video:type")
    is_a_file = media_type.lower().startswith("video/") if media_type else bool(_VIDEO_FILE.search(address or ""))
    return VideoFacts(
        thumbnail=locate(markup.meta_values("og:image:secure_url", "og:image:url", "og:image")),
        title=one_line(markup.meta_value("og:title"), _MAX_TITLE),
        description=one_line(markup.meta_value("og:description"), _MAX_DESCRIPTION),
        file=address if is_a_file else None,
        player=None if is_a_file else address,
        seconds=_seconds(markup.meta_value("og:video:duration", "video:duration")),
        published=date_or_none(markup.meta_value("og:video:release_date", "video:release_date")),
    )


def _seconds(duration: str) -> int | None:
    """A duration in ISO 8601, or as a number. The protocol takes up to eight hours."""
    found = _DURATION.fullmatch(f"PT{duration}S" if duration.isdecimal() else duration)
    if not found:
        return None
    hours, minutes, seconds = (int(number or 0) for number in found.groups())
    total = hours * 3600 + minutes * 60 + seconds
    return total if 0 < total <= _MAX_SECONDS else None


def article_of(markup: Markup, json_ld: JsonLd, now: float) -> ArticleFacts | None:
    for node in json_ld.own_nodes("datePublished"):
        is_news = any(name.endswith("NewsArticle") for name in node.types)  # ReportageNewsArticle, say
        published = plausible_date(node.text("datePublished"), now)
        title = one_line(node.text("headline", "name") or markup.title, _MAX_HEADLINE)
        if is_news and published and title:
            return ArticleFacts(title, published, language_tag(node.text("inLanguage")))
    return None
