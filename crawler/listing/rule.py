"""What a listing rule is. `rules.py` has the rules."""

from collections.abc import Iterable
from typing import ClassVar, Protocol

from crawler.config.options import Options
from crawler.listing.aliases import Aliases
from storage.database import Database
from storage.queries import UrlSummary
from storage.records import Crawl, Page, Url


class Rule:
    """One reason to leave a URL out of the sitemap."""

    reason: ClassVar[str]  # as `export` gives it
    sentence: ClassVar[str]  # follows "Not listed:"
    flag: ClassVar[str | None] = None  # that lets such URLs in

    def __init__(self, crawl: Crawl, options: Options) -> None:
        self.crawl = crawl
        self.options = options

    def evidence(self, url: Url) -> str | None:
        """What `why` shows besides the URL's answer."""
        return None

    def remedy(self, url: Url, page: Page | None) -> str | None:
        return f"Crawl with {self.flag}." if self.flag else None


class UrlRule(Rule):
    """Judges each URL by itself, so the crawl's counts can use it as pages come in."""

    def applies(self, url: UrlSummary) -> bool:
        raise NotImplementedError


class Site(Protocol):
    """A crawl as the rules so far have judged it."""

    db: Database
    aliases: Aliases

    @property
    def listed(self) -> int: ...

    def is_listed(self, url_id: int) -> bool: ...


class SiteRule(Rule):
    """Compares URLs with each other. These rules come last, and choose among the URLs that are still listed."""

    def select(self, site: Site) -> Iterable[int]:
        raise NotImplementedError
