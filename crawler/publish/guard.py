"""Keeps a bad sitemap from replacing a good one."""

from collections import Counter
from collections.abc import Container, Iterator
from itertools import islice
from typing import NoReturn

from crawler.config.options import Options
from crawler.config.sections import NEWS_SECTION
from crawler.errors import CrawlPaused, PublishRefused
from crawler.events import Observer
from crawler.listing.junk_rules import Copy
from crawler.listing.rules import Queued
from crawler.listing.sample import Samples
from crawler.listing.verdicts import Verdicts
from crawler.publish.destination import Destination
from crawler.publish.names import section_of
from crawler.sitemaps.document import SitemapError
from crawler.sitemaps.reader import IndexWalk, Trail, open_file, part_name
from crawler.text import tally
from crawler.urls.normalise import resolve
from storage import listings, queries
from storage.database import Database
from storage.records import VISITED, Crawl, Layout

TOLERATED = 20

_TOLERATED_OF_A_HALF = 4
_BATCH = 2000
_NEVER_MET = "never met"


def is_too_many(count: int, total: int, max_percent: float) -> bool:
    return count > TOLERATED and count * 100 > max_percent * total


def shrinks_too_much(lost: int, total: int, max_percent: float) -> bool:
    is_most_of_it = lost > _TOLERATED_OF_A_HALF and lost * 100 > max(50, max_percent) * total
    return is_most_of_it or is_too_many(lost, total, max_percent)


def check(verdicts: Verdicts, destination: Destination | None, layout: Layout, observer: Observer) -> None:
    """Raises PublishRefused, or CrawlPaused if the crawl only has to catch up with the old sitemap."""
    db, crawl, options = verdicts.db, verdicts.crawl, verdicts.options
    _check_failures(db, crawl, options, observer)
    if verdicts.samples and crawl.published_at:
        _check_samples(verdicts.samples, verdicts)
    if destination and (name := _old_name(destination, observer)):
        old_sitemap = str(destination.place_of(name))
        old_urls = _urls_in(destination, name, layout, options)
    elif layout.cut:  # the state has published to this output
        old_sitemap = "the last sitemap"
        old_urls = (f"{crawl.published_root}{path}" for path in listings.published_paths(db))
    else:
        return
    comparison = _Comparison(db, crawl, options, verdicts, observer)
    while locs := list(islice(old_urls, _BATCH)):
        comparison.compare_all(locs)
    if shrinks_too_much(comparison.lost.total(), comparison.total, options.max_shrink):
        not_reached = comparison.lost[Queued.reason] + comparison.lost[_NEVER_MET]
        rest = comparison.lost.total() - not_reached
        is_catching_up = crawl.is_partial and crawl.is_catching_up
        if is_catching_up and not shrinks_too_much(rest, comparison.total, options.max_shrink):
            raise CrawlPaused(
                f"Not published yet: the crawl has not reached {not_reached:,} of the {comparison.total:,} URLs in "
                f"{old_sitemap}, which stays until it has. To publish from the first run on, add --from-sitemap with "
                "a copy of that file."
            )
        raise PublishRefused(
            f"Not published: {comparison.lost.total():,} of the {comparison.total:,} URLs in {old_sitemap} would "
            f"vanish ({tally(comparison.lost)}). "
            f"`crawler why URL` explains any of them. {_advice(comparison.lost)}"
        )
    _warn_of_patterns(comparison, old_sitemap, options, observer)


def samples_shrink_too_much(samples: Samples, listed: int, max_percent: float, usual_loss: float) -> bool:
    lost = samples.whole.lost.total()
    if lost <= _TOLERATED_OF_A_HALF or not samples.lose_more_than(min(1, usual_loss + max_percent / 100)):
        return False
    return shrinks_too_much(round(listed * lost / samples.whole.size), listed, max_percent)


def _check_samples(samples: Samples, verdicts: Verdicts) -> None:
    options = verdicts.options
    sample = samples.whole
    lost = sample.lost.total()
    checked = f"of the {sample.size:,} listed pages that were checked with no hint"
    if samples_shrink_too_much(samples, verdicts.listed + lost, options.max_shrink, verdicts.crawl.usual_loss):
        raise PublishRefused(
            f"Not published: {lost:,} {checked} would vanish ({tally(sample.lost)}), so the same may be true of the "
            f"rest. `crawler why URL` explains any of them. {_advice(sample.lost)}"
        )
    are_few_failing = samples.overrule(lambda at_random: at_random.failing, options.max_failing / 100)
    if is_too_many(sample.failing, sample.size, options.max_failing) and not are_few_failing:
        raise PublishRefused(
            f"Not published: {sample.failing:,} {checked} failed temporarily. "
            "Resume the crawl to try them again, or publish with --force or a higher --max-failing."
        )


