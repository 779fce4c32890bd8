"""--keep-state, with each night in an empty folder."""

import json
import shutil
import signal
import sqlite3
import stat
import threading
from contextlib import closing
from pathlib import Path

import pytest
from sites import NOINDEX, Answer, html, hub, pages, web
from tools import cases, cli

PATHS = [f"/page-{number:02}" for number in range(11)]


class Nights:
    def __init__(self, site, bucket):
        self.site = site
        self.bucket = bucket
        self.state = ["--keep-state", f"{bucket.url}state/"]
        self.crawl = ["crawl", site.url, "-o", f"{bucket.url}sitemap.xml", "--urls-per-file", 4, *self.state]

    def run(self, folder, *arguments, code=0):
        Path(folder).mkdir(exist_ok=True)
        return cli(*arguments or self.crawl, code=code, cwd=folder)

    def stored_exits(self):
        Path("stored.db").write_bytes(self.bucket.get("state/crawl.db"))
        with closing(sqlite3.connect("stored.db")) as db:
            assert db.execute("PRAGMA integrity_check").fetchall() == [("ok",)]
            return [code for (code,) in db.execute("SELECT exit FROM runs ORDER BY id")]


@pytest.fixture
def nights(serve, bucket):
    return Nights(serve(hub(pages(*PATHS)), etags=True), bucket)


def test_the_next_night_goes_on_from_the_stored_state(nights, bucket):
    nights.run("first")
    bucket.take_uploads()
    assert "Refreshing" in nights.run("second").stderr
    assert nights.site.asked("/page-03")[-1].status == 304
    assert (bucket.take_uploads(), nights.stored_exits()) == (["state/crawl.db"], [0, 0])
    assert not Path("second/crawl.db").stat().st_mode & stat.S_IROTH
    assert json.loads(nights.run("third", "status", "--json", *nights.state).stdout)["listed"] == 12


@pytest.mark.slow
def test_a_state_on_disk_is_fetched_again_only_if_a_newer_is_stored(nights, bucket):
    nights.run("laptop")
    nights.run("laptop")
    assert ("GET", "state/crawl.db") not in bucket.log
    nights.run("container")
    nights.run("laptop", "finalize", *nights.state)
    assert nights.stored_exits() == [0, 0, 0, 0]


def test_an_unrelated_state_on_disk_replaces_no_stored_one(nights):
    nights.run("container")
    nights.site.closing.wait(1)  # runs are told apart by their second
    nights.run("laptop", "crawl", nights.site.url)
    assert "Remove the one" in nights.run("laptop", code=1).stderr
    assert nights.stored_exits() == [0]


def test_an_old_backup_replaces_no_newer_stored_state_and_the_file_keeps_its_mode(nights):
    nights.run("server")
    shutil.copy("server/crawl.db", "backup.db")
    nights.run("server")
    shutil.copy("backup.db", "server/crawl.db")
    Path("server/crawl.db").chmod(0o600)
    assert "Warning" not in nights.run("server").stderr
    assert (nights.stored_exits(), stat.S_IMODE(Path("server/crawl.db").stat().st_mode)) == ([0, 0, 0], 0o600)


def test_a_state_that_is_ahead_is_kept_even_without_its_note(nights):
    nights.run("server")
    nights.run("server", "crawl", nights.site.url)
    Path("server/crawl.db.kept").write_text("cut sh")
    nights.run("server")
    assert nights.stored_exits() == [0, 0, 0]


def test_of_two_states_that_have_parted_the_stored_one_wins_with_a_warning(nights):
    nights.run("laptop")
    nights.run("laptop", "resume")
    nights.run("container")
    assert "whose last run was never stored" in nights.run("laptop").stderr
    assert nights.stored_exits() == [0, 0, 0]


def test_a_damaged_state_is_not_stored(nights):
    nights.run("server")
    with closing(sqlite3.connect("server/crawl.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = 'urls'").fetchone()
    with Path("server/crawl.db").open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"\xff" * 4096)
    assert "damaged" in nights.run("server", code=1).stderr
    Path("server/crawl.db").unlink()
    nights.run("server")
    assert nights.stored_exits() == [0, 0]


