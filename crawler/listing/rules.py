"""Every reason to leave a URL out of the sitemap. The first rule in RULES that applies gives the reason."""

import shlex
from collections.abc import Iterator
from functools import cache, cached_property
from itertools import islice
from typing import TYPE_CHECKING

from crawler.config.options import Options
from crawler.listing import junk_rules
from crawler.listing.rule import AnswerRule, OutcomeRule, PageRule, Rule, SiteRule, StateRule
from crawler.urls.normalise import MAX_LENGTH, MIN_LENGTH
from crawler.urls.robots import Robots
from crawler.urls.scope import UrlPatterns
from storage import queries
from storage.records import DENIED_STATUSES, VISITED, Crawl, Outcome, Page, Url, UrlState
from storage.summaries import Standing, UrlSummary

if TYPE_CHECKING:
    from crawler.listing.verdicts import Verdicts


class Unlinked(AnswerRule):
    reason = "unlinked"
    label = "no longer linked"
    sentence = "no link leads to it any more"
    advice = "Link to it, or keep it with --from-sitemap. If a flag now keeps the crawl from its links, change that."

    def applies(self, standing: Standing) -> bool:
        return not standing.is_linked


class Nofollow(StateRule):
    state = UrlState.NOFOLLOW
    reason = "nofollow"
    label = "behind nofollow links"
    sentence = "every link to it is nofollow, so it was not fetched"
    flag = "--follow-nofollow"


class NotAnEntry(StateRule):
    state = UrlState.NOT_AN_ENTRY
    reason = "not-an-entry"
    label = "not an entry"
    sentence = "the audit fetched the sitemap's entries alone"
    advice = "Audit the site without --entries-only."


class ForbiddenByRobots(StateRule):
    state = UrlState.ROBOTS
    reason = "robots"
    label = "forbidden by robots.txt"
    sentence = "robots.txt forbids fetching it"
    flag = "--ignore-robots"

    def evidence(self, url: Url) -> str:
        return f"robots.txt: {Robots(self.crawl.robots).rule_against(url.path)}"


class Exclusion(Rule):
    reason = "excluded"
    label = "excluded by an option"
    sentence = "the options rule it out"

    def evidence(self, url: Url) -> str:
        pattern = self.options.patterns.excluded_by(self.crawl.site + url.path)
        return "It matched an earlier --exclude." if pattern is None else f"It matches --exclude {shlex.quote(pattern)}"

    def remedy(self, url: Url, page: Page | None) -> str:
        of_the_crawl = UrlPatterns(self.crawl.options["include"], self.crawl.options["exclude"])
        is_by_finalize = url.state in VISITED and of_the_crawl.allow(self.crawl.site + url.path)
        return f"Run `crawler {'finalize' if is_by_finalize else 'crawl'}` again with that flag changed or left out."


class Excluded(StateRule, Exclusion):
    state = UrlState.EXCLUDED


class OutsideRoot(StateRule, Exclusion):
    state = UrlState.OUTSIDE_ROOT

    def evidence(self, url: Url) -> str:
        return f"--no-parent keeps the crawl under {' and '.join(self.crawl.root_folders)}"


class Action(StateRule):
    state = UrlState.ACTION
    reason = Exclusion.reason
    label = "an action, not a page"
    sentence = "it does something, rather than show a page"

    def evidence(self, url: Url) -> str:
        return "/cdn-cgi/ and add-to-cart= URLs are actions, not pages, and are never fetched."


class Logout(StateRule):
    state = UrlState.LOGOUT
    reason = Exclusion.reason
    label = "logs out"
    sentence = "it looks like a link that logs out, and credentials were given"
    advice = "If it is a page, crawl with a --keep pattern that spells out its word for logging out."


class PastDepth(StateRule):
    state = UrlState.PAST_DEPTH
    reason = "depth"
    label = "too deep"
    sentence = "it is deeper than the limit"

    def evidence(self, url: Url) -> str:
        return f"It is at level {url.depth}, and --depth is {self.options.depth}."

    def remedy(self, url: Url, page: Page | None) -> str:
        return f"crawler resume --depth {url.depth}"


class Queued(AnswerRule):
    reason = "queued"
    label = "not fetched yet"
    sentence = "it is in the queue and has not been fetched yet"

    def applies(self, standing: Standing) -> bool:
        return standing.outcome is None and not standing.is_vouched_for

    def remedy(self, url: Url, page: Page | None) -> str:
        if not self.crawl.finished:
            return "crawler resume"
        if self.options.max_pages:
            return "crawler resume --max-pages N, with a higher N"
        return "The next run goes on with the queue; so does `crawler resume`."


class Redirect(OutcomeRule):
    outcome = Outcome.REDIRECT
    reason = "redirect"
    label = "redirects"
    sentence = "it redirects to another URL"


class NotHtml(OutcomeRule):
    outcome = Outcome.NOT_HTML
    reason = "not-html"
    label = "not a web page"
    sentence = "it is not HTML"


class UnwantedDocument(NotHtml):
    outcome = Outcome.DOCUMENT
    label = "a document"
    flag = "--documents"

    def applies(self, standing: Standing) -> bool:
        return standing.outcome is self.outcome and not self.options.documents


