"""Keeps a bad sitemap from replacing a good one."""

from collections import Counter
from collections.abc import Container, Iterable, Iterator
from itertools import islice
from typing import NamedTuple, NoReturn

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
from storage.records import VISITED, Layout

TOLERATED = 20

_A_FEW = 4
_BATCH = 2000
_NEVER_MET = "never met"
_ADVICE_ON_COPIES = (
    "Duplicates have nothing that another page lacks, and an earlier version or another tool may have listed them. "
    "If they are junk, publish once with `crawler finalize --force`; if they are pages, crawl with --keep."
)


class _OldSitemap(NamedTuple):
    name: str  # for a message
    urls: Iterator[str]


def is_too_many(count: int, total: int, max_percent: float, tolerated: int = TOLERATED) -> bool:
    return count > tolerated and count * 100 > max_percent * total


def shrinks_too_much(lost: int, total: int, max_percent: float) -> bool:
    is_most_of_it = is_too_many(lost, total, max(50, max_percent), _A_FEW)
    return is_most_of_it or is_too_many(lost, total, max_percent)


def samples_shrink_too_much(samples: Samples, listed: int, max_percent: float, usual_loss: float) -> bool:
    lost = samples.whole.lost.total()
    if lost <= _A_FEW or not samples.lose_more_than(min(1, usual_loss + max_percent / 100)):
        return False
    return shrinks_too_much(round(listed * lost / samples.whole.size), listed, max_percent)


def check(verdicts: Verdicts, destination: Destination | None, layout: Layout, observer: Observer) -> None:
    """Raises PublishRefused, or CrawlPaused if the crawl only has to catch up with the old sitemap."""
    _check_failures(verdicts, observer)
    if verdicts.samples and verdicts.crawl.published_at:
        _check_samples(verdicts.samples, verdicts)
    if destination and (old := _old_sitemap(destination, [*layout.added, *verdicts.options.add_sitemap], observer)):
        _check_losses(old, verdicts, observer)
    elif layout.cut:  # the state has published to this output
        urls = (f"{verdicts.crawl.published_root}{path}" for path in listings.published_paths(verdicts.db))
        _check_losses(_OldSitemap("the last sitemap", urls), verdicts, observer)


def check_list(urls: Container[str], destination: Destination, options: Options, observer: Observer) -> None:
    """For a sitemap that is built from lists. Raises PublishRefused."""
    old = _old_sitemap(destination, options.add_sitemap, observer)
    if old is None:
        return
    total = 0
    lost = 0
    example = None
    for loc in old.urls:
        total += 1
        if loc not in urls and (resolve(loc) or loc) not in urls:
            lost += 1
            example = example or loc[:200]
    if shrinks_too_much(lost, total, options.max_shrink):
        raise PublishRefused(
            f"Not published: {lost:,} of the {total:,} URLs in {old.name} would vanish, "
            f"such as {example}. Check that the list is whole. If this is right, publish with --force."
        )


def _check_failures(verdicts: Verdicts, observer: Observer) -> None:
    db, walk, max_failing = verdicts.db, verdicts.crawl.walk, verdicts.options.max_failing
    failing = queries.count_failing(db, walk)
    count = sum(failing.values())
    broken = queries.count_always_failing(db, walk)
    if not count and not broken:
        return
    counts = queries.count_states(db, walk)
    fetched = sum(counts[state] for state in VISITED)
    if is_too_many(count, fetched, max_failing):
        raise PublishRefused(
            f"Not published: {count:,} of {max(fetched, count):,} pages failed temporarily ({tally(failing)}). "
            "Resume the crawl to try them again, or publish with --force or a higher --max-failing. "
            "A page that has worked then stays listed for up to seven days."
        )
    if is_too_many(broken, fetched, max_failing):
        observer.warn(
            f"{broken:,} of {max(fetched, broken):,} URLs have never worked, and failed in the last crawl too, "
            "so they count as broken links. `crawler report` shows what links to them."
        )


def _check_samples(samples: Samples, verdicts: Verdicts) -> None:
    options = verdicts.options
    sample = samples.whole
    lost = sample.lost.total()
    checked = f"of the {sample.size:,} listed pages that were checked with no hint"
    if samples_shrink_too_much(samples, verdicts.listed + lost, options.max_shrink, verdicts.crawl.usual_loss):
        raise PublishRefused(
            f"Not published: {lost:,} {checked} would vanish ({tally(sample.lost)}), so the same may be true of the "
            f"rest. {_advice(sample.lost)}"
        )
    are_few_failing = samples.overrule(lambda at_random: at_random.failing, options.max_failing / 100)
    if is_too_many(sample.failing, sample.size, options.max_failing) and not are_few_failing:
        raise PublishRefused(
            f"Not published: {sample.failing:,} {checked} failed temporarily. "
            "Resume the crawl to try them again, or publish with --force or a higher --max-failing."
        )