@pytest.mark.slow
def test_a_reader_that_is_fetching_does_not_fail_the_nights_run(nights, bucket, spawn):
    nights.run("container")
    is_fetching = threading.Event()

    def hold_up_the_first_download(method, key):
        if (method, key) == ("GET", "state/crawl.db") and not is_fetching.is_set():
            is_fetching.set()
            nights.site.closing.wait(1)

    bucket.denies = hold_up_the_first_download
    reader = spawn("status", *nights.state)
    assert is_fetching.wait(30)
    nights.run(".")
    assert (reader.wait(30), nights.stored_exits()) == (0, [0, 0])


@pytest.mark.slow
@cases("key", {"the sitemap": "sitemap.xml", "the state": "state/crawl.db"}, quick=1)
def test_a_signal_ends_an_upload_that_hangs_and_the_state_is_stored(nights, bucket, spawn, key):
    hangs = threading.Event()

    def hang_once(written):
        if written == key and not hangs.is_set():
            hangs.set()
            nights.site.closing.wait(60)

    bucket.before_write = hang_once
    process = spawn(*nights.crawl)
    assert hangs.wait(30)
    process.send_signal(signal.SIGTERM)
    assert (process.wait(30), len(nights.stored_exits())) == (143, 1)


def test_a_part_that_the_stored_state_never_heard_of_is_removed(nights, bucket):
    crawl = [*nights.crawl, "--section", "jobs=/jobs/"]
    nights.run("first", *crawl)
    stored = bucket.get("state/crawl.db")
    nights.site.answers = hub(pages(*PATHS, "/jobs/cook"))
    nights.run("second", *crawl)
    assert "sitemap-jobs-1.xml" in bucket.names()
    bucket.put("state/crawl.db", stored)
    nights.site.answers = hub(pages(*PATHS))
    nights.run("third", *crawl)
    assert "sitemap-jobs-1.xml" not in bucket.names()


def test_a_state_on_disk_is_the_first_to_be_stored(nights):
    nights.run("server", "crawl", nights.site.url)
    nights.run("server")
    assert nights.stored_exits() == [0, 0]


def test_a_refused_run_is_stored_and_can_be_forced_from_elsewhere(nights, bucket):
    nights.run("first")
    nights.site.answers |= dict.fromkeys(PATHS, html(head=NOINDEX))
    command = nights.run("second", code=4).stderr.splitlines()[-1].split()
    assert (nights.stored_exits(), len(bucket.served())) == ([0, 4], 12)
    nights.run("third", *command[1:])
    assert (nights.stored_exits(), len(bucket.served())) == ([0, 4, 0], 1)


@pytest.mark.slow
def test_a_paused_run_is_stored(serve, bucket):
    nights = Nights(serve(web(40, wait=0.05)), bucket)
    nights.run("first", *nights.crawl, "--time-limit", 0.5, "-w", 1, code=3)
    nights.run("second", "resume", "-w", 8, *nights.state)
    assert (nights.stored_exits(), len(bucket.served())) == ([3, 0], 40)
    assert len(nights.site.asked("/1")) == 1


@pytest.mark.slow
def test_a_run_that_is_told_to_end_is_stored_however_long_that_takes(serve, bucket, spawn):
    nights = Nights(serve(web(400, wait=0.05)), bucket)
    bucket.before_write = lambda key: key == "state/crawl.db" and nights.site.closing.wait(2)
    process = spawn(*nights.crawl, "-w", 1)
    nights.site.await_requests(10)
    process.send_signal(signal.SIGTERM)
    assert (process.wait(30), nights.stored_exits()) == (143, [143])


