"""Marks the copies and the samples among the stored pages, and notes which pages the next walk has to ask for."""

from array import array
from collections.abc import Iterator
from itertools import chain

from crawler.config.options import Options
from crawler.dates import DOUBT_SECONDS, to_seconds
from crawler.junk.novelty import Novelty
from crawler.junk.steps import load_kinds
from crawler.listing.copies import CopyFinder
from crawler.parse.page import PARSER_VERSION
from crawler.sets import IdSet
from storage import hints, kinds, listings, marks, queries, summaries
from storage.database import Database
from storage.hints import Clue, HintKind
from storage.marks import Mark
from storage.records import Crawl


def mark_copies(db: Database, crawl: Crawl, options: Options) -> None:
    """In a partial crawl, a copy that was not checked stays one, as it has fallen behind the page that it repeats."""
    marks.replace_copies(db, CopyFinder(db, crawl, options).find(), PARSER_VERSION, crawl.first_run * crawl.is_partial)
    pairs = [pair for pair in unconfirmed_copies(db, crawl) if pair[1]] if crawl.is_partial else []
    hints.add(db, filter(None, chain.from_iterable(pairs)), HintKind(Clue.ORIGINAL))


def unconfirmed_copies(db: Database, crawl: Crawl) -> Iterator[tuple[int, int | None]]:
    a_week_before = to_seconds(crawl.started_at) - DOUBT_SECONDS if crawl.started_at else 0
    return listings.unconfirmed_copies(db, crawl.first_run, int(a_week_before))


def mark_pages(db: Database, crawl: Crawl, options: Options) -> None:
    """Once the walk has ended. What the order of answers made of a page gives way to what the listing does."""
    mark_copies(db, crawl, options)
    copies = IdSet(marks.ids_marked(db, Mark.COPY))
    kinds.set_barren(db, marks.ids_marked(db, Mark.COPY), is_barren=True)
    is_indexable = Novelty(db, crawl, options).is_indexable
    unproven = array("I", kinds.unproven_ids(db))
    pages = queries.with_pages(db, unproven)
    unlisted = IdSet(url.id for url, page in pages if url.id in copies or not is_indexable(page))
    # An unindexable later page of a list stays a way while its kind is open, as a new page may turn up on it.
    known = load_kinds(db)
    closed = {kind.id for kind in known if kind.is_closed}
    kinds.set_barren_but_for(db, [kind.id for kind in known if kind.id not in closed])
    ways = _ways_to_listed_pages(db, crawl, unlisted)
    kinds.set_barren(db, (url_id for url_id in unproven if url_id not in unlisted or url_id in ways), is_barren=False)
    marks.replace_marks(db, Mark.SAMPLE, ((url_id, None) for url_id in _samples(db, closed, unlisted, copies)))


def _ways_to_listed_pages(db: Database, crawl: Crawl, unlisted: IdSet) -> IdSet:
    ways = IdSet()
    for url_id, parent in queries.parents_of_pages(db, crawl.walk) if unlisted else ():
        while url_id not in unlisted and parent and parent in unlisted and parent not in ways:
            ways.add(parent)
            parent = queries.url_by_id(db, parent).parent
    return ways


def _samples(db: Database, closed_kinds: set[int], unlisted: IdSet, copies: IdSet) -> Iterator[int]:
    """The unlisted pages that another night may not fetch, and whose links must therefore move no priority.

    Once a kind has closed, that is nearly all of them, as another night may find a URL by another kind of step.
    """
    aliases = IdSet(pointer.id for pointer in summaries.pointers(db, 0)) if closed_kinds else IdSet()
    samples = IdSet()
    for row, url in kinds.unproven(db):
        may_change_kind = closed_kinds and ("?" in url.path or url.id not in aliases)
        is_behind_one = url.parent in samples or url.parent in copies
        if url.id in unlisted and (row.kind in closed_kinds or may_change_kind or is_behind_one):
            samples.add(url.id)
            yield url.id
