"""Junk detection as the scheduler uses it."""

from crawler.config.options import Options
from crawler.junk.questions import Allowance, Ask
from crawler.junk.random_links import find_random_links
from crawler.junk.sampler import Sampler
from crawler.junk.soft_404 import Soft404Search
from crawler.junk.volatile import IdTest, ParameterWatch
from crawler.urls.scope import Scope
from storage import marks
from storage.frontier import Frontier
from storage.marks import LearnedId, Mark
from storage.records import Outcome, Page, Url
from storage.state import State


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
        can_be_compared = page.answer.outcome is Outcome.PAGE and page.content and page.content.likeness is not None
        if "?" in url.path and can_be_compared and not self.scope.is_kept(url.path):
            self._parameters.note_page(url)

    @property
    def has_question(self) -> bool:
        return self._has_parameter_to_test or bool(
            self.sampler.judge.figures_to_test and not self._figure_allowance.is_spent
        )

    def ask_question(self) -> LearnedId | None:
        if self._has_parameter_to_test:
            test = IdTest(self._db, self._crawl.site, self._ask)
            return test.learn(self._parameters.take_due_test(), self._id_allowance)
        self.sampler.judge.test_figures(self._ask, self._figure_allowance)
        return None

    @property
    def _has_parameter_to_test(self) -> bool:
        return self._parameters.has_due_test and not self._id_allowance.is_spent

    def ask_about_pages(self) -> None:
        search = Soft404Search(self._db, self._crawl, self.scope, self._ask, Allowance(self._count_fetched))
        soft_404s = list(search.find())
        allowance = Allowance(self._count_fetched)
        random_links = list(find_random_links(self._db, self._crawl.walk, self.scope, self._ask, allowance))
        with self._state.transaction():
            marks.replace_marks(self._db, Mark.SOFT_404, soft_404s)
            marks.replace_marks(self._db, Mark.RANDOM, random_links)
