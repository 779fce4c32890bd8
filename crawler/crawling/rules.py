"""Which URLs may be fetched, and which stored pages may be used again."""

import json
import re
from dataclasses import dataclass, field

from crawler.config.options import Options
from crawler.config.values import is_secret_header
from crawler.crawling.loader import LoadOptions
from crawler.parse.checksum import checksum
from crawler.reasons import DOCUMENT, PAGE, Reason
from crawler.urls import traps
from crawler.urls.robots import Robots
from storage.records import QUEUED, Crawl, Page

_ACTION = re.compile(r"^/cdn-cgi/|[?&]add-to-cart=")


def reading_checksum(options: Options, secrets: list[str]) -> int:
    """Of the options that, once changed, make every stored page's facts doubtful. Odd means rendered."""
    headers = [header for header in options.header if not is_secret_header(header)]
    identity = [options.user_agent, headers, [name for name in secrets if name != "--proxy"]]
    spelling = [sorted(options.strip_param), options.drop_query, options.public_url]
    return checksum(json.dumps([identity, spelling, options.follow_nofollow]).encode()) % 4_000_000 * 2 + options.render


def walk_checksum(crawl: Crawl, options: Options) -> int:
    """Of all that decides which URLs are fetched and which count as listable. A change calls for a new walk."""
    limits = [options.depth, options.exclude, options.no_parent and crawl.roots, options.max_page_size]
    listing = [options.include, options.ignore_noindex, options.documents]
    sources = [crawl.site, crawl.starts, crawl.options["from_sitemap"], "" if options.ignore_robots else crawl.robots]
    return checksum(json.dumps([limits, listing, sources, reading_checksum(options, crawl.secrets)]).encode())


def usable(page: Page | None, reading: LoadOptions, checksum: int) -> Page | None:
    """The page, if fetching the same answer under today's options would store the same facts."""
    if page is None or page.reading != checksum:
        return None
    fits = page.size >= reading.max_bytes if page.outcome == Reason.TOO_LARGE else page.size <= reading.max_bytes
    return page if fits else None


def looks_listable(page: Page, options: Options) -> bool:
    """As far as the page alone can tell. Finalize has the last word, as it can follow canonicals."""
    wanted = page.outcome == PAGE or (page.outcome == DOCUMENT and options.documents)
    return wanted and not (page.target or page.elsewhere) and (options.ignore_noindex or not page.noindex)


@dataclass(frozen=True)
class Admission:
    crawl: Crawl
    options: Options
    robots: Robots
    barren_facets: set[str] = field(default_factory=set)

    def state_of(self, path: str, depth: int) -> str:
        """QUEUED, or the state that parks the URL."""
        crawl, options = self.crawl, self.options
        if depth > 1 or path not in crawl.starts:
            if options.patterns.is_excluded(crawl.site + path):
                return "excluded:pattern"
            if options.no_parent and not path.startswith(tuple(crawl.roots)):
                return "excluded:parent"
            if _ACTION.search(path):
                return "excluded:action"
        if not self.robots.allows(path):
            return "robots"
        if trap := traps.trap_in(crawl.site, path):
            return trap
        if depth > (options.depth or traps.MAX_LEVELS):
            return "depth" if options.depth else traps.DEEP
        return traps.FACETS if self.is_barren(path) else QUEUED

    def allows(self, path: str) -> bool:
        return self.state_of(path, 1) == QUEUED

    def is_barren(self, path: str) -> bool:
        return bool(self.barren_facets) and traps.facet_path(path) in self.barren_facets
