"""What the listing rules and the sitemap read of every URL, which is less than a whole page."""

from collections.abc import Iterator
from functools import cache
from itertools import starmap
from typing import NamedTuple

import msgspec

from storage.database import Database
from storage.queries import ALTERNATES, IS_CURRENT
from storage.records import Crawl, Facts, Outcome, Target, UrlState
from storage.rows import OUTCOMES, PUBLISHED_PATH, facts_from

_STATE_OR_VERDICT = """iif(u.state != 'held', u.state,
    coalesce((SELECT verdict FROM held h JOIN kinds k ON k.id = h.kind WHERE h.id = u.id), 'held'))"""
_IS_VOUCHED_FOR = """iif(u.state != 'queued' OR u.id IN (SELECT id FROM pages), 0,
    (:trusts_sources AND u.id IN (SELECT id FROM seeds))
        OR u.id IN (SELECT id FROM listings WHERE revision NOT NULL))"""

_NO_FACTS = Facts()


class Standing(NamedTuple):
    state: UrlState
    is_linked: bool
    outcome: Outcome | None  # None if it has no current answer
    is_vouched_for: bool = False  # it waits for its first request, and a source or the sitemap has it


class UrlSummary(msgspec.Struct, gc=False):
    """A URL with as much of its current answer as the listing rules read. A NamedTuple is slower to make."""

    id: int
    path: str
    standing: Standing
    has_target: bool  # a redirect's, or a canonical
    facts: Facts


class Pointer(NamedTuple):
    """A current answer that names another URL, by redirect or as its canonical."""

    id: int
    outcome: Outcome
    target: Target


class SitemapRow(msgspec.Struct, gc=False):
    """A page as its entry needs it, with its lists still packed."""

    id: int
    path: str
    lastmod: str | None
    alternates: str | None
    images: bytes | None
    facts: str = "{}"


def every_url(db: Database, crawl: Crawl) -> Iterator[UrlSummary]:
    rows = db.execute(
        f"""SELECT u.id, u.path, {_STATE_OR_VERDICT}, u.walk >= :since, p.outcome, {_IS_VOUCHED_FOR},
            coalesce(p.target, p.target_elsewhere), p.facts
        FROM urls u LEFT JOIN pages p ON p.id = u.id AND {IS_CURRENT}""",
        {"since": crawl.last_finished_walk, "trusts_sources": crawl.is_partial},
    )
    for url_id, path, state, is_linked, outcome, is_vouched_for, target, facts_json in rows:
        facts = facts_from(facts_json) if facts_json else _NO_FACTS
        yield UrlSummary(url_id, path, _standing(state, is_linked, outcome, is_vouched_for), target is not None, facts)


@cache
def _standing(state: str, is_linked: int, outcome: str | None, is_vouched_for: int) -> Standing:
    return Standing(UrlState(state), bool(is_linked), Outcome(outcome) if outcome else None, bool(is_vouched_for))


def pointers(db: Database, last_finished_walk: int, *, of_documents: bool = True) -> Iterator[Pointer]:
    rows = db.execute(
        f"""SELECT id, p.outcome, coalesce(p.target, p.target_elsewhere) AS named
        FROM pages p CROSS JOIN urls u USING (id)
        WHERE named IS NOT NULL AND {IS_CURRENT} AND (:of_documents OR p.outcome != 'document')""",
        {"since": last_finished_walk, "of_documents": of_documents},
    )
    return (Pointer(url_id, OUTCOMES[outcome], target) for url_id, outcome, target in rows)


def sitemap_rows(db: Database, *, with_facts: bool) -> Iterator[SitemapRow]:
    """A row for every visited or queued URL, in URL order. To sort is quicker than to jump about by the index."""
    facts = "p.facts" if with_facts else "'{}'"
    rows = db.execute(
        f"""SELECT id, {PUBLISHED_PATH}, p.lastmod, {ALTERNATES}, p.images, {facts}
        FROM pages p CROSS JOIN urls u USING (id)
        UNION ALL SELECT id, u.path, s.lastmod, NULL, NULL, '{{}}' FROM urls u LEFT JOIN seeds s USING (id)
        WHERE u.state = 'queued' AND id NOT IN (SELECT id FROM pages) ORDER BY 2"""
    )
    return starmap(SitemapRow, rows)
