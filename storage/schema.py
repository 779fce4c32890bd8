"""The state file's format, as the steps that lead to it."""

import sqlite3
from collections.abc import Callable
from typing import NamedTuple

from storage import format_2, format_3

APPLICATION_ID = 0x534D4352  # "SMCR"

OnProgress = Callable[[int, int], None]  # URLs done, and in all


class Migration(NamedTuple):
    script: str
    convert_rows: Callable[[sqlite3.Connection, OnProgress], None] | None = None


_FORMAT_1 = """
    CREATE TABLE crawl (
        id INTEGER PRIMARY KEY CHECK (id = 1),
        record TEXT NOT NULL
    );

    -- The frontier: every URL that was met. Its distance, parent and state belong to the walk that last met it.
    CREATE TABLE urls (
        id INTEGER PRIMARY KEY,
        path TEXT NOT NULL UNIQUE,
        walk INTEGER NOT NULL DEFAULT 0,
        distance INTEGER,
        parent INTEGER,
        state TEXT NOT NULL DEFAULT 'queued',
        turn INTEGER NOT NULL DEFAULT 0
    );
    CREATE INDEX queue ON urls (walk, turn, distance) WHERE state = 'queued';

    -- The visited table: what each URL last answered. records.Page describes the columns.
    CREATE TABLE pages (
        id INTEGER PRIMARY KEY,
        outcome TEXT NOT NULL,
        status INTEGER,
        walk INTEGER NOT NULL,
        run INTEGER NOT NULL,
        reading INTEGER NOT NULL,
        checked_at INTEGER NOT NULL,
        millis INTEGER NOT NULL,
        detail TEXT,
        failing_since INTEGER,
        failure TEXT,
        noindex TEXT,
        target INTEGER,
        elsewhere TEXT,
        bad_canonical TEXT,
        cookie TEXT,
        script_only INTEGER NOT NULL,
        size INTEGER NOT NULL,
        digest INTEGER,
        fingerprint INTEGER,
        stated TEXT,
        lastmod TEXT,
        lastmod_source TEXT,
        changed INTEGER NOT NULL,
        revision INTEGER NOT NULL,
        etag TEXT,
        last_modified TEXT,
        robots_header TEXT,
        link_header INTEGER,
        title TEXT,
        links BLOB NOT NULL,
        nofollow BLOB NOT NULL,
        mirrored BLOB NOT NULL,
        alternates TEXT,
        images BLOB
    );
    CREATE INDEX failing ON pages (walk) WHERE failing_since IS NOT NULL;

    -- The URLs of --from-sitemap.
    CREATE TABLE seeds (id INTEGER PRIMARY KEY);

    -- This walk's count of fetched variants with many parameters, by path.
    CREATE TABLE facets (
        path TEXT PRIMARY KEY,
        fetched INTEGER NOT NULL,
        listable INTEGER NOT NULL
    ) WITHOUT ROWID;

    -- What the published sitemap holds or held, each URL's last change, and whether IndexNow has been told of it.
    CREATE TABLE listings (
        id INTEGER PRIMARY KEY,
        revision INTEGER,
        change TEXT NOT NULL,
        crawl INTEGER NOT NULL,
        sent INTEGER NOT NULL
    );
    """

# Step N takes a file from format N to N + 1, in one transaction. A released step never changes: add one.
MIGRATIONS = [
    Migration(_FORMAT_1),
    Migration(format_2.SCRIPT, format_2.convert_rows),
    Migration(format_3.SCRIPT, format_3.convert_rows),
]
