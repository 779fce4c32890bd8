"""Which URLs are listed, why the others are not, and which URL each alias stands for.

Everything is kept in arrays by id: about 20 bytes a URL.
"""

from array import array
from collections.abc import Iterator

from crawler.config.options import Options
from crawler.reasons import DOCUMENT, PAGE, Reason
from crawler.sitemaps.fields import MIN_LENGTH
from crawler.urls.normalise import MAX_LENGTH, folder_of, is_index_file
from storage import queries
from storage.database import Database
from storage.frontier import MAX_HOPS
from storage.records import VISITED, Crawl, Page

_REASONS: tuple[Reason | None, ...] = (None, *Reason, Reason.UNLINKED)
_CODES: dict[str | None, int] = {reason: _REASONS.index(reason) for reason in _REASONS}
_NO_ROW = len(_REASONS) - 1
_NONE, _OFF_SITE = -1, 0

_IGNORED = (
    None,
    "its redirects never end on a page",
    "it comes back to the page",
    "it ends in 404 or 410",
    "it is part of a loop",
    f"it starts a chain of more than {MAX_HOPS}",
)
_NO_END, _COMES_BACK, _GONE, _LOOP, _TOO_LONG = range(1, 6)


class Verdicts:
    def __init__(self, db: Database, crawl: Crawl, options: Options) -> None:
        size = queries.last_id(db) + 1
        self._reasons = bytearray(size)
        self._ignored, self._gone = bytearray(size), bytearray(size)
        self._next = array("i", [_NONE]) * size  # by redirect, honoured canonical or duplicate
        self.has_links = bytearray([1]) * size  # whether the page's links count
        self.stands_for = array("i", range(size))
        self.aliases = array("i")

        canonicals, index_files = self._judge_alone(db, crawl, options)
        self._follow_canonicals(canonicals)
        self._fold_index_files(db, index_files)
        for alias in self.aliases:
            chain = self._chain(alias)
            self.stands_for[alias] = chain[-1] if self._next[chain[-1]] <= _OFF_SITE else alias
        if options.max_pages and self.listed > options.max_pages:
            self._keep_nearest(db, options.max_pages)
        start = queries.id_of(db, crawl.starts[0]) if crawl.starts else None
        self.home = self.stands_for[start] if start else None

    @property
    def listed(self) -> int:
        return self._reasons.count(0)

    def left_out(self) -> dict[str, int]:
        counts = {str(reason): self._reasons.count(_CODES[reason]) for reason in Reason}
        return {reason: count for reason, count in counts.items() if count}

    def reason(self, url_id: int) -> Reason | None:
        return _REASONS[self._reasons[url_id]]

    def is_listed(self, url_id: int) -> bool:
        return not self._reasons[url_id]

    def with_reason(self, reason: Reason | None) -> Iterator[int]:
        url_id = 0
        while (url_id := self._reasons.find(_CODES[reason], url_id + 1)) > 0:
            yield url_id

    def ignored_canonical(self, url_id: int) -> str | None:
        return _IGNORED[self._ignored[url_id]]

    def lands_on(self, url_id: int) -> int:
        """Through redirects and folded index files, but not canonicals."""
        for _ in range(MAX_HOPS):
            if self._next[url_id] <= _OFF_SITE or self.reason(url_id) not in (Reason.REDIRECT, Reason.DUPLICATE):
                break
            url_id = self._next[url_id]
        return url_id

    def redirects_from(self, url_id: int) -> list[int]:
        """The URL and those that it redirects through. The last one repeats an earlier one if they loop."""
        chain = [url_id]
        while self.reason(url_id) == Reason.REDIRECT and self._next[url_id] > _OFF_SITE and len(chain) <= MAX_HOPS:
            url_id = self._next[url_id]
            chain.append(url_id)
            if url_id in chain[:-1]:
                break
        return chain

    def _judge_alone(self, db: Database, crawl: Crawl, options: Options) -> tuple["array[int]", "array[int]"]:
        """What each row says by itself. Returns (id, target) pairs of canonicals, flat, and the index files."""
        canonicals, index_files = array("i"), array("i")
        reasons, has_links, site = self._reasons, self.has_links, crawl.site
        filtered, root = bool(options.include or options.exclude), len(options.scope(site).published_root)
        for gap in queries.unused_ids(db):
            reasons[gap.start : gap.stop] = bytes([_NO_ROW]) * len(gap)
        # What the walk found listable still is, unless the filters have changed since.
        same_filters = [*options.include] == crawl.options["include"] and [*options.exclude] == crawl.options["exclude"]
        plain_walk = crawl.walk if same_filters and crawl.walk_rules is not None else None
        rows = queries.outcomes(db, crawl.live_walk, plain_walk, (MIN_LENGTH - root, MAX_LENGTH - root))
        for url_id, path, state, outcome, status, noindex, target in rows:
            if outcome is None:
                has_links[url_id] = False
                reasons[url_id] = _CODES[Reason.QUEUED if state in VISITED else state.partition(":")[0]]
                continue
            has_links[url_id] = not filtered or not options.patterns.is_excluded(site + path) or path in crawl.starts
            reason: str | None = None
            if outcome != PAGE and not (outcome == DOCUMENT and options.documents):
                reason = Reason.NOT_HTML if outcome == DOCUMENT else outcome
                self._gone[url_id] = status in (404, 410)
                if outcome == Reason.REDIRECT and target is not None:
                    self._point(url_id, target)
            else:
                if target is not None:
                    canonicals.extend((url_id, target))
                if noindex and not options.ignore_noindex:
                    reason = Reason.NOINDEX
                elif filtered and not options.patterns.allow(site + path):
                    reason = Reason.EXCLUDED
                elif not MIN_LENGTH <= root + len(path) <= MAX_LENGTH:
                    reason = Reason.URL_LENGTH
                elif "/index." in path and is_index_file(path):
                    index_files.append(url_id)
            reasons[url_id] = _CODES[reason]
        return canonicals, index_files

    def _follow_canonicals(self, pairs: "array[int]") -> None:
        pages, ends = pairs[::2], pairs[1::2]
        for at, page in enumerate(pages):
            end = ends[at] = ends[at] and self.redirects_from(ends[at])[-1]
            if end and self.reason(end) == Reason.REDIRECT and self._next[end] != _OFF_SITE:
                self._ignored[page] = _NO_END
            elif end == page:
                self._ignored[page] = _COMES_BACK
            elif self._gone[end]:
                self._ignored[page] = _GONE
            else:
                self._point(page, end)
        for page in pages:
            chain = self._chain(page)
            if self._next[chain[-1]] == page:
                self._ignored[page] = _LOOP
            elif len(chain) > MAX_HOPS + 1:
                self._ignored[page] = _TOO_LONG
        for page in pages:
            if self._ignored[page]:
                self._next[page] = _NONE
            elif self.reason(page) != Reason.NOINDEX:
                self._reasons[page] = _CODES[Reason.CANONICAL]

    def _fold_index_files(self, db: Database, index_files: "array[int]") -> None:
        for url_id in filter(self.is_listed, index_files):
            found = queries.by_path(db, folder_of(queries.url_by_id(db, url_id).path))
            if found and self.is_listed(found[0].id) and _same_content(found[1], queries.page_by_id(db, url_id)):
                self._reasons[url_id] = _CODES[Reason.DUPLICATE]
                self._point(url_id, found[0].id)

    def _keep_nearest(self, db: Database, count: int) -> None:
        for url_id in filter(self.is_listed, queries.nearest_first(db)):
            count -= 1
            if count < 0:
                self._reasons[url_id] = _CODES[Reason.MAX_PAGES]

    def _point(self, alias: int, target: int) -> None:
        if self._next[alias] == _NONE and not self._ignored[alias]:
            self.aliases.append(alias)
        self._next[alias] = target

    def _chain(self, url_id: int) -> list[int]:
        """Follows `_next` until it ends, loops or has gone too far."""
        chain = [url_id]
        while (url_id := self._next[url_id]) > _OFF_SITE and url_id not in chain and len(chain) <= 2 * MAX_HOPS:
            chain.append(url_id)
        return chain


def _same_content(page: Page | None, other: Page | None) -> bool:
    """The same bytes, or the same but for tokens and timestamps outside the main text."""
    if page is None or other is None or page.digest is None:
        return False
    alike = (page.fingerprint, page.title, page.links) == (other.fingerprint, other.title, other.links)
    return page.digest == other.digest or (alike and bool(page.fingerprint))
