"""Which indexable pages have nothing of their own. That follows from the stored answers, whatever their order.

A *plain* page has neither a query nor a date in its URL, and any other page is *doubtful*.
"""

from array import array
from collections import Counter, deque
from collections.abc import Iterator, Sequence
from copy import deepcopy
from itertools import chain, filterfalse
from zlib import crc32

from crawler.config.options import Options
from crawler.content.blocks import MAX_BLOCKS
from crawler.junk.exclusions import start_ids
from crawler.junk.novelty import (
    Novelty,
    all_that_is_on,
    blocks_in,
    claims_of,
    hashes_of,
    is_a_view,
    is_near,
    lacking_in,
    texts_of,
)
from crawler.junk.spellings import plain_spelling
from crawler.junk.steps import load_kinds
from crawler.sets import HashSet, IdSet
from crawler.urls.forms import Shapes
from crawler.urls.normalise import MAX_LENGTH
from crawler.urls.parameters import page_key, parameters_of, path_part, without_parameter
from crawler.urls.shapes import date_in, has_query_or_date
from storage import kinds, listings, marks, queries, relations
from storage.database import Database
from storage.marks import Mark
from storage.packing import ID_BYTES, Role, alternate_ids, unpack_ids
from storage.queries import with_pages, with_paths
from storage.records import Blocks, Crawl, Page, Url
from storage.spool import grouped

QUERY_FAMILY = 10  # URLs with one path and the same names
SHAPE_FAMILY = 30  # URLs of one shape, without a query

_SLIVER = 1 / 5
_MOST = 3 / 4
_NO_SLIVER = 0xFFFF
_FAMILY_SAMPLE = 200  # pages, to tell what half of a family has
_EARLIER_PAGES = 50  # of a list, that a later one is compared with
_LEAST_PARTS = 3
_MAX_ORIGINALS = 20
_MAX_PAGE_DIGITS = 9
_WORDS_OF_A_CARD = 12  # in one block


