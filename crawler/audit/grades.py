"""An audit's grade for each entry of the sitemap, by the rules that decide what a crawl lists."""

from array import array
from collections.abc import Iterator
from enum import IntEnum
from typing import NamedTuple

from crawler.dates import DAY, to_seconds
from crawler.junk.learned_ids import volatile_ids
from crawler.listing import junk_rules, rules
from crawler.listing.rule import AnswerRule, Rule
from crawler.listing.verdicts import Verdicts
from crawler.text import sentence_case
from crawler.urls.robots import Robots
from storage import audits, queries
from storage.audits import AuditedEntry
from storage.records import Outcome, Page, Target


class Grade(IntEnum):
    """From best to worst."""

    RIGHT = 1
    NOT_CHECKED = 2
    NON_INDEXABLE = 3
    REDIRECTED = 4
    DEAD = 5

    @property
    def is_wrong(self) -> bool:
        return self > Grade.NOT_CHECKED

    @property
    def label(self) -> str:
        return "not indexable" if self is Grade.NON_INDEXABLE else self.name.lower().replace("_", " ")


class Judgement(NamedTuple):
    grade: Grade
    detail: str = ""
    instead: Target | None = None  # the URL that the entry should be, unless its redirects tell


def is_outdated(date: str | None, other: str | None) -> bool:
    """Whether the other date is a later day in every time zone."""
    if date is None or other is None or other <= date:
        return False
    return _moment(other) - _moment(date) >= DAY


def _moment(date: str) -> float:
    return to_seconds(date if "T" in date else f"{date}T12:00:00Z")


class EntryJudge:
    def __init__(self, verdicts: Verdicts) -> None:
        crawl = verdicts.crawl
        self.scope = verdicts.options.scope(crawl.site, volatile_ids(verdicts.db))
        self._verdicts = verdicts
        self._robots = Robots(crawl.robots)
        self._google_robots = None if crawl.google_robots is None else Robots(crawl.google_robots)

    def judge(self, entry: AuditedEntry) -> Judgement:
        if entry.id is None or entry.path is None:
            return Judgement(Grade.NOT_CHECKED, "It is on another site")
        path = self.scope.without_ids(entry.path)
        if entry.url != self._verdicts.root + path and entry.url != self.scope.site + path:
            return self._written_otherwise(entry.url, path)
        rule = self._verdicts.rule_against(entry.id)
        if rule is None and not entry.is_failing:
            return Judgement(Grade.RIGHT)
        if isinstance(rule, rules.ForbiddenByRobots):
            return self._forbidden(path)
        page = queries.page_by_id(self._verdicts.db, entry.id)
        was_read = not isinstance(rule, AnswerRule) or isinstance(rule, rules.Redirect | rules.NotHtml | rules.Failed)
        if rule and (page is None or not was_read):
            return Judgement(Grade.NOT_CHECKED, sentence_case(rule.sentence))
        return self._by_answer(page, rule) if page else Judgement(Grade.RIGHT)

    def _written_otherwise(self, url: str, path: str) -> Judgement:
        if not url.startswith((f"{self._verdicts.root}/", f"{self.scope.site}/")):
            fault = "another scheme or host name"
        elif "#" in url:
            fault = "a fragment, which search engines drop"
        else:
            fault = "a parameter that the page's URL does not have"
        instead = queries.id_of(self._verdicts.db, path) or self._verdicts.root + path
        return Judgement(Grade.REDIRECTED, f"It is written with {fault}", instead)

    def _forbidden(self, path: str) -> Judgement:
        if self._google_robots and self._google_robots.allows(path):
            return Judgement(Grade.NOT_CHECKED, "robots.txt forbids it to this crawler, but not to Googlebot")
        return Judgement(Grade.NON_INDEXABLE, f"robots.txt forbids it ({self._robots.rule_against(path)})")

    def _by_answer(self, page: Page, rule: Rule | None) -> Judgement:
        if page.was_turned_away:
            return Judgement(Grade.NOT_CHECKED, f"The site refused: {(page.failure or page.answer).detail}")
        if page.failure:
            return Judgement(Grade.DEAD, page.failure.detail or "No answer")
        if isinstance(rule, rules.Failed):
            return Judgement(Grade.DEAD, page.answer.detail or sentence_case(rule.sentence))
        if isinstance(rule, junk_rules.Soft404):
            return Judgement(Grade.DEAD, f"A soft 404: {rule.sentence}")
        if page.answer.outcome is Outcome.REDIRECT:
            return Judgement(Grade.REDIRECTED, page.answer.detail or "It redirects")
        if page.facts.noindex and not self._verdicts.options.ignore_noindex:
            return Judgement(Grade.NON_INDEXABLE, f"It is marked noindex: {page.facts.noindex}")
        if page.target and isinstance(rule, rules.Canonical | rules.UnwantedDocument):
            return Judgement(Grade.NON_INDEXABLE, sentence_case(rules.Canonical.sentence), page.target)
        return Judgement(Grade.RIGHT)


class Grades(EntryJudge):
    """The grades of all entries, kept in arrays."""

    def __init__(self, verdicts: Verdicts) -> None:
        super().__init__(verdicts)
        self.numbers = {grade: array("I") for grade in Grade}  # of the entries
        self.worst = bytearray(verdicts.size)  # by id, the worst grade of a URL's entries; 0 if it has none
        self.is_named = bytearray(verdicts.size)  # by id, whether an entry is this URL, or a duplicate of it
        for entry in audits.entries(verdicts.db):
            grade = self.judge(entry).grade
            self.numbers[grade].append(entry.number)
            path = entry.path and self.scope.without_ids(entry.path)  # a volatile id may have been learned since
            url_id = queries.id_of(verdicts.db, path) if path and path != entry.path else entry.id
            if url_id is not None:
                self.worst[url_id] = max(self.worst[url_id], grade)
                self.is_named[url_id] = True
                self.is_named[verdicts.aliases.original_of(url_id) or url_id] = True

    def with_grade(self, grade: Grade) -> Iterator[tuple[AuditedEntry, Judgement]]:
        return ((entry, self.judge(entry)) for entry in audits.numbered(self._verdicts.db, self.numbers[grade]))
