"""Its dumps are of a crawl on a budget that the guard has refused, of an audit, and of a paused check of a move."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

from sites import html, moved
from tools import ROOT, cli, status

FIXTURES = ROOT / "tests/fixtures"
SHOP = "http://shop.test"
DUMPS = {"crawl.db": "format-3.sql", "audit.db": "format-3-audit.sql", "redirects.db": "format-3-move.sql"}


def restore(name):
    """Gives the count of each table's rows."""
    with closing(sqlite3.connect(name, isolation_level=None)) as db:
        db.executescript((FIXTURES / DUMPS[name]).read_text() + "PRAGMA journal_mode = WAL")
        tables = db.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall()
        return {table: db.execute(f"SELECT count(*) FROM {table}").fetchone()[0] for (table,) in tables}


def assert_has_the_rows(output, fixture):
    expected = csv.DictReader((FIXTURES / fixture).read_text().splitlines())
    for row, expected_row in zip(csv.DictReader(output.splitlines()), expected, strict=True):
        assert row.items() >= expected_row.items()


def test_the_dumps_use_every_table():
    counts = [restore(name) for name in DUMPS]
    assert [table for table in counts[0] if not any(rows[table] for rows in counts)] == []


def test_the_crawl_gives_the_same_status_and_export():
    restore("crawl.db")
    assert status().items() >= json.loads((FIXTURES / "format-3-status.json").read_text()).items()
    assert_has_the_rows(cli("export").stdout, "format-3.csv")


def test_the_crawl_publishes_its_pending_edits():
    restore("crawl.db")
    cli("finalize", "--force")
    assert Path("sitemap-items-1.xml").read_text() == (FIXTURES / "format-3.xml").read_text()
    assert '"Sold out" was added' in cli("why", "/item/5").stdout
    assert json.loads(cli("changes", "--json").stdout)["added"] == [f"{SHOP}/new"]


def test_the_audit_gives_the_same_findings():
    restore("audit.db")
    assert_has_the_rows(cli("findings").stdout, "format-3-findings.csv")


def test_the_check_of_a_move_goes_on_where_it_paused(serve):
    restore("redirects.db")
    Path("old.txt").write_text("".join(f"{SHOP}{path}\n" for path in ("/old", "/gone", "/en", "/slow")))
    proxy = serve({f"{SHOP}/slow": moved("/nl"), f"{SHOP}/nl": html(text="Over ons")})
    done = cli("redirects", "old.txt", "--proxy", proxy.origin, code=1)
    assert [row["verdict"] for row in csv.DictReader(done.stdout.splitlines())] == ["moved", "dead", "kept", "moved"]
    assert {f"{SHOP}/old", f"{SHOP}/gone", f"{SHOP}/en"}.isdisjoint(proxy.paths())