@pytest.mark.slow
@cases(
    "key",
    {
        "the state": "state/crawl.db",
        "the index": "sitemap.xml",
        "a new part": "sitemap-4.xml",
        "a part": "sitemap-3.xml",
    },
    quick=2,
)
def test_the_night_after_a_kill_in_an_upload_completes_it(nights, bucket, spawn, key):
    nights.run("first")
    before = bucket.served()
    nights.site.answers = hub(pages(*PATHS, "/page-20", "/page-21"))
    process = spawn(*nights.crawl)
    bucket.before_write = lambda written: written == key and (process.kill() or True)
    assert process.wait(30) == -signal.SIGKILL
    assert (nights.stored_exits(), before - bucket.served()) == ([0], set())
    bucket.mend()
    nights.site.answers = hub(pages(*PATHS, "/page-20", "/page-22"))
    nights.run("third")
    assert bucket.served() == {nights.site.origin + path for path in nights.site.answers}
    assert bucket.names() == [*(f"sitemap-{n}.xml" for n in (1, 2, 3, 4)), "sitemap.xml", "state/crawl.db"]


@cases(
    "spoil",
    {
        "cut short": lambda state: state[: len(state) // 2],
        "empty": lambda state: b"",
        "another kind of file": lambda state: b"<html>",
    },
)
def test_a_stored_state_that_does_not_open_is_never_a_fresh_start(nights, bucket, spoil):
    nights.run("first")
    spoilt = spoil(bucket.get("state/crawl.db"))
    bucket.put("state/crawl.db", spoilt)
    nights.site.log.clear()
    assert f"{bucket.url}state/crawl.db is damaged" in nights.run("second", code=1).stderr
    assert (nights.site.log, bucket.get("state/crawl.db")) == ([], spoilt)
    assert not Path("second/crawl.db").exists()


@cases("method", {"it may not be seen": "HEAD", "it may not be read": "GET"})
def test_nor_is_one_that_cannot_be_fetched(nights, bucket, method):
    nights.run("first")
    bucket.denies = lambda asked, key: (asked, key) == (method, "state/crawl.db")
    nights.site.log.clear()
    assert "Cannot fetch the state" in nights.run("second", code=1).stderr
    assert (nights.site.log, nights.stored_exits()) == ([], [0])


def test_a_reader_without_the_bucket_answers_from_the_disk(nights, bucket):
    nights.run("server")
    bucket.is_lost = True
    done = nights.run("server", "status", *nights.state)
    assert "finished" in done.stdout and "This answer is from crawl.db" in done.stderr


def test_a_state_that_cannot_be_stored_fails_the_run_and_is_stored_by_the_next(nights, bucket):
    nights.run("server")
    bucket.denies = lambda method, key: (method, key) == ("PUT", "state/crawl.db")
    assert "Published 12 URLs. Cannot store the state" in nights.run("server", code=1).stderr
    bucket.mend()
    nights.run("server")
    assert nights.stored_exits() == [0, 1, 0]


def test_what_indexnow_has_accepted_is_stored(nights, serve):
    engine = serve({"/": Answer()})
    nights.run("first")
    for folder in ("second", "third"):
        nights.run(folder, "submit", "--key", "0123456789", "--endpoint", engine.url, *nights.state)
    assert len(engine.log) == 1


def test_an_audit_leaves_the_config_files_stored_state_alone(nights, bucket):
    Path("crawler.toml").write_text(f'url = "{nights.site.url}"\nkeep-state = "{bucket.url}state/crawl.db"')
    cli("crawl")
    cli("audit", code=1)
    cli("resume", "--db", "audit.db", code=1)
    assert json.loads(cli("status", "--json", "--db", "audit.db").stdout)["last_run"]["command"] == "resume"
    assert nights.stored_exits() == [0]


def test_a_job_keeps_each_sites_state_in_one_folder(serve, bucket):
    sites = {"a": serve(web(2)), "b": serve(web(3))}
    tables = (
        f'[[site]]\nurl = "{site.url}"\ndb = "{n}.db"\noutput = "{bucket.url}{n}.xml"\n' for n, site in sites.items()
    )
    config = f'keep-state = "{bucket.url}state/"\n{"".join(tables)}'
    for folder, command in {"first": ["crawl"], "second": ["status", "--json"]}.items():
        Path(folder).mkdir()
        Path(folder, "crawler.toml").write_text(config)
        done = cli(*command, cwd=folder)
    assert [status["listed"] for status in json.loads(done.stdout)] == [2, 3]
    assert bucket.names() == ["a.xml", "b.xml", "state/a.db", "state/b.db"]
