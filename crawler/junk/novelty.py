"""What a page has that others lack. Fetching asks that in the order of the answers, and listing in a fixed order."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cached_property, lru_cache, reduce
from operator import sub
from urllib.parse import unquote
from zlib import crc32

from crawler.config.options import Options
from crawler.junk.combinations import Combinations
from crawler.parse.page import PARSER_VERSION
from crawler.sets import HashSet, IdSet
from crawler.urls.parameters import is_variant, parameters_of, path_part
from crawler.urls.shapes import date_in, has_query_or_date
from storage import marks, queries, relations
from storage.database import Database
from storage.packing import Claim, Role, unpack_claims, unpack_ids
from storage.records import GONE_STATUSES, MAX_HOPS, Blocks, Crawl, Outcome, Page, Target, Url

_PARAGRAPH_WORDS = 15
_MAX_MENUS = 100_000


def blocks_in(page: Page) -> Blocks:
    return page.content.blocks if page.content else Blocks()


def hashes_of(page: Page) -> tuple[int, ...]:
    return unpack_ids(blocks_in(page).hashes)


def claims_of(page: Page) -> list[Claim]:
    return unpack_claims(blocks_in(page).claims)


def texts_of(page: Page) -> set[int]:
    """The blocks by which one page of a list differs from the next, and that are not about the list itself."""
    without_number_or_echo = (claim for claim in claims_of(page) if not claim.shape and not claim.has_echo)
    return {claim.whole for claim in without_number_or_echo if claim.role != Role.HEADING}


def all_that_is_on(page: Page) -> frozenset[int]:
    """The hashes of its blocks, and the ids of its links."""
    return frozenset(unpack_ids(blocks_in(page).hashes + page.links.followed))


def has_comparable_content(page: Page) -> bool:
    """A blank page has none, and neither has a shell that scripts may fill."""
    return page.content is not None and page.content.likeness is not None


def lacking_in(hashes_and_ids: Iterable[int], others: Iterable[frozenset[int]]) -> set[int]:
    return reduce(sub, others, set(hashes_and_ids))


def is_a_view(url: Url, page: Page, others: list[frozenset[int]], has_content: Callable[[int], bool]) -> bool:
    """Whether the other pages have all of its blocks, and all of its links to pages with content."""
    if lacking_in(hashes_of(page), others):
        return False
    return not any(map(has_content, lacking_in(unpack_ids(page.links.followed), others) - {url.id}))


def is_near(target: str, source: str, start_paths: Collection[str]) -> bool:
    """Whether the link names a page, as any on a plain or start page does, and does not just vary its page's URL."""
    if source in start_paths or not has_query_or_date(source):
        return True
    is_carried_along = not set(parameters_of(target)).isdisjoint(parameters_of(source))
    return not is_carried_along and not is_variant(target, source) and not date_in(target)


