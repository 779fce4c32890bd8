"""Puts junk detection's questions to the site, at the crawl's pace and within its rules."""

from crawler.crawling.fetcher import Fetcher
from crawler.crawling.url_filter import UrlFilter
from crawler.junk.questions import Reply
from crawler.net.sender import RequestSender
from crawler.urls.scope import Scope
from storage.records import Outcome


class Asker:
    def __init__(self, fetcher: Fetcher, sender: RequestSender, scope: Scope, url_filter: UrlFilter) -> None:
        self.fetcher = fetcher
        self._sender = sender
        self.scope = scope
        self.url_filter = url_filter

    def ask(self, path: str) -> Reply | None:
        if not self.url_filter.allows(path):
            return None
        result = self.fetcher.fetch(path, None, self._sender.send)
        if result.failure:
            return None
        if result.location:
            return Reply(redirects_to=self.scope.path_of(result.location))
        return Reply(result.page if result.outcome is Outcome.PAGE else None)
