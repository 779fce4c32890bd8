"""What a page has that others lack. Fetching asks that in the order of the answers, and listing in a fixed order."""

from collections.abc import Collection, Iterable
from functools import lru_cache, reduce
from operator import sub
from urllib.parse import unquote
from zlib import crc32

from crawler.config.options import Options
from crawler.junk.combinations import Combinations
from crawler.sets import HashSet, IdSet
from crawler.urls.parameters import is_variant, parameters_of, path_part
from crawler.urls.shapes import date_in, has_query_or_date
from storage import marks, queries
from storage.database import Database
from storage.packing import Claim, Role, unpack_claims, unpack_ids
from storage.records import GONE_STATUSES, MAX_HOPS, Blocks, Crawl, Outcome, Page, Target, Url

_PARAGRAPH_WORDS = 15
_MAX_FIGURES = 100_000


def blocks_in(page: Page) -> Blocks:
    return page.content.blocks if page.content else Blocks()


def all_that_is_on(page: Page) -> frozenset[int]:
    """The hashes of its blocks, and the ids of its links."""
    return frozenset(unpack_ids(blocks_in(page).hashes + page.links.followed))


def is_near(target: str, source: str, start_paths: Collection[str]) -> bool:
    """Whether the link names a page, as any on a plain or start page does, and does not just vary its page's URL."""
    if source in start_paths or not has_query_or_date(source):
        return True
    is_carried_along = not set(parameters_of(target)).isdisjoint(parameters_of(source))
    return not is_carried_along and not is_variant(target, source) and not date_in(target)


def items_of(url: Url, page: Page, db: Database, has_content: IdSet) -> set[int]:
    """The links in the main part to pages with content, other than those that the page is a part or a view of."""
    blocks = blocks_in(page)
    links = unpack_ids(page.links.followed if blocks.claims is None else blocks.main_links)
    ids = [link for link in links if link in has_content]
    parameters = set(parameters_of(url.path))
    return {
        link
        for link, path in zip(ids, queries.paths_by_id(db, ids), strict=True)
        if not (url.path.startswith(path_part(path)) and parameters.issuperset(parameters_of(path)))
    }


def texts_of(page: Page) -> set[int]:
    """The blocks by which one page of a list differs from the next, and that are not about the list itself."""
    claims = unpack_claims(blocks_in(page).claims)
    return {claim.whole for claim in claims if claim.role in (Role.TEXT, Role.MEDIA) and claim.is_plain}


class Indexing:
    """Which stored pages a search engine would take, and which of them stand above a path."""

    def __init__(self, db: Database, crawl: Crawl, options: Options) -> None:
        self._db = db
        self._since = crawl.last_finished_walk
        self._ignores_noindex = options.ignore_noindex
        self._page_at = lru_cache(1024)(self._load_page)

    def allows(self, *, has_noindex: bool, canonical: Target | None) -> bool:
        if has_noindex and not self._ignores_noindex:
            return False
        return canonical is None or self._leads_nowhere(canonical)

    def takes(self, page: Page) -> bool:
        is_a_page = page.answer.outcome in (Outcome.PAGE, Outcome.DOCUMENT)
        return is_a_page and self.allows(has_noindex=page.facts.noindex is not None, canonical=page.target)

    def above(self, path: str) -> list[frozenset[int]]:
        """For each such page but the root, all that is on it, and its own id."""
        ends = [at for at in range(1, len(path) - 1) if path[at] == "/"]
        return list(filter(None, (self._page_at(path[: at + slash]) for at in ends for slash in (0, 1))))

    def _load_page(self, path: str) -> frozenset[int] | None:
        url, page = queries.by_path(self._db, path) or (None, None)
        if url and page and page.check.walk >= self._since and self.takes(page):
            return all_that_is_on(page) | {url.id}
        return None

    def _leads_nowhere(self, target: Target) -> bool:
        """Such a canonical is ignored, so the page is listed after all."""
        for _ in range(MAX_HOPS):
            page = queries.page_by_id(self._db, target) if isinstance(target, int) else None
            if page is None or page.target is None:
                return page is not None and page.answer.status in GONE_STATUSES
            target = page.target
        return True


