"""Junk detection as the scheduler uses it."""

from collections.abc import Callable, Sequence

from crawler.junk.questions import Ask, Budget
from crawler.junk.random_links import find_random_links
from crawler.junk.review import Review
from crawler.junk.soft_404 import Soft404Search
from crawler.junk.tracker import Claimed, FamilyTracker
from crawler.junk.trap_pages import mark_pages
from crawler.junk.volatile import IdTest, ParameterWatch
from crawler.urls.scope import Scope
from storage import marks
from storage.frontier import Frontier
from storage.marks import LearnedId, Mark
from storage.records import Outcome, Page, Url
from storage.state import State


class JunkDetector:
    """The methods that ask the site are called outside a transaction, and all others inside one."""

    def __init__(self, state: State, scope: Scope, ask: Ask, count_fetched: Callable[[], int]) -> None:
        self._state = state
        self._db = state.db
        self._crawl = state.crawl
        self.scope = scope
        self._ask = ask
        self._count_fetched = count_fetched
        self._tracker = FamilyTracker(state.db, state.crawl, scope)
        self._census = self._tracker.census
        self._parameters = ParameterWatch()
        self._id_budget = Budget(count_fetched)

    def meet(self, path: str) -> None:
        """For each URL that joins the queue."""
        self._census.meet(path)

    def hold_doubtful(self, claimed: Sequence[Claimed]) -> set[int]:
        return self._tracker.hold_doubtful(claimed)

    def note_answer(self, url: Url, page: Page, *, is_listable: bool) -> None:
        self._tracker.note_answer(url, page, is_listable=is_listable)
        can_be_compared = page.answer.outcome is Outcome.PAGE and page.content and page.content.likeness is not None
        if "?" in url.path and can_be_compared and not self.scope.is_kept(url.path):
            self._parameters.note_page(url)

    def release_or_close(self, frontier: Frontier) -> bool:
        return Review(self._db, self._crawl, self._census, frontier).release_or_close()

    def save(self) -> None:
        self._census.save(self._db)

    def mark_pages(self) -> None:
        mark_pages(self._db, self._crawl, self._census)

    @property
    def has_parameter_to_test(self) -> bool:
        return self._parameters.has_due_test and not self._id_budget.is_spent

    def ask_about_parameter(self) -> LearnedId | None:
        return IdTest(self._db, self._crawl.site, self._ask).learn(self._parameters.take_due_test(), self._id_budget)

    def ask_about_pages(self) -> None:
        search = Soft404Search(self._db, self._crawl, self.scope, self._ask, Budget(self._count_fetched))
        soft_404s = list(search.find())
        budget = Budget(self._count_fetched)
        random_links = list(find_random_links(self._db, self._crawl.walk, self.scope, self._ask, budget))
        with self._state.transaction():
            marks.replace_marks(self._db, Mark.SOFT_404, soft_404s)
            marks.replace_marks(self._db, Mark.RANDOM, random_links)
