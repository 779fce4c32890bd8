"""Judge, rank, guard, write, and remember what was written."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace

from crawler.config.options import Options
from crawler.dates import format_time
from crawler.errors import CrawlFailed
from crawler.events import Observer
from crawler.listing import guard
from crawler.listing.alternates import Alternates
from crawler.listing.hints import nothing_listable, warnings_about
from crawler.listing.priority import Ranking, rank
from crawler.listing.verdicts import Verdicts
from crawler.sitemaps.entry import Entry
from crawler.sitemaps.fields import MIN_LENGTH
from crawler.sitemaps.writer import Written, output_path, write_entries
from crawler.urls.normalise import MAX_LENGTH
from storage import listings, queries
from storage.crawls import save_crawl
from storage.database import Database, transaction
from storage.listings import Change
from storage.records import Crawl, unpack_images


@dataclass(frozen=True)
class Publication:
    written: Written
    left_out: dict[str, int]
    changes: dict[Change, int] | None  # against an earlier publication, if there was one


def publish(
    db: Database, crawl: Crawl, options: Options, observer: Observer, *, force: bool, official: bool
) -> Publication:
    """`official` is false for a one-off, which `status` and `changes` should not describe."""
    observer.finalizing("Judging", 0, 1)
    verdicts = Verdicts(db, crawl, options)
    ranking = rank(db, verdicts, observer)
    if official:
        crawl = replace(crawl, listed=verdicts.listed, most_inbound=ranking.most_inbound)
        save_crawl(db, crawl)
    for warning in warnings_about(db, crawl, options, verdicts):
        observer.warn(warning)
    if not verdicts.listed:
        raise CrawlFailed(nothing_listable(db, verdicts))
    if not force:
        guard.check_failures(db, crawl)
        if (path := output_path(options)) and path.exists():
            with transaction(db):  # a lookup for each URL is much slower in a transaction of its own
                guard.check_shrink(db, crawl, options, verdicts, path, observer)

    root = options.scope(crawl.site).published_root
    try:
        written = write_entries(_entries(db, root, options, verdicts, ranking, observer), options, root)
    except OSError as error:
        where = "standard output" if options.output == "-" else options.output
        raise CrawlFailed(
            f"Cannot write {where}: {error.strerror}. The crawl is saved; "
            "`crawler finalize` writes the sitemap from it."
        ) from error
    changes = _remember(db, crawl, root, verdicts) if official else None
    return Publication(written, verdicts.left_out(), changes)


def _remember(db: Database, crawl: Crawl, root: str, verdicts: Verdicts) -> dict[Change, int] | None:
    with transaction(db):
        if crawl.published_root != root:
            listings.clear_listings(db)
        listings.record_publication(db, crawl.first_run, verdicts.is_listed)
        save_crawl(db, replace(crawl, published_root=root, published_at=format_time(time.time())))
    return listings.count_changes(db, crawl.first_run) if crawl.published_root else None


def _entries(
    db: Database, root: str, options: Options, verdicts: Verdicts, ranking: Ranking, observer: Observer
) -> Iterator[Entry]:
    alternates, total = Alternates(db, verdicts, root), verdicts.listed
    rows = (row for row in queries.sitemap_rows(db) if verdicts.is_listed(row[0]))
    for done, (url_id, path, lastmod, declared, images) in enumerate(rows):
        if done % 4096 == 0:
            observer.finalizing("Writing", done, total)
        yield Entry(
            root + path,
            modified=lastmod,
            priority=ranking.priority(url_id),
            alternate=alternates.verify(url_id, declared)[0] if declared else None,
            images=_images(images, root) if options.images else (),
        )


def _images(packed: bytes | None, root: str) -> list[str]:
    urls = (root + place if place.startswith("/") else place for place in unpack_images(packed))
    return [url for url in dict.fromkeys(urls) if MIN_LENGTH <= len(url) <= MAX_LENGTH]