class CopyFinder:
    """A page takes a few bytes of memory here, and all groups of pages are made on disk."""

    def __init__(self, db: Database, crawl: Crawl, options: Options) -> None:
        self._db = db
        self._crawl = crawl
        self._scope = options.scope(crawl.site)
        self._novelty = Novelty(db, crawl, options)
        self._plain = array("I")
        self._beneath = array("I")  # the plain pages that have an indexable page above them
        self._doubtful = array("I")
        self._exempt = array("I")  # start pages, the URLs of sources, and those that --keep matches
        self._last_in_line = IdSet()  # they are judged after all others, and so displace none
        self._listed = IdSet()
        self._near = IdSet()  # a link names them
        self._own_words = array("H", [0]) * (queries.last_id(db) + 1)
        self._on_plain_pages = HashSet()
        self._looks = HashSet()  # of the listed pages

    def find(self) -> Iterator[tuple[int, int | None]]:
        """Each copy, with the listed page that it repeats, if that is at the same path."""
        self._sort_pages()
        if not self._doubtful and not self._beneath:
            return iter(())
        if self._doubtful:
            self._list_pages_with_own_blocks()
        self._judge_families()
        self._listed.update(self._exempt)  # so that their later pages and alternates are listed too
        self._listed.update(array("I", self._parts_of_pages()))
        self._listed.update(array("I", self._later_pages()))
        self._list_only_ways()
        self._list_alternates()
        self._drop_reordered()
        return self._with_originals()

    def _sort_pages(self) -> None:
        soft_404s = IdSet(marks.ids_marked(self._db, Mark.SOFT_404))
        known_copies = IdSet(marks.ids_marked(self._db, Mark.COPY))
        since_run = self._crawl.first_run if self._crawl.is_rolling else 0  # an unchecked plain page stays a page
        from_sources = IdSet(queries.source_ids(self._db))
        for page in self._novelty.indexable_pages(self._crawl.last_finished_walk):
            if page.id in soft_404s:
                continue
            if page.id in from_sources or page.path in self._crawl.start_paths or self._scope.is_kept(page.path):
                self._exempt.append(page.id)
            is_plain = not has_query_or_date(page.path)
            if page.is_comparable and not is_plain:
                self._doubtful.append(page.id)
                if not page.is_linked:  # a known copy that may be gone must not stand in for a page
                    self._last_in_line.add(page.id)
                continue
            self._listed.add(page.id)
            self._novelty.with_content.add(page.id)
            if is_plain and page.is_linked:
                self._plain.append(page.id)
                is_in_question = page.run >= since_run or page.id in known_copies
                if is_in_question and page.is_comparable and not page.may_be_a_shell and self._novelty.above(page.path):
                    self._beneath.append(page.id)

    def _list_pages_with_own_blocks(self) -> None:
        novelty = self._novelty
        for url_id in self._plain:
            blocks = relations.blocks_of(self._db, url_id)
            novelty.remember(blocks)
            self._looks.add_new([_look_of(blocks)])
        self._on_plain_pages = deepcopy(novelty.seen)
        self._find_near_pages()
        novelty.find_real_times(self._doubtful)
        self._doubtful = self._originals_first()
        paths_with_alternates = HashSet()
        for url, page in with_pages(self._db, self._doubtful):
            is_named = url.id in self._near
            claims = novelty.own_claims(url, page, is_near=is_named)
            if self._may_show_fresher_cards(url, page):
                claims = [claim for claim in claims if claim.role == Role.HEADING or claim.words > _WORDS_OF_A_CARD]
            novelty.remember(blocks_in(page))
            is_shell = novelty.is_shell(url, page, is_near=is_named)
            is_version = self._begins_a_language_group(url, page, paths_with_alternates)
            if is_shell or is_version or any(claim.role in (Role.HEADING, Role.MEDIA) for claim in claims):
                self._list(url, page, _NO_SLIVER)
            elif claims:
                self._list(url, page, sum(claim.words for claim in claims))
        for url, page in with_pages(self._db, novelty.with_own_figures):
            if not self._may_show_fresher_cards(url, page):
                self._list(url, page, _NO_SLIVER)

    def _may_show_fresher_cards(self, url: Url, page: Page) -> bool:
        """A sort order would seem to have prices of its own, if it was checked after the pages that have them too."""
        if not self._crawl.is_partial or not blocks_in(page).cards or listings.is_published(self._db, url.id):
            return False
        bare = queries.page_by_path(self._db, path_part(url.path))
        return bare is not None and bool(blocks_in(bare).cards)

    def _find_near_pages(self) -> None:
        far = IdSet(self._doubtful)
        for source, links in relations.links_since(self._db, self._crawl.last_finished_walk):
            for url_id, path in with_paths(self._db, filter(far.__contains__, links)):
                if is_near(path, source, self._crawl.start_paths):
                    self._near.add(url_id)
                    far.discard(url_id)

    def _originals_first(self) -> "array[int]":
        """The doubtful pages, in the order of judging. A night's samples must not displace a published URL."""
        if self._crawl.published_at:
            sampled = [kind.id for kind in load_kinds(self._db) if kind.is_closed]
            self._last_in_line.update(kinds.unpublished_of(self._db, sampled))
        rows = (
            (str(url.id in self._last_in_line), self._rank(url, page), url.path, url.id)
            for url, page in with_pages(self._db, self._doubtful)
        )
        return array("I", chain.from_iterable(in_order for _, in_order in grouped(rows)))

    def _rank(self, url: Url, page: Page) -> int:
        """By the number of parameters, then with a heading that no plain page has, and then by length.

        A calendar goes by distance, as its shortest URL is merely the farthest that was fetched.
        """
        headings = (claim.whole for claim in claims_of(page) if claim.role == Role.HEADING)
        has_no_own_heading = all(heading in self._on_plain_pages for heading in headings)
        size = (url.depth or 0) if date_in(url.path) else len(url.path)
        return (2 * len(parameters_of(url.path)) + has_no_own_heading) * MAX_LENGTH + size

    def _list(self, url: Url, page: Page, own_words: int) -> None:
        self._listed.add(url.id)
        self._novelty.with_content.add(url.id)
        self._own_words[url.id] = min(own_words, _NO_SLIVER)
        self._looks.add_new([_look_of(blocks_in(page))])

    def _begins_a_language_group(self, url: Url, page: Page, paths_with_alternates: HashSet) -> bool:
        """A filter repeats the hreflang tags of its path, and an empty day has its own. Neither is a page for that."""
        path = path_part(url.path)
        if page.links.alternates is None or path == url.path:
            return False
        bare = queries.page_by_path(self._db, path)
        return not (bare and bare.links.alternates) and paths_with_alternates.add_new([crc32(path.encode())])

    def _judge_families(self) -> None:
        shapes = Shapes()
        for _, path in queries.paths_after(self._db, 0):
            shapes.add(path)

        def family_of(path: str) -> str:
            names = sorted({name for name, _ in parameters_of(path)})
            return f"{path_part(path)}?{names}" if "?" in path else f"{shapes.of(path)} {has_query_or_date(path)}"

        by_chance = (
            (family_of(path), crc32(path.encode()), path, url_id)
            for url_id, path in with_paths(self._db, chain(self._doubtful, self._beneath))
        )
        for name, family in grouped(by_chance):
            if "?" in name:
                self._judge_query_family(family)
            else:
                self._judge_shape_family(family)

    def _judge_query_family(self, family: Sequence[int]) -> None:
        """A window that slides over the text of plain pages has only a sliver that is new."""
        if len(family) < QUERY_FAMILY:
            return
        common = self._common_to(family)
        with_text_alone = (url_id for url_id in family if 0 < self._own_words[url_id] < _NO_SLIVER)
        for url, page in with_pages(self._db, with_text_alone):
            quoted = [claim for claim in claims_of(page) if claim.whole in self._on_plain_pages]
            if self._own_words[url.id] < _SLIVER * sum(claim.words for claim in quoted if claim.whole not in common):
                self._listed.discard(url.id)
                self._novelty.with_content.discard(url.id)
        if sum(url_id in self._listed for url_id in family) >= _MOST * len(family):
            self._listed.update(family)

    def _judge_shape_family(self, family: Sequence[int]) -> None:
        """An empty day of a calendar is left out, and so is a form beneath each product."""
        if len(family) < SHAPE_FAMILY:
            self._listed.update(family)
            return
        common = self._common_to(family)
        has_content = self._novelty.with_content.__contains__
        for url, page in with_pages(self._db, family):
            if not has_query_or_date(url.path):
                if is_a_view(url, page, [*self._novelty.above(url.path), common], has_content):
                    self._listed.discard(url.id)
            elif url.id not in self._listed and self._novelty.items_of(url, page) - common:
                self._listed.add(url.id)

    def _common_to(self, family: Sequence[int]) -> frozenset[int]:
        """The hashes and links that half of the family has."""
        sample = family[:_FAMILY_SAMPLE]
        counts = Counter(item for _, page in with_pages(self._db, sample) for item in all_that_is_on(page))
        return frozenset(item for item, count in counts.items() if 2 * count >= len(sample))

    def _parts_of_pages(self) -> Iterator[int]:
        """Articles that their list shows in full: each has another part of it. A filter does too, but has items."""
        unlisted = (url_id for url_id in chain(self._doubtful, self._beneath) if url_id not in self._listed)
        by_list = (
            (f"{url.parent} {[name for name, _ in parameters_of(url.path)]}", 0, url.path, url.id)
            for url, _ in with_pages(self._db, unlisted)
            if url.parent in self._listed and url.id not in self._last_in_line
        )
        for name, ids in grouped(by_list):
            if not _LEAST_PARTS <= len(ids) <= MAX_BLOCKS:
                continue
            on_the_list = self._hashes_at(int(name.partition(" ")[0]))
            pages = list(with_pages(self._db, ids))
            counts = Counter(item for _, page in pages for item in all_that_is_on(page))
            parts = []
            lists = 0
            for url, page in pages:
                own = [block for block in hashes_of(page) if counts[block] == 1]
                if 2 * len(on_the_list.intersection(own)) > len(own):
                    parts.append(url.id)
                lists += any(counts[item] == 1 for item in self._novelty.items_of(url, page))
            if 2 * len(parts) > len(ids) > 2 * lists:
                yield from parts

    def _later_pages(self) -> Iterator[int]:
        """The pages of a listed list that show something which its earlier pages lack."""
        by_number = (
            (f"{name} {without_parameter(path, name)}", int(value), path, url_id)
            for url_id, path in with_paths(self._db, self._doubtful)
            for name, value in parameters_of(path)
            if value.isdecimal() and len(value) <= _MAX_PAGE_DIGITS
        )
        for name, numbered in grouped(by_number):
            if all(url_id in self._listed for url_id in numbered):
                continue
            unnumbered = queries.id_of(self._db, name.partition(" ")[2])
            pages = [unnumbered, *numbered] if unnumbered and unnumbered in self._listed else numbered
            if pages[0] in self._listed:
                yield from self._with_news(pages)

    def _with_news(self, pages: Sequence[int]) -> Iterator[int]:
        """A link to one post of a thread shows a later page too, but looks just like that page."""
        earlier: deque[frozenset[int]] = deque(maxlen=_EARLIER_PAGES)
        for url, page in with_pages(self._db, pages):
            is_candidate = url.id not in self._listed and url.id not in self._last_in_line
            is_news = is_candidate and lacking_in(self._novelty.items_of(url, page) | texts_of(page), earlier)
            if is_news and _look_of(blocks_in(page)) not in self._looks:
                yield url.id
            earlier.append(all_that_is_on(page))

    def _list_only_ways(self) -> None:
        """Lists the pages that alone link to some item, as a glossary's page for one letter does."""
        unlisted = IdSet(url_id for url_id in self._doubtful if url_id not in self._listed)
        near = array("I", (url_id for url_id in self._doubtful if url_id in unlisted and url_id in self._near))
        if not near:
            return
        linked = IdSet(start_ids(self._db, self._crawl))
        for url_id, links in relations.all_links(self._db):
            if url_id not in unlisted:
                linked.update(links)
        for url, page in with_pages(self._db, near):
            items = [item for item in self._novelty.items_of(url, page) if item not in linked]
            if items and not self._may_show_fresher_cards(url, page):
                self._listed.add(url.id)
                linked.update(items)

    def _list_alternates(self) -> None:
        """Lists the alternates of listed pages, as the versions for two countries may read alike."""
        for url_id, alternates in queries.declared_alternates(self._db):
            if url_id in self._listed:
                self._listed.update(alternate_ids(alternates))

    def _drop_reordered(self) -> None:
        paths = with_paths(self._db, (url_id for url_id in self._doubtful if url_id in self._listed))
        for _, spellings in grouped((page_key(path), len(path), path, url_id) for url_id, path in paths if "&" in path):
            for url_id in spellings[1:]:
                self._listed.discard(url_id)
        self._listed.update(self._exempt)

    def _with_originals(self) -> Iterator[tuple[int, int | None]]:
        """The copies with their originals. An entry under audit is no copy unless its original can be named."""
        entries = IdSet(queries.seeds(self._db))
        for _, alike in grouped(self._looks_at_the_paths_of_copies()):
            originals = [url_id for url_id in alike if url_id in self._listed][:_MAX_ORIGINALS]
            candidates = {url_id: self._hashes_at(url_id) for url_id in originals}
            for url_id in filterfalse(self._listed.__contains__, alike):
                original = _original_of(self._hashes_at(url_id), candidates)
                if original or url_id not in entries:
                    yield url_id, original

    def _looks_at_the_paths_of_copies(self) -> Iterator[tuple[str, int, str, int]]:
        copies = array("I", (url_id for url_id in chain(self._beneath, self._doubtful) if url_id not in self._listed))
        places = HashSet()
        places.add_new(crc32(plain_spelling(path).encode()) for _, path in with_paths(self._db, copies))
        for url_id, path in with_paths(self._db, chain(self._plain, self._doubtful) if copies else ()):
            place = plain_spelling(path)
            if crc32(place.encode()) in places:
                yield f"{place} {_look_of(relations.blocks_of(self._db, url_id))}", len(path), path, url_id

    def _hashes_at(self, url_id: int) -> set[int]:
        return set(unpack_ids(relations.blocks_of(self._db, url_id).hashes))


def _original_of(copy: set[int], candidates: dict[int, set[int]]) -> int | None:
    """The page that has all of the copy's blocks, or all but a clock or a counter."""
    lacking = {url_id: len(copy - hashes) for url_id, hashes in candidates.items()}
    return min((url_id for url_id in lacking if lacking[url_id] <= 1), key=lacking.__getitem__, default=None)


def _look_of(blocks: Blocks) -> int:
    """The same for pages with the same heading and the same links' texts, whatever clocks and counters they have."""
    return crc32(blocks.hashes[:ID_BYTES], blocks.link_texts & 0xFFFFFFFF)
