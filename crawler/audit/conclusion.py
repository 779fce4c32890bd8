"""How an audit ends: with a score and its findings, where a crawl would publish."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import NamedTuple

from crawler.audit.grades import Grade
from crawler.audit.groups import KindSummary, summaries
from crawler.audit.kinds import Finding, FindingKind
from crawler.audit.site import JudgedCrawl
from crawler.config.options import Options
from crawler.events import Observer
from crawler.listing.alternates import SiteState
from crawler.listing.warnings import start_page_warnings
from crawler.sitemaps.problems import Severity
from crawler.text import plural
from storage import audits
from storage.state import State

_EXAMPLES = 5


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
    later_pages: int  # of lists, which have no entry and need none
    unfetched: int
    has_unread_file: bool

    @property
    def sentence(self) -> str:
        if not self.total:
            return "The sitemap has no usable entry." if self.files else "No sitemap could be read."
        return f"{self._of_entries} {self._of_missing}".strip()

    @property
    def aside(self) -> str:
        if not self.later_pages:
            return ""
        if self.later_pages == 1:
            return "1 later page of a list has no entry, and needs none."
        return f"{self.later_pages:,} later pages of lists have no entry, and need none."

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
        later_pages=len(site.later_pages),
        unfetched=site.unfetched,
        has_unread_file=site.crawl.has_unread_sitemap,
    )


class Example(NamedTuple):
    url: str
    detail: str
    related: str | None
    form: str | None = None  # if it stands for a group
    stands_for: int = 1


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
    found = [_found(site, summary) for summary in summaries(site, _EXAMPLES) if summary.total]
    return Audit(score_of(site), found, site.unchecked_alternates)


def _found(site: JudgedCrawl, summary: KindSummary) -> Found:
    def example(found: Finding) -> Example:
        return Example(site.url_of(found.url), found.detail, site.url_of(found.related[-1]) if found.related else None)

    examples = []
    for group in summary.groups:
        if group.form:
            examples.append(example(group.rows[0].finding)._replace(form=group.form, stands_for=group.total))
        else:
            examples += [example(row.finding) for row in group.rows]
    return Found(summary.kind, summary.total, examples[:_EXAMPLES])
