"""How an audit ends: with a score and its findings, where a crawl would publish."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

from crawler.audit.findings import FindingGroup, summaries
from crawler.audit.grades import Grade
from crawler.audit.kinds import FindingKind
from crawler.audit.site import JudgedCrawl
from crawler.config.options import Options
from crawler.events import Observer
from crawler.listing.alternates import SiteState
from crawler.listing.warnings import start_page_warnings
from crawler.sitemaps.problems import Severity
from crawler.text import plural
from crawler.urls.forms import Form
from storage import audits
from storage.state import State

_EXAMPLES = 5


class Score:
    """How the audited sitemap did."""

    def __init__(self, site: JudgedCrawl) -> None:
        self.files = audits.files(site.db)
        self.entries = {grade: len(numbers) for grade, numbers in site.grades.numbers.items()}
        self.total = sum(self.entries.values())
        self.right = self.entries[Grade.RIGHT]
        self.not_checked = self.entries[Grade.NOT_CHECKED]
        self.wrong = self.total - self.right - self.not_checked
        self.missing = None if site.options.entries_only else sum(1 for _ in site.missing_ids())
        self.later_pages = len(site.later_pages)  # of lists, which have no entry and need none
        self.sentence = " ".join(self._sentences(site))

    @property
    def aside(self) -> str:
        if self.later_pages == 1:
            return "1 later page of a list has no entry, and needs none."
        return f"{self.later_pages:,} later pages of lists have no entry, and need none." if self.later_pages else ""

    def _sentences(self, site: JudgedCrawl) -> Iterator[str]:
        if not self.total:
            yield "The sitemap has no usable entry." if self.files else "No sitemap could be read."
            return
        count, word = (self.wrong, "wrong") if self.wrong else (self.right, "right")
        yield f"{count:,} of {self.total:,} {'entry' if self.total == 1 else 'entries'} {_be(count)} {word}."
        if self.not_checked:
            yield f"{self.not_checked:,} could not be checked."
        if self.missing is None:
            return
        found = f"{plural(self.missing, 'page')} {_be(self.missing)} missing" if self.missing else "No page is missing"
        if self.missing and site.crawl.has_unread_sitemap:
            found += ", or in a file that could not be read"
        if site.unfetched:
            found += f", of those that were fetched; {plural(site.unfetched, 'URL')} {_be(site.unfetched)} left"
        yield f"{found}."


def _be(count: int) -> str:
    return "is" if count == 1 else "are"


class Example(NamedTuple):
    line: str
    form: Form | None  # if it stands for a group
    stands_for: int


class Found(NamedTuple):
    kind: FindingKind
    total: int
    examples: list[Example]


class Audit(NamedTuple):
    sitemap: Score
    found: list[Found]
    unchecked_alternates: Counter[str]  # by host
    exit_code: int
    message: str


def conclude_audit(state: State, options: Options, sites: Sequence[SiteState], observer: Observer) -> Audit:
    observer.finalizing("Judging", 0, 1)
    site = JudgedCrawl(state.db, state.crawl, options, sites)
    state.note_counts(site.verdicts.listed, site.graph.most_inbound)
    if not options.entries_only:
        for warning in start_page_warnings(site.verdicts):
            observer.warn(warning)
    for entry, judgement in islice(site.grades.with_grade(Grade.NOT_CHECKED), 1):
        observer.warn(f"Some entries could not be checked, such as {entry.url}. {judgement.detail}.")
    found = []
    counts: Counter[Severity] = Counter()
    for summary in summaries(site, _EXAMPLES):
        if summary.total:
            counts[summary.kind.severity] += summary.total
            found.append(Found(summary.kind, summary.total, list(islice(_examples(site, summary.groups), _EXAMPLES))))
    message = f"{plural(counts[Severity.ERROR], 'error')}, {plural(counts[Severity.WARNING], 'warning')}."
    return Audit(Score(site), found, site.hreflang.unchecked, 1 if counts[Severity.ERROR] else 0, message)


def _examples(site: JudgedCrawl, groups: list[FindingGroup]) -> Iterator[Example]:
    for group in groups:
        for *_, found in group.rows[:1] if group.form else group.rows:
            leads_to = f" -> {site.url_of(found.related[-1])}" if found.related else ""
            line = f"{site.url_of(found.url)}  {found.detail}{leads_to}"
            yield Example(line, group.form, group.total if group.form else 1)
