"""The shape of a site, as bar charts."""

import heapq
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass

from crawler.listing.priority import Ranking
from crawler.listing.verdicts import Verdicts
from crawler.reasons import FAILURES, Reason
from storage import queries
from storage.database import Database

_TOP = 10
_MILLIS = (50, 100, 250, 500, 1000, 2500)
_SPEEDS = ("under 50 ms", "50 to 100 ms", "100 to 250 ms", "250 to 500 ms", "0.5 to 1 s", "1 to 2.5 s", "over 2.5 s")


@dataclass(frozen=True)
class Bar:
    label: str
    value: int
    tone: str = ""  # good, bad or plain


@dataclass(frozen=True)
class Chart:
    title: str
    caption: str
    bars: list[Bar]
    labels_are_paths: bool = False


def charts_of(db: Database, verdicts: Verdicts, ranking: Ranking) -> list[Chart]:
    depths: Counter[int] = Counter()
    priorities: Counter[float] = Counter()
    speeds: Counter[int] = Counter()
    sections: Counter[str] = Counter()
    shared = _shared_folder(db, verdicts)
    for url_id, path, depth, millis in queries.timings(db):
        if verdicts.reason(url_id) != Reason.UNLINKED:
            speeds[bisect_right(_MILLIS, millis)] += 1
        if verdicts.is_listed(url_id):
            depths[min(depth or 1, _TOP)] += 1
            priorities[ranking.priority(url_id)] += 1
            sections[path[: path.partition("?")[0].find("/", len(shared)) + 1] or shared] += 1
            if len(sections) > 100_000:  # a folder a page: only the largest can matter
                sections = Counter(dict(sections.most_common(1000)))
    left_out = Counter(verdicts.left_out()).most_common()
    outcomes = [
        Bar("listed", verdicts.listed, "good"),
        *(Bar(name, count, "bad" if name in FAILURES else "plain") for name, count in left_out),
    ]
    most_linked = heapq.nlargest(_TOP, verdicts.with_reason(None), key=ranking.inbound.__getitem__)
    return [
        Chart("Outcomes", "Every URL that the crawl met", outcomes),
        Chart(
            "Depth",
            "Listed pages by level; the start page is level 1",
            [Bar(f"level {depth}{'+' * (depth == _TOP)}", depths[depth]) for depth in sorted(depths)],
        ),
        Chart(
            "Priority",
            "Listed pages by priority, which follows inbound links",
            [Bar(str(value), priorities[value]) for value in sorted(priorities, reverse=True)],
        ),
        Chart(
            "Response time",
            "Fetched URLs by the time to their last byte",
            [Bar(label, speeds[at]) for at, label in enumerate(_SPEEDS)],
        ),
        Chart(
            "Largest sections",
            "Listed pages by folder",
            [Bar(*section) for section in sections.most_common(_TOP)],
            True,
        ),
        Chart(
            "Most linked pages",
            "Distinct pages that link to each",
            [Bar(queries.url_by_id(db, url_id).path, ranking.inbound[url_id]) for url_id in most_linked],
            True,
        ),
    ]


def _shared_folder(db: Database, verdicts: Verdicts) -> str:
    """The deepest folder that holds every listed page."""
    paths = (path for url_id, path, _, _ in queries.timings(db) if verdicts.is_listed(url_id))
    shared = next(paths, "/").partition("?")[0]
    shared = shared[: shared.rindex("/") + 1]
    for path in paths:
        while not path.startswith(shared):
            shared = shared[: shared.rindex("/", 0, -1) + 1]
        if shared == "/":
            break
    return shared
