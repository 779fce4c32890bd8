"""Compares a page with its snapshot, and asks for it again to see whether what changed differs on every request."""

import json
import math
import time
from collections import Counter, defaultdict
from collections.abc import Callable

from crawler.config.options import Options
from crawler.content.passages import PASSAGES_VERSION, Passages
from crawler.fetch.dispatcher import Steps
from crawler.fetch.visit import Visit
from crawler.lastmod.comparison import MANY_PAGES, Comparison, Context, compare
from crawler.parse.page import ParsedPage
from crawler.urls.forms import section_of
from storage.lastmod import Differences, Snapshot
from storage.packing import checksum, unpack_ids
from storage.records import Outcome, Page

_MAX_EXTRA_REQUESTS = 3
_STEADY_LISTS = 2
_MAX_COUNTED = 100_000
_NO_DIFFERENCES = Differences()


def reading_rules(options: Options) -> int:
    return checksum(json.dumps([PASSAGES_VERSION, options.render, sorted(set(options.ignore_content))]).encode())


def _is_another_page(page: ParsedPage, first: ParsedPage) -> bool:
    """As when a wall goes up or is lifted between the two requests. All of the page would then pass for noise."""
    shares_text = not set(unpack_ids(first.blocks.hashes)).isdisjoint(unpack_ids(page.blocks.hashes))
    return page.facts.title != first.facts.title and not shares_text


def _is_unsteady(snapshot: Snapshot) -> bool:
    return any(blocks.unsteady > len(blocks.stamps) for blocks in (snapshot.own, snapshot.listed))


class Confirmer:
    def __init__(self, context: Context, *, spares_lists: bool = False) -> None:
        """With `spares_lists`, a change in a list alone is believed once the lists beside it have proved steady."""
        self.context = context
        self._steady_lists: dict[str, float] | None = defaultdict(float) if spares_lists else None  # by section
        self._pages_by_block: Counter[int] = Counter()  # it only saves requests, so a crash may lose it

    def confirmed(
        self, path: str, visit: Visit, previous: Page | None, ask_again: Callable[[], Steps[Visit]]
    ) -> Steps[Visit]:
        """The visit with its final comparison. If no further request succeeds, the first answer is believed."""
        if visit.page is None or (visit.comparison and visit.comparison.differences == _NO_DIFFERENCES):
            return visit
        now = time.time()
        before = previous.snapshot if previous else None
        first = visit.page
        answers = [first.passages]
        comparison = visit.comparison or compare(before, answers, self.context, now)
        section = section_of(path, "/")
        for _ in range(0 if self._is_a_steady_list(section, comparison, before) else _MAX_EXTRA_REQUESTS):
            if visit.outcome is not Outcome.PAGE or not self._is_in_doubt(comparison, len(answers), before):
                break
            again = yield from ask_again()
            if again.outcome is not Outcome.PAGE or again.page is None:
                continue
            if not _is_another_page(again.page, first):
                answers.append(again.page.passages)
            elif previous and again.page.facts.title == previous.facts.title:  # so the first answer was the wall's
                visit = again
                first = again.page
                answers = [first.passages]
            comparison = compare(before, answers, self.context, now)
        self._count(comparison)
        if self._steady_lists is not None and len(answers) > 1 and comparison.snapshot.is_list:
            self._steady_lists[section] += -math.inf if _is_unsteady(comparison.snapshot) else 1
        if comparison.differences.has_noise:  # the answers may be two versions, and then a 304 would hide the newer
            visit = visit._replace(validators=visit.validators._replace(etag=None, last_modified=None))
        return visit._replace(page=first._replace(passages=Passages()), comparison=comparison)

    def _is_a_steady_list(self, section: str, comparison: Comparison, before: Snapshot | None) -> bool:
        if self._steady_lists is None or comparison.differences.own.came_and_went or (before and _is_unsteady(before)):
            return False
        return self._steady_lists.get(section, 0) >= _STEADY_LISTS

    def _is_in_doubt(self, comparison: Comparison, answers: int, before: Snapshot | None) -> bool:
        """Where a page picks things at random, two answers may agree by chance.

        A change that has stood on many pages is no noise, whether it turns out to be the template's or an edit.
        """
        if all(self._pages_by_block[block] >= MANY_PAGES for block in comparison.differences.suspects):
            return False
        had_noise = before is not None and before.own.unsteady > len(before.own.stamps)
        return answers == 1 or comparison.differences.has_noise or had_noise

    def _count(self, comparison: Comparison) -> None:
        if len(self._pages_by_block) > _MAX_COUNTED:
            self._pages_by_block.clear()
        for block in set(comparison.differences.suspects):
            self._pages_by_block[block] += 1
