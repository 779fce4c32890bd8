"""The reasons that come from junk detection. `rules.py` gives them their places."""

import shlex
from collections.abc import Iterator
from typing import TYPE_CHECKING, ClassVar

from crawler.content.blocks import NO_TEXT
from crawler.junk import limits
from crawler.junk.spellings import second_spellings
from crawler.listing.rule import AnswerRule, Rule, SiteRule, StateRule
from crawler.urls.forms import escape
from crawler.urls.normalise import folder_of, is_index_file
from storage import marks, queries
from storage.marks import Mark
from storage.records import Page, Url, UrlState
from storage.summaries import Standing

if TYPE_CHECKING:
    from crawler.listing.verdicts import Verdicts

_NOT_ASKED_FOR = ("pattern", "trap", "unlinked")  # reasons; the links to a copy may all be on other copies


class PastLimit(AnswerRule):
    reason = "trap"
    label = "part of a trap"
    sentence = "it looks like part of an endless trap"

    def applies(self, standing: Standing) -> bool:
        return standing.state in limits.KINDS

    def evidence(self, url: Url) -> str:
        kind = limits.KINDS[url.state]
        return f"The trap: {kind.description}. Its pattern: {kind.pattern(url.path)}"

    def remedy(self, url: Url, page: Page | None) -> str | None:
        return f"crawler resume --depth {url.depth}" if url.state is UrlState.ENDLESS_LEVELS else None


class JunkRule(Rule):
    """It goes by what the crawl learned, which --keep overrules."""

    def remedy(self, url: Url, page: Page | None) -> str:
        return f"If it is a real page, crawl with --keep {shlex.quote(escape(url.path) + '$')} or a wider pattern."


class WithVolatileId(StateRule):
    state = UrlState.VOLATILE_ID
    reason = "duplicate"
    label = "has a session id"
    sentence = "it has an id that names a visit and not a page, and is fetched without that"
    to_keep = "If the parameter tells pages apart, crawl with --keep 'NAME='."
    advice = to_keep


class Fruitless(StateRule, JunkRule):
    state = UrlState.FRUITLESS
    reason = "pattern"
    label = "skipped as junk"
    sentence = "a sample of the URLs like it brought no page, so it was not fetched"


class SelfFeeding(StateRule, JunkRule):
    state = UrlState.SELF_FEEDING
    reason = PastLimit.reason
    label = PastLimit.label
    sentence = "the URLs like it only lead to more of their kind, so it was not fetched"


class _Marked(SiteRule, JunkRule):
    mark: ClassVar[Mark]

    def select(self, site: "Verdicts") -> Iterator[int]:
        return filter(site.is_listed, marks.ids_marked(site.db, self.mark))


class Soft404(_Marked):
    mark = Mark.SOFT_404
    reason = "soft-404"
    label = "a soft 404"
    sentence = "it shows what the site shows for a page that does not exist"


class NothingNew(_Marked):
    mark = Mark.NOTHING_NEW
    reason = PastLimit.reason
    label = PastLimit.label
    sentence = "it is part of a trap, and has nothing that a listed page lacks"


class Copy(SiteRule, JunkRule):
    """It also gives its reason to the known copies that this crawl has not asked for again."""

    reason = WithVolatileId.reason
    label = "a duplicate"
    sentence = "it has no heading, text or image that another page does not have too"

    def select(self, site: "Verdicts") -> Iterator[int]:
        for url_id, original in marks.marked(site.db, Mark.COPY):
            rule = site.rule_against(url_id)
            if rule is None or rule.reason in _NOT_ASKED_FOR:
                if original and site.is_listed(int(original)):
                    site.aliases.add_duplicate(url_id, int(original))
                yield url_id


class SecondSpelling(SiteRule, JunkRule):
    reason = WithVolatileId.reason
    label = Copy.label
    sentence = "another spelling of its URL is listed, with the same title, content and links"

    def select(self, site: "Verdicts") -> Iterator[int]:
        scope = self.options.scope(self.crawl.site)
        for url_id, original in second_spellings(site.db, self.crawl.start_paths, site.is_listed, site.links_count):
            if not (scope.keep and scope.is_kept(queries.url_by_id(site.db, url_id).path)):
                site.aliases.add_duplicate(url_id, original)
                yield url_id


class IndexFile(SiteRule):
    """This needs no blocks, so it also serves pages that are blank, or were stored by an older parser."""

    reason = SecondSpelling.reason
    label = SecondSpelling.label
    sentence = "its folder is listed with the same content"

    def select(self, site: "Verdicts") -> Iterator[int]:
        for url_id, path in queries.paths_containing(site.db, "/index."):
            is_candidate = site.is_listed(url_id) and is_index_file(path)
            folder_id = queries.id_of(site.db, folder_of(path)) if is_candidate else None
            if not folder_id or not site.is_listed(folder_id):
                continue
            if have_same_content(queries.page_by_id(site.db, folder_id), queries.page_by_id(site.db, url_id)):
                site.aliases.add_duplicate(url_id, folder_id)
                yield url_id


def have_same_content(page: Page | None, other: Page | None) -> bool:
    """The same bytes, or the same but for tokens and timestamps outside the main text."""
    if not (page and page.content and other and other.content) or page.content.digest is None:
        return False
    if page.content.digest == other.content.digest:
        return True
    same_text = page.content.fingerprint == other.content.fingerprint != NO_TEXT
    return same_text and page.facts.title == other.facts.title and page.links.followed == other.links.followed
