"""The report's charts: the shape of a site, how much of each section the sitemap covers, and the latest runs."""

import time
from array import array
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from crawler.audit.grades import Grade
from crawler.audit.site import JudgedCrawl
from crawler.config.sections import SectionPatterns
from crawler.dates import DAY
from crawler.errors import CrawlPaused, PublishRefused
from crawler.listing import rules
from crawler.text import plural, sentence_case
from crawler.urls.forms import section_of, shared_folder
from storage import queries, runs
from storage.database import Database

TOP = 10
MAX_RUNS = 60

_MAX_GROUPS = 100_000
_REST = "All others"
_LEAST_IN_A_TIE = 3
_NEARLY_AS_MANY = 0.98  # a menu's pages differ by the few pages that lack it
_MILLIS = (50, 100, 250, 500, 1000, 2500)
_SPEEDS = ("under 50 ms", "50 to 100 ms", "100 to 250 ms", "250 to 500 ms", "0.5 to 1 s", "1 to 2.5 s", "over 2.5 s")
_DAYS = (1, 3, 7, 14, 30, 90)
_AGES = ("under a day", "1 to 3 days", "3 to 7 days", "1 to 2 weeks", "2 to 4 weeks", "1 to 3 months", "over 3 months")


class Tone(StrEnum):
    """A bar's class in the template."""

    USUAL = "usual"
    GOOD = "good"
    BAD = "bad"
    WARN = "warn"
    PLAIN = "plain"


class Bar(NamedTuple):
    label: str | int  # words, or the id of a URL to link to
    value: int
    tone: Tone = Tone.USUAL
    note: str = ""


class Chart(NamedTuple):
    title: str
    caption: str
    bars: list[Bar]


def charts_of(site: JudgedCrawl) -> Iterator[Chart]:
    pages = "Indexable pages" if site.crawl.is_audit else "Listed pages"
    yield Chart("Outcomes", f"Every URL that the {site.crawl.noun} met", _outcomes(site))
    if not site.options.entries_only:
        yield Chart("Click depth", f"{pages} by the fewest clicks from the start page", _depths(site))
        links_by_id = ((url_id, site.graph.inbound[url_id]) for url_id in site.verdicts.listed_ids())
        yield Chart("Most linked pages", "Distinct pages that link to each", most_linked(links_by_id))
    if not site.crawl.is_audit:
        priorities = Counter(map(site.graph.priority, site.verdicts.listed_ids()))
        bars = [Bar(str(priority), count) for priority, count in sorted(priorities.items(), reverse=True)]
        yield Chart("Priority", f"{pages} by priority, which follows inbound links", bars)
    if site.crawl.is_partial:
        yield Chart("Last checked", f"{pages} by the age of their last check", _ages(site))
    times = queries.response_times(site.db, site.crawl.last_finished_walk)
    yield Chart("Response time", "Fetched URLs by the time to their last byte", _histogram(times, _MILLIS, _SPEEDS))


def _outcomes(site: JudgedCrawl) -> list[Bar]:
    counts: Counter[tuple[str, Tone]] = Counter()
    for rule, count in site.verdicts.count_by_rule().items():
        counts[sentence_case(rule.label), Tone.BAD if isinstance(rule, rules.Failed) else Tone.PLAIN] += count
    listed = Bar("Indexable" if site.crawl.is_audit else "Listed", site.verdicts.listed, Tone.GOOD)
    return [listed, *(Bar(label, count, tone) for (label, tone), count in counts.most_common())]


def _depths(site: JudgedCrawl) -> list[Bar]:
    counts = Counter(min(site.graph.clicks.depth(url_id) or 0, TOP + 1) for url_id in site.verdicts.listed_ids())
    unreached = counts.pop(0, 0)
    labels = {1: "Start page", TOP + 1: f"{TOP} or more"}
    bars = [Bar(labels.get(depth) or plural(depth - 1, "click"), count) for depth, count in sorted(counts.items())]
    return [*bars, Bar("No path", unreached, Tone.WARN)] if unreached else bars


def _ages(site: JudgedCrawl) -> list[Bar]:
    now = time.time()
    ages = ((now - at) / DAY for url_id, at in queries.check_times(site.db) if site.verdicts.is_listed(url_id))
    bars = _histogram(ages, _DAYS, _AGES)
    never = site.verdicts.listed - sum(bar.value for bar in bars)
    return [*bars, Bar("not yet", never, Tone.WARN)] if never else bars


def _histogram(values: Iterable[float], bounds: Sequence[int], labels: Sequence[str]) -> list[Bar]:
    counts = Counter(bisect_right(bounds, value) for value in values)
    return [Bar(label, counts[number]) for number, label in enumerate(labels)]


