"""The step from format 1 to format 2. It imports no record, as those change while a step must not."""

import hashlib
import json
import sqlite3
from collections.abc import Callable
from typing import Any

from storage.errors import UnreadableRecord

_BATCH = 20_000

SCRIPT = """
    ALTER TABLE urls RENAME COLUMN turn TO queue_order;
    -- A checksum of the text of the link that led to it.
    ALTER TABLE urls ADD COLUMN link_text INTEGER;

    DROP INDEX failing;
    ALTER TABLE pages RENAME TO old_pages;

    -- The visited table: what each URL last answered. records.Page describes the columns.
    CREATE TABLE pages (
        id INTEGER PRIMARY KEY,
        outcome TEXT NOT NULL,
        status INTEGER,
        detail TEXT,
        millis INTEGER NOT NULL,
        size INTEGER NOT NULL,
        walk INTEGER NOT NULL,
        run INTEGER NOT NULL,
        checked_at INTEGER NOT NULL,
        option_set INTEGER,
        failing_since INTEGER,
        failure_outcome TEXT,
        failure_detail TEXT,
        broken_link INTEGER,
        target INTEGER,
        target_elsewhere TEXT,
        cookie_gate TEXT,
        etag TEXT,
        last_modified TEXT,
        robots_header TEXT,
        link_header INTEGER,
        parser_version INTEGER,
        rendered INTEGER,
        fingerprint INTEGER,
        digest INTEGER,
        likeness INTEGER,
        blocks BLOB,
        facts TEXT NOT NULL,
        lastmod TEXT,
        lastmod_source TEXT,
        stated_date TEXT,
        changed INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        doubted_date TEXT,
        last_change TEXT,
        links BLOB NOT NULL,
        nofollow_links BLOB NOT NULL,
        mirrored_links BLOB NOT NULL,
        alternates TEXT,
        images BLOB,
        fetched_at INTEGER NOT NULL,
        changed_at INTEGER,
        outcome_changed_at INTEGER,
        snapshot BLOB
    );
    CREATE INDEX failing ON pages (walk) WHERE failing_since IS NOT NULL;

    -- The options that pages were fetched under: a row for each set that gives other facts.
    CREATE TABLE option_sets (id INTEGER PRIMARY KEY, options TEXT NOT NULL);

    -- The latest runs. records.RunRecord and runs.RunCounts describe the columns.
    CREATE TABLE runs (
        id INTEGER PRIMARY KEY,
        command TEXT NOT NULL,
        exit INTEGER,
        message TEXT,
        started_at TEXT NOT NULL,
        ended_at TEXT,
        requests INTEGER NOT NULL,
        refused_requests INTEGER,
        listed INTEGER,
        changed INTEGER,
        failed INTEGER
    );

    -- What junk detection has learned. `families.py` and `marks.py` describe the columns.
    DROP TABLE facets;
    CREATE TABLE families (id INTEGER PRIMARY KEY, waiting INTEGER NOT NULL, verdict TEXT, record TEXT NOT NULL);
    CREATE TABLE held (id INTEGER PRIMARY KEY, family INTEGER NOT NULL, turn INTEGER);
    CREATE INDEX waiting ON held (family, turn) WHERE turn IS NOT NULL;
    CREATE TABLE assessments (
        id INTEGER PRIMARY KEY,
        novelty INTEGER NOT NULL,
        is_listable INTEGER NOT NULL,
        is_wide INTEGER NOT NULL,
        was_sample INTEGER NOT NULL
    );
    CREATE TABLE fruit (id INTEGER PRIMARY KEY, walk INTEGER NOT NULL);
    INSERT INTO fruit SELECT id, walk FROM urls
        WHERE state = 'unlisted' AND id IN (SELECT parent FROM urls WHERE state = 'listable');
    CREATE TABLE marks (
        mark TEXT NOT NULL,
        id INTEGER NOT NULL,
        likeness INTEGER,
        evidence TEXT,
        PRIMARY KEY (mark, id)
    ) WITHOUT ROWID;
    CREATE TABLE learned_ids (
        name TEXT NOT NULL,
        pattern TEXT NOT NULL,
        evidence TEXT NOT NULL,
        example TEXT NOT NULL,
        urls_not_fetched INTEGER NOT NULL
    );

    -- Changes that await the crawl's end, and those that turned out to be the template's. See `changes.py`.
    CREATE TABLE pending_changes (id INTEGER PRIMARY KEY, record BLOB NOT NULL);
    CREATE TABLE template (
        hash INTEGER NOT NULL,
        kind TEXT NOT NULL,
        pages INTEGER NOT NULL,
        quote TEXT,
        is_site_wide INTEGER NOT NULL,
        crawl INTEGER NOT NULL,
        found_at INTEGER NOT NULL,
        PRIMARY KEY (hash, kind)
    ) WITHOUT ROWID;

    -- See `seeds.py`.
    ALTER TABLE seeds ADD COLUMN file INTEGER NOT NULL DEFAULT 0;
    ALTER TABLE seeds ADD COLUMN lastmod TEXT;
    ALTER TABLE seeds ADD COLUMN alternates TEXT;
    ALTER TABLE seeds ADD COLUMN is_stale INTEGER NOT NULL DEFAULT 0;
    CREATE TABLE seed_files (id INTEGER PRIMARY KEY, trail TEXT NOT NULL UNIQUE);

    -- The sitemaps that an audit judges. `audits.py` describes the columns.
    CREATE TABLE sitemap_files (id INTEGER PRIMARY KEY, url TEXT NOT NULL UNIQUE);
    CREATE TABLE sitemap_errors (file TEXT NOT NULL, line INTEGER, message TEXT NOT NULL, UNIQUE (file, line, message));
    CREATE TABLE entries (
        number INTEGER PRIMARY KEY,
        url TEXT NOT NULL UNIQUE,
        id INTEGER,
        lastmod TEXT,
        file INTEGER NOT NULL,
        line INTEGER NOT NULL
    );

    -- The files at each output path. `layout.py` describes the record.
    CREATE TABLE layouts (output TEXT PRIMARY KEY, record TEXT NOT NULL);

    -- A checksum of the IndexNow key, if the URL was sent with one that had yet to be validated.
    ALTER TABLE listings ADD COLUMN unconfirmed_key INTEGER;
"""

