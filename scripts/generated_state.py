"""A crawl of any size, without the hours of crawling. Its paths are those that `generated_site.py` serves."""

import random
import sqlite3
import struct
from array import array
from contextlib import closing
from pathlib import Path

from environment import ROOT
from generated_site import path_of

WALK = 1798198452  # as in the dump


def write_state(path: Path, pages: int) -> None:
    """A finished crawl in format 1. Each page has 50 links: 20 for navigation, and 30 scattered over the site."""
    dice = random.Random(0)
    ids = range(1, pages + 1)
    navigation = struct.pack("<20I", *range(1, 21))
    shuffled = array("I", ids)
    dice.shuffle(shuffled)
    shuffled += shuffled[:30]

    def url(number: int) -> tuple[object, ...]:
        return number, path_of(number - 1), 32 * len(str(number)), number // 10 or None

    def page(number: int) -> tuple[object, ...]:
        start = dice.randrange(pages)
        links = navigation + struct.pack("<30I", *shuffled[start : start + 30])
        return number, dice.getrandbits(48), dice.getrandbits(48), f'"{number}"', f"Item {number}", links

    with closing(sqlite3.connect(path)) as db:
        db.executescript((ROOT / "tests/fixtures/format-1.sql").read_text())
        db.executescript("PRAGMA journal_mode = OFF; DELETE FROM urls; DELETE FROM pages; DELETE FROM listings")
        db.execute(f"UPDATE crawl SET record = json_set(record, '$.finished', json('true'), '$.live_walk', {WALK})")
        db.executemany(f"INSERT INTO urls VALUES (?, ?, {WALK}, ?, ?, 'listable', 0)", map(url, ids))
        db.executemany(
            f"""INSERT INTO pages (id, digest, fingerprint, etag, title, links, outcome, status, walk, run, reading,
                checked_at, millis, script_only, size, changed, revision, nofollow, mirrored)
            VALUES (?, ?, ?, ?, ?, ?, 'page', 200, {WALK}, 2, 3496534, {WALK}, 3, 0, 12000, 0, 0, x'', x'')""",
            map(page, ids),
        )
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")


def put_in_order(path: Path) -> None:
    """As a crawl would have written it. An upgrade fills freed space backwards, which is slow to read from disk."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("VACUUM")


def turn_into_unfinished(path: Path, site: str, queued: int) -> None:
    """For an upgraded state. It becomes a crawl of `site` whose last `queued` URLs have yet to be fetched."""
    with closing(sqlite3.connect(path)) as db:
        db.execute(
            """UPDATE crawl SET record = json_set(record, '$.site', :site, '$.start_urls', json_array(:site || '/'),
                '$.robots', '', '$.finished', json('false'), '$.listed', NULL, '$.finalize_options', NULL)""",
            {"site": site.rstrip("/")},
        )
        (last_fetched,) = db.execute("SELECT max(id) - ? FROM urls", (queued,)).fetchone()
        db.execute("UPDATE urls SET state = 'queued' WHERE id > ?", (last_fetched,))
        db.execute("DELETE FROM pages WHERE id > ?", (last_fetched,))
        db.commit()


def turn_into_an_audit(path: Path) -> None:
    """For an upgraded state. One page in 100 is gone, and the sitemap lacks one in 10."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript(
            """UPDATE crawl SET record = json_set(record, '$.is_audit', json('true'), '$.start_paths', json('["/"]'));
            UPDATE pages SET outcome = 'http-error', status = 404, detail = 'HTTP 404', links = x'' WHERE id % 100 = 77;
            UPDATE urls SET state = 'failed' WHERE id % 100 = 77;
            INSERT INTO sitemap_files SELECT 1, json_extract(record, '$.site') || '/sitemap.xml' FROM crawl;
            INSERT INTO entries (url, id, file, line)
                SELECT json_extract(record, '$.site') || path, urls.id, 1, urls.id FROM crawl, urls
                WHERE urls.id % 10 != 3;"""
        )