def _check_losses(old: _OldSitemap, verdicts: Verdicts, observer: Observer) -> None:
    crawl, max_shrink = verdicts.crawl, verdicts.options.max_shrink
    staying, lost, ruled_out = _compare(old.urls, verdicts, observer)
    total = staying + lost.total()
    if shrinks_too_much(lost.total(), total, max_shrink):
        not_reached = lost[Queued.reason] + lost[_NEVER_MET]
        is_catching_up = crawl.is_partial and crawl.is_catching_up
        if is_catching_up and not shrinks_too_much(lost.total() - not_reached, total, max_shrink):
            raise CrawlPaused(
                f"Not published yet: the crawl has not reached {not_reached:,} of the {total:,} URLs in {old.name}, "
                "which stays until it has. To publish from the first run on, add --from-sitemap with a copy of that "
                "file."
            )
        raise PublishRefused(
            f"Not published: {lost.total():,} of the {total:,} URLs in {old.name} would vanish ({tally(lost)}). "
            f"{_advice(lost)}"
        )
    if is_too_many(lost.total(), total, max_shrink, _A_FEW):
        observer.warn(f"{lost.total():,} of the {total:,} URLs in {old.name} have vanished ({tally(lost)}).")
    total += ruled_out.total()
    if shrinks_too_much(total - staying, total, max_shrink):
        observer.warn(
            f"{ruled_out.total():,} of the {total:,} URLs in {old.name} are now ruled out ({tally(ruled_out)}). "
            "Check the patterns: each is searched for anywhere in a URL."
        )


def _advice(lost: Counter[str]) -> str:
    next_step = _ADVICE_ON_COPIES if 2 * lost[Copy.reason] > lost.total() else "If this is right, publish with --force."
    return f"`crawler why URL` explains any of them. {next_step}"


def _compare(locs: Iterator[str], verdicts: Verdicts, observer: Observer) -> tuple[int, Counter[str], Counter[str]]:
    """How many of the old URLs stay; the lost ones by reason; and by flag, those that a pattern rules out."""
    root, patterns, listed = verdicts.root, verdicts.options.patterns, verdicts.listed
    staying = 0
    lost: Counter[str] = Counter()
    ruled_out: Counter[str] = Counter()
    while batch := list(islice(locs, _BATCH)):
        for url, url_id in _with_ids(batch, verdicts):
            if url_id and verdicts.is_listed(url_id):
                staying += 1
                continue
            is_ours = url.startswith(f"{root}/")
            as_crawled = verdicts.crawl.site + url.removeprefix(root) if is_ours else url
            if not patterns.allow(as_crawled):
                ruled_out["by --exclude" if patterns.is_excluded(as_crawled) else "by --include"] += 1
            elif url_id:
                lost[str(verdicts.reason(url_id))] += 1
            else:
                lost[_NEVER_MET if is_ours else f"not under {root}"] += 1
        observer.finalizing("Comparing", staying, max(staying, listed))
    return staying, lost, ruled_out


def _with_ids(locs: list[str], verdicts: Verdicts) -> Iterator[tuple[str, int | None]]:
    """Most URLs are spelt as we write them, so one lookup finds them all. Only the others are normalised."""
    root = verdicts.root
    start = f"{root}/"
    paths = [loc.removeprefix(root) if loc.startswith(start) and "\0" not in loc else "" for loc in locs]
    for loc, url_id in zip(locs, queries.ids_of(verdicts.db, paths), strict=True):
        if url_id:
            yield loc, url_id
        elif url := resolve(loc, root if loc.startswith("/") else None):
            yield url, queries.id_of(verdicts.db, url.removeprefix(root)) if url.startswith(start) else None


def _old_sitemap(destination: Destination, added: Iterable[str], observer: Observer) -> _OldSitemap | None:
    """The sitemap that is served, by any tool. Without the `added` files, or the news part, which repeats others."""
    name = destination.name
    other_form = name[: -len(".gz")] if name.lower().endswith(".gz") else f"{name}.gz"
    if not destination.on_disk(name).exists() and destination.on_disk(other_form).is_file():
        output, other = map(destination.place_of, (name, other_form))
        observer.warn(f"The output is {output}, so this run leaves {other} as it is.")
        name = other_form
    path = destination.on_disk(name)
    if not path.exists() or not path.stat().st_size:
        return None
    return _OldSitemap(str(destination.place_of(name)), _urls_in(destination, name, set(added)))


def _urls_in(destination: Destination, name: str, added: Container[str | None]) -> Iterator[str]:
    def refuse(trail: Trail, error: SitemapError) -> NoReturn:
        raise PublishRefused(
            f"Not published: the old sitemap cannot be read whole, so what would vanish is unknown "
            f"({destination.place_of(trail[-1])}: {error.with_line()}). To replace it anyway, publish with --force."
        )

    walk = IndexWalk(
        lambda part: open_file(destination.on_disk(part)),
        refuse,
        is_wanted=lambda part: resolve(part) not in added and section_of(name, part_name(part)) != NEWS_SECTION,
        is_file=lambda part: destination.on_disk(part.as_posix()).is_file(),
    )
    try:
        for _, item in walk.items(name):
            yield item.loc
    except SitemapError as error:
        refuse((name,), error)
