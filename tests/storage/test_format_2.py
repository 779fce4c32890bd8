"""Its dump is of a paused refresh, with sections, a seed, junk verdicts and an edit that awaits publishing."""

import csv
import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from sites import NOINDEX, Answer, html
from tools import ROOT, cli, status, urls_in

FIXTURES = ROOT / "tests/fixtures"
SHOP = "http://shop.test"


@pytest.fixture(autouse=True)
def format_2():
    with closing(sqlite3.connect("crawl.db", isolation_level=None)) as db:
        db.executescript((FIXTURES / "format-2.sql").read_text() + "PRAGMA journal_mode = WAL")


def test_it_gives_the_same_status_and_export():
    expected_status = json.loads((FIXTURES / "format-2-status.json").read_text()) | {"listed": 29}  # as published
    assert {key: status()[key] for key in expected_status} == expected_status
    exported = csv.DictReader(cli("export").stdout.splitlines())
    expected = csv.DictReader((FIXTURES / "format-2.csv").read_text().splitlines())
    for row, expected_row in zip(exported, expected, strict=True):
        assert row.items() >= expected_row.items()


def test_it_gives_the_same_parts_with_the_same_dates():
    cli("finalize", "--force")
    assert Path("sitemap-1.xml").read_text() == (FIXTURES / "format-2.xml").read_text()
    assert len(urls_in("sitemap-items-1.xml")) == 24
    assert "sitemap-items-1.xml</loc><lastmod>2026-12-29T02:44:58Z<" in Path("sitemap.xml").read_text()


def test_it_still_has_its_evidence():
    assert 'This came: "Now in red"' in cli("why", "/item/1").stdout
    assert "/missing/qzjxkvwpfhgbd" in cli("why", "/missing/one").stdout


def test_it_resumes_without_fetching_a_page_again_and_publishes_the_edit(serve):
    answers = {f"{SHOP}/robots.txt": Answer("User-agent: *\nDisallow: /private"), f"{SHOP}/new": html(text="New")}

    def the_rest(request):
        return html(head=NOINDEX, text="Edit") if "/tool?" in request.path else html(text="<h1>Page not found</h1>")

    proxy = serve(answers | {f"{SHOP}/flaky": html(text="Sometimes")}, fallback=the_rest)
    cli("resume", "--proxy", proxy.origin)
    witnesses = {path for path in proxy.paths() if "/item/" in path}  # that the tools' one answer is no wall
    assert len(witnesses) <= 3
    assert cli("changes").stdout.split() == ["added", f"{SHOP}/new", "changed", f"{SHOP}/en"]


def change(script):
    with closing(sqlite3.connect("crawl.db", isolation_level=None)) as db:
        db.executescript(script)


def add_copy(url_id, path, of):
    change(
        f"""INSERT INTO urls VALUES ({url_id}, '{path}', 1798512300, 96, 2, 'listable', 0, 0);
        CREATE TEMP TABLE copy AS SELECT * FROM pages WHERE id = {of};
        UPDATE copy SET id = {url_id};
        INSERT INTO pages SELECT * FROM copy"""
    )


def test_its_junk_keeps_its_reasons_until_it_is_read_again():
    add_copy(200, "/item/2?from=home", of=12)
    add_copy(201, "/item/3?a=1&b=2", of=13)
    change(
        """UPDATE pages SET likeness = 5 WHERE id = 201;
        INSERT INTO marks VALUES ('nothing-new', 201, 5, '1');
        INSERT INTO urls VALUES (202, '/tool?left', 1798512300, 96, 2, 'held', 0, 0);
        INSERT INTO urls VALUES (203, '/tool?waits', 1798512300, 96, 2, 'held', 0, 0);
        INSERT INTO held VALUES (202, 1, 7), (203, 2, 7);
        UPDATE families SET verdict = 'fruitless' WHERE id = 1"""
    )
    cli("finalize", "--force")
    reasons = {
        row["url"].removeprefix(SHOP): row["reason"] for row in csv.DictReader(cli("export").stdout.splitlines())
    }
    expected = {"/item/2?from=home": "duplicate", "/item/3?a=1&b=2": "trap", "/tool?left": "pattern"}
    assert reasons.items() >= (expected | {"/tool?waits": "queued", "/item/2": ""}).items()
    assert "the same as /item/2" in cli("why", "/item/2?from=home").stdout
