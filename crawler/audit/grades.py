"""An audit's grade for each entry of the sitemap, by the rules that decide what a crawl lists."""

from array import array
from collections import Counter, defaultdict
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

_LEAST_STAMPED = 3  # entries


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


_RIGHT = Judgement(Grade.RIGHT)


def is_outdated(date: str | None, other: str | None) -> bool:
    """Whether the other date is a later day in every time zone."""
    if date is None or other is None or other <= date:
        return False
    return _moment(other) - _moment(date) >= DAY


def _moment(date: str) -> float:
    return to_seconds(date if "T" in date else f"{date}T12:00:00Z")


class EntryJudge:
    def __init__(self, verdicts: Verdicts) -> None:
        self._db = verdicts.db
        crawl = verdicts.crawl
        self._options = verdicts.options
        self._verdicts = verdicts
        self._scope = verdicts.options.scope(crawl.site, volatile_ids(self._db))
        self._root = verdicts.root
        self._robots = Robots(crawl.robots)
        self._google_robots = None if crawl.google_robots is None else Robots(crawl.google_robots)

    def judge(self, entry: AuditedEntry) -> Judgement:
        if entry.id is None or entry.path is None:
            return Judgement(Grade.NOT_CHECKED, "It is on another site")
        path = self._scope.without_ids(entry.path)
        if entry.url != self._root + path and entry.url != self._scope.site + path:
            return self._written_otherwise(entry.url, path)
        rule = self._verdicts.rule_against(entry.id)
        if rule is None and not entry.is_failing:
            return _RIGHT
        if isinstance(rule, rules.ForbiddenByRobots):
            return self._forbidden(path)
        page = queries.page_by_id(self._db, entry.id)
        if rule and (page is None or _was_not_read(rule)):
            return Judgement(Grade.NOT_CHECKED, sentence_case(rule.sentence))
        return self._by_answer(page, rule) if page else _RIGHT

    def id_meant_by(self, entry: AuditedEntry) -> int | None:
        """A volatile id may have been learned since the entry was read."""
        path = entry.path and self._scope.without_ids(entry.path)
        return queries.id_of(self._db, path) if path and path != entry.path else entry.id

    def _written_otherwise(self, url: str, path: str) -> Judgement:
        if not url.startswith((f"{self._root}/", f"{self._scope.site}/")):
            fault = "another scheme or host name"
        elif "#" in url:
            fault = "a fragment, which search engines drop"
        else:
            fault = "a parameter that the page's URL does not have"
        instead = queries.id_of(self._db, path) or self._root + path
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
        if page.facts.noindex and not self._options.ignore_noindex:
            return Judgement(Grade.NON_INDEXABLE, f"It is marked noindex: {page.facts.noindex}")
        if page.target and isinstance(rule, rules.Canonical | rules.UnwantedDocument):
            return Judgement(Grade.NON_INDEXABLE, sentence_case(rules.Canonical.sentence), page.target)
        return _RIGHT


def _was_not_read(rule: Rule) -> bool:
    """Whether the rule says that the URL was not fetched, or not to its end."""
    return isinstance(rule, AnswerRule) and not isinstance(rule, rules.Redirect | rules.NotHtml | rules.Failed)


class Grades:
    """The grades of all entries, kept in arrays."""

    def __init__(self, verdicts: Verdicts) -> None:
        self._db = verdicts.db
        self._judge = EntryJudge(verdicts)
        self._by_number = bytearray(audits.last_entry_number(self._db) + 1)
        self._worst_by_id = bytearray(verdicts.size)
        self._is_named = bytearray(verdicts.size)
        self._outdated = array("I")
        self._usual_days = audits.usual_days(self._db)
        # Of the entries that give their file's usual day, by file:
        self._later_than_declared: dict[str, array[int]] = defaultdict(lambda: array("I"))
        self._borne_out: Counter[str] = Counter()
        for entry in audits.entries(self._db):
            self._add(entry, verdicts)

    def count(self, grade: Grade) -> int:
        return self._by_number.count(grade)

    def with_grade(self, grade: Grade) -> Iterator[tuple[AuditedEntry, Judgement]]:
        number = 0
        while (number := self._by_number.find(grade, number + 1)) > 0:
            entry = audits.entry(self._db, number)
            yield entry, self._judge.judge(entry)

    def outdated(self) -> Iterator[AuditedEntry]:
        return (audits.entry(self._db, number) for number in self._outdated)

    def stamped(self) -> Iterator[AuditedEntry]:
        """Those whose date is only when their file was made: most entries give it, and most of their pages do not."""
        for file, numbers in self._later_than_declared.items():
            if len(numbers) >= _LEAST_STAMPED and len(numbers) > self._borne_out[file]:
                yield from (audits.entry(self._db, number) for number in numbers)

    def worst_for(self, url_id: int) -> Grade | None:
        grade = self._worst_by_id[url_id]
        return Grade(grade) if grade else None

    def names(self, url_id: int) -> bool:
        """Whether an entry is this URL, in whatever spelling, or a duplicate of it."""
        return bool(self._is_named[url_id])

    def _add(self, entry: AuditedEntry, verdicts: Verdicts) -> None:
        grade = self._judge.judge(entry).grade
        self._by_number[entry.number] = grade
        url_id = self._judge.id_meant_by(entry)
        if url_id is None:
            return
        self._worst_by_id[url_id] = max(self._worst_by_id[url_id], grade)
        self._is_named[url_id] = True
        self._is_named[verdicts.aliases.original_of(url_id) or url_id] = True
        if grade is Grade.RIGHT:
            self._compare_dates(entry)

    def _compare_dates(self, entry: AuditedEntry) -> None:
        if entry.lastmod is None or entry.declared_date is None:
            return
        if is_outdated(entry.lastmod, entry.declared_date):
            self._outdated.append(entry.number)
        elif entry.lastmod[:10] == self._usual_days.get(entry.file):
            if is_outdated(entry.declared_date, entry.lastmod):
                self._later_than_declared[entry.file].append(entry.number)
            else:
                self._borne_out[entry.file] += 1
