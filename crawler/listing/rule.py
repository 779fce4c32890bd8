"""What a listing rule is. `rules.py` has the rules."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

from crawler.config.options import Options
from storage.records import Crawl, Outcome, Page, Url, UrlState
from storage.summaries import Standing, UrlSummary

if TYPE_CHECKING:
    from crawler.listing.verdicts import Verdicts


class Rule:
    """One reason to leave a URL out of the sitemap. Answer rules come first, then page rules, then site rules."""

    reason: ClassVar[str]  # as `export` gives it
    label: ClassVar[str]  # in a few words, for people
    sentence: ClassVar[str]  # follows "Not listed:"
    flag: ClassVar[str | None] = None  # that lets such URLs in
    advice: ClassVar[str | None] = None  # how to have them listed, if no flag does that

    def __init__(self, crawl: Crawl, options: Options) -> None:
        self.crawl = crawl
        self.options = options

    def evidence(self, url: Url) -> str | None:
        """What `why` shows besides the URL's answer."""
        return None

    def remedy(self, url: Url, page: Page | None) -> str | None:
        return f"Crawl with {self.flag}." if self.flag else self.advice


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

    def applies(self, url: UrlSummary) -> bool:
        raise NotImplementedError


class SiteRule(Rule):
    """Compares URLs with each other. It chooses among those that are still listed, once the crawl has stopped."""

    def select(self, site: "Verdicts") -> Iterable[int]:
        raise NotImplementedError
