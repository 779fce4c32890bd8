"""Judge, rank, guard, write, and remember what was written."""

import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from crawler.config.options import Options
from crawler.config.stored import stored_path
from crawler.dates import format_time, past_seconds
from crawler.errors import CrawlFailed
from crawler.events import Observer
from crawler.junk.findings import JunkFinding, JunkFindings
from crawler.lastmod.edits import settle_changes
from crawler.listing.entries import Entries
from crawler.listing.graph import LinkGraph
from crawler.listing.marking import mark_copies
from crawler.listing.verdicts import Verdicts
from crawler.listing.warnings import nothing_listable, warnings_about
from crawler.publish import guard
from crawler.publish.files import locked
from crawler.publish.names import check_first_parts, output_path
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
    changes: dict[Change, int] | None = None  # against an earlier publication, if there was one
    template: TemplateChange | None = None  # the block that changed on most pages, and moved no date
    unconfirmed: int = 0  # pages that stay listed until a later check

    @property
    def exit_code(self) -> int:
        return 0

    @property
    def message(self) -> str:
        return f"Published {plural(self.written.urls, 'URL')}."


def preview(state: State, options: Options, observer: Observer) -> Publication:
    """Writes a sitemap of which the state takes no notice."""
    sitemap = _Sitemap(state, options, observer)
    with sitemap.guarded(Layout()):
        written = sitemap.write(Site())
    return Publication(written, sitemap.verdicts.count_by_reason(), sitemap.junk())


def publish(
    state: State, options: Options, observer: Observer, finalize_options: dict[str, Any] | None = None
) -> Publication:
    db = state.db
    crawl = state.crawl
    sitemap = _Sitemap(state, options, observer)
    listed = sitemap.verdicts.listed
    most_inbound = sitemap.graph.most_inbound
    state.note_counts(listed, most_inbound, of_the_crawl=finalize_options is None)
    output = _layout_key(options)
    layout = listings.load_layout(db, output)
    ended = past_seconds(crawl.ended_at, time.time()) if crawl.finished else None
    with sitemap.guarded(layout):
        if crawl.finished and changes.has_pending(db):
            with state.transaction():
                settle_changes(db, crawl, sitemap.verdicts.is_listed)
            release_free_space(db)
        remember = partial(listings.save_layout, db, output)
        written = sitemap.write(Site(crawl_ended=ended, layout=layout, remember=remember))
    root = options.scope(crawl.site).published_root
    counted = replace(crawl, listed=listed, most_inbound=most_inbound, finalize_options=finalize_options)
    published = replace(counted, published_root=root, published_at=format_time(time.time()))
    published = replace(published, usual_loss=sitemap.usual_loss)
    state.note_publication(published, sitemap.graph.priorities, sitemap.verdicts.unconfirmed)
    counts = listings.count_changes(db, crawl.first_run) if crawl.published_root else None
    if counts:
        runs.save_changed(db, sum(counts.values()))
    template = changes.widest_template_change(db, crawl.first_run)
    left_out = sitemap.verdicts.count_by_reason()
    return Publication(written, left_out, sitemap.junk(), counts, template, len(sitemap.verdicts.unconfirmed))


def check_part_names(db: Database, options: Options) -> None:
    check_first_parts(options, listings.load_layout(db, _layout_key(options)))


def _layout_key(options: Options) -> str:
    return stored_path(output_path(options) or Path(), options)


class _Sitemap:
    def __init__(self, state: State, options: Options, observer: Observer) -> None:
        self._state = state
        self._db = state.db
        self._crawl = state.crawl
        self._options = options
        self._observer = observer
        self._scope = options.scope(state.crawl.site)
        observer.finalizing("Judging", 0, 1)
        if not state.crawl.finished:  # a walk marks its copies when it ends
            with state.transaction():
                mark_copies(state.db, state.crawl, options)
        self.verdicts = Verdicts(state.db, state.crawl, options)
        self.graph = LinkGraph(self.verdicts, observer)

    @property
    def usual_loss(self) -> float:
        samples = self.verdicts.samples
        is_forced = self._options.force or not self._crawl.published_at
        return (
            samples.usual_loss_after(self._crawl.usual_loss, self.verdicts.listed, is_forced=is_forced)
            if samples
            else 0
        )

    @contextmanager
    def guarded(self, layout: Layout) -> Iterator[None]:
        """Holds the output's lock, so that what the guard has compared with is what is replaced."""
        for warning in warnings_about(self.verdicts):
            self._observer.warn(warning)
        if not self.verdicts.listed:
            raise CrawlFailed(nothing_listable(self.verdicts))
        try:
            with locked(output_path(self._options)):
                if not self._options.force:
                    with self._state.transaction():  # a lookup is much slower in a transaction of its own
                        guard.check(self.verdicts, layout, self._observer)
                yield
        except OSError as error:
            where = "standard output" if self._options.output == "-" else self._options.output
            raise CrawlFailed(
                f"Cannot write {where}: {error.strerror}. The crawl is saved; "
                "`crawler finalize` writes the sitemap from it."
            ) from error

    def write(self, site: Site) -> Written:
        entries = Entries(self.graph)
        site = site._replace(root=self._scope.published_root, news_apart=bool(self._options.news))
        written = write_entries(self._with_progress(entries), self._options, site)
        if count := entries.articles_without_language:
            self._observer.warn(f"--news leaves out {plural(count, 'article')} of no known language. Set <html lang>.")
        return written

    def junk(self) -> list[JunkFinding]:
        return JunkFindings(self._db, self._crawl, self.verdicts.is_listed).largest(_JUNK_IN_SUMMARY)

    def _with_progress(self, entries: Iterable[CheckedEntry]) -> Iterator[CheckedEntry]:
        total = self.verdicts.listed
        for done, entry in enumerate(entries):
            if done % 4096 == 0:
                self._observer.finalizing("Writing", done, total)
            yield entry
