"""Judge, rank, guard, write, and remember what was written."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import ClassVar

from crawler.config.job import Command
from crawler.config.options import Options
from crawler.config.stored import stored_path, to_stored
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
from crawler.publish.destination import Destination, held_destination
from crawler.publish.writer import NO_SITE, Site, Written, write_entries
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
    exit_code: ClassVar[int] = 0

    @property
    def message(self) -> str:
        return f"Published {plural(self.written.urls, 'URL')}."


def last_layout(db: Database, options: Options) -> Layout:
    return listings.load_layout(db, _layout_key(options))


def _layout_key(options: Options) -> str:
    return stored_path("." if options.output == "-" else options.place, options)


@contextmanager
def approved_sitemap(
    state: State, options: Options, command: Command, observer: Observer, *, is_preview: bool
) -> Iterator["NewSitemap"]:
    """Judges every URL and asks the guard, and then holds the output. The state takes no notice of a preview."""
    observer.finalizing("Judging", 0, 1)
    if not state.crawl.finished:  # a walk marks its copies when it ends
        with state.transaction():
            mark_copies(state.db, state.crawl, options)
    verdicts = Verdicts(state.db, state.crawl, options)
    graph = LinkGraph(verdicts, observer)
    if not is_preview:
        state.note_counts(verdicts.listed, graph.most_inbound, of_the_crawl=command is not Command.FINALIZE)
    for warning in warnings_about(verdicts):
        observer.warn(warning)
    if not verdicts.listed:
        raise CrawlFailed(nothing_listable(verdicts))
    layout = Layout() if is_preview else last_layout(state.db, options)
    try:
        with held_destination(options) as destination:
            if not options.force:
                with state.transaction():  # a lookup is much slower in a transaction of its own
                    guard.check(verdicts, destination, layout, observer)
            yield NewSitemap(state, command, verdicts, graph, destination, layout, observer)
    except OSError as error:
        where = "standard output" if options.output == "-" else options.output
        raise CrawlFailed(
            f"Cannot write {where}: {error.strerror}. The crawl is saved; "
            "`crawler finalize` writes the sitemap from it."
        ) from error


@dataclass(frozen=True)
class NewSitemap:
    state: State
    command: Command
    verdicts: Verdicts
    graph: LinkGraph
    destination: Destination | None
    layout: Layout  # of the last publication
    observer: Observer

    def publish(self, sites: Sequence[SiteState]) -> Publication:
        verdicts = self.verdicts
        db, crawl, options = verdicts.db, verdicts.crawl, verdicts.options
        if crawl.finished and changes.has_pending(db):
            with self.state.transaction():
                settle_changes(db, crawl, verdicts.is_listed)
            release_free_space(db)
        ended = past_seconds(crawl.ended_at, time.time()) if crawl.finished else None
        remember = partial(listings.save_layout, db, _layout_key(options))
        publication = self.write(sites, Site(crawl_ended=ended, layout=self.layout, remember=remember))
        usual_loss = 0.0
        if verdicts.samples:
            is_forced = options.force or not crawl.published_at
            usual_loss = verdicts.samples.usual_loss_after(crawl.usual_loss, verdicts.listed, is_forced=is_forced)
        published = replace(
            crawl,
            listed=verdicts.listed,
            most_inbound=self.graph.most_inbound,
            finalize_options=to_stored(options) if self.command is Command.FINALIZE else None,
            usual_loss=usual_loss,
            published_root=verdicts.root,
            published_at=format_time(time.time()),
            published_run=crawl.run,
        )
        self.state.note_publication(published, self.graph.priorities, verdicts.unconfirmed)
        counts = listings.count_changes(db, crawl.first_run) if crawl.published_root else None
        if counts:
            runs.save_changed(db, sum(counts.values()))
        template = changes.widest_template_change(db, crawl.first_run)
        return replace(publication, changes=counts, template=template, unconfirmed=len(verdicts.unconfirmed))

    def write(self, sites: Sequence[SiteState], site: Site = NO_SITE) -> Publication:
        """Writes the files and leaves the state as it is, which is all that a preview needs."""
        verdicts = self.verdicts
        entries = Entries(self.graph, sites)
        site = site._replace(root=verdicts.root, news_apart=bool(verdicts.options.news))
        written = write_entries(self._with_progress(entries), verdicts.options, self.destination, site)
        if count := entries.articles_without_language:
            self.observer.warn(f"--news leaves out {plural(count, 'article')} of no known language. Set <html lang>.")
        junk = JunkFindings(verdicts.db, verdicts.crawl, verdicts.is_listed).largest(_JUNK_IN_SUMMARY)
        return Publication(written, verdicts.count_by_reason(), junk, entries.unchecked_alternates)

    def _with_progress(self, entries: Iterable[CheckedEntry]) -> Iterator[CheckedEntry]:
        total = self.verdicts.listed
        for done, entry in enumerate(entries):
            if done % 4096 == 0:
                self.observer.finalizing("Writing", done, total)
            yield entry