def lacking_in(hashes_and_ids: Iterable[int], others: Iterable[frozenset[int]]) -> set[int]:
    return reduce(sub, others, set(hashes_and_ids))


class Novelty:
    """It remembers the blocks of the pages so far."""

    def __init__(self, db: Database, crawl: Crawl) -> None:
        self.counters = marks.counters(db)
        self.with_own_figures: set[int] = set()  # pages whose figures have turned out to count after all
        self._db = db
        self.seen = HashSet()
        self._list_figures = HashSet()  # by path and shape, as a view with "1 result" does not look like a list
        self._combinations = Combinations()
        self._first_with_entries: dict[int, int] = {}
        starts = filter(None, (queries.page_by_path(db, path) for path in crawl.start_paths))
        self._on_start_pages = {block for page in starts for block in unpack_ids(blocks_in(page).hashes)}

    def remember(self, blocks: Blocks) -> None:
        self.seen.add_new([*unpack_ids(blocks.hashes), crc32(blocks.hashes)])
        if blocks.claims:
            self.seen.add_new(claim.rest for claim in unpack_claims(blocks.claims))

    def own_claims(self, url: Url, page: Page, *, is_near: bool) -> list[Claim]:
        """The blocks that no page so far has. `is_near` says that a link names this page."""
        blocks = blocks_in(page)
        claims = [claim for claim in unpack_claims(blocks.claims) if claim.shape not in self.counters]
        path = crc32(path_part(url.path).encode())
        self._list_figures.add_new(path ^ claim.shape for claim in claims if claim.role == Role.FIGURE)
        about_a_list = {claim for claim in claims if claim.shape and path ^ claim.shape in self._list_figures}
        place = path ^ crc32(b"%d" % blocks.link_texts) if about_a_list else path  # other entries have other figures
        is_exact_copy = crc32(blocks.hashes) in self.seen
        told_apart = [] if is_exact_copy else self._combinations.pages_told_apart(url.id, place, claims)
        self.with_own_figures.update(told_apart[:-1])
        new = [claim for claim in claims if self._is_new(claim, is_near)]
        if own := [claim for claim in new if claim not in about_a_list]:
            return own
        if new and self._figures_count(url, page):
            return new
        return [claim for claim in claims if claim.shape and told_apart]

    def has_new_heading(self, blocks: Blocks) -> bool:
        return any(
            claim.role == Role.HEADING and claim.whole not in self.seen for claim in unpack_claims(blocks.claims)
        )

    def is_shell(self, url: Url, page: Page, *, is_near: bool) -> bool:
        """Whether scripts may bring the page's content. They do not if it has a title and a paragraph of its own."""
        if (page.content and page.content.likeness is not None) or not (is_near or page.facts.script_only):
            return False
        bare = queries.page_by_path(self._db, path_part(url.path))
        if bare and bare.content and bare.content.likeness is not None and bare.facts.title == page.facts.title:
            return False  # it is a view of a page whose content is in its HTML
        own = [claim for claim in unpack_claims(blocks_in(page).claims) if claim.whole not in self._on_start_pages]
        has_title = any(claim.role == Role.HEADING for claim in own)
        return not has_title or sum(claim.words for claim in own if claim.role == Role.TEXT) < _PARAGRAPH_WORDS

    def _is_new(self, claim: Claim, is_near: bool) -> bool:
        if claim.whole in self.seen:
            return False
        return (is_near and claim.role == Role.HEADING) or (claim.rest != 0 and claim.rest not in self.seen)

    def _figures_count(self, url: Url, page: Page) -> bool:
        """A list's figures count its entries. If they differ while its entries do not, its links are just a menu."""
        paths = queries.paths_by_id(self._db, unpack_ids(blocks_in(page).main_links))
        query = url.path.partition("?")[2] or url.path
        others = [path for path in paths if not is_variant(path, url.path) and query not in unquote(path)]
        entries = crc32(" ".join(sorted(others)).encode())
        if entries in self._first_with_entries:
            self.with_own_figures.add(self._first_with_entries[entries])
            return True
        if len(self._first_with_entries) < _MAX_FIGURES:
            self._first_with_entries[entries] = url.id
        return False
