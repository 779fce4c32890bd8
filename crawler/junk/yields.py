"""Whether a fetch has yielded anything, as far as the answers before it show."""

from collections import defaultdict, deque
from functools import cached_property, partial
from zlib import crc32

from crawler.config.options import Options
from crawler.junk.novelty import Novelty, all_that_is_on, blocks_in, is_a_view, is_near, lacking_in, texts_of
from crawler.junk.steps import Result, Step, numbered_series, turned_parameter
from crawler.sets import HashSet, IdSet
from crawler.urls.parameters import parameters_of, path_part, without_parameter
from crawler.urls.shapes import has_query_or_date
from storage import queries, relations
from storage.packing import Claim, pack_ids, unpack_ids
from storage.records import Blocks, Outcome, Page, Url
from storage.state import State

_SIBLINGS = 3
_MAX_PLACES = 200


class YieldJudge:
    """It reads the walk's pages back when it first needs them, so a site without doubtful URLs costs it nothing."""

    def __init__(self, state: State, options: Options, unproven: IdSet) -> None:
        self.novelty = Novelty(state.db, state.crawl, options)
        self.figures_to_test: deque[tuple[str, list[Claim]]] = deque(maxlen=100)  # whether they are counters
        self._crawl = state.crawl
        self._db = state.db
        self._unproven = unproven
        self._has_recalled = False
        self._shown = HashSet()  # by the pages of each list
        self._siblings: dict[str, deque[frozenset[int]]] = defaultdict(partial(deque, maxlen=_SIBLINGS))
        self._tested_shapes: set[int] = set()

    def judge(self, url: Url, page: Page, previous: Page | None, source: str, step: Step | None) -> Result:
        """A page that was barren before has to bring something that it did not have then."""
        is_indexable = self.novelty.is_indexable(page)
        if previous and is_indexable != self.novelty.is_indexable(previous):
            previous = None
        if is_indexable and self._has_own(url, page, previous, source, step):
            return Result.PAGE
        has_other_links = previous is None or previous.links.followed != page.links.followed
        if has_other_links and step and (self._is_next_page(url, page, source, step) or self._new_seeds(page)):
            return Result.WAY
        return Result.COPY if is_indexable else Result.UNINDEXABLE

    def remember(self, url: Url, page: Page) -> None:
        if self._has_recalled and self.novelty.is_indexable(page):
            self._remember(url.id, blocks_in(page))
        for seed in self._new_seeds(page):
            self._unlinked_seeds.discard(seed)

    def _has_own(self, url: Url, page: Page, previous: Page | None, source: str, step: Step | None) -> bool:
        if page.answer.outcome is Outcome.DOCUMENT:
            return True
        had = [all_that_is_on(previous)] if previous else []
        if not has_query_or_date(url.path):
            return step is None or self._is_more_than_a_view(url, page, step.place, had)
        novelty = self._recall(url)
        is_named = is_near(url.path, source, self._crawl.start_paths)
        claims = novelty.own_claims(url, page, is_near=is_named)
        to_test = claims or novelty.standing_counters(page, previous)
        shapes = {claim.shape for claim in to_test}
        if 0 not in shapes and not shapes <= self._tested_shapes:
            self._tested_shapes |= shapes
            self.figures_to_test.append((url.path, to_test))
        is_new_shell = previous is None and novelty.is_shell(url, page, is_near=is_named)
        return is_new_shell or bool(lacking_in((claim.whole for claim in claims), had))

    def _is_more_than_a_view(self, url: Url, page: Page, place: str, had: list[frozenset[int]]) -> bool:
        """A plain page may be a view of one above it. The latest of its shape stand for what half of those have."""
        above = self.novelty.above(url.path)
        if not above or (page.content and page.content.likeness is None):  # a shell shows nothing of its content
            return True
        if len(self._siblings) > _MAX_PLACES:
            self._siblings.clear()
        others = [*above, *had, *self._siblings[place]]
        self._siblings[place].append(all_that_is_on(page))
        return not is_a_view(url, page, others, lambda link: link in self._recall(url).with_content)

    def _is_next_page(self, url: Url, page: Page, source: str, step: Step) -> bool:
        """Whether it shows something that its list has not shown yet."""
        is_in_a_list = step.is_dated or turned_parameter(url.path, source) or numbered_series(url.path, source)
        if not is_in_a_list or not page.links.followed:
            return False
        items = self._recall(url).items_of(url, page)
        is_numbered = any(value.isdecimal() for name, value in parameters_of(url.path) if name in step.changed)
        if is_numbered and self.novelty.is_indexable(page) and not step.is_dated:
            items |= texts_of(page)
        list_hash = crc32(self._list_of(url.path, source, step).encode())
        for before in filter(None, (queries.page_by_path(self._db, path) for path in {source, path_part(source)})):
            self._shown.add_new(crc32(pack_ids([item]), list_hash) for item in all_that_is_on(before))
        return self._shown.add_new(crc32(pack_ids([item]), list_hash) for item in items)

    def _list_of(self, path: str, source: str, step: Step) -> str:
        """Filters have so many lists that to be new to one means nothing. So all those of a path count as one."""
        if step.is_dated:
            return str(step)
        name = turned_parameter(path, source)
        if name is None:
            return str(numbered_series(path, source))
        first_page = without_parameter(path, name)
        is_a_list_of_its_own = not step.handed_on or queries.id_of(self._db, first_page) in self.novelty.with_content
        return f"{name} {first_page}" if is_a_list_of_its_own else path_part(path)

    def _new_seeds(self, page: Page) -> list[int]:
        """The seeds that this page is the first to link to. A seed is fetched early, and so credits no page."""
        links = unpack_ids(page.links.followed) if self._unlinked_seeds else ()
        return [link for link in links if link in self._unlinked_seeds]

    @cached_property
    def _unlinked_seeds(self) -> IdSet:
        return IdSet(queries.seeds(self._db))

    def _recall(self, but_for: Url) -> Novelty:
        if not self._has_recalled:
            self._has_recalled = True
            for page in self.novelty.indexable_pages(self._crawl.walk):
                if page.is_linked and page.id != but_for.id:
                    self._remember(page.id, relations.blocks_of(self._db, page.id))
        return self.novelty

    def _remember(self, url_id: int, blocks: Blocks) -> None:
        self.novelty.remember(blocks)
        if url_id not in self._unproven:
            self.novelty.with_content.add(url_id)
