"""Crashes, signals, full disks, and files that are not ours."""

import os
import random
import resource
import signal
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest
from sites import Answer, html, hub, pages, plain, sequence, until, web
from tools import cases, cli, cli_process, listed, rows, seeds, status, urls_in

import crawler


@seeds(3, quick=1)
def test_kill_9_at_random_moments_changes_no_byte(serve, spawn, seed):
    dice, site = random.Random(seed), serve(web(500, wait=0.02))
    crawler.crawl(site.url, db="whole.db", output="whole.xml", workers=16)
    site.log.clear()
    moments = [dice.randint(1, 3), *sorted(dice.sample(range(10, 490), 3))]
    for number, moment in enumerate(moments):
        process = spawn(*(["resume"] if number else ["crawl", site.url]))
        site.await_requests(moment)
        time.sleep(dice.random() / 20)
        process.kill()
        process.wait()
    cli("resume")
    assert Path("sitemap.xml").read_bytes() == Path("whole.xml").read_bytes()
    assert len(site.log) < 500 + 4 * 130


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_signals_do_not_wait_for_a_hanging_request(serve, spawn, number):
    site = serve(hub({"/hang": sequence(html(wait=90), html())}))
    process = spawn("crawl", site.url, "--db", "my state.db")
    until(lambda: site.asked("/hang"))
    for _ in range(3):
        process.send_signal(number)
        time.sleep(0.01)
    said = process.communicate(timeout=10)[1]
    assert process.returncode == 128 + number
    assert said.endswith("crawler resume --db 'my state.db'\n")
    assert "Traceback" not in said
    cli("resume", "--db", "my state.db")
    assert len(urls_in()) == 2


def test_a_second_crawler_is_refused_while_readers_work(serve, spawn):
    site = serve(hub({"/hang": html(wait=90)}))
    process = spawn("crawl", site.url)
    until(lambda: site.asked("/hang") and "/hang" in rows(site))
    with pytest.raises(crawler.StateInUse):
        crawler.crawl(site.url)
    cli("finalize", code=5)
    assert [status()[key] for key in ("state", "fetched", "queued")] == ["running", 1, 1]
    assert "queue" in cli("why", "/hang").stdout
    cli("report")
    process.kill()
    process.wait()
    assert status()["state"] == "paused"
    assert "unfinished" in cli("finalize").stderr


def test_a_reader_that_holds_the_file_open_blocks_nothing(serve):
    site = serve(web(5))
    listed(site)
    with closing(sqlite3.connect("crawl.db", isolation_level=None)) as reader:
        reader.execute("BEGIN")
        assert reader.execute("SELECT count(*) FROM urls").fetchone() == (5,)
        site.answers = web(50)
        cli("crawl", site.url)
        assert len(urls_in()) == 50
        reader.execute("COMMIT")
        reader.execute("BEGIN IMMEDIATE")
        assert "has locked crawl.db" in cli("resume", code=5).stderr
    cli("resume")


def test_resume_overrides_options_without_refetching(serve):
    site = serve(web(40))
    listed(site, depth=2)
    assert "--depth 4 (was 2)" in cli("resume", "--depth", 4).stderr
    assert len(urls_in()) == 40
    cli("resume", "--exclude", "/3$")
    assert not {"/3", "/10", "/31"} & set(urls_in(origin=site.origin))
    assert len(site.paths()) == 40
    site.log.clear()
    cli("resume")
    assert site.log == []


def test_resume_retries_only_temporary_failures(serve):
    site = serve(hub({"/flaky": Answer(status=500), "/gone": Answer(status=404)}))
    listed(site, retries=0)
    site.answers |= {"/flaky": html("/new"), **pages("/new", "/gone")}
    site.log.clear()
    cli("resume")
    assert site.paths() == ["/flaky", "/new"]


def test_resume_writes_to_the_same_file_from_any_folder(serve):
    listed(serve(web(3)), output="public/map.xml")
    Path("public/map.xml").unlink()
    Path("elsewhere").mkdir()
    cli("resume", "--db", "../crawl.db", cwd="elsewhere")
    assert len(urls_in("public/map.xml")) == 3


def small_disk(size):
    """A write past `size` bytes fails, as on a full disk."""
    return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}


def test_a_full_disk_during_the_crawl(serve):
    site = serve(web(600, wait=0.02))
    said = cli_process("crawl", site.url, code=1, **small_disk(450_000)).stderr
    assert "disk is full" in said
    assert 0 < status()["fetched"] < 600
    cli("resume", "-w", 16)
    assert len(urls_in()) == 600


