"""The shape of a site as bar charts, and its latest runs as column charts."""

import time
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from itertools import islice
from typing import NamedTuple

from crawler.audit.site import JudgedCrawl
from crawler.dates import DAY
from crawler.errors import CrawlPaused, PublishRefused
from crawler.listing import rules
from crawler.text import plural, sentence_case
from storage import queries, runs
from storage.database import Database

TOP = 10

_LEAST_IN_A_TIE = 3
_NEARLY_AS_MANY = 0.98  # a menu's pages differ by the few pages that lack it
_MILLIS = (50, 100, 250, 500, 1000, 2500)
_SPEEDS = ("under 50 ms", "50 to 100 ms", "100 to 250 ms", "250 to 500 ms", "0.5 to 1 s", "1 to 2.5 s", "over 2.5 s")
_DAYS = (1, 3, 7, 14, 30, 90)
_AGES = ("under a day", "1 to 3 days", "3 to 7 days", "1 to 2 weeks", "2 to 4 weeks", "1 to 3 months", "over 3 months")

MAX_RUNS = 60


class Tone(StrEnum):
    """A bar's class in the template."""

    USUAL = "usual"
    GOOD = "good"
    BAD = "bad"
    WARN = "warn"
    PLAIN = "plain"


@dataclass(frozen=True)
class Bar:
    label: str | int  # words, or the id of a URL to link to
    value: int
    tone: Tone = Tone.USUAL
    note: str = ""


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    bars: list[Bar]


class Tie(NamedTuple):
    first: int
    links: int
    others: int  # pages with as many


def charts_of(site: JudgedCrawl) -> Iterator[Chart]:
    pages = "Indexable pages" if site.crawl.is_audit else "Listed pages"
    yield Chart("Outcomes", f"Every URL that the {site.crawl.noun} met", _outcomes(site))
    if not site.options.entries_only:
        yield Chart("Click depth", f"{pages} by the fewest clicks from the start page", _depths(site))
        yield Chart("Most linked pages", "Distinct pages that link to each", _most_linked(site))
    if not site.crawl.is_audit:
        yield Chart("Priority", f"{pages} by priority, which follows inbound links", _priorities(site))
    if site.crawl.is_partial:
        yield Chart("Last checked", f"{pages} by the age of their last check", _ages(site))
    yield Chart("Response time", "Fetched URLs by the time to their last byte", _speeds(site))


def _outcomes(site: JudgedCrawl) -> list[Bar]:
    counts: Counter[tuple[str, Tone]] = Counter()
    for rule, count in site.verdicts.count_by_rule().items():
        counts[sentence_case(rule.label), Tone.BAD if isinstance(rule, rules.Failed) else Tone.PLAIN] += count
    listed = Bar("Indexable" if site.crawl.is_audit else "Listed", site.verdicts.listed, Tone.GOOD)
    return [listed, *(Bar(label, count, tone) for (label, tone), count in counts.most_common())]


def _depths(site: JudgedCrawl) -> list[Bar]:
    counts = Counter(min(site.graph.clicks.depth(url_id) or 0, TOP + 1) for url_id in site.verdicts.listed_ids())
    unreached = counts.pop(0, 0)
    bars = [Bar(_clicks(depth - 1), count) for depth, count in sorted(counts.items())]
    return [*bars, Bar("No path", unreached, Tone.WARN)] if unreached else bars


def _clicks(clicks: int) -> str:
    if clicks == TOP:
        return f"{TOP} or more"
    return plural(clicks, "click") if clicks else "Start page"


def _priorities(site: JudgedCrawl) -> list[Bar]:
    counts = Counter(map(site.graph.priority, site.verdicts.listed_ids()))
    return [Bar(str(priority), count) for priority, count in sorted(counts.items(), reverse=True)]


def _speeds(site: JudgedCrawl) -> list[Bar]:
    times = queries.response_times(site.db, site.crawl.last_finished_walk)
    counts = Counter(bisect_right(_MILLIS, millis) for millis in times)
    return [Bar(label, counts[number]) for number, label in enumerate(_SPEEDS)]


def _ages(site: JudgedCrawl) -> list[Bar]:
    now = time.time()
    ages = ((now - at) / DAY for url_id, at in queries.check_times(site.db) if site.verdicts.is_listed(url_id))
    counts = Counter(bisect_right(_DAYS, days) for days in ages)
    bars = [Bar(label, counts[number]) for number, label in enumerate(_AGES)]
    never = site.verdicts.listed - counts.total()
    return [*bars, Bar("not yet", never, Tone.WARN)] if never else bars


def _most_linked(site: JudgedCrawl) -> list[Bar]:
    links_by_id = ((url_id, site.graph.inbound[url_id]) for url_id in site.verdicts.listed_ids())
    return [
        Bar(first, links, note=f"and {others:,} more" if others else "")
        for first, links, others in islice(most_linked(links_by_id), TOP)
    ]


def most_linked(links_by_id: Iterable[tuple[int, int]]) -> Iterator[Tie]:
    """Most first. Pages that all but tie, as those of a menu do, take one place."""
    pages: Counter[int] = Counter()
    examples: dict[int, list[int]] = defaultdict(list)
    for url_id, links in links_by_id:
        pages[links] += 1
        if pages[links] < _LEAST_IN_A_TIE:
            examples[links].append(url_id)
    levels = sorted(filter(None, pages), reverse=True)
    while levels:
        tied = [links for links in levels if links >= _NEARLY_AS_MANY * levels[0]]
        total = sum(pages[links] for links in tied)
        if total >= _LEAST_IN_A_TIE:
            yield Tie(examples[tied[0]][0], tied[0], total - 1)
        else:
            yield from (Tie(url_id, links, 0) for links in tied for url_id in examples[links])
        del levels[: len(tied)]


class Ending(NamedTuple):
    label: str
    tone: Tone


_FAILED = Ending("failed or stopped", Tone.PLAIN)
_ENDINGS = {
    0: Ending("published", Tone.GOOD),
    CrawlPaused.exit_code: Ending("paused", Tone.WARN),
    PublishRefused.exit_code: Ending("refused by the guard", Tone.BAD),
}


@dataclass(frozen=True)
class RunHistory:
    """Each list has an item for each run, oldest first."""

    times: list[str]
    endings: list[Ending]
    series: dict[str, list[int | None]]  # by title
    tally: Counter[Ending]


def history_of(db: Database) -> RunHistory | None:
    """None until there is something to compare."""
    latest = runs.latest_counts(db, MAX_RUNS)
    if len(latest) < 2:
        return None
    series: dict[str, list[int | None]] = {
        "Pages listed": [run.listed for run in latest],
        "Changes to the sitemap": [run.changed for run in latest],
        "URLs that failed": [run.failed for run in latest],
        "Requests": [run.requests for run in latest],
        "Refused requests": [run.refused_requests for run in latest],
    }
    endings = [_FAILED if run.exit is None else _ENDINGS.get(run.exit, _FAILED) for run in latest]
    return RunHistory([run.started_at for run in latest], endings, series, Counter(endings))
