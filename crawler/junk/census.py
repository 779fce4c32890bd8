"""Counts the URLs of each form, and makes a family of each form that has enough."""

from collections.abc import Iterable, Iterator

import msgspec

from crawler.junk.family import ENOUGH, Family
from crawler.junk.novelty import Memory
from crawler.urls.forms import Form, forms_of
from storage import families
from storage.database import Database
from storage.families import FamilyRow

MAX_FAMILIES = 20_000
MAX_COUNTED = 100_000


class Census:
    """Past its limits it makes fewer families, so that more URLs are simply fetched."""

    def __init__(self, known: Iterable[Family]) -> None:
        self._families = {family.form: family for family in known}
        self._last_id = max((family.id for family in self), default=0)
        self._counts: dict[int, int] = {}  # by hash, of the forms that are no family yet
        self._with_fruit = Memory(MAX_COUNTED // 2)  # likewise
        self._unsaved: dict[int, Family] = {}

    def __iter__(self) -> Iterator[Family]:
        return iter(self._families.values())

    def meet(self, path: str) -> None:
        for form in forms_of(path):
            if family := self._families.get(form):
                self.changing(family).known += 1
            else:
                self._count(form)

    def family_of(self, path: str) -> Family | None:
        """The narrowest."""
        for form in forms_of(path):
            if family := self._families.get(form):
                return family
        return None

    def family_with(self, form: Form) -> Family | None:
        """Makes it, if need be."""
        if form not in self._families and len(self._families) < MAX_FAMILIES:
            self._last_id += 1
            self._families[form] = self.changing(Family(self._last_id, form))
        return self._families.get(form)

    def note_listable(self, path: str) -> None:
        """For the families that this URL's forms may yet become."""
        for form in forms_of(path):
            if form in self._families:
                return
            self._with_fruit.add([form])

    def changing(self, family: Family) -> Family:
        self._unsaved[family.id] = family
        return family

    def save(self, db: Database) -> None:
        if self._unsaved:
            families.save_families(db, map(_row, self._unsaved.values()))
            self._unsaved = {}

    def _count(self, form: Form) -> None:
        key = hash(form)
        count = self._counts.pop(key, 0) + 1
        if count < ENOUGH:
            self._counts[key] = count
        elif family := self.family_with(form):
            family.known = count
            family.has_fruit = form in self._with_fruit
        if len(self._counts) > MAX_COUNTED:
            self._forget_rare_forms()

    def _forget_rare_forms(self) -> None:
        median = sorted(self._counts.values())[len(self._counts) // 2]
        self._counts = {key: count for key, count in self._counts.items() if count > median}


def _row(family: Family) -> FamilyRow:
    return FamilyRow(family.id, family.waiting, family.verdict, msgspec.json.encode(family).decode())
