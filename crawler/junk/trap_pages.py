"""What the verdicts on families mean for the pages that were fetched."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crawler.junk.family import Family
from crawler.junk.id_set import IdSet
from crawler.junk.novelty import content_of
from crawler.junk.review import linked_from_plain_pages
from crawler.urls.forms import all_forms, forms_of, pool_of, series_of
from crawler.urls.parameters import parameters_of, without_parameter
from crawler.urls.shapes import date_in
from storage import families, listings, marks, queries
from storage.database import Database
from storage.families import Assessment
from storage.marks import Mark
from storage.packing import unpack_ids
from storage.records import Blocks, Crawl, Page, Url, UrlState

MAX_ITEMS = 300_000


def mark_pages(db: Database, crawl: Crawl, known: Iterable[Family]) -> None:
    sampled = [family for family in known if family.is_sampled]
    traps = [family for family in sampled if family.is_trap]
    marks.replace_marks(db, Mark.SAMPLE, _samples(db, crawl, sampled) if sampled else ())
    marks.replace_marks(db, Mark.NOTHING_NEW, _TrapPages(db, crawl, traps).with_nothing_new() if traps else ())


def _samples(db: Database, crawl: Crawl, sampled: list[Family]) -> Iterator[tuple[int, None]]:
    """Unlisted pages of those families, and those that were found through them.

    Any with several parameters too, since chance decides whether a small family of filters is fetched whole.
    """
    forms = {family.form for family in sampled}
    samples = IdSet()
    for url, assessment in families.assessed_nearest_first(db):
        if assessment.is_listable or url.path in crawl.start_paths:
            continue
        if "&" in url.path or url.parent in samples or not forms.isdisjoint(all_forms(url.path)):
            samples.add(url.id)
            yield url.id, None


def _last_marks_were_published(db: Database, crawl: Crawl) -> bool:
    still_published = (listings.is_published(db, url_id) for url_id, _ in marks.marked(db, Mark.NOTHING_NEW))
    return crawl.published_at is not None and not any(still_published)


class _Item(NamedTuple):
    """A block of content by its hash, or a link by its id."""

    is_link: bool
    key: int


class _TrapPages:
    """A trap's page stays listed if it is the nearest to have something that no other listable page has.

    Unlike the novelty that steers a walk, that does not depend on the order in which answers came.
    """

    def __init__(self, db: Database, crawl: Crawl, traps: list[Family]) -> None:
        self._db = db
        self._crawl = crawl
        self._by_form = {trap.form: trap for trap in traps}
        self._by_pool = {pool_of(queries.url_by_id(db, trap.example).path): trap for trap in traps}
        old_traps = [trap for trap in traps if trap.was_trap] if _last_marks_were_published(db, crawl) else []
        self._old_pools = {pool_of(queries.url_by_id(db, trap.example).path) for trap in old_traps}
        self._exempt = linked_from_plain_pages(db, crawl.walk)
        self._in_trap = IdSet()
        self._owners: dict[_Item, int] = {}
        self._kept = IdSet()

    def with_nothing_new(self) -> Iterator[tuple[int, str]]:
        """Each with its family's id."""
        for url, assessment, _ in self._suspects():
            self._in_trap.add(url.id)
            self._keep_if_in_a_list(url, assessment)
        for url, _, _ in self._suspects():
            self._claim_items(url)
        self._drop_items_found_elsewhere()
        self._kept.update(self._owners.values())
        for url, _, trap in self._suspects():
            if url.id in self._kept:
                self._remember_the_way_to(url)
            else:
                yield url.id, str(trap.id)

    def _suspects(self) -> Iterator[tuple[Url, Assessment, Family]]:
        for url, assessment in families.assessed_nearest_first(self._db):
            may_be_dropped = url.state is UrlState.LISTABLE and url.parent is not None and url.id not in self._exempt
            if may_be_dropped and url.path not in self._crawl.start_paths and (trap := self._trap_of(url.path)):
                yield url, assessment, trap

    def _trap_of(self, path: str) -> Family | None:
        for form in all_forms(path):
            if form in self._by_form:
                return self._by_form[form]
        return self._by_pool.get(pool_of(path)) if "&" in path or date_in(path) else None

    def _keep_if_in_a_list(self, url: Url, assessment: Assessment) -> None:
        """That depends on the order of answers, so it is decided in a trap's first night, and then stands."""
        if date_in(url.path):
            return
        if pool_of(url.path) in self._old_pools:
            if listings.is_published(self._db, url.id):
                self._kept.add(url.id)
        elif self._continues_a_list(url, assessment):
            self._kept.update([url.id, url.parent or url.id])

    def _continues_a_list(self, url: Url, assessment: Assessment) -> bool:
        """Such as a category's next page, whose products the filters beside it have shown too."""
        if assessment.is_wide or not assessment.brought_something:
            return False
        parent = queries.url_if_known(self._db, url.parent)
        if parent is None or series_of(parent.path) != series_of(url.path):
            return False
        return self._by_form.keys().isdisjoint(forms_of(url.path)) and not self._filters_a_list(url.path, parent.path)

    def _filters_a_list(self, path: str, page_before: str) -> bool:
        """As ?colour=red&page=3 does, if ?page=3 is a page."""
        filters = set(parameters_of(path)).intersection(parameters_of(page_before))
        unfiltered = (queries.by_path(self._db, without_parameter(path, name)) for name, _ in filters)
        return any(found[0].state is UrlState.LISTABLE for found in unfiltered if found)

    def _claim_items(self, url: Url) -> None:
        page = queries.page_by_id(self._db, url.id)
        if page is None or page.facts.script_only:
            self._kept.add(url.id)
            return
        links = unpack_ids(page.links.followed)
        states = queries.states_by_id(self._db, links)
        real_links = [link for link in links if states[link] is UrlState.LISTABLE and link not in self._in_trap]
        for item in _items(content_of(page), real_links):
            if len(self._owners) < MAX_ITEMS:
                self._owners.setdefault(item, url.id)
            elif item not in self._owners:
                self._kept.add(url.id)

    def _drop_items_found_elsewhere(self) -> None:
        for url_id, page in queries.listable_pages(self._db, self._crawl.walk):
            if url_id not in self._in_trap or url_id in self._kept:
                for item in _items(_all_content(page), unpack_ids(page.links.followed)):
                    self._owners.pop(item, None)

    def _remember_the_way_to(self, url: Url) -> None:
        """So that the next walk fetches it, whatever its samples are."""
        found = families.assessment_of(self._db, url.id)
        while found and families.note_fruit(self._db, found[0].id, self._crawl.walk):
            found = families.assessment_of(self._db, found[0].parent)


def _items(content: Iterable[int], links: Iterable[int]) -> list[_Item]:
    return [_Item(is_link=False, key=block) for block in content] + [_Item(is_link=True, key=link) for link in links]


def _all_content(page: Page) -> frozenset[int]:
    blocks = page.content.blocks if page.content else Blocks()
    return content_of(page).union(unpack_ids(blocks.text))
