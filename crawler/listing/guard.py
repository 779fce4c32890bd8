"""Keeps a bad sitemap from replacing a good one."""

from collections import Counter
from pathlib import Path

from crawler.config.options import Options
from crawler.errors import PublishRefused
from crawler.events import Observer
from crawler.listing.verdicts import Verdicts
from crawler.sitemaps.reader import SitemapError, open_file, read_items
from crawler.text import tally
from crawler.urls.normalise import resolve
from storage import queries
from storage.database import Database
from storage.records import VISITED, Crawl

TOLERATED = 20
MAX_FAILING_PERCENT = 5


def check_failures(db: Database, crawl: Crawl) -> None:
    failing = queries.count_failing(db, crawl.walk)
    count = sum(failing.values())
    if count <= TOLERATED:
        return
    fetched = sum(number for state, number in queries.count_states(db, crawl.walk).items() if state in VISITED)
    if count * 100 > MAX_FAILING_PERCENT * fetched:
        raise PublishRefused(
            f"Not published: {count:,} of {max(fetched, count):,} pages failed temporarily ({tally(failing)}). "
            "Resume the crawl to try them again, or publish without them with --force."
        )


def check_shrink(
    db: Database, crawl: Crawl, options: Options, verdicts: Verdicts, path: Path, observer: Observer
) -> None:
    """Compares with the sitemap now at `path`, whoever wrote it."""

    def unreadable(name: object, error: SitemapError) -> None:
        observer.warn(f"Cannot compare with all of the old sitemap: {name}: {error.with_line()}.")

    root = options.scope(crawl.site).published_root
    total, junk, listed = 0, 0, verdicts.listed
    lost: Counter[str] = Counter()
    try:
        for item in read_items(str(path), open_file, unreadable):
            url = item.loc
            url_id = queries.id_of(db, url[len(root) :]) if url.startswith(root) else None
            if not url_id:
                if not (url := resolve(url, root if url.startswith("/") else None) or ""):
                    junk += 1
                    continue
                url_id = queries.id_of(db, url[len(root) :]) if url.startswith(root) else None
            ours = url.startswith(root + "/")
            if url_id and verdicts.is_listed(url_id):
                total += 1
            elif options.patterns.allow(crawl.site + url[len(root) :] if ours else url):
                total += 1
                lost[str(verdicts.reason(url_id)) if url_id else "never met" if ours else f"not under {root}"] += 1
            if total % 4096 == 0:
                observer.finalizing("Comparing", total, max(total, listed))
    except SitemapError as error:
        unreadable(path, error)
    if junk and not total:
        unreadable(path, SitemapError("it holds no URL"))
    if lost.total() > TOLERATED and lost.total() * 100 > options.max_shrink * total:
        raise PublishRefused(
            f"Not published: {lost.total():,} of the {total:,} URLs in {path} would vanish ({tally(dict(lost))}). "
            "`crawler why URL` explains any of them. If this is right, publish with --force."
        )
