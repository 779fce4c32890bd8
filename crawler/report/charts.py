"""The shape of a site, as bar charts."""

import heapq
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from enum import StrEnum

from crawler.listing import rules
from crawler.report.findings import JudgedCrawl
from crawler.report.tables import Link, link_to, link_to_path
from crawler.urls.normalise import folder_of
from storage import queries

_TOP = 10
_MILLIS = (50, 100, 250, 500, 1000, 2500)
_SPEEDS = ("under 50 ms", "50 to 100 ms", "100 to 250 ms", "250 to 500 ms", "0.5 to 1 s", "1 to 2.5 s", "over 2.5 s")


class Tone(StrEnum):
    """A bar's class in the template."""

    USUAL = ""
    GOOD = "good"
    BAD = "bad"
    PLAIN = "plain"


@dataclass(frozen=True)
class Bar:
    label: str | Link
    value: int
    tone: Tone = Tone.USUAL


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    bars: list[Bar]


@dataclass
class _Counts:
    depths: Counter[int] = field(default_factory=Counter)
    priorities: Counter[float] = field(default_factory=Counter)
    speeds: Counter[int] = field(default_factory=Counter)
    sections: Counter[str] = field(default_factory=Counter)


def charts_of(site: JudgedCrawl) -> list[Chart]:
    counts = _count(site)
    depths = [Bar(_level(depth), count) for depth, count in sorted(counts.depths.items())]
    priorities = [Bar(str(priority), count) for priority, count in sorted(counts.priorities.items(), reverse=True)]
    speeds = [Bar(label, counts.speeds[number]) for number, label in enumerate(_SPEEDS)]
    sections = [Bar(link_to_path(site, folder), count) for folder, count in counts.sections.most_common(_TOP)]
    return [
        Chart("Outcomes", "Every URL that the crawl met", _outcomes(site)),
        Chart("Depth", "Listed pages by level; the start page is level 1", depths),
        Chart("Priority", "Listed pages by priority, which follows inbound links", priorities),
        Chart("Response time", "Fetched URLs by the time to their last byte", speeds),
        Chart("Largest sections", "Listed pages by folder", sections),
        Chart("Most linked pages", "Distinct pages that link to each", _most_linked(site)),
    ]


def _level(depth: int) -> str:
    return f"level {depth}+" if depth == _TOP else f"level {depth}"


def _outcomes(site: JudgedCrawl) -> list[Bar]:
    failures = {rule.reason for rule in rules.RULES if issubclass(rule, rules.Failed)}
    bars = [Bar("listed", site.verdicts.listed, Tone.GOOD)]
    for reason, count in site.verdicts.count_by_reason().most_common():
        bars.append(Bar(reason, count, Tone.BAD if reason in failures else Tone.PLAIN))
    return bars


def _most_linked(site: JudgedCrawl) -> list[Bar]:
    inbound = site.ranking.inbound
    top = heapq.nlargest(_TOP, site.verdicts.listed_ids(), key=inbound.__getitem__)
    return [Bar(link_to(site, url_id), inbound[url_id]) for url_id in top]


def _count(site: JudgedCrawl) -> _Counts:
    verdicts = site.verdicts
    root = shared_folder(url.path for url in queries.timings(site.db) if verdicts.is_listed(url.id))
    counts = _Counts()
    for url in queries.timings(site.db):
        if verdicts.reason(url.id) != rules.Unlinked.reason:
            counts.speeds[bisect_right(_MILLIS, url.millis)] += 1
        if verdicts.is_listed(url.id):
            counts.depths[min(url.depth or 1, _TOP)] += 1
            counts.priorities[site.ranking.priority(url.id)] += 1
            counts.sections[section_of(url.path, root)] += 1
        if len(counts.sections) > 100_000:  # a folder a page: only the largest can matter
            counts.sections = Counter(dict(counts.sections.most_common(1000)))
    return counts


def shared_folder(paths: Iterable[str]) -> str:
    """The deepest folder that holds them all."""
    shared = None
    for path in paths:
        shared = shared or folder_of(path)
        while not path.startswith(shared):
            shared = folder_of(shared.removesuffix("/"))
        if shared == "/":
            break
    return shared or "/"


def section_of(path: str, root: str) -> str:
    """The folder just below `root` that holds the path, or `root` itself."""
    name, slash, _ = path.partition("?")[0].removeprefix(root).partition("/")
    return f"{root}{name}/" if slash else root