class Novelty:
    """It compares a page with the indexable pages that it has been told to remember."""

    def __init__(self, db: Database, crawl: Crawl, options: Options) -> None:
        self.counters = marks.counters(db)
        self.seen = HashSet()
        self.with_content = IdSet()  # the pages that have something of their own
        self.with_own_figures: set[int] = set()  # earlier pages whose figures have turned out to count after all
        self._db = db
        self._crawl = crawl
        self._options = options
        self._indexable_at = lru_cache(1024)(self._load_indexable)
        self._list_figures = HashSet()  # by path and shape, as a view with "1 result" does not look like a list
        self._combinations = Combinations()
        self._real_times: set[int] = set()  # their shapes
        self._first_with_entries: dict[int, int] = {}  # a page's id, by the checksum of its entries

    def is_indexable(self, page: Page) -> bool:
        is_a_page = page.answer.outcome in (Outcome.PAGE, Outcome.DOCUMENT)
        return is_a_page and self._may_be_indexed(page.facts.noindex is not None, page.target)

    def indexable_pages(self, walk: int) -> Iterator[relations.Comparable]:
        """Those of this walk or a later one, and the copies that earlier walks found."""
        pages = relations.comparable_pages(self._db, walk, PARSER_VERSION)
        return (page for page in pages if self._may_be_indexed(page.has_noindex, page.target))

    def above(self, path: str) -> list[frozenset[int]]:
        """For each indexable page above the path, but for the root: all that is on it, and its own id."""
        ends = [at for at in range(1, len(path) - 1) if path[at] == "/"]
        return list(filter(None, (self._indexable_at(path[: at + slash]) for at in ends for slash in (0, 1))))

    def remember(self, blocks: Blocks) -> None:
        rests = [claim.rest for claim in unpack_claims(blocks.claims)]
        self.seen.add_new([crc32(blocks.hashes), *unpack_ids(blocks.hashes), *rests])

    def find_real_times(self, ids: Sequence[int]) -> None:
        """Notes which times on these pages are no clocks. A real one may be the present, but not on most pages."""
        at_present: Counter[int] = Counter()
        for _, page in queries.with_pages(self._db, ids):
            at_present.update({claim.shape for claim in claims_of(page) if claim.role == Role.CLOCK})
        in_all: Counter[int] = Counter()
        for _, page in queries.with_pages(self._db, ids if at_present else ()):
            in_all.update({claim.shape for claim in claims_of(page) if claim.shape in at_present})
        self._real_times = {shape for shape in at_present if 2 * at_present[shape] <= in_all[shape]}

    def items_of(self, url: Url, page: Page) -> set[int]:
        """The links in the main part to pages with content, other than those that the page is a part or a view of."""
        blocks = blocks_in(page)
        links = unpack_ids(page.links.followed if blocks.claims is None else blocks.main_links)
        parameters = set(parameters_of(url.path))
        return {
            link
            for link, path in queries.with_paths(self._db, filter(self.with_content.__contains__, links))
            if not (url.path.startswith(path_part(path)) and parameters.issuperset(parameters_of(path)))
        }

    def own_claims(self, url: Url, page: Page, *, is_near: bool) -> list[Claim]:
        """The blocks that no page so far has, or else the figures that none has together."""
        claims = [claim for claim in claims_of(page) if claim.shape not in self.counters]
        claims = [claim for claim in claims if claim.role != Role.CLOCK or claim.shape in self._real_times]
        path = crc32(path_part(url.path).encode())
        self._list_figures.add_new(path ^ claim.shape for claim in claims if claim.role == Role.FIGURE)
        about_a_list = {claim for claim in claims if claim.shape and path ^ claim.shape in self._list_figures}
        if about_a_list:  # lists with other entries have other figures anyway
            place = crc32(b"%d" % blocks_in(page).link_texts, path)
        else:  # without digits, so that all days of a dated path share it
            place = crc32(path_part(url.path).encode().translate(None, b"0123456789"))
        is_exact_copy = crc32(blocks_in(page).hashes) in self.seen
        told_apart = [] if is_exact_copy else self._combinations.pages_told_apart(url.id, place, claims)
        self.with_own_figures.update(told_apart[:-1])
        new = [claim for claim in claims if self._is_new(claim, is_near)]
        if own := [claim for claim in new if claim not in about_a_list]:
            return own
        if new and self._links_are_a_menu(url, page):
            return new
        return [claim for claim in claims if claim.shape] if told_apart else []

    def standing_counters(self, page: Page, previous: Page | None) -> list[Claim]:
        """The figures that would be the page's own if they were no counters, and that have not moved since before."""
        steady = set(claims_of(previous)).intersection(claims_of(page)) if previous else ()
        return [claim for claim in steady if claim.shape in self.counters and self._is_new(claim, is_near=False)]

    def is_shell(self, url: Url, page: Page, *, is_near: bool) -> bool:
        """Whether scripts may bring the page's content. They do not if it has a title and a paragraph of its own."""
        if has_comparable_content(page) or not (is_near or page.facts.script_only):
            return False
        bare = queries.page_by_path(self._db, path_part(url.path))
        if bare and has_comparable_content(bare) and bare.facts.title == page.facts.title:
            return False  # it is a view of a page whose content is in its HTML
        own = [claim for claim in claims_of(page) if claim.whole not in self._on_start_pages]
        has_title = any(claim.role == Role.HEADING for claim in own)
        return not has_title or sum(claim.words for claim in own if claim.role == Role.TEXT) < _PARAGRAPH_WORDS

    @cached_property
    def _on_start_pages(self) -> set[int]:
        starts = filter(None, (queries.page_by_path(self._db, path) for path in self._crawl.start_paths))
        return {block for page in starts for block in hashes_of(page)}

    def _is_new(self, claim: Claim, is_near: bool) -> bool:
        if claim.whole in self.seen:
            return False
        return (is_near and claim.role == Role.HEADING) or (claim.rest != 0 and claim.rest not in self.seen)

    def _links_are_a_menu(self, url: Url, page: Page) -> bool:
        """A list's figures count its entries. If they differ while its entries do not, its links are just a menu."""
        paths = queries.paths_by_id(self._db, unpack_ids(blocks_in(page).main_links))
        query = url.path.partition("?")[2] or url.path
        others = [path for path in paths if not is_variant(path, url.path) and query not in unquote(path)]
        entries = crc32(" ".join(sorted(others)).encode())
        if entries in self._first_with_entries:
            self.with_own_figures.add(self._first_with_entries[entries])
            return True
        if len(self._first_with_entries) < _MAX_MENUS:
            self._first_with_entries[entries] = url.id
        return False

    def _load_indexable(self, path: str) -> frozenset[int] | None:
        url, page = queries.by_path(self._db, path) or (None, None)
        if url and page and page.check.walk >= self._crawl.last_finished_walk and self.is_indexable(page):
            return all_that_is_on(page) | {url.id}
        return None

    def _may_be_indexed(self, has_noindex: bool, canonical: Target | None) -> bool:
        """A canonical that ends at a 404, or never ends, is ignored. Its page is then listed after all."""
        if has_noindex and not self._options.ignore_noindex:
            return False
        if canonical is None:
            return True
        for _ in range(MAX_HOPS):
            page = queries.page_by_id(self._db, canonical) if isinstance(canonical, int) else None
            if page is None or page.target is None:
                return page is not None and page.answer.status in GONE_STATUSES
            canonical = page.target
        return True
