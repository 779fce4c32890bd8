"""A crawl of any size, without the hours of crawling. Its paths are those that `generated_site.py` serves."""

import random
import sqlite3
import struct
import time
from array import array
from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import takewhile
from pathlib import Path

from environment import ROOT
from generated_site import children_of, path_of, scattered_from

WALK = 1798198452  # as in the dump
DAY = 86_400
LEVEL = 32  # what a link adds to a distance

_OWN_VALUES = {
    **{name: f":{name}" for name in ("id", "etag", "blocks", "links", "cards")},
    **dict.fromkeys(("fingerprint", "digest", "likeness"), ":hash"),
    **dict.fromkeys(("checked_at", "fetched_at"), ":at"),
    "facts": "json_set(facts, '$.title', :title)",
}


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


def enlarge(path: Path, site: str, pages: int) -> None:
    """Turns a real crawl of a small generated site into one of `site`, checked over the last two weeks.

    Each page is a copy of the start page's row, with its own links, ETag, hashes and card. None is published yet.
    """
    dice = random.Random(0)
    now = int(time.time())

    def page(number: int) -> dict[str, object]:
        return {
            "id": number + 1,
            "etag": f'"v1-{number:x}"',
            "title": f"Item {number}",
            "hash": dice.getrandbits(48),
            "blocks": blocks[:3] + dice.randbytes(4) + blocks[7:],  # the heading's hash comes first
            "links": array("I", [link + 1 for link in _links_of(number, pages)]).tobytes(),
            "cards": len(children_of(number, pages)),
            "at": now - dice.randrange(DAY, 14 * DAY),
        }

    with closing(sqlite3.connect(path)) as db:
        (blocks,) = db.execute("SELECT blocks FROM pages WHERE id = 1").fetchone()
        (walk,) = db.execute("SELECT walk FROM urls WHERE id = 1").fetchone()
        columns = [name for _, name, *_ in db.execute("PRAGMA table_info(pages)")]
        values = ", ".join(_OWN_VALUES.get(name, name) for name in columns)
        db.executescript(
            """PRAGMA journal_mode = OFF;
            CREATE TEMP TABLE model AS SELECT * FROM pages WHERE id = 1;
            DELETE FROM urls; DELETE FROM pages; DELETE FROM cards; DELETE FROM listings; DELETE FROM layouts"""
        )
        db.execute(
            """UPDATE crawl SET record = json_set(record, '$.site', :site, '$.start_urls', json_array(:site || '/'),
                '$.published_root', :site, '$.listed', NULL, '$.most_inbound', NULL)""",
            {"site": site.rstrip("/")},
        )
        db.executemany(
            f"INSERT INTO urls (id, path, distance, parent, walk, state) VALUES (?, ?, ?, ?, {walk}, 'listable')",
            _urls(pages),
        )
        db.executemany(f"INSERT INTO pages SELECT {values} FROM model", map(page, range(pages)))
        db.execute("INSERT INTO cards SELECT id, randomblob(4) FROM urls")
        db.commit()
        db.execute("PRAGMA journal_mode = WAL")


def _links_of(number: int, pages: int) -> Iterable[int]:
    return dict.fromkeys([*range(20), *children_of(number, pages), *scattered_from(number, pages)])


def _urls(pages: int) -> Iterator[tuple[int, str, int, int | None]]:
    """Each URL's id, path, distance and parent. With any but the shortest distances, the next run would repair them.

    These are arrays, as Linux counts this process's peak memory toward that of each command which it starts.
    """
    distances = array("I", [LEVEL] + [0] * (pages - 1))
    parents = array("I", [0]) * pages
    reached = array("I", [0])
    for source in takewhile(lambda _: len(reached) < pages, reached):
        for number in _links_of(source, pages):
            if not distances[number]:
                distances[number] = distances[source] + LEVEL
                parents[number] = source + 1
                reached.append(number)
    for number in range(pages):
        yield number + 1, path_of(number), distances[number], parents[number] or None


def bytes_for_cards(path: Path) -> int:
    """By how much a state file shrinks without all that the order of checks keeps, which this removes."""
    put_in_order(path)
    size = path.stat().st_size
    with closing(sqlite3.connect(path)) as db:
        db.create_function("without_mask", 1, _without_mask)
        db.executescript(
            """DROP TABLE cards; DROP TABLE hints; DROP TABLE trust;
            UPDATE pages SET blocks = without_mask(blocks) WHERE blocks NOT NULL;
            ALTER TABLE pages DROP choice; ALTER TABLE pages DROP finds;
            ALTER TABLE pages DROP days_watched; ALTER TABLE pages DROP cards"""
        )
    put_in_order(path)
    return size - path.stat().st_size


def _without_mask(blocks: bytes) -> bytes:
    """The mask is the last of MessagePack's fields: a byte for its type, one for its length, and the bits."""
    for length in range(min(256, len(blocks) - 1)):
        if blocks[-length - 2 :].startswith(bytes([0xC4, length])):
            return blocks[: -length - 2]
    return blocks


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
