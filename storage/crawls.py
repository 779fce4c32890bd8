"""The crawl's own record, and the housekeeping that concerns all its rows."""

import json
from collections.abc import Mapping
from dataclasses import asdict, replace
from typing import Any

import msgspec

from storage.database import Database
from storage.errors import UnreadableRecord
from storage.records import Crawl


def load_crawl(db: Database) -> Crawl | None:
    row = db.execute("SELECT record FROM crawl").fetchone()
    if row is None:
        return None
    try:
        return msgspec.convert(json.loads(row[0]), Crawl)
    except (ValueError, msgspec.ValidationError) as error:
        raise UnreadableRecord("the crawl's record is unreadable") from error


def save_crawl(db: Database, crawl: Crawl) -> None:
    db.execute("REPLACE INTO crawl VALUES (1, ?)", (json.dumps(asdict(crawl)),))


def option_sets(db: Database) -> dict[int, dict[str, Any]]:
    return {set_id: json.loads(options) for set_id, options in db.execute("SELECT id, options FROM option_sets")}


def add_option_set(db: Database, options: Mapping[str, Any]) -> int:
    db.execute("INSERT INTO option_sets (options) VALUES (?)", (json.dumps(options),))
    set_id: int = db.execute("SELECT last_insert_rowid()").fetchone()[0]
    return set_id


def erase(db: Database) -> None:
    junk_tables = ("families", "held", "assessments", "fruit", "marks", "learned_ids")
    lastmod_tables = ("pending_changes", "template")
    audit_tables = ("sitemap_files", "sitemap_errors", "entries")
    for table in (
        "crawl",
        "urls",
        "pages",
        "seeds",
        "seed_files",
        "listings",
        "option_sets",
        *junk_tables,
        *lastmod_tables,
        *audit_tables,
    ):
        db.execute(f"DELETE FROM {table}")
    db.execute("UPDATE layouts SET record = json_remove(record, '$.cut')")


def move_walks_back(db: Database, crawl: Crawl, seconds: int) -> Crawl:
    """Renumbers every walk alike, as if it had begun so much earlier."""
    for table in ("urls", "pages", "fruit"):
        db.execute(f"UPDATE {table} SET walk = walk - ?", (seconds,))
    return replace(crawl, walk=crawl.walk - seconds, last_finished_walk=crawl.last_finished_walk - seconds)


def forget(db: Database, before_walk: int) -> None:
    """Drops the URLs that no walk has met since `before_walk`, unless the published sitemap still holds them.

    No stored link is left dangling: a walk that visits a page meets all its links too.
    """
    db.execute("DELETE FROM pages WHERE walk < ?", (before_walk,))
    db.execute("DELETE FROM pending_changes WHERE id NOT IN (SELECT id FROM pages)")
    db.execute("DELETE FROM fruit WHERE walk < ?", (before_walk,))
    db.execute(
        "DELETE FROM listings WHERE revision IS NULL AND (SELECT walk FROM urls WHERE id = listings.id) < ?",
        (before_walk,),
    )
    db.execute("DELETE FROM urls WHERE walk < ? AND id NOT IN (SELECT id FROM listings)", (before_walk,))
