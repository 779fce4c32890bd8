"""Keeps a bad sitemap from replacing a good one."""

from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path

from crawler.config.options import Options
from crawler.config.sections import NEWS_SECTION
from crawler.errors import PublishRefused
from crawler.events import Observer
from crawler.junk.family import load_families
from crawler.junk.forms import all_forms
from crawler.junk.learned_ids import volatile_ids
from crawler.listing import junk_rules
from crawler.listing.rules import Unlinked
from crawler.listing.verdicts import Verdicts
from crawler.sitemaps.intact import is_intact, locs_in
from crawler.sitemaps.items import Item, SitemapError
from crawler.sitemaps.names import is_part_of, part_urls
from crawler.sitemaps.reader import IndexWalk, open_file, part_name, part_source
from crawler.sitemaps.writer import output_path
from crawler.text import tally
from crawler.urls.normalise import resolve
from storage import queries
from storage.database import Database, transaction
from storage.layout import Layout
from storage.records import VISITED, Crawl

TOLERATED = 20

_BATCH = 2000


def is_too_many(count: int, total: int, max_percent: float) -> bool:
    return count > TOLERATED and count * 100 > max_percent * total


def is_first_crawl_since_upgrade(crawl: Crawl) -> bool:
    return crawl.upgraded_at_run is not None and crawl.first_run > crawl.upgraded_at_run


def check(db: Database, crawl: Crawl, options: Options, verdicts: Verdicts, layout: Layout, observer: Observer) -> None:
    """Raises PublishRefused."""
    _check_failures(db, crawl, options, observer)
    path = output_path(options)
    if path and not path.exists() and _other_form(path).exists():
        observer.warn(f"The output is {path}, so this run leaves {_other_form(path)} as it is.")
        path = _other_form(path)
    if path and path.exists():
        comparison = _Comparison(db, crawl, options, verdicts, observer)
        with transaction(db):  # a lookup is much slower in a transaction of its own
            comparison.read(path, layout, added={*layout.added, *options.add_sitemap})
        if is_too_many(comparison.lost.total(), comparison.total, options.max_shrink):
            raise PublishRefused(
                f"Not published: {comparison.lost.total():,} of the {comparison.total:,} URLs in {path} would vanish "
                f"({tally(comparison.lost)}). "
                "`crawler why URL` explains any of them. If this is right, publish with --force."
            )
        _warn_of_patterns(comparison, path, options, observer)
        if comparison.old_junk:
            observer.warn(
                f"{comparison.old_junk.total():,} URLs in {path} are junk that the release before did not recognise "
                f"({tally(comparison.old_junk)}). `crawler why URL` explains any of them; --keep overrules that."
            )


def _other_form(path: Path) -> Path:
    """With or without gzip."""
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path.with_name(f"{path.name}.gz")


def _warn_of_patterns(comparison: "_Comparison", path: Path, options: Options, observer: Observer) -> None:
    ruled_out = comparison.ruled_out.total()
    total = comparison.total + ruled_out
    if is_too_many(ruled_out + comparison.lost.total(), total, options.max_shrink):
        observer.warn(
            f"{ruled_out:,} of the {total:,} URLs in {path} are now ruled out ({tally(comparison.ruled_out)}). "
            "Check the patterns: each is searched for anywhere in a URL."
        )


def _check_failures(db: Database, crawl: Crawl, options: Options, observer: Observer) -> None:
    failing = queries.count_failing(db, crawl.walk)
    count = sum(failing.values())
    broken = queries.count_always_failing(db, crawl.walk)
    if not count and not broken:
        return
    counts = queries.count_states(db, crawl.walk)
    fetched = sum(counts[state] for state in VISITED)
    if is_too_many(count, fetched, options.max_failing):
        raise PublishRefused(
            f"Not published: {count:,} of {max(fetched, count):,} pages failed temporarily ({tally(failing)}). "
            "Resume the crawl to try them again, or publish without them with --force or a higher --max-failing."
        )
    if is_too_many(broken, fetched, options.max_failing):
        observer.warn(
            f"{broken:,} of {max(fetched, broken):,} URLs have never worked, and failed in the last crawl too, "
            "so they count as broken links. `crawler report` shows what links to them."
        )


def _intact_parts(index: Path, layout: Layout) -> Iterator[tuple[str, Path]]:
    """The URL and file of each part that the index names and that is as the last publication left it."""
    checksums = {part.name: part.checksum for part in layout.parts}
    for url in part_urls(index):
        file = Path(part_source(str(index), url))
        if file.name in checksums and is_intact(file, checksums.pop(file.name)):
            yield url, file