def most_linked(links_by_id: Iterable[tuple[int, int]]) -> list[Bar]:
    """Most first. Pages that all but tie, as those of a menu do, take one bar."""
    pages: dict[int, array[int]] = defaultdict(lambda: array("I"))  # by how many links they have
    for url_id, links in links_by_id:
        pages[links].append(url_id)
    levels = sorted(filter(None, pages), reverse=True)
    bars: list[Bar] = []
    while levels and len(bars) < TOP:
        tied = [links for links in levels if links >= _NEARLY_AS_MANY * levels[0]]
        total = sum(len(pages[links]) for links in tied)
        if total >= _LEAST_IN_A_TIE:
            bars.append(Bar(pages[tied[0]][0], tied[0], note=f"and {total - 1:,} more"))
        else:
            bars += [Bar(url_id, links) for links in tied for url_id in pages[links]]
        del levels[: len(tied)]
    return bars[:TOP]


_OF_A_CRAWL = {Tone.GOOD: "listed", Tone.BAD: "failed", Tone.PLAIN: "left out"}
_OF_AN_AUDIT = {Tone.GOOD: "right", Tone.BAD: "wrong", Tone.WARN: "missing", Tone.PLAIN: "not checked"}
_TONE_OF_A_GRADE: dict[int, Tone] = {Grade.RIGHT: Tone.GOOD, Grade.NOT_CHECKED: Tone.PLAIN}


@dataclass
class Coverage:
    title: str
    caption: str
    legend: dict[Tone, str]
    shares: dict[str, Counter[Tone]] = field(default_factory=lambda: defaultdict(Counter))  # by section or language

    def add(self, name: str, tone: Tone) -> None:
        self.shares[name][tone] += 1
        if len(self.shares) > _MAX_GROUPS:  # a folder a page: only the largest can matter
            self.keep_largest(1000)

    def keep_largest(self, limit: int) -> None:
        """The largest groups come first, and then all the others as one."""
        rest = self.shares.pop(_REST, Counter())
        sizes = {name: (counts.total() - counts[Tone.PLAIN], counts.total()) for name, counts in self.shares.items()}
        for place, name in enumerate(sorted(sizes, key=sizes.__getitem__, reverse=True)):
            counts = self.shares.pop(name)
            # Among many groups, a lone page whose URL happens to end in a slash is not worth a row.
            if len(sizes) <= limit or (place < limit and counts.total() > 1):
                self.shares[name] = counts
            else:
                rest.update(counts)
        if rest:
            self.shares[_REST] = rest


def coverage_of(site: JudgedCrawl) -> list[Coverage]:
    legend = _OF_AN_AUDIT if site.crawl.is_audit else _OF_A_CRAWL
    caption = "URLs by the sitemap's sections" if site.options.section else "URLs by folder"
    sections = Coverage("Coverage by section", caption, legend)
    languages = Coverage("Coverage by language", "Pages by the language they state", legend)
    section_for = _sectioning(site)
    for url_id, path, language in queries.overviews(site.db):
        if tone := _tone_of(site, url_id):
            sections.add(section_for(path), tone)
            if language:
                languages.add(language, tone)
    sections.keep_largest(TOP)
    languages.keep_largest(TOP)
    return [sections, languages] if len(languages.shares) > 1 else [sections]


def _tone_of(site: JudgedCrawl, url_id: int) -> Tone | None:
    if site.crawl.is_audit:
        if grade := site.grades.worst[url_id]:
            return _TONE_OF_A_GRADE.get(grade, Tone.BAD)
        return Tone.WARN if site.is_missing(url_id) else None
    rule = site.verdicts.rule_against(url_id)
    if isinstance(rule, rules.Failed):
        return Tone.BAD
    if isinstance(rule, rules.Unlinked):
        return None
    return Tone.PLAIN if rule else Tone.GOOD


def _sectioning(site: JudgedCrawl) -> Callable[[str], str]:
    """From a path to the name of its section."""
    if site.options.section:
        patterns = SectionPatterns(site.options.section)
        return lambda path: patterns.first_match(site.root + path) or _REST
    root = shared_folder(url.path for url in queries.answered_urls(site.db) if site.verdicts.is_listed(url.id))
    return lambda path: section_of(path, root if path.startswith(root) else "/")


class Ending(NamedTuple):
    label: str
    tone: Tone


_ENDINGS: dict[int | None, Ending] = {
    0: Ending("published", Tone.GOOD),
    CrawlPaused.exit_code: Ending("paused", Tone.WARN),
    PublishRefused.exit_code: Ending("refused by the guard", Tone.BAD),
}


class RunHistory:
    """Each list has an item for each of the latest runs, oldest first."""

    def __init__(self, db: Database) -> None:
        latest = runs.latest_counts(db, MAX_RUNS)
        self.times = [run.started_at for run in latest]
        self.endings = [_ENDINGS.get(run.exit, Ending("failed or stopped", Tone.PLAIN)) for run in latest]
        self.tally = Counter(self.endings)
        self.series = {
            "Pages listed": [run.listed for run in latest],
            "Changes to the sitemap": [run.changed for run in latest],
            "URLs that failed": [run.failed for run in latest],
            "Requests": [run.requests for run in latest],
            "Refused requests": [run.refused_requests for run in latest],
        }
