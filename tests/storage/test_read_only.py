"""Readers that may not write: of a read-only copy, or of another user's crawl."""

import json
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from sites import html, hub, until, web
from tools import COMMAND, ROOT, cases, cli, listed, rows

from storage.database import is_in_use, reading
from storage.errors import StateBusy

IS_ROOT = os.geteuid() == 0
NOBODY = 65534
# Without its capabilities, root is bound by permissions like anyone, and can still reach this Python.
UNPRIVILEGED = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"] if IS_ROOT else []
STATE = Path("state/crawl.db")

pytestmark = pytest.mark.skipif(IS_ROOT and not shutil.which("setpriv"), reason="needs setpriv, to drop privileges")
needs_root = pytest.mark.skipif(not IS_ROOT, reason="needs root, to make another user's files")


@pytest.fixture(autouse=True)
def _state_folder(_scratch):
    STATE.parent.mkdir()
    yield
    STATE.parent.chmod(0o755)


def read(*arguments, code=0):
    command = [*UNPRIVILEGED, *COMMAND, *arguments, "--db", STATE]
    done = subprocess.run(command, capture_output=True, text=True, timeout=100)
    assert done.returncode == code, done.stderr
    return done


def files():
    return {path.name: path.read_bytes() for path in STATE.parent.iterdir()}


def set_modes(folder_mode, file_mode):
    for path in STATE.parent.iterdir():
        path.chmod(file_mode)
    STATE.parent.chmod(folder_mode)


def give_away():
    for path in STATE.parent.iterdir():
        os.chown(path, NOBODY, NOBODY)


def format_1(path):
    with closing(sqlite3.connect(path, isolation_level=None)) as db:
        db.executescript((ROOT / "tests/fixtures/format-1.sql").read_text() + "; PRAGMA journal_mode = WAL")


def copy_with_log(change, endings):
    """Copies crawl.db at a moment when only its log holds what `change` did."""
    with closing(sqlite3.connect("crawl.db", isolation_level=None)) as db:
        db.execute("SELECT * FROM crawl").fetchall()
        change(db)
        # In another process: closing a file here would release this one's locks on it.
        subprocess.run(["cp", *(f"crawl.db{ending}" for ending in ["", *endings]), STATE.parent], check=True)


def rename_a_page(db):
    db.execute("UPDATE urls SET path = '/only-in-the-log' WHERE id = 2")


@pytest.mark.slow
@cases("endings", {"with -shm": ["-wal", "-shm"], "without": ["-wal"]})
@cases("modes", {"folder": (0o555, 0o644), "files": (0o755, 0o444), "both": (0o555, 0o444)})
def test_a_read_only_copy_is_read_with_its_log(serve, endings, modes):
    listed(serve(web(3)))
    copy_with_log(rename_a_page, endings)
    set_modes(*modes)
    before = files()
    assert "/only-in-the-log" in read("export").stdout
    after = files()
    assert after.keys() == before.keys()
    assert (after["crawl.db"], after["crawl.db-wal"]) == (before["crawl.db"], before["crawl.db-wal"])


@cases("endings", {"with -shm": ["-wal", "-shm"], "without": ["-wal"]})
def test_so_is_one_of_format_1(endings):
    format_1("crawl.db")
    copy_with_log(rename_a_page, endings)
    set_modes(0o755, 0o444)
    before = files()
    assert "/only-in-the-log" in read("export").stdout
    assert files() == before


def test_every_reading_command_sees_the_log(serve):
    site = serve(web(2))
    listed(site)
    site.answers = hub({"/new": html()})
    copy_with_log(lambda _: cli("crawl", site.url), ["-wal"])
    set_modes(0o555, 0o444)
    assert read("status", "--json").stdout == cli("status", "--json").stdout
    for arguments in (["why", "/new"], ["changes"], ["report", "-o", "-"]):
        assert f"{site.origin}/new" in read(*arguments).stdout


def test_a_log_that_cannot_be_read_is_not_passed_over(serve):
    listed(serve(web(3)))
    copy_with_log(rename_a_page, ["-wal"])
    Path(f"{STATE}-wal").chmod(0)
    STATE.parent.chmod(0o555)
    said = " ".join(read("status", code=1).stderr.split())
    assert "crawl.db-wal" in said
    assert "Permission denied" in said


@pytest.mark.slow
def test_a_running_crawl_is_seen_without_write_access(serve, spawn):
    site = serve(hub({"/hang": html(wait=90)}))
    process = spawn("crawl", site.url, "--db", STATE)
    until(lambda: site.asked("/hang") and "/hang" in rows(site, STATE))
    set_modes(0o555, 0o444)
    status = json.loads(read("status", "--json").stdout)
    assert (status["state"], status["fetched"], status["queued"]) == ("running", 1, 1)
    process.kill()
    process.wait()
    assert json.loads(read("status", "--json").stdout) == status | {"state": "paused"}


def test_so_is_that_of_an_earlier_release():
    format_1(STATE)
    with FileLock(f"{STATE.resolve()}.lock"):
        set_modes(0o555, 0o444)
        assert json.loads(read("status", "--json").stdout)["state"] == "running"


def test_asking_for_the_lock_makes_no_file():
    assert not is_in_use(STATE)
    assert files() == {}


@needs_root
@cases("mode", {"read-only": 0o644, "writable": 0o666})
def test_another_user_leaves_nothing_in_a_shared_folder(mode):
    format_1(STATE)
    give_away()
    set_modes(0o777, mode)
    before = files()
    assert json.loads(read("status", "--json").stdout)["state"] == "paused"
    assert files() == before


@needs_root
def test_nor_when_it_comes_as_the_writer_is_closing(spawn):
    format_1(STATE)
    give_away()
    script = f"""
import sqlite3, time
db = sqlite3.connect("{STATE}", isolation_level=None)
db.execute("SELECT * FROM crawl").fetchall()
db.execute("PRAGMA locking_mode = EXCLUSIVE")
db.execute("DELETE FROM urls WHERE id = 2")
print(flush=True)
time.sleep(0.3)
db.close()
"""
    spawn("-c", script, command=[sys.executable]).stdout.readline()
    with reading(STATE, print) as db:
        assert db.execute("SELECT count(*) FROM urls WHERE id = 2").fetchone() == (0,)
    assert list(files()) == ["crawl.db"]


@needs_root
def test_a_reader_that_a_new_crawl_overtakes_says_so(serve):
    listed(serve(web(3)), db=STATE)
    give_away()
    script = f"import sqlite3; sqlite3.connect('{STATE}').executescript('DELETE FROM pages; PRAGMA wal_checkpoint')"
    with pytest.raises(StateBusy, match="Run the command again"), reading(STATE, print):
        subprocess.run([sys.executable, "-c", script], check=True)
