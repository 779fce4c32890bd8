"""From format 1. Its dump, of a paused refresh, must never be edited: later releases have to read it as it is."""

import json
import resource
import sqlite3
import sys
import textwrap
import zlib
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from sites import Answer, html, until
from tools import ROOT, cases, cli, cli_process, status, urls_in

import crawler
from crawler.api.state import open_for_reading
from crawler.audit.site import JudgedCrawl
from crawler.events import Observer
from crawler.report.why import explain
from storage import database, queries
from storage.records import Content, CookieGate, Failure, Outcome
from storage.schema import MIGRATIONS, Migration

FIXTURES = ROOT / "tests/fixtures"
SHOP = "http://shop.test"


def format_1(changes=""):
    with closing(sqlite3.connect("crawl.db", isolation_level=None)) as db:
        db.executescript((FIXTURES / "format-1.sql").read_text() + changes + "; PRAGMA journal_mode = WAL")


def with_more_pages(count):
    format_1(
        f"""
        CREATE TEMP TABLE more AS
            WITH RECURSIVE n(id) AS (SELECT 100 UNION ALL SELECT id + 1 FROM n LIMIT {count}) SELECT id FROM n;
        INSERT INTO urls SELECT id, '/' || id, 1798198452, 64, 1, 'listable', 0 FROM more;
        INSERT INTO pages (id, outcome, walk, run, reading, checked_at, millis, script_only, size, changed, revision,
            links, nofollow, mirrored)
        SELECT id, 'page', 1798198452, 2, 3496534, 1798198452, 1, 0, 1, 0, 0, zeroblob(200), x'', x'' FROM more
        """
    )


def ask(query):
    with closing(sqlite3.connect("crawl.db")) as db:
        return db.execute(query).fetchone()[0]


def shop(serve, answers):
    robots = {f"{SHOP}/robots.txt": Answer("User-agent: *\nDisallow: /private")}
    return serve(robots | {SHOP + path: answer for path, answer in answers.items()}, etags=True)


def test_it_gives_the_same_status_export_and_sitemap():
    format_1()
    since = {"listed": 5, "unchecked": 1, "oldest_check_at": "2026-12-25T11:34:11Z", "last_run": None}
    assert status() == json.loads((FIXTURES / "format-1-status.json").read_text()) | since
    without_new_columns = [line.rsplit(",", 2)[0] for line in cli("export").stdout.splitlines()]
    assert without_new_columns == (FIXTURES / "format-1.csv").read_text().splitlines()
    cli("finalize")
    assert Path("sitemap.xml").read_text() == (FIXTURES / "format-1.xml").read_text()
    assert ask("PRAGMA user_version") == len(MIGRATIONS)


def test_it_resumes_without_fetching_a_page_again(serve):
    format_1()
    proxy = shop(serve, {"/new": html(), "/flaky": html(text="f")})
    cli("resume", "--proxy", proxy.origin)
    assert set(proxy.paths()) == set(proxy.answers)
    assert set(urls_in(origin=SHOP)) == {"/", "/en", "/nl", "/flaky", "/new"}
    assert cli("changes").stdout.split() == [
        *("added", f"{SHOP}/new"),
        *("changed", f"{SHOP}/en"),
        *("removed", f"{SHOP}/dropped"),
    ]


def test_older_facts_are_fetched_in_full_once_and_that_is_no_change(serve):
    flaky = html(text="f")
    # As if the old parser had found other text in the same answer.
    etag = zlib.crc32(flaky.body.encode())
    format_1(
        f"""UPDATE pages SET fingerprint = 7, etag = '"{etag}"', size = {len(flaky.body)} WHERE id = 5;
        UPDATE crawl SET record = json_set(record, '$.finished', json('true'))"""
    )
    proxy = shop(serve, {"/": html("/flaky"), "/flaky": flaky})
    for _night in range(2):
        crawler.crawl(SHOP, proxy=proxy.origin)
        assert json.loads(cli("changes", "--json").stdout)["changed"] == []
        assert urls_in()[f"{SHOP}/flaky"].find("{*}lastmod") is None
    assert [request.status for request in proxy.asked(f"{SHOP}/flaky")] == [200, 304]


