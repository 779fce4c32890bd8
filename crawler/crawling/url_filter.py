"""Which URLs may be fetched."""

from crawler.config.options import Options
from crawler.junk import limits
from crawler.junk.logout import logs_out
from crawler.urls import shapes
from crawler.urls.normalise import MAX_LENGTH
from crawler.urls.robots import Robots
from storage.records import Crawl, UrlState


class UrlFilter:
    def __init__(self, crawl: Crawl, options: Options, robots: Robots) -> None:
        self._crawl = crawl
        self._options = options
        self._robots = robots
        self._is_logged_in = bool(crawl.options["credentials"].keys() - {"proxy"})

    def first_state(self, path: str, depth: int) -> UrlState:
        """QUEUED, or the state that keeps the URL from being fetched."""
        is_start_page = depth == 1 and path in self._crawl.start_paths
        if not is_start_page and (exclusion := self._exclusion(path)):
            return exclusion
        if not self._robots.allows(path):
            return UrlState.ROBOTS
        if len(self._crawl.site) + len(path) > MAX_LENGTH:
            return UrlState.LONG_URL
        if shapes.repeated_segments(path):
            return UrlState.REPEATING_PATH
        if depth > (self._options.depth or limits.MAX_LEVELS):
            return UrlState.PAST_DEPTH if self._options.depth else UrlState.ENDLESS_LEVELS
        return UrlState.QUEUED

    def allows(self, path: str) -> bool:
        return self.first_state(path, 1) is UrlState.QUEUED

    def _exclusion(self, path: str) -> UrlState | None:
        if self._options.patterns.is_excluded(self._crawl.site + path):
            return UrlState.EXCLUDED
        if self._options.no_parent and not path.startswith(tuple(self._crawl.root_folders)):
            return UrlState.OUTSIDE_ROOT
        if shapes.is_action(path):
            return UrlState.ACTION
        if self._is_logged_in and logs_out(self._crawl.site, path, self._options.keep):
            return UrlState.LOGOUT
        return None