def test_a_full_disk_during_publishing(serve):
    listed(serve(hub(pages(*(f"/{n}{'x' * 1900}" for n in range(100))))))
    before = Path("sitemap.xml").read_bytes()
    assert "Cannot write sitemap.xml" in cli_process("finalize", "--no-priority", code=1, **small_disk(100_000)).stderr
    assert Path("sitemap.xml").read_bytes() == before
    assert not list(Path().glob(".*"))
    cli("finalize", "--no-priority")
    assert Path("sitemap.xml").read_bytes() != before


@pytest.mark.slow
@cases(
    "moment",
    {
        "while writing": ".sitemap.xml.*-20.draft",
        "while renaming": "sitemap-50.xml",
    },
)
def test_a_kill_during_publishing_leaves_every_named_file_whole(serve, spawn, moment):
    site = serve(web(400))
    listed(site, urls_per_file=10)
    process = spawn("finalize", "--urls-per-file", 1)
    until(lambda: any(Path().glob(".*.draft")) or process.poll() is not None)
    while not any(Path().glob(moment)) and process.poll() is None:
        pass
    process.kill()
    process.wait()
    assert len(urls_in()) >= 40
    cli("finalize", "--urls-per-file", 1)
    assert len(urls_in()) == 400
    assert not list(Path().glob(".*"))


def test_closed_pipes(serve, spawn):
    site = serve(web(20))
    reader, writer = os.pipe()
    os.close(reader)
    assert spawn("crawl", site.url, "-v", stderr=writer).wait() == 0
    assert len(urls_in()) == 20
    sitemap, export = spawn("finalize", "-o", "-", stdout=writer), spawn("export", stdout=writer)
    os.close(writer)
    assert sitemap.stderr.read().startswith("Error: Cannot write standard output: Broken pipe.")
    assert (sitemap.wait(), export.stderr.read(), export.wait()) == (1, "", 0)


def change(path, statement):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript(statement)


@cases(
    ("spoil", "message"),
    {
        "a text file": (lambda path: path.write_text("notes"), "not a crawl's state file"),
        "another database": (lambda path: change(path, "PRAGMA application_id = 0"), "not a crawl's state file"),
        "a newer format": (lambda path: change(path, "PRAGMA user_version = 99"), "newer release"),
        "cut short": (lambda path: path.write_bytes(path.read_bytes()[:5000]), "damaged"),
        "a broken record": (lambda path: change(path, "UPDATE crawl SET record = '['"), "damaged"),
    },
)
def test_an_unusable_state_file_is_refused_untouched(serve, spoil, message):
    site, path = serve(web(3)), Path("crawl.db")
    listed(site)
    spoil(path)
    before = path.read_bytes()
    with pytest.raises(crawler.CrawlFailed, match=message):
        listed(site, fresh=True)
    assert message in cli("status", code=1).stderr
    assert path.read_bytes() == before


def test_another_site_needs_fresh_and_a_dead_one_costs_nothing(serve):
    first, second, dead = serve(web(3)), serve(web(5)), serve({})
    with pytest.raises(crawler.CrawlFailed, match="404"):
        listed(dead)
    assert not Path("crawl.db").exists()
    listed(first)
    with pytest.raises(crawler.CrawlFailed, match=first.origin):
        listed(second)
    with pytest.raises(crawler.CrawlFailed, match="404"):
        listed(dead, fresh=True)
    assert len(rows(first)) == 3
    assert listed(second, fresh=True) == set(web(5))


def test_a_new_state_file_and_its_companions_are_private(serve):
    modes = {}

    def look(_):
        modes.update({path.name: path.stat().st_mode & 0o007 for path in Path().glob("crawl.db*")})
        return html()

    listed(serve(hub({"/a": look})))
    assert modes == dict.fromkeys(["crawl.db", "crawl.db-wal", "crawl.db-shm", "crawl.db.lock"], 0)


@pytest.mark.parametrize("command", [("crawl", "--from-sitemap"), ("audit",)], ids=["a source", "an audit's sitemap"])
def test_no_transaction_is_open_while_a_sitemap_is_downloaded(serve, command):
    def sitemap(_):
        with closing(sqlite3.connect("crawl.db", timeout=0)) as db:
            db.execute("BEGIN IMMEDIATE")  # which fails the request if the crawler has one open
        return plain(f"{site.url}\n{site.url}1")

    site = serve(web(2) | {"/urls.txt": sitemap})
    cli(command[0], site.url, *command[1:], site.url + "urls.txt", "--db", "crawl.db")
    assert [request.status for request in site.asked("/urls.txt")] == [200]
