"""From what is stored of a listed page to its entry in the sitemap."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from crawler.dates import MAX_SECONDS_AHEAD, format_time, to_seconds
from crawler.listing.alternates import Alternates, SiteState
from crawler.listing.graph import LinkGraph
from crawler.listing.verdicts import Verdicts
from crawler.sitemaps.entry import CheckedEntry
from crawler.urls.normalise import MAX_LENGTH, MIN_LENGTH
from crawler.urls.robots import Robots
from storage import queries, summaries
from storage.packing import unpack_images
from storage.records import Facts, VideoFacts
from storage.rows import facts_from
from storage.summaries import SitemapRow

NEWS_SECONDS = 48 * 3600

_TRADITIONAL_CHINESE = {"hant", "tw", "hk", "mo"}


class Entries:
    def __init__(self, graph: LinkGraph, sites: Sequence[SiteState]) -> None:
        verdicts = graph.verdicts
        self.articles_without_language = 0
        self.unchecked_alternates: Counter[str] = Counter()  # by host
        self._graph = graph
        self._verdicts = verdicts
        self._options = verdicts.options
        self._root = verdicts.root
        self._scope = verdicts.options.scope(verdicts.crawl.site)
        self._alternates = Alternates(verdicts, verdicts.root, sites)
        self._allows = lru_cache(maxsize=10_000)(Robots(verdicts.crawl.robots).allows)
        self._now = time.time()
        self._latest_date = format_time(self._now + MAX_SECONDS_AHEAD)  # a later one is a wrong clock's
        home = verdicts.home_page()
        self._site_language = home.facts.language if home else None

    def __iter__(self) -> Iterator[CheckedEntry]:
        """In URL order."""
        needs_facts = bool(self._options.videos or self._options.news or self._options.split_by)
        for row in summaries.sitemap_rows(self._verdicts.db, with_facts=needs_facts):
            if self._verdicts.is_listed(row.id):
                yield self.entry(row, facts_from(row.facts) if needs_facts else None)

    def entry(self, row: SitemapRow, facts: Facts | None) -> CheckedEntry:
        """Without `facts`, it has no language, videos or news."""
        language = self._alternates.language_of(row.id, row.alternates, facts.language) if facts else None
        return CheckedEntry(
            self._root + row.path,
            modified=row.lastmod if row.lastmod and row.lastmod <= self._latest_date else None,
            priority=self._graph.priority(row.id),
            lang=language,
            alternate=self._language_group(row) if row.alternates else None,
            images=self._images(row.images) if row.images and self._options.images else (),
            videos=self._videos(facts) if facts and self._options.videos else (),
            news=self._news(facts, language) if facts and self._options.news else None,
        )

    def _language_group(self, row: SitemapRow) -> dict[str, str]:
        group = self._alternates.verify(row.id, row.alternates)
        self.unchecked_alternates.update(group.unchecked_hosts)
        return group.urls

    def _images(self, packed: bytes) -> list[str]:
        urls = filter(None, map(self._url, unpack_images(packed)))
        return [url for url in dict.fromkeys(urls) if not self._is_forbidden(url)]

    def _is_forbidden(self, url: str) -> bool:
        """Another host's robots.txt is not known."""
        return url.startswith(self._root + "/") and not self._allows(url.removeprefix(self._root))

    def _url(self, reference: str | None) -> str | None:
        url = self._scope.publish_reference(reference) if reference else ""
        return url if MIN_LENGTH <= len(url) <= MAX_LENGTH else None

    def _videos(self, facts: Facts) -> list[dict[str, Any]]:
        videos = [self._video(video) for video in facts.videos if not video.missing]
        return [video for video in videos if "thumbnail_loc" in video and video.keys() & {"content_loc", "player_loc"}]

    def _video(self, video: VideoFacts) -> dict[str, Any]:
        in_the_schemas_order = {
            "thumbnail_loc": self._url(video.thumbnail),
            "title": video.title,
            "description": video.description,
            "content_loc": self._url(video.file),
            "player_loc": self._url(video.player),
            "duration": video.seconds,
            "expiration_date": video.expires,
            "publication_date": video.published,
        }
        return {name: value for name, value in in_the_schemas_order.items() if value}

    def _news(self, facts: Facts, page_language: str | None) -> dict[str, Any] | None:
        article = facts.article
        if article is None or self._now - to_seconds(article.published) > NEWS_SECONDS:
            return None
        language = article.language or page_language or self._site_language
        if language is None:
            self.articles_without_language += 1
            return None
        return {
            "name": self._options.news,
            "language": news_language(language),
            "publication_date": article.published,
            "title": article.title,
        }


def incomplete_videos(verdicts: Verdicts) -> Iterator[tuple[int, VideoFacts]]:
    """The incomplete videos of listed pages, each with its page's id."""
    for url_id, facts in queries.pages_with_fact(verdicts.db, "videos"):
        if verdicts.is_listed(url_id):
            yield from ((url_id, video) for video in facts.videos if video.missing)


def news_language(tag: str) -> str:
    """Google News takes no region or script, but for Chinese."""
    language, *more = tag.lower().split("-")
    if language != "zh":
        return language
    return "zh-tw" if "hans" not in more and _TRADITIONAL_CHINESE.intersection(more) else "zh-cn"
