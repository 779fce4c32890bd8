"""Judge, rank, guard, write, and remember what was written."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from crawler.config.options import Options
from crawler.config.stored import stored_path
from crawler.dates import format_time, past_seconds
from crawler.errors import CrawlFailed
from crawler.events import Observer
from crawler.junk.findings import JunkFinding, JunkFindings
from crawler.lastmod.edits import settle_changes
from crawler.listing.alternates import SiteState
from crawler.listing.entries import Entries
from crawler.listing.graph import LinkGraph
from crawler.listing.marking import mark_copies
from crawler.listing.verdicts import Verdicts
from crawler.listing.warnings import nothing_listable, warnings_about
from crawler.publish import guard
from crawler.publish.destination import Destination
from crawler.publish.names import check_first_parts, held_destination, output_place
from crawler.publish.writer import Site, Written, write_entries
from crawler.sitemaps.entry import CheckedEntry
from crawler.text import plural
from storage import changes, listings, runs
from storage.changes import TemplateChange
from storage.database import Database, release_free_space
from storage.listings import Change
from storage.records import Layout
from storage.state import State

_JUNK_IN_SUMMARY = 5  # of each kind


@dataclass(frozen=True)
class Publication:
    written: Written
    left_out: Mapping[str, int]
    junk: list[JunkFinding]
    unchecked_alternates: Counter[str]  # by host
    changes: dict[Change, int] | None = None  # against an earlier publication, if there was one
    template: TemplateChange | None = None  # the block that changed on most pages, and moved no date
    unconfirmed: int = 0  # pages that stay listed until a later check

    @property
    def exit_code(self) -> int:
        return 0

    @property
    def message(self) -> str:
        return f"Published {plural(self.written.urls, 'URL')}."


def check_part_names(db: Database, options: Options) -> None:
    check_first_parts(options, listings.load_layout(db, _layout_key(options)))


def _layout_key(options: Options) -> str:
    return stored_path("." if options.output == "-" else output_place(options), options)


class NewSitemap:
    """It is judged when it is made, and published or previewed within `guarded`."""

    def __init__(self, state: State, options: Options, observer: Observer) -> None:
        self._state = state
        self._db = state.db
        self._crawl = state.crawl
        self._options = options
        self._observer = observer
        self._root = options.scope(state.crawl.site).published_root
        self._finalize_options: dict[str, Any] | None = None
        self._layout = Layout()
        self._destination: Destination | None = None
        observer.finalizing("Judging", 0, 1)
        if not state.crawl.finished:  # a walk marks its copies when it ends
            with state.transaction():
                mark_copies(state.db, state.crawl, options)
        self.verdicts = Verdicts(state.db, state.crawl, options)
        self._graph = LinkGraph(self.verdicts, observer)

    def note_counts(self, finalize_options: dict[str, Any] | None) -> None:
        self._finalize_options = finalize_options
        self._state.note_counts(self.verdicts.listed, self._graph.most_inbound, of_the_crawl=finalize_options is None)

    @contextmanager
    def guarded(self, *, is_preview: bool) -> Iterator[None]:
        for warning in warnings_about(self.verdicts):
            self._observer.warn(warning)
        if not self.verdicts.listed:
            raise CrawlFailed(nothing_listable(self.verdicts))
        if not is_preview:
            self._layout = listings.load_layout(self._db, _layout_key(self._options))
        try:
            with held_destination(self._options) as self._destination:
                if not self._options.force:
                    with self._state.transaction():  # a lookup is much slower in a transaction of its own
                        guard.check(self.verdicts, self._destination, self._layout, self._observer)
                yield
        except OSError as error:
            where = "standard output" if self._options.output == "-" else self._options.output
            raise CrawlFailed(
                f"Cannot write {where}: {error.strerror}. The crawl is saved; "
                "`crawler finalize` writes the sitemap from it."
            ) from error

    def preview(self, sites: Sequence[SiteState]) -> Publication:
        """Writes a sitemap of which the state takes no notice."""
        return self._write(Site(), sites)

    def publish(self, sites: Sequence[SiteState]) -> Publication:
        db = self._db
        crawl = self._crawl
        verdicts = self.verdicts
        if crawl.finished and changes.has_pending(db):
            with self._state.transaction():
                settle_changes(db, crawl, verdicts.is_listed)
            release_free_space(db)
        ended = past_seconds(crawl.ended_at, time.time()) if crawl.finished else None
        remember = partial(listings.save_layout, db, _layout_key(self._options))
        publication = self._write(Site(crawl_ended=ended, layout=self._layout, remember=remember), sites)
        published = replace(
            crawl,
            listed=verdicts.listed,
            most_inbound=self._graph.most_inbound,
            finalize_options=self._finalize_options,
            usual_loss=self._usual_loss,
            published_root=self._root,
            published_at=format_time(time.time()),
            published_run=crawl.run,
        )
        self._state.note_publication(published, self._graph.priorities, verdicts.unconfirmed)
        counts = listings.count_changes(db, crawl.first_run) if crawl.published_root else None
        if counts:
            runs.save_changed(db, sum(counts.values()))
        template = changes.widest_template_change(db, crawl.first_run)
        return replace(publication, changes=counts, template=template, unconfirmed=len(verdicts.unconfirmed))

    @property
    def _usual_loss(self) -> float:
        samples = self.verdicts.samples
        if not samples:
            return 0
        is_forced = self._options.force or not self._crawl.published_at
        return samples.usual_loss_after(self._crawl.usual_loss, self.verdicts.listed, is_forced=is_forced)

    def _write(self, site: Site, sites: Sequence[SiteState]) -> Publication:
        entries = Entries(self._graph, sites)
        site = site._replace(root=self._root, news_apart=bool(self._options.news))
        written = write_entries(self._with_progress(entries), self._options, self._destination, site)
        if count := entries.articles_without_language:
            self._observer.warn(f"--news leaves out {plural(count, 'article')} of no known language. Set <html lang>.")
        junk = JunkFindings(self._db, self._crawl, self.verdicts.is_listed).largest(_JUNK_IN_SUMMARY)
        return Publication(written, self.verdicts.count_by_reason(), junk, entries.unchecked_alternates)

    def _with_progress(self, entries: Iterable[CheckedEntry]) -> Iterator[CheckedEntry]:
        total = self.verdicts.listed
        for done, entry in enumerate(entries):
            if done % 4096 == 0:
                self._observer.finalizing("Writing", done, total)
            yield entry
