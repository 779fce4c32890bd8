"""Junk detection as the scheduler uses it."""

from collections import Counter
from collections.abc import Iterator

from crawler.config.options import Options
from crawler.junk.learned_ids import IdTest, ParameterWatch
from crawler.junk.novelty import has_comparable_content
from crawler.junk.questions import Allowance, Ask
from crawler.junk.sampler import Sampler
from crawler.junk.soft_404 import Soft404Search
from crawler.urls.scope import Scope
from storage import marks, queries, relations
from storage.frontier import Frontier
from storage.marks import LearnedId, Mark
from storage.packing import unpack_claims
from storage.records import Outcome, Page, Url
from storage.state import State

_SEVERAL_REFERRERS = 3
_ASKS_IF_KNOWN = 3  # of a random link, as chance may give the same page twice


class JunkDetector:
    """The methods that ask the site are called outside a transaction, and all others inside one."""

    def __init__(self, state: State, options: Options, scope: Scope, frontier: Frontier, ask: Ask) -> None:
        self.scope = scope
        self.sampler = Sampler(state, options, scope, frontier)
        self._state = state
        self._db = state.db
        self._crawl = state.crawl
        self._ask = ask
        self._count_fetched = frontier.count_fetched
        self._parameters = ParameterWatch()
        self._id_allowance = Allowance(frontier.count_fetched)
        self._figure_allowance = Allowance(frontier.count_fetched)

    def note_answer(self, url: Url, page: Page, previous: Page | None) -> None:
        self.sampler.note_answer(url, page, previous)
        can_be_compared = page.answer.outcome is Outcome.PAGE and has_comparable_content(page)
        if "?" in url.path and can_be_compared and not self.scope.is_kept(url.path):
            self._parameters.note_page(url)

    @property
    def has_question(self) -> bool:
        has_figures_to_test = bool(self.sampler.judge.figures_to_test) and not self._figure_allowance.is_spent
        return has_figures_to_test or self._has_parameter_to_test

    def ask_question(self) -> LearnedId | None:
        if self._has_parameter_to_test:
            test = IdTest(self._db, self._crawl.site, self._ask)
            return test.learn(self._parameters.take_due_test(), self._id_allowance)
        self._test_figures()
        return None

    def ask_about_pages(self) -> None:
        search = Soft404Search(self._db, self._crawl, self.scope, self._ask, Allowance(self._count_fetched))
        soft_404s = list(search.find())
        random_links = list(self._random_links(Allowance(self._count_fetched)))
        with self._state.transaction():
            marks.replace_marks(self._db, Mark.SOFT_404, soft_404s)
            marks.replace_marks(self._db, Mark.RANDOM, random_links)

    @property
    def _has_parameter_to_test(self) -> bool:
        return bool(self._parameters.due) and not self._id_allowance.is_spent

    def _test_figures(self) -> None:
        """Asks again for a page that only its numbers tell apart. A number is a counter just if it has moved."""
        path, claims = self.sampler.judge.figures_to_test.popleft()
        reply = self._ask(path)
        again = unpack_claims(reply.page.blocks.claims) if reply and reply.page else []
        wholes = {claim.whole for claim in again}
        moved = {claim.shape for claim in claims if claim.whole not in wholes} & {claim.shape for claim in again}
        still = {claim.shape for claim in claims if claim.whole in wholes}
        novelty = self.sampler.judge.novelty
        novelty.counters = (novelty.counters - still) | moved
        with self._state.transaction():
            marks.save_counters(self._db, novelty.counters)
        if not moved:
            self._figure_allowance.note_miss()

    def _random_links(self, allowance: Allowance) -> Iterator[tuple[int, str]]:
        """Links to a "random page" would give another page their weight each night. Each comes with a second target."""
        known = dict(marks.marked(self._db, Mark.RANDOM))
        targets = queries.temporary_redirects(self._db, self._crawl.walk)
        referrers: Counter[int] = Counter()
        for _, links in relations.links_since(self._db, self._crawl.walk) if targets else ():
            referrers.update(targets.keys() & links)
        for url_id, count in referrers.most_common():
            if url_id not in known and (count < _SEVERAL_REFERRERS or allowance.is_spent):
                continue
            path, target = queries.paths_by_id(self._db, [url_id, targets[url_id]])
            if self.scope.is_kept(path):
                continue
            if other := self._other_target(path, target, known.get(url_id)):
                yield url_id, other
            else:
                allowance.note_miss()

    def _other_target(self, path: str, target: str, found_before: str | None) -> str | None:
        for _ in range(_ASKS_IF_KNOWN if found_before else 1):
            reply = self._ask(path)
            if reply is None:
                return found_before
            if reply.redirects_to not in (None, target):
                return reply.redirects_to
        return None
