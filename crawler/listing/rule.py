"""What a listing rule is. `rules.py` has the rules."""

from collections.abc import Iterable
from typing import ClassVar, Protocol

from crawler.config.options import Options
from crawler.listing.aliases import Aliases
from storage.database import Database
from storage.records import Crawl, Outcome, Page, Url, UrlState
from storage.summaries import Standing, UrlSummary


class Rule:
    """One reason to leave a URL out of the sitemap. Answer rules come first, then page rules, then site rules."""

    reason: ClassVar[str]  # as `export` gives it
    label: ClassVar[str]  # in a few words, for people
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


class AnswerRule(Rule):
    """Judges by where a URL stands and what kind of answer it gave, which very many URLs have in common."""

    def applies(self, standing: Standing) -> bool:
        raise NotImplementedError


class StateRule(AnswerRule):
    state: ClassVar[UrlState]

    def applies(self, standing: Standing) -> bool:
        return standing.state is self.state


class OutcomeRule(AnswerRule):
    outcome: ClassVar[Outcome]

    def applies(self, standing: Standing) -> bool:
        return standing.outcome is self.outcome


class PageRule(Rule):
    """Judges a page by its path and its facts."""

    @property
    def is_in_force(self) -> bool:
        """Whether the rule can apply under these options. If not, it is never asked."""
        return True

    def applies(self, url: UrlSummary) -> bool:
        raise NotImplementedError


class VerdictsSoFar(Protocol):
    """A crawl as the rules so far have judged it."""

    db: Database
    aliases: Aliases
    links_count: bytearray

    @property
    def listed(self) -> int: ...

    def is_listed(self, url_id: int) -> bool: ...

    def rule_against(self, url_id: int) -> Rule | None: ...


class SiteRule(Rule):
    """Compares URLs with each other. It chooses among those that are still listed, once the crawl has stopped."""

    def select(self, site: VerdictsSoFar) -> Iterable[int]:
        raise NotImplementedError
