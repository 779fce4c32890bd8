"""The kinds of pages, as a change is the template's only if it reached most of the checked pages of its kind."""

import math
import re
from collections import Counter
from collections.abc import Callable, Iterable

from crawler.lastmod.comparison import MANY_PAGES
from crawler.urls.forms import Shapes
from storage.changes import CheckedPage, Peers

_TOP_FOLDER = re.compile(r"(?:/[a-z]{2}(?:[-_][A-Za-z]{2})?(?=/))?/[^/?]*")  # and a language's before it


class CheckedPages:
    """The listed pages that a crawl has compared with their snapshots. They may be a sample of the site."""

    def __init__(self, read: Callable[[], Iterable[CheckedPage]]) -> None:
        self._shapes = Shapes()
        for page in read():
            if top := _TOP_FOLDER.match(page.path):  # the folders beneath it are mostly categories, with one template
                self._shapes.add(top[0])
        self._sizes = Counter(map(self._name_of_kind, read()))
        self.total = self._sizes.total()
        self.least_for_template = max(2, min(MANY_PAGES, math.ceil(self.total / 2)))

    def peers_of(self, page: CheckedPage) -> Peers:
        name = self._name_of_kind(page)
        return Peers(name, self._sizes[name])

    def _name_of_kind(self, page: CheckedPage) -> str:
        """The template may change while a crawl is paused, so each run's pages are judged apart."""
        return f"{page.run} {self._shapes.of(page.path)}"
