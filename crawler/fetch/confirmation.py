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
_STEADY_PAGES = 2
_MAX_COUNTED = 100_000


def reading_rules(options: Options) -> int:
    return checksum(json.dumps([PASSAGES_VERSION, options.render, sorted(set(options.ignore_content))]).encode())


def _is_another_page(page: ParsedPage, first: ParsedPage) -> bool:
    """Whether two answers have nothing in common, as when a wall went up between them. All would pass for noise."""
    shares_text = not set(unpack_ids(first.blocks.hashes)).isdisjoint(unpack_ids(page.blocks.hashes))
    return page.facts.title != first.facts.title and not shares_text


def _is_unsteady(snapshot: Snapshot | None) -> bool:
    """Whether the page had blocks that differed between requests, other than stamps that its snapshot remembers."""
    return snapshot is not None and any(kind.unsteady > len(kind.stamps) for kind in (snapshot.own, snapshot.listed))


class Confirmer:
    def __init__(self, context: Context, *, is_sparing: bool = False) -> None:
        """If it `is_sparing`, it believes a hinted change, or a list's, once such pages have proved steady."""
        self.context = context
        self._is_sparing = is_sparing
        self._steady: dict[tuple[str, bool], float] = defaultdict(float)  # pages, by section and whether they are lists
        self._pages_by_block: Counter[int] = Counter()  # it only saves requests, so a crash may lose it

    def confirmed(
        self,
        path: str,
        visit: Visit,
        previous: Page | None,
        ask_again: Callable[[], Steps[Visit]],
        *,
        is_hinted: bool = False,
    ) -> Steps[Visit]:
        """The visit with its final comparison. If no further request succeeds, the first answer is believed."""
        if visit.page is None or (visit.comparison and visit.comparison.differences == Differences()):
            return visit
        now = time.time()
        before = previous.snapshot if previous else None
        first = visit.page
        answers = [first.passages]
        comparison = visit.comparison or compare(before, answers, self.context, now)
        like = section_of(path, "/"), comparison.snapshot.is_list
        is_expected = is_hinted or not comparison.differences.own.came_and_went
        is_believed = is_expected and self._steady.get(like, 0) >= _STEADY_PAGES and not _is_unsteady(before)
        for _ in range(0 if is_believed else _MAX_EXTRA_REQUESTS):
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
        if self._is_sparing and len(answers) > 1:
            has_new_stamps = any(kind.stamps for kind in comparison.differences.counted)
            self._steady[like] += -math.inf if comparison.differences.has_noise or has_new_stamps else 1
        if comparison.differences.has_noise:  # the answers may be two versions, and then a 304 would hide the newer
            visit = visit._replace(validators=visit.validators._replace(etag=None, last_modified=None))
        return visit._replace(page=first._replace(passages=Passages()), comparison=comparison)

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
        self._pages_by_block.update(set(comparison.differences.suspects))