# In format 1, `reading` was a checksum of the options, odd if rendered; and `failure` was "outcome: detail".
_MOVE_PAGES = """
    INSERT INTO pages SELECT
        id, outcome, status, detail, millis, size,
        walk, run, checked_at, iif(reading = :reading, 1, NULL),
        failing_since,
        iif(failing_since IS NULL, NULL, coalesce(substr(failure, 1, instr(failure, ':') - 1), outcome)),
        iif(failing_since IS NULL, NULL, coalesce(substr(failure, instr(failure, ':') + 2), detail)),
        0,
        target, elsewhere, cookie,
        etag, last_modified, robots_header, link_header,
        iif(fingerprint IS NULL, NULL, 1), iif(fingerprint IS NULL, NULL, reading % 2), fingerprint, digest,
        NULL, NULL,
        json_patch(
            iif(script_only, '{"script_only":true}', '{}'),
            json_object('title', title, 'noindex', noindex, 'bad_canonical', bad_canonical)
        ),
        lastmod, lastmod_source, stated, changed, revision, NULL, NULL,
        links, nofollow, mirrored, alternates, images,
        checked_at, iif(changed, checked_at, NULL), NULL,
        NULL
    FROM old_pages WHERE id <= :last
"""
_RENAME_STATES = """
    UPDATE urls SET state = CASE state
        WHEN 'excluded:pattern' THEN 'excluded'
        WHEN 'excluded:parent' THEN 'outside-root'
        WHEN 'excluded:action' THEN 'action'
        WHEN 'trap:long' THEN 'long-url'
        WHEN 'trap:repeat' THEN 'repeating-path'
        WHEN 'trap:mirror' THEN 'mirrored-link'
        WHEN 'trap:deep' THEN 'endless-levels'
        WHEN 'trap:facets' THEN 'facets'
        WHEN 'trap:chain' THEN 'redirect-chain'
    END
    WHERE id BETWEEN :first AND :last AND instr(state, ':')
"""
_RENAMED_FIELDS = {
    "typed": "start_urls",
    "starts": "start_paths",
    "roots": "root_folders",
    "live_walk": "last_finished_walk",
}


def convert_rows(db: sqlite3.Connection, progress: Callable[[int, int], None]) -> None:
    """In batches, so that the new table takes the space that the old one frees."""
    reading = _convert_crawl(db)
    (total,) = db.execute("SELECT count(*) FROM urls").fetchone()
    first = 0
    for done in range(0, total, _BATCH):
        progress(done, total)
        batch = "SELECT id FROM urls WHERE id >= ? ORDER BY id LIMIT ?"
        (last,) = db.execute(f"SELECT max(id) FROM ({batch})", (first, _BATCH)).fetchone()
        db.execute(_MOVE_PAGES, {"reading": reading, "last": last})
        db.execute("DELETE FROM old_pages WHERE id <= ?", (last,))
        db.execute(_RENAME_STATES, {"first": first, "last": last})
        first = last + 1
    db.execute("DROP TABLE old_pages")


def _convert_crawl(db: sqlite3.Connection) -> int | None:
    """Returns the `reading` of the pages that were fetched under the crawl's present options."""
    row = db.execute("SELECT record FROM crawl").fetchone()
    if row is None:
        return None
    try:
        record = {_RENAMED_FIELDS.get(name, name): value for name, value in json.loads(row[0]).items()}
        secrets = record.pop("secrets")
        reading = _reading(record["options"], secrets)
        record["options"]["credentials"] = _by_option(secrets)
        record["needs_new_walk"] = record.pop("walk_rules") is None
        record["upgraded_at_run"] = record["run"]
        for options in filter(None, [record["options"], record.get("finalize_options")]):
            options["from_sitemap"] = [options["from_sitemap"]] if options["from_sitemap"] else []
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        raise UnreadableRecord("the crawl's record is unreadable") from error
    db.execute("UPDATE crawl SET record = ?", (json.dumps(record),))
    db.execute("INSERT INTO option_sets VALUES (1, ?)", (json.dumps(record["options"]),))
    return reading


def _reading(options: dict[str, Any], secrets: list[str]) -> int:
    identity = [options["user_agent"], options["header"], [name for name in secrets if name != "--proxy"]]
    normalising = [sorted(options["strip_param"]), options["drop_query"], options["public_url"]]
    text = json.dumps([identity, normalising, options["follow_nofollow"]])
    checksum = int.from_bytes(hashlib.sha1(text.encode(), usedforsecurity=False).digest()[:6])
    return checksum % 4_000_000 * 2 + int(bool(options["render"]))


def _by_option(secrets: list[str]) -> dict[str, list[str]]:
    """Such as {"header": ["--header Cookie"]}."""
    credentials: dict[str, list[str]] = {}
    for name in secrets:
        option = name.split()[0].removeprefix("--")
        credentials.setdefault(option, []).append(name)
    return credentials