class BodyTooLarge(OutcomeRule):
    outcome = Outcome.TOO_LARGE
    reason = "too-large"
    label = "too large"
    sentence = "its body is too large"
    flag = "a higher --max-page-size"


class Failed(OutcomeRule):
    def remedy(self, url: Url, page: Page | None) -> str | None:
        if page and page.answer.status in DENIED_STATUSES:
            return "Pass --auth or --header, or let the crawler through the firewall."
        if page and page.failure:
            return "`crawler resume` tries it again; --timeout and --retries give it longer."
        return None


class Blocked(Failed):
    outcome = Outcome.BLOCKED
    reason = "blocked"
    label = "turned away"
    sentence = "the site turned the crawler away"


class HttpError(Failed):
    outcome = Outcome.HTTP_ERROR
    reason = "http-error"
    label = "answers with an error"
    sentence = "it answers with an error"


class NetworkError(Failed):
    outcome = Outcome.NETWORK_ERROR
    reason = "network-error"
    label = "gives no answer"
    sentence = "no usable answer came"


class Noindex(PageRule):
    reason = "noindex"
    label = "marked noindex"
    sentence = "it asks not to be indexed"
    flag = "--ignore-noindex"

    def applies(self, url: UrlSummary) -> bool:
        return url.facts.noindex is not None and not self.options.ignore_noindex


class Canonical(PageRule):
    reason = "canonical"
    label = "names another canonical"
    sentence = "it names another URL as canonical"

    def applies(self, url: UrlSummary) -> bool:
        return url.has_target

    def remedy(self, url: Url, page: Page | None) -> str | None:
        if page and isinstance(page.target, str):
            return "If that is where this site is published, crawl with --public-url."
        return None


class ExcludedThoughFetched(PageRule, Exclusion):
    """A start page, or one that `finalize --exclude` takes out."""

    def applies(self, url: UrlSummary) -> bool:
        return bool(self.options.exclude) and self.options.patterns.is_excluded(self.crawl.site + url.path)


class NotIncluded(PageRule, Exclusion):
    def applies(self, url: UrlSummary) -> bool:
        return bool(self.options.include) and not self.options.patterns.is_included(self.crawl.site + url.path)

    def evidence(self, url: Url) -> str:
        return f"It matches no --include ({', '.join(map(shlex.quote, self.options.include))})."


class UrlLength(PageRule):
    reason = "url-length"
    label = "URL too long or short"
    sentence = f"the protocol takes URLs of {MIN_LENGTH} to {MAX_LENGTH:,} characters"

    def applies(self, url: UrlSummary) -> bool:
        return not MIN_LENGTH <= self._root_length + len(url.path) <= MAX_LENGTH

    @cached_property
    def _root_length(self) -> int:
        return len(self.options.scope(self.crawl.site).published_root)


class PastMaxPages(SiteRule):
    reason = "max-pages"
    label = "past the page limit"
    sentence = "--max-pages was filled by pages nearer the start"
    flag = "a higher --max-pages"

    def select(self, site: "Verdicts") -> Iterator[int]:
        if self.options.max_pages and site.listed > self.options.max_pages:
            nearest_first = filter(site.is_listed, queries.nearest_first(site.db))
            yield from islice(nearest_first, self.options.max_pages, None)


RULES: tuple[type[Rule], ...] = (
    # It was not fetched:
    junk_rules.WithVolatileId,
    Unlinked,
    Nofollow,
    NotAnEntry,
    ForbiddenByRobots,
    Excluded,
    OutsideRoot,
    Action,
    Logout,
    PastDepth,
    junk_rules.PastLimit,
    junk_rules.Fruitless,
    junk_rules.SelfFeeding,
    Queued,
    # Its answer is no page:
    Redirect,
    NotHtml,
    UnwantedDocument,
    BodyTooLarge,
    Blocked,
    HttpError,
    NetworkError,
    # The page or the options say so:
    Noindex,
    Canonical,
    ExcludedThoughFetched,
    NotIncluded,
    UrlLength,
    # Other pages show it to be junk, or are preferred:
    junk_rules.Soft404,
    junk_rules.NothingNew,
    junk_rules.Copy,
    junk_rules.IndexFile,
    junk_rules.SecondSpelling,
    PastMaxPages,
)


class ListingRules:
    """RULES, for one crawl and its options."""

    def __init__(self, crawl: Crawl, options: Options) -> None:
        self.all = [rule(crawl, options) for rule in RULES]
        self._page_rules = [rule for rule in self.all if isinstance(rule, PageRule)]
        self._first_answer_rule = cache(self._find_answer_rule)

    def first_against(self, url: UrlSummary) -> Rule | None:
        """The first rule that leaves the URL out, of those that judge a URL by itself."""
        if answer_rule := self._first_answer_rule(url.standing):
            return answer_rule
        for rule in self._page_rules:
            if rule.applies(url):
                return rule
        return None

    def _find_answer_rule(self, standing: Standing) -> Rule | None:
        return next((rule for rule in self.all if isinstance(rule, AnswerRule) and rule.applies(standing)), None)
