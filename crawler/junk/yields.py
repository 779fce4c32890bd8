"""Whether a fetch has yielded anything, as far as the answers before it show."""

from collections import defaultdict, deque
from functools import cached_property, partial
from zlib import crc32

from crawler.config.options import Options
from crawler.junk.novelty import Indexing, Novelty, all_that_is_on, blocks_in, is_near, items_of, lacking_in, texts_of
from crawler.junk.questions import Allowance, Ask
from crawler.junk.steps import Result, Step, numbered_series, turned_parameter
from crawler.parse.page import PARSER_VERSION
from crawler.sets import HashSet, IdSet
from crawler.urls.parameters import parameters_of, path_part, without_parameter
from crawler.urls.shapes import has_query_or_date
from storage import marks, queries, relations
from storage.packing import Claim, pack_ids, unpack_claims, unpack_ids
from storage.records import Outcome, Page, Url
from storage.state import State

_SIBLINGS = 3
_MAX_PLACES = 200


class YieldJudge:
    """It reads the walk's pages back when it first needs them, so a site without doubtful URLs costs it nothing."""

    def __init__(self, state: State, options: Options, unproven: IdSet) -> None:
        self.indexing = Indexing(state.db, state.crawl, options)
        self._state = state
        self._db = state.db
        self._unproven = unproven
        self._novelty: Novelty | None = None
        self._with_content = IdSet()
        self._shown = HashSet()  # by the pages of each list
        self._siblings: dict[str, deque[frozenset[int]]] = defaultdict(partial(deque, maxlen=_SIBLINGS))
        self._linked_seeds = IdSet()
        self._tested_shapes: set[int] = set()
        self.figures_to_test: deque[tuple[str, list[Claim]]] = deque(maxlen=100)

    def judge(self, url: Url, page: Page, previous: Page | None, source: str, step: Step | None) -> Result:
        """A page that was barren before has to bring something that it did not have then."""
        is_indexable = self.indexing.takes(page)
        if previous and is_indexable != self.indexing.takes(previous):
            previous = None
        if is_indexable and self._has_own(url, page, previous, source, step):
            return Result.PAGE
        has_other_links = previous is None or previous.links.followed != page.links.followed
        if has_other_links and step and (self._is_next_page(url, page, source, step) or self._links_to_a_seed(page)):
            return Result.WAY
        return Result.COPY if is_indexable else Result.UNINDEXABLE

    def remember(self, url: Url, page: Page) -> None:
        if self._novelty and self.indexing.takes(page):
            self._novelty.remember(blocks_in(page))
            if url.id not in self._unproven:
                self._with_content.add(url.id)
        if self._seeds:
            self._linked_seeds.update(unpack_ids(page.links.followed))

    def test_figures(self, ask: Ask, allowance: Allowance) -> None:
        """Asks again for a page that only its numbers tell apart. A number that has moved is a counter."""
        path, claims = self.figures_to_test.popleft()
        reply = ask(path)
        again = unpack_claims(reply.page.blocks.claims) if reply and reply.page else []
        wholes = {claim.whole for claim in again}
        moved = {claim.shape for claim in claims if claim.whole not in wholes} & {claim.shape for claim in again}
        if moved and self._novelty:
            self._novelty.counters |= moved
            with self._state.transaction():
                marks.add_counters(self._db, moved)
        else:
            allowance.note_miss()

    def _has_own(self, url: Url, page: Page, previous: Page | None, source: str, step: Step | None) -> bool:
        if page.answer.outcome is Outcome.DOCUMENT:
            return True
        had = [all_that_is_on(previous)] if previous else []
        if not has_query_or_date(url.path):
            return step is None or self._is_more_than_a_view(url, page, step.place, had)
        novelty = self._recall(url)
        is_named = is_near(url.path, source, self._state.crawl.start_paths)
        claims = novelty.own_claims(url, page, is_near=is_named)
        shapes = {claim.shape for claim in claims}
        if 0 not in shapes and not shapes <= self._tested_shapes:
            self._tested_shapes |= shapes
            self.figures_to_test.append((url.path, claims))
        is_new_shell = previous is None and novelty.is_shell(url, page, is_near=is_named)
        return is_new_shell or bool(lacking_in((claim.whole for claim in claims), had))

    def _is_more_than_a_view(self, url: Url, page: Page, place: str, had: list[frozenset[int]]) -> bool:
        """Of a page above it. The latest pages of its shape stand for what half of them have."""
        above = self.indexing.above(url.path)
        if not above or (page.content and page.content.likeness is None):  # a shell shows nothing of its content
            return True
        if len(self._siblings) > _MAX_PLACES:
            self._siblings.clear()
        others = [*above, *had, *self._siblings[place]]
        self._siblings[place].append(all_that_is_on(page))
        if lacking_in(unpack_ids(blocks_in(page).hashes), others):
            return True
        self._recall(url)
        return any(link in self._with_content for link in lacking_in(unpack_ids(page.links.followed), others))

    def _is_next_page(self, url: Url, page: Page, source: str, step: Step) -> bool:
        """Whether it shows something that its list has not shown yet."""
        is_in_a_list = step.is_dated or turned_parameter(url.path, source) or numbered_series(url.path, source)
        if not is_in_a_list or not page.links.followed:
            return False
        self._recall(url)
        in_list = partial(_hash_in_list, crc32(self._list_of(url.path, source, step).encode()))
        for before in filter(None, (queries.page_by_path(self._db, path) for path in {source, path_part(source)})):
            self._shown.add_new(map(in_list, all_that_is_on(before)))
        is_numbered = any(value.isdecimal() for name, value in parameters_of(url.path) if name in step.changed)
        texts = texts_of(page) if is_numbered and self.indexing.takes(page) and not step.is_dated else ()
        return self._shown.add_new(map(in_list, items_of(url, page, self._db, self._with_content).union(texts)))

    def _list_of(self, path: str, source: str, step: Step) -> str:
        """Filters have so many lists that to be new to one means nothing. So all those of a path count as one."""
        if step.is_dated:
            return str(step)
        name = turned_parameter(path, source)
        if name is None:
            return str(numbered_series(path, source))
        first_page = without_parameter(path, name)
        first_id = queries.id_of(self._db, first_page)
        is_a_list_of_its_own = not step.handed_on or first_id in self._with_content
        return f"{name} {first_page}" if is_a_list_of_its_own else path_part(path)

    def _links_to_a_seed(self, page: Page) -> bool:
        """As the first page to do so. A seed is fetched before any link to it, so it would credit no page."""
        links = unpack_ids(page.links.followed)
        return self._seeds is not None and any(link in self._seeds and link not in self._linked_seeds for link in links)

    @cached_property
    def _seeds(self) -> IdSet | None:
        return IdSet(queries.seeds(self._db)) if queries.has_seeds(self._db) else None

    def _recall(self, but_for: Url) -> Novelty:
        if self._novelty is None:
            self._novelty = Novelty(self._db, self._state.crawl)
            for page in relations.comparable_pages(self._db, self._state.crawl.walk, PARSER_VERSION):
                if (
                    page.id != but_for.id
                    and page.is_linked
                    and self.indexing.allows(has_noindex=page.has_noindex, canonical=page.target)
                ):
                    self._novelty.remember(*relations.blocks_of(self._db, [page.id]))
                    if page.id not in self._unproven:
                        self._with_content.add(page.id)
        return self._novelty


def _hash_in_list(list_hash: int, item: int) -> int:
    return crc32(pack_ids([item]), list_hash)