def _advice(lost: Counter[str]) -> str:
    if 2 * lost[Copy.reason] <= lost.total():
        return "If this is right, publish with --force."
    return (
        "Duplicates have nothing that another page lacks, and an earlier version or another tool may have listed them. "
        "If they are junk, publish once with `crawler finalize --force`; if they are pages, crawl with --keep."
    )


def check_list(urls: Container[str], destination: Destination, options: Options, observer: Observer) -> None:
    """For a sitemap that is built from lists. Raises PublishRefused."""
    name = _old_name(destination, observer)
    if name is None:
        return
    total = 0
    lost = 0
    example = None
    for loc in _urls_in(destination, name, Layout(), options):
        total += 1
        if loc not in urls and (resolve(loc) or loc) not in urls:
            lost += 1
            example = example or loc[:200]
    if shrinks_too_much(lost, total, options.max_shrink):
        raise PublishRefused(
            f"Not published: {lost:,} of the {total:,} URLs in {destination.place_of(name)} would vanish, "
            f"such as {example}. Check that the list is whole. If this is right, publish with --force."
        )


def _old_name(destination: Destination, observer: Observer) -> str | None:
    name = destination.name
    other_form = name[: -len(".gz")] if name.lower().endswith(".gz") else f"{name}.gz"
    if not destination.on_disk(name).exists() and destination.on_disk(other_form).is_file():
        output, other = map(destination.place_of, (name, other_form))
        observer.warn(f"The output is {output}, so this run leaves {other} as it is.")
        name = other_form
    path = destination.on_disk(name)
    return name if path.exists() and path.stat().st_size else None


def _urls_in(destination: Destination, name: str, layout: Layout, options: Options) -> Iterator[str]:
    """The old sitemap's URLs, less those in the files of --add-sitemap and in the news part, which repeats others."""
    added = {*layout.added, *options.add_sitemap}

    def is_wanted(part: str) -> bool:
        return resolve(part) not in added and section_of(name, part_name(part)) != NEWS_SECTION

    def refuse(trail: Trail, error: SitemapError) -> NoReturn:
        raise PublishRefused(
            f"Not published: the old sitemap cannot be read whole, so what would vanish is unknown "
            f"({destination.place_of(trail[-1])}: {error.with_line()}). To replace it anyway, publish with --force."
        )

    walk = IndexWalk(
        lambda part: open_file(destination.on_disk(part)),
        refuse,
        is_wanted=is_wanted,
        is_file=lambda part: destination.on_disk(part.as_posix()).is_file(),
    )
    try:
        for _, item in walk.items(name):
            yield item.loc
    except SitemapError as error:
        refuse((name,), error)


def _warn_of_patterns(comparison: "_Comparison", old_sitemap: str, options: Options, observer: Observer) -> None:
    ruled_out = comparison.ruled_out.total()
    total = comparison.total + ruled_out
    if shrinks_too_much(ruled_out + comparison.lost.total(), total, options.max_shrink):
        observer.warn(
            f"{ruled_out:,} of the {total:,} URLs in {old_sitemap} are now ruled out ({tally(comparison.ruled_out)}). "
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


class _Comparison:
    """Counts which URLs of the old sitemap, whoever wrote it, the new one would lack."""

    def __init__(self, db: Database, crawl: Crawl, options: Options, verdicts: Verdicts, observer: Observer) -> None:
        self.total = 0
        self.lost: Counter[str] = Counter()  # by reason
        self.ruled_out: Counter[str] = Counter()  # by flag; these are not in the total
        self._db = db
        self._site = crawl.site
        self._root = verdicts.root
        self._patterns = options.patterns
        self._verdicts = verdicts
        self._listed = verdicts.listed
        self._observer = observer

    def compare_all(self, locs: list[str]) -> None:
        """Most URLs are spelt as we write them and are still listed, so one lookup settles a whole batch."""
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
            return
        url_id = url_id or self._id_of(url)
        if url_id and self._verdicts.is_listed(url_id):
            self.total += 1
        elif self._patterns.allow(self._as_crawled(url)):
            self.total += 1
            self.lost[self._why_lost(url, url_id)] += 1
        else:
            self.ruled_out[self._flag_against(url)] += 1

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
        return _NEVER_MET if self._is_ours(url) else f"not under {self._root}"