class _Comparison:
    """With the sitemap that is about to be replaced, whoever wrote it."""

    def __init__(self, db: Database, crawl: Crawl, options: Options, verdicts: Verdicts, observer: Observer) -> None:
        self.total = 0
        self.lost: Counter[str] = Counter()  # by reason
        self.ruled_out: Counter[str] = Counter()  # by flag; these are not in the total
        self.old_junk: Counter[str] = Counter()  # by reason; nor are these
        self._is_after_upgrade = crawl.upgraded_at_run is not None and crawl.run > crawl.upgraded_at_run
        self._closed_forms = {family.form for family in load_families(db) if family.verdict}
        self._scope = options.scope(crawl.site, volatile_ids(db))
        self._db = db
        self._site = crawl.site
        self._root = self._scope.published_root
        self._patterns = options.patterns
        self._verdicts = verdicts
        self._listed = verdicts.listed
        self._observer = observer
        self._has_junk = False

    def read(self, path: Path, layout: Layout, added: set[str]) -> None:
        """Less the files of --add-sitemap, and the news part, whose URLs are in the other parts too."""

        def is_wanted(part: str) -> bool:
            return resolve(part) not in added and not is_part_of(path, NEWS_SECTION, part_name(part))

        intact = {url: file for url, file in _intact_parts(path, layout) if is_wanted(url)}
        walk = IndexWalk(
            open_file,
            lambda trail, error: self._warn(trail[-1], error),
            is_wanted=lambda url: url not in intact and is_wanted(url),
        )
        try:
            for file in intact.values():
                for locs in locs_in(file):
                    self._compare_all(locs)
            self._compare_items(item for _, item in walk.items(str(path)))
        except SitemapError as error:
            self._warn(path, error)
        if self._has_junk and not self.total:
            self._warn(path, SitemapError("it holds no URL"))

    def _compare_items(self, items: Iterable[Item]) -> None:
        locs = []
        try:
            for item in items:
                locs.append(item.loc)
                if len(locs) == _BATCH:
                    self._compare_all(locs)
                    locs = []
        except SitemapError:
            self._compare_all(locs)  # those before the fault count
            raise
        self._compare_all(locs)

    def _compare_all(self, locs: list[str]) -> None:
        """Most are as we write them, which needs no resolving, and are still listed."""
        start = self._root + "/"
        paths = [loc[len(start) - 1 :] if loc.startswith(start) and "\0" not in loc else "" for loc in locs]
        for loc, url_id in zip(locs, queries.ids_of(self._db, paths), strict=True):
            if url_id and self._verdicts.is_listed(url_id):
                self.total += 1
            else:
                self._compare(loc, url_id)
        self._observer.finalizing("Comparing", self.total, max(self.total, self._listed))

    def _compare(self, loc: str, url_id: int | None) -> None:
        url = loc if url_id else resolve(loc, self._root if loc.startswith("/") else None)
        if url is None:
            self._has_junk = True
            return
        url_id = url_id or self._id_of(url)
        if url_id and self._verdicts.is_listed(url_id):
            self.total += 1
        elif self._is_after_upgrade and url_id and self._is_junk(url_id, url.removeprefix(self._root)):
            self.old_junk[str(self._verdicts.reason(url_id))] += 1
        elif self._patterns.allow(self._as_crawled(url)):
            self.total += 1
            self.lost[self._why_lost(url, url_id)] += 1
        else:
            self.ruled_out[self._flag_against(url)] += 1

    def _is_junk(self, url_id: int, path: str) -> bool:
        """But not a soft 404, which may as well be a bad night's."""
        rule = self._verdicts.rule_against(url_id)
        if isinstance(rule, Unlinked):  # as the junk that linked to it is no longer fetched
            return self._scope.without_ids(path) != path or not self._closed_forms.isdisjoint(all_forms(path))
        return isinstance(rule, junk_rules.JunkRule) and not isinstance(rule, junk_rules.Soft404)

    def _id_of(self, url: str) -> int | None:
        return queries.id_of(self._db, url.removeprefix(self._root)) if self._is_ours(url) else None

    def _is_ours(self, url: str) -> bool:
        return url.startswith(self._root + "/")

    def _as_crawled(self, url: str) -> str:
        return self._site + url.removeprefix(self._root) if self._is_ours(url) else url

    def _flag_against(self, url: str) -> str:
        return "by --exclude" if self._patterns.is_excluded(self._as_crawled(url)) else "by --include"

    def _why_lost(self, url: str, url_id: int | None) -> str:
        if url_id:
            return str(self._verdicts.reason(url_id))
        return "never met" if self._is_ours(url) else f"not under {self._root}"

    def _warn(self, name: object, error: SitemapError) -> None:
        self._observer.warn(f"Cannot compare with all of the old sitemap: {name}: {error.with_line()}.")