@cases(
    ("state", "words"),
    {
        "excluded:pattern": ("excluded:pattern", "--exclude"),
        "excluded:parent": ("excluded:parent", "--no-parent"),
        "excluded:action": ("excluded:action", "add-to-cart"),
        "trap:long": ("trap:long", "2,048 characters"),
        "trap:repeat": ("trap:repeat", "repeats itself"),
        "trap:mirror": ("trap:mirror", "repeats one above it"),
        "trap:deep": ("trap:deep", "levels deep"),
        "trap:chain": ("trap:chain", "in a row"),
    },
)
def test_each_state_keeps_its_meaning(state, words):
    format_1(f"UPDATE urls SET state = '{state}' WHERE path = '/private'")
    with open_for_reading(Path("crawl.db"), Observer()) as opened:
        explanation = explain(JudgedCrawl(*opened), "/private")
    assert f"({state.partition(':')[0]})" in explanation.verdict
    assert words in next(filter(None, explanation.sections.values()))[0]


def test_filter_combinations_stay_a_trap_and_are_not_fetched(serve):
    format_1("UPDATE urls SET state = 'trap:facets', path = '/shop?a=1&b=2&c=3' WHERE path = '/private'")
    proxy = shop(serve, {"/new": html(), "/flaky": html(text="f")})
    assert "Not listed (trap)" in cli("why", "/shop?a=1&b=2&c=3").stdout
    cli("resume", "--proxy", proxy.origin)
    assert set(proxy.paths()) == set(proxy.answers)


def test_values_that_were_packed_into_others_get_their_own_columns():
    format_1(
        """UPDATE pages SET reading = 13, script_only = 1, title = 'a "b"', cookie = 'jar' WHERE id = 2;
        UPDATE pages SET failing_since = 5, status = 503, detail = 'HTTP 503: later' WHERE id = 7;
        UPDATE crawl SET record = json_set(record, '$.secrets', json('["--header Cookie", "--proxy"]'))"""
    )
    with open_for_reading(Path("crawl.db"), Observer()) as (db, crawl, *_):
        english, flaky, gone = (queries.page_by_path(db, path) for path in ("/en", "/flaky", "/gone"))
    assert english.content == Content(1, True, 190731692911735, 178664024006093)
    assert (english.facts.title, english.facts.script_only, english.facts.noindex) == ('a "b"', True, None)
    assert (english.cookie_gate, english.check.option_set) == (CookieGate.NEEDS_JAR, None)
    assert flaky.failure == Failure(1798198452, Outcome.HTTP_ERROR, "HTTP 500 Internal Server Error")
    assert (gone.failure, gone.content) == (Failure(5, Outcome.HTTP_ERROR, "HTTP 503: later"), None)
    assert crawl.options["credentials"] == {"header": ["--header Cookie"], "proxy": ["--proxy"]}


def test_progress_is_told_batch_by_batch():
    with_more_pages(45_000)
    told = []
    with database.reading(Path("crawl.db"), lambda done, total: told.append((done, total))):
        assert told == [(0, 45_012), (20_000, 45_012), (40_000, 45_012)]
    assert ask("SELECT count(*) FROM pages") == 45_009


def test_a_kill_leaves_the_old_format_whole(spawn):
    with_more_pages(30_000)
    script = """
        import pathlib, time
        from storage import database

        def stall(done, total):
            if done:
                pathlib.Path("half way").touch()
                time.sleep(60)

        with database.writing(pathlib.Path("crawl.db"), stall):
            pass
    """
    process = spawn("-c", textwrap.dedent(script), command=[sys.executable])
    until(Path("half way").exists)
    process.kill()
    process.wait()
    assert (ask("PRAGMA user_version"), ask("PRAGMA integrity_check")) == (1, "ok")
    done = cli("status", "--json")
    assert "Upgrading the state file" in done.stderr
    assert json.loads(done.stdout)["fetched"] == 30_008


def test_a_full_disk_leaves_the_old_format_whole():
    with_more_pages(5000)
    small_disk = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))}
    assert "disk is full" in cli_process("finalize", code=1, **small_disk).stderr
    assert (ask("PRAGMA user_version"), ask("PRAGMA integrity_check")) == (1, "ok")
    assert status()["fetched"] == 5008


def test_a_reader_leaves_the_file_of_a_running_crawler_in_its_format():
    format_1()
    with FileLock(Path("crawl.db.lock").resolve()):
        assert [status()[key] for key in ("state", "queued")] == ["running", 1]
    assert ask("PRAGMA user_version") == 1


def test_a_step_that_fails_changes_nothing(serve, monkeypatch):
    format_1()
    broken = Migration("ALTER TABLE urls ADD COLUMN note TEXT; SELECT nonsense;")
    monkeypatch.setattr(database, "MIGRATIONS", [MIGRATIONS[0], broken])
    with pytest.raises(crawler.CrawlFailed, match="nonsense"):
        crawler.crawl(SHOP, proxy=serve({}).origin)
    assert ask("SELECT count(*) FROM pragma_table_info('urls') WHERE name = 'note'") == 0
