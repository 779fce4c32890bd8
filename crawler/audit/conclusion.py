"""How an audit ends: with a score and its findings, where a crawl would publish."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from crawler.audit.findings import summaries
from crawler.audit.grades import Grade
from crawler.audit.kinds import FindingKind
from crawler.audit.site import JudgedCrawl
from crawler.config.options import Options
from crawler.events import Observer
from crawler.listing.alternates import SiteState
from crawler.listing.warnings import start_page_warnings
from crawler.sitemaps.problems import Severity
from crawler.text import plural
from storage import audits
from storage.state import State

_EXAMPLES = 3


@dataclass(frozen=True)
class Score:
    """How the audited sitemap did."""

    files: list[str]
    entries: dict[Grade, int]
    total: int
    right: int
    wrong: int
    not_checked: int
    missing: int | None  # None if no link was followed
    unfetched: int
    has_unread_file: bool

    @property
    def sentence(self) -> str:
        if not self.total:
            return "The sitemap has no usable entry." if self.files else "No sitemap could be read."
        return f"{self._of_entries} {self._of_missing}".strip()

    @property
    def _of_missing(self) -> str:
        if self.missing is None:
            return ""
        found = f"{plural(self.missing, 'page')} {_be(self.missing)} missing" if self.missing else "No page is missing"
        if self.missing and self.has_unread_file:
            found += ", or in a file that could not be read"
        if self.unfetched:
            found += f", of those that were fetched; {plural(self.unfetched, 'URL')} {_be(self.unfetched)} left"
        return f"{found}."

    @property
    def _of_entries(self) -> str:
        entries = f"{self.total:,} {'entry' if self.total == 1 else 'entries'}"
        unchecked = f" {self.not_checked:,} could not be checked." if self.not_checked else ""
        if self.wrong:
            return f"{self.wrong:,} of {entries} {_be(self.wrong)} wrong.{unchecked}"
        return f"{self.right:,} of {entries} {_be(self.right)} right.{unchecked}"


def _be(count: int) -> str:
    return "is" if count == 1 else "are"


def score_of(site: JudgedCrawl) -> Score:
    counts = {grade: site.grades.count(grade) for grade in Grade}
    return Score(
        files=audits.files(site.db),
        entries=counts,
        total=sum(counts.values()),
        right=counts[Grade.RIGHT],
        wrong=sum(count for grade, count in counts.items() if grade.is_wrong),
        not_checked=counts[Grade.NOT_CHECKED],
        missing=None if site.options.entries_only else sum(1 for _ in site.missing_ids()),
        unfetched=site.unfetched,
        has_unread_file=site.crawl.has_unread_sitemap,
    )


class Example(NamedTuple):
    url: str
    detail: str
    related: str | None


class Found(NamedTuple):
    kind: FindingKind
    total: int
    examples: list[Example]


@dataclass(frozen=True)
class Audit:
    sitemap: Score
    found: list[Found]
    unchecked_alternates: Counter[str]  # by host

    def count(self, severity: Severity) -> int:
        return sum(found.total for found in self.found if found.kind.severity is severity)

    @property
    def exit_code(self) -> int:
        return 1 if self.count(Severity.ERROR) else 0

    @property
    def message(self) -> str:
        return f"{plural(self.count(Severity.ERROR), 'error')}, {plural(self.count(Severity.WARNING), 'warning')}."


def conclude_audit(state: State, options: Options, sites: Sequence[SiteState], observer: Observer) -> Audit:
    observer.finalizing("Judging", 0, 1)
    site = JudgedCrawl(state.db, state.crawl, options, sites)
    state.note_counts(site.verdicts.listed, site.graph.most_inbound)
    if not options.entries_only:
        for warning in start_page_warnings(site.verdicts):
            observer.warn(warning)
    for entry, judgement in islice(site.grades.with_grade(Grade.NOT_CHECKED), 1):
        observer.warn(f"Some entries could not be checked, such as {entry.url}. {judgement.detail}.")
    return Audit(score_of(site), _found(site), site.unchecked_alternates)


def _found(site: JudgedCrawl) -> list[Found]:
    found = []
    for kind, total, most_linked, _ in summaries(site, _EXAMPLES):
        examples = [
            Example(site.url_of(one.url), one.detail, site.url_of(one.related[-1]) if one.related else None)
            for one in most_linked
        ]
        if total:
            found.append(Found(kind, total, examples))
    return found
