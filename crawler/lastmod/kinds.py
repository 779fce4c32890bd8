"""The kinds of pages, as a change is the template's only if it reached most of the checked pages of its kind."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterator
from typing import NamedTuple

from crawler.lastmod.comparison import MANY_PAGES
from crawler.urls.forms import COMMON, Shapes
from storage import changes, queries
from storage.changes import CheckedPage, Peers
from storage.database import Database
from storage.lastmod import PendingChange
from storage.records import Crawl, Page

_LEAST_IN_A_SAMPLE = 4  # pages that a change has to reach
_NEIGHBOURS = 1000  # URLs on either side, among which siblings are sought
_TOP_FOLDER = re.compile(r"(?:/[a-z]{2}(?:[-_][A-Za-z]{2})?(?=/))?/[^/?]*")  # and a language's before it


class Changed(NamedTuple):
    page: CheckedPage
    peers: Peers
    change: PendingChange


class CheckedPages:
    """The listed pages that a crawl has compared with their snapshots. Of a partial crawl, only those with no hint."""

    def __init__(self, db: Database, crawl: Crawl, is_listed: Callable[[int], bool]) -> None:
        self._db = db
        self.crawl = crawl
        self.is_listed = is_listed
        self._shapes = Shapes()
        for top, pages in Counter(map(_top_folder, self._read())).items():
            if crawl.is_partial and top != "/":  # a folder is common on the site, though it is rare in a sample
                pages = max(pages, len(queries.paths_starting(db, f"{top}/", 10 * COMMON)))
            for _ in range(min(pages, COMMON)):
                self._shapes.add(top)
        self._sizes = Counter(map(self._name_of_kind, self._read()))
        self.total = self._sizes.total()
        least = _LEAST_IN_A_SAMPLE if crawl.is_partial else 2
        self.least_for_template = max(least, min(MANY_PAGES, math.ceil(self.total / 2)))
        self.least_if_all = _LEAST_IN_A_SAMPLE if crawl.is_partial else self.least_for_template
        self.least_counted = 1 if crawl.is_partial else self.least_for_template

    def counts(self, page: CheckedPage) -> bool:
        """One edit shows on all of a page's other URLs, and hinted pages may all have changed alike."""
        is_in_the_sample = self.is_of_this_crawl(page) and not page.was_hinted and not page.awaits_siblings
        return self.is_listed(page.url_id) and (is_in_the_sample or not self.crawl.is_partial)

    def is_of_this_crawl(self, page: CheckedPage) -> bool:
        return page.run >= self.crawl.first_run

    def changed(self) -> Iterator[Changed]:
        """The pending changes that are ready to be settled, whether or not their pages count."""
        for page, change in changes.ready_to_settle(self._db, self.crawl.first_run):
            name = self._name_of_kind(page)
            yield Changed(page, Peers(name, self._sizes[name]), change)

    def changed_with_pages(self) -> Iterator[tuple[Changed, Page]]:
        for changed in self.changed():
            if stored := queries.page_by_id(self._db, changed.page.url_id):
                yield changed, stored

    def unchecked_siblings(self, page: CheckedPage, having: int | None = None) -> list[int]:
        """Some listed pages of its kind that this crawl has not checked, the stalest first."""
        shape = self._shapes.of(page.path)
        around = sorted(queries.paths_around(self._db, page.path, _NEIGHBOURS, having))
        return [url_id for run, url_id, path in around if run < self.crawl.first_run and self._shapes.of(path) == shape]

    def _read(self) -> Iterator[CheckedPage]:
        return filter(self.counts, changes.checked_pages(self._db, self.crawl.first_run))

    def _name_of_kind(self, page: CheckedPage) -> str:
        """The template may change while a whole crawl is paused, so each run's pages are judged apart."""
        shape = self._shapes.of(page.path)
        return shape if self.crawl.is_partial else f"{page.run} {shape}"


def _top_folder(page: CheckedPage) -> str:
    """The folders beneath it are mostly categories, with one template."""
    top = _TOP_FOLDER.match(page.path)
    return top[0] if top else "/"
