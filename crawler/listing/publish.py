"""Judge, rank, guard, write, and remember what was written."""

import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

from crawler.config.options import Options
from crawler.dates import format_time
from crawler.errors import CrawlFailed
from crawler.events import Observer
from crawler.junk.findings import JunkFinding, JunkFindings
from crawler.lastmod.verdict import settle_changes
from crawler.listing import guard
from crawler.listing.alternates import Alternates
from crawler.listing.hints import nothing_listable, warnings_about
from crawler.listing.priority import rank
from crawler.listing.verdicts import Verdicts
from crawler.parse.directives import MAX_SECONDS_AHEAD
from crawler.sitemaps.entry import Entry
from crawler.sitemaps.writer import Written, write_entries
from crawler.urls.normalise import MAX_LENGTH, MIN_LENGTH
from storage import changes, listings, queries
from storage.changes import TemplateChange
from storage.crawls import save_crawl
from storage.database import Database, transaction
from storage.listings import Change
from storage.packing import unpack_images
from storage.records import Crawl

_JUNK_IN_SUMMARY = 5  # of each kind


@dataclass(frozen=True)
class Publication:
    crawl: Crawl  # as it is now stored
    written: Written
    left_out: Mapping[str, int]
    junk: list[JunkFinding]
    changes: dict[Change, int] | None = None  # against an earlier publication, if there was one
    template: TemplateChange | None = None  # the block that changed on most pages, and moved no date


def preview(db: Database, crawl: Crawl, options: Options, observer: Observer) -> Publication:
    """Writes a sitemap of which the state takes no notice."""
    sitemap = _Sitemap(db, crawl, options, observer)
    sitemap.check()
    return Publication(crawl, sitemap.write(), sitemap.verdicts.count_by_reason(), sitemap.junk())


def publish(db: Database, crawl: Crawl, options: Options, observer: Observer) -> Publication:
    sitemap = _Sitemap(db, crawl, options, observer)
    counted = replace(crawl, listed=sitemap.verdicts.listed, most_inbound=sitemap.ranking.most_inbound)
    if crawl.finalize_options is None:  # a run's own counts hold even if the guard refuses
        save_crawl(db, counted)
    sitemap.check()
    if crawl.finished:
        settle_changes(db, crawl.first_run, sitemap.verdicts.is_listed)
    written = sitemap.write()
    root = options.scope(crawl.site).published_root
    published = replace(counted, published_root=root, published_at=format_time(time.time()))
    if crawl.finished and guard.is_first_crawl_since_upgrade(crawl):
        published = replace(published, upgraded_at_run=None)
    with transaction(db):
        if crawl.published_root != root:
            listings.clear_listings(db)
        listings.record_publication(db, crawl.first_run, sitemap.verdicts.is_listed)
        save_crawl(db, published)
    counts = listings.count_changes(db, crawl.first_run) if crawl.published_root else None
    template = changes.widest_template_change(db, crawl.first_run)
    return Publication(published, written, sitemap.verdicts.count_by_reason(), sitemap.junk(), counts, template)


class _Sitemap:
    def __init__(self, db: Database, crawl: Crawl, options: Options, observer: Observer) -> None:
        self._db = db
        self._crawl = crawl
        self._options = options
        self._observer = observer
        self._scope = options.scope(crawl.site)
        observer.finalizing("Judging", 0, 1)
        self.verdicts = Verdicts(db, crawl, options)
        self.ranking = rank(db, self.verdicts, observer)

    def check(self) -> None:
        for warning in warnings_about(self._db, self._crawl, self._options, self.verdicts):
            self._observer.warn(warning)
        if not self.verdicts.listed:
            raise CrawlFailed(nothing_listable(self._db, self.verdicts))
        if not self._options.force:
            guard.check(self._db, self._crawl, self._options, self.verdicts, self._observer)

    def write(self) -> Written:
        try:
            return write_entries(self._entries(), self._options, self._scope.published_root)
        except OSError as error:
            where = "standard output" if self._options.output == "-" else self._options.output
            raise CrawlFailed(
                f"Cannot write {where}: {error.strerror}. The crawl is saved; "
                "`crawler finalize` writes the sitemap from it."
            ) from error

    def junk(self) -> list[JunkFinding]:
        return JunkFindings(self._db, self._crawl, self.verdicts.is_listed).largest(_JUNK_IN_SUMMARY)

    def _entries(self) -> Iterator[Entry]:
        root = self._scope.published_root
        alternates = Alternates(self._db, self.verdicts, root)
        total = self.verdicts.listed
        latest_date = format_time(time.time() + MAX_SECONDS_AHEAD)
        done = 0
        for url_id, path, lastmod, declared_alternates, images in queries.sitemap_rows(self._db):
            if not self.verdicts.is_listed(url_id):
                continue
            if done % 4096 == 0:
                self._observer.finalizing("Writing", done, total)
            done += 1
            yield Entry(
                root + path,
                modified=lastmod if lastmod and lastmod <= latest_date else None,
                priority=self.ranking.priority(url_id),
                alternate=alternates.verify(url_id, declared_alternates).urls if declared_alternates else None,
                images=self._images(images) if self._options.images else (),
            )

    def _images(self, packed: bytes | None) -> list[str]:
        urls = dict.fromkeys(map(self._scope.publish_reference, unpack_images(packed)))
        return [url for url in urls if MIN_LENGTH <= len(url) <= MAX_LENGTH]
