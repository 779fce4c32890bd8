"""Follows a walk: holds back the URLs of doubtful families, and learns from each answer."""

from collections.abc import Sequence
from typing import NamedTuple

from crawler.junk import limits
from crawler.junk.census import Census
from crawler.junk.family import ENOUGH, Doubt, Family, Link, doubt_about, load_families, month_of
from crawler.junk.id_set import IdSet
from crawler.junk.novelty import Brought, Memory, NoveltyJudge, content_of, outside_links
from crawler.urls.forms import widest_form
from crawler.urls.scope import Scope
from crawler.urls.shapes import has_query_or_date
from storage import families, queries
from storage.database import Database
from storage.families import FIRST_TURN, Assessment, Clues, Held, Novelty
from storage.packing import checksum, unpack_ids
from storage.records import Crawl, Page, Url, hops_of

_PAGES_TO_RECALL = 3000


class Claimed(NamedTuple):
    url: Url
    may_wait: bool  # it takes a request, and this walk has not visited it


class _Placement(NamedTuple):
    is_wide: bool = False
    is_sample: bool = False


def begin_walk(db: Database) -> None:
    """Only the verdicts of the walk before are carried on, and only as grounds for doubt."""
    closed = [family.for_next_walk() for family in load_families(db) if family.is_closed]
    families.begin_walk(db)
    census = Census(closed)
    for family in closed:
        census.changing(family)
    census.save(db)


class FamilyTracker:
    """Its caller owns the transaction, and saves the census before each commit."""

    def __init__(self, db: Database, crawl: Crawl, scope: Scope) -> None:
        self.census = Census(load_families(db))
        self._db = db
        self._crawl = crawl
        self._scope = scope
        self._last_level = max(limits.MAX_LEVELS, crawl.options.get("depth") or 0)
        self._judge = NoveltyJudge()
        self._link_texts = Memory(50_000)
        self._placements: dict[int, _Placement] = {}  # of URLs in flight
        self._unproven = IdSet(families.unproven_ids(db))
        for url in families.latest_with_novelty(db, _PAGES_TO_RECALL):
            if page := queries.page_by_id(db, url.id):
                self._novelty(url.path, page)

    def hold_doubtful(self, claimed: Sequence[Claimed]) -> set[int]:
        """Returns the ids of those that are to wait."""
        in_doubt = [one for one in claimed if self._may_be_in_doubt(one.url)]
        if not in_doubt:
            return set()
        clues = families.clues_about(self._db, [one.url.id for one in in_doubt])
        held = [row for one in in_doubt if (row := self._place(one, clues[one.url.id]))]
        if held:
            families.hold(self._db, held)
        return {row.id for row in held}

    def note_answer(self, url: Url, page: Page, *, is_listable: bool) -> None:
        placement = self._placements.pop(url.id, _Placement())
        if not page.has_worked or self._scope.is_kept(url.path):
            return
        is_ordinary = is_listable and not has_query_or_date(url.path)
        novelty = Novelty.NEW_TO_POOL if is_ordinary else self._novelty(url.path, page)
        assessment = Assessment(novelty, is_listable, placement.is_wide, placement.is_sample)
        if not is_ordinary:
            families.save_assessment(self._db, url.id, assessment)
        if assessment.is_unproven:
            self._unproven.add(url.id)
        if family := self._family(url.path, is_wide=placement.is_wide):
            self.census.changing(family).note_answer(url.id, url.path, assessment)
        if is_listable:
            self.census.note_listable(url.path)
        if is_listable and assessment.brought_something:
            self._credit_the_way_to(url)

    def _may_be_in_doubt(self, url: Url) -> bool:
        if url.parent is None or hops_of(url.distance or 0) or self._scope.is_kept(url.path):
            return False
        if url.parent in self._unproven:
            return True
        family = self.census.family_of(url.path)
        return family is not None and (family.is_barren or family.is_stale)

    def _family(self, path: str, *, is_wide: bool) -> Family | None:
        widest = widest_form(path) if is_wide else None
        return self.census.family_with(widest) if widest else self.census.family_of(path)

    def _place(self, claimed: Claimed, clues: Clues) -> Held | None:
        url = claimed.url
        is_near_last_level = self._last_level - (url.depth or 0) < 3 * ENOUGH
        link = Link(url.path, clues.referrer or "/", clues.referrer_assessment, is_near_last_level)
        is_wide = self._goes_wide(link)
        family = self._family(url.path, is_wide=is_wide)
        if family is None:
            return None
        if not family.months and family.form.has_fixed_path and (month := month_of(url.path)):
            self.census.changing(family).months.add(month)  # its first pages came before it was a family
        is_sample = clues.sample_of == family.id
        doubt = doubt_about(link, family) if claimed.may_wait and not is_sample else Doubt.NONE
        if doubt is Doubt.NONE or (doubt is Doubt.FRUITLESS and self._has_own_text(family, clues)):
            self._placements[url.id] = _Placement(is_wide, is_sample)
            return None
        return self._hold(url, family, doubt, clues)

    def _goes_wide(self, link: Link) -> bool:
        if not link.is_another_filter or not widest_form(link.path):
            return False
        narrow = self.census.family_of(link.path)
        return "?" in link.path or narrow is None or not narrow.has_fruit

    def _has_own_text(self, family: Family, clues: Clues) -> bool:
        """So far. It cannot be known whether a later link will share it."""
        return clues.link_text is None or self._link_texts.add([(family.id, clues.link_text)])

    def _hold(self, url: Url, family: Family, doubt: Doubt, clues: Clues) -> Held:
        self.census.changing(family)
        family.waiting += 1
        family.verdict = None
        family.example = family.example or url.id
        family.is_self_fed |= doubt is Doubt.SELF_FEEDING
        if clues.was_fruit or (clues.was_published and doubt is Doubt.FRUITLESS):
            family.waiting_first += 1
            return Held(url.id, family.id, FIRST_TURN)
        # Samples that may be listed have to be the same each night. Any others are to be new ones.
        salt = self._crawl.first_run if family.is_barren else 0
        return Held(url.id, family.id, checksum(f"{salt}{url.path}".encode()))

    def _novelty(self, path: str, page: Page) -> Novelty:
        content = content_of(page)
        if self._judge.has_new_content(path, content):
            return Novelty.NEW_TO_POOL
        links = queries.paths_by_id(self._db, unpack_ids(page.links.followed))
        return self._judge.judge(path, Brought(content, outside_links(path, links)))

    def _credit_the_way_to(self, url: Url) -> None:
        """Only a sample gives its family fruit so, as what other pages led to may have been found anyway."""
        while url.parent in self._unproven and (found := families.assessment_of(self._db, url.parent)):
            url, assessment = found
            if not families.note_fruit(self._db, url.id, self._crawl.walk):
                return
            if family := self._family(url.path, is_wide=assessment.is_wide):
                self.census.changing(family).note_news(url.path)
                if assessment.was_sample:
                    family.note_fruit()
