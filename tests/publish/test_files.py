import gzip
import os
import random
import re
import resource
import signal
import stat
import struct
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest
from sitemaps.samples import S, save
from sites import html, web
from tools import cases, cli, cli_process, listed, root_of, seeds, urls_in, write_to_the_output

from crawler import crawl, write_sitemap
from crawler.errors import UsageError
from crawler.publish.files import Folder, replacing
from crawler.publish.writer import Site
from crawler.sitemaps.entry import CheckedEntry
from storage.records import Layout

URLS = [f"{S}/{n}" for n in range(3)]
SPLIT = ["sitemap-1.xml", "sitemap-2.xml", "sitemap-3.xml", "sitemap.xml"]
NOBODY = 65534

needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to make another user's files")


@pytest.fixture
def elsewhere():
    """A folder on another file system."""
    if not os.access("/dev/shm", os.W_OK) or Path("/dev/shm").stat().st_dev == Path().stat().st_dev:
        pytest.skip("needs a second file system at /dev/shm")
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


def names_in(folder="."):
    return sorted(path.name for path in Path(folder).iterdir())


def mode_of(path):
    return stat.S_IMODE(Path(path).stat().st_mode)


def ownership_of(path):
    return Path(path).stat().st_uid, Path(path).stat().st_gid, mode_of(path)


def write(path, data):
    with replacing(Path(path)) as file:
        file.write(data)


def start_drafting(spawn):
    """A process that has drafted four parts, and goes on when its input ends."""
    script = f"""
import sys
from pathlib import Path
from crawler.config.options import OutputOptions
from crawler.sitemaps.entry import CheckedEntry
from crawler.publish.destination import held_destination
from crawler.publish.writer import Site, write_entries

def pause(layout):
    if not sys.stdin.closed:
        print(flush=True)
        sys.stdin.read()
        sys.stdin.close()

output = OutputOptions(urls_per_file=1)
with held_destination(output) as folder:
    write_entries(map(CheckedEntry, {[*URLS, f"{S}/last"]}), output, folder, Site(remember=pause))
"""
    process = spawn("-c", script, command=[sys.executable], stdin=subprocess.PIPE)
    assert process.stdout.readline() == "\n", process.stderr.read()
    return process


def as_nobody(statement, groups=()):
    """The imports come first, and the working folder becomes the root, as both may be out of that user's reach."""
    script = f"""
import os, pathlib
from crawler.publish.files import replacing

os.chmod(".", 0o777)
os.chroot(".")
os.setgroups({groups})
os.setgid({NOBODY})
os.setuid({NOBODY})
{statement}
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_failed_write_leaves_the_old_file_and_no_draft():
    save("out", "old")
    with pytest.raises(KeyError), replacing(Path("out")) as file:
        file.write(b"new")
        raise KeyError
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out": "old"}


def test_a_folder_cannot_be_written():
    with pytest.raises(UsageError, match="it is a folder"):
        Folder(Path()).check_writable()


def test_a_loop_of_links_cannot_be_written():
    Path("out").symlink_to("out")
    with pytest.raises(UsageError, match="symbolic links"):
        Folder(Path("out")).check_writable()


def test_a_links_target_is_replaced_in_one_step(elsewhere):
    (elsewhere / "real").write_text("old")
    Path("out").symlink_to(elsewhere / "real")
    with Path("out").open() as reader:
        write("out", b"new")
        assert reader.read() == "old"
    assert (Path("out").readlink(), Path("out").read_text()) == (elsewhere / "real", "new")
    assert (names_in(), names_in(elsewhere)) == (["out"], ["real"])


@cases("links", {"the index": SPLIT[3:], "the first part": SPLIT[:1], "a later part": SPLIT[1:2], "all": SPLIT})
def test_any_file_of_a_split_sitemap_may_be_a_link(elsewhere, links):
    for name in links:
        Path(name).symlink_to(elsewhere / "missing" / name)
    for urls in (URLS, [f"{url}/new" for url in URLS]):
        write_sitemap(urls, urls_per_file=1)
        assert list(urls_in()) == urls
        assert [name for name in SPLIT if Path(name).is_symlink()] == links
        assert (names_in(), names_in(elsewhere / "missing")) == (SPLIT, links)


def test_every_command_writes_through_a_link(serve, elsewhere):
    names = ["built.xml", "pages.csv", "report.html", "sitemap.xml"]
    for name in names:
        Path(name).symlink_to(elsewhere / name)
    site = serve(web(2))
    listed(site)
    save("list.txt", site.url)
    cli("build", "list.txt", "-o", "built.xml")
    cli("export", "-o", "pages.csv")
    cli("report", "-o", "report.html")
    assert names_in(elsewhere) == names
    assert [name for name in names if site.origin in (elsewhere / name).read_text()] == names


@cases(
    ("spoil", "message"),
    {
        "a folder": (Path.mkdir, r"sitemap-2\.xml: it is a folder"),
        "a pipe": (os.mkfifo, r"sitemap-2\.xml: it is no ordinary file"),
        "a link to the index": (lambda path: path.symlink_to("sitemap.xml"), "both lead to"),
    },
)
def test_a_part_that_cannot_be_replaced_stops_all_of_them(spoil, message):
    save("sitemap.xml", "")
    spoil(Path("sitemap-2.xml"))
    with pytest.raises(UsageError, match=message):
        write_sitemap(URLS, urls_per_file=1)
    assert (names_in(), Path("sitemap.xml").read_text()) == (["sitemap-2.xml", "sitemap.xml"], "")


def test_files_keep_their_modes_and_new_parts_take_the_outputs():
    for name, mode in {"sitemap.xml": 0o640, "sitemap-1.xml": 0o400, "sitemap-2.xml": 0o666}.items():
        save(name, "")
        Path(name).chmod(mode)
    write_sitemap(URLS, urls_per_file=1)
    assert [mode_of(name) for name in SPLIT] == [0o400, 0o666, 0o640, 0o640]


def test_files_keep_their_acls_and_gain_none_from_the_folder():
    def acl_for(user):
        """In Linux's format. The user may read, and the owner's group may not."""
        entries = [(1, 6, -1), (2, 4, user), (4, 0, -1), (16, 4, -1), (32, 0, -1)]
        return struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)

    access = "system.posix_acl_access"
    save("sitemap.xml", "")
    save("sitemap-1.xml", "")
    try:
        os.setxattr("sitemap.xml", access, acl_for(1234))
        os.setxattr(".", "system.posix_acl_default", acl_for(5678))
    except (AttributeError, OSError):
        pytest.skip("needs a file system with Linux's ACLs")
    write_sitemap(URLS, urls_per_file=1)
    assert access not in os.listxattr(SPLIT[0])
    assert {os.getxattr(name, access) for name in SPLIT[1:]} == {acl_for(1234)}


def test_a_draft_is_private():
    with replacing(Path("out")) as file:
        file.write(b"secret")
        file.flush()
        assert [mode_of(path) for path in Path().iterdir() if path.read_bytes()] == [0o600]


@needs_root
def test_root_keeps_the_owner_and_gives_new_parts_to_them():
    save("sitemap.xml", "")
    os.chown("sitemap.xml", 1234, 5678)
    Path("sitemap.xml").chmod(0o640)
    write_sitemap(URLS, urls_per_file=1)
    assert {ownership_of(name) for name in SPLIT} == {(1234, 5678, 0o640)}


@needs_root
@cases(("groups", "group"), {"a member": ([5678], 5678), "no member": ([], NOBODY)})
def test_another_user_keeps_the_group_if_they_may(groups, group):
    save("out", "old")
    os.chown("out", 1234, 5678)
    Path("out").chmod(0o660)
    as_nobody("with replacing(pathlib.Path('out')) as file: file.write(b'new')", groups)
    assert (Path("out").read_text(), ownership_of("out")) == ("new", (NOBODY, group, 0o660))


def test_many_threads_write_one_output():
    texts = [b"%03d" % number * 100 for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(lambda text: write("out", text), texts))
    assert names_in() == ["out"]
    assert Path("out").read_bytes() in texts


def test_a_second_run_waits_until_the_first_has_published(spawn):
    process = start_drafting(spawn)
    with ThreadPoolExecutor(1) as pool:
        second = pool.submit(write_sitemap, URLS, urls_per_file=1)
        time.sleep(0.3)
        was_waiting = not second.done() and not Path("sitemap.xml").exists()
        assert process.communicate(timeout=10) == ("", "")
    assert was_waiting
    assert (list(urls_in()), names_in()) == (URLS, SPLIT)


@cases("number", {"SIGTERM": signal.SIGTERM, "SIGINT": signal.SIGINT})
def test_a_signal_waits_until_the_renames_are_done(number):
    write_sitemap(URLS, urls_per_file=1)
    save("list.txt", "\n".join(f"{url}/new" for url in URLS[:2]))
    script = f"""
import os, pathlib, sys
from crawler.__main__ import main

def replace(draft, target):
    os.replace(draft, target)
    os.kill(os.getpid(), {int(number)})

pathlib.Path.replace = replace
main()
"""
    done = subprocess.run([sys.executable, "-c", script, "build", "list.txt", "--urls-per-file", "1"])
    assert done.returncode == 128 + number
    assert list(urls_in()) == [f"{url}/new" for url in URLS[:2]]
    assert names_in() == ["list.txt", *SPLIT[:2], "sitemap.xml"]


def test_a_file_with_the_journals_name_is_left_alone():
    save("sitemap.xml.pending", "mine")
    with pytest.raises(UsageError, match="Move the file"):
        write_sitemap(URLS, urls_per_file=1)
    assert (names_in(), Path("sitemap.xml.pending").read_text()) == (["sitemap.xml.pending"], "mine")


@seeds(60, quick=10)
def test_a_url_that_stays_is_served_after_each_rename_and_after_any_kill(monkeypatch, seed):
    dice = random.Random(seed)
    layouts = [Layout()]
    staying = set()

    def served():
        root = root_of("sitemap.xml")
        is_index = root.tag.endswith("sitemapindex")
        names = [loc.text.rpartition("/")[2] for loc in root.iter("{*}loc")] if is_index else ["sitemap.xml"]
        return {url for name in names for url in urls_in(name)}

    def replace(draft, target):
        draft.rename(target)
        assert not staying or staying <= served()
        if staying and dice.random() < 0.1:
            raise InterruptedError

    monkeypatch.setattr(Path, "replace", replace)
    urls = set(URLS)
    for _night in range(10):
        with suppress(InterruptedError):
            if dice.random() < 0.2:  # the state of the last nights was lost
                del layouts[dice.randrange(1, len(layouts) + 1) :]
            site = Site(layout=layouts[-1], remember=layouts.append)
            write_to_the_output(map(CheckedEntry, sorted(urls)), site, urls_per_file=4)
            assert served() == urls
            assert [name for name in names_in() if not re.fullmatch(r"sitemap(-\d+)?\.xml", name)] == []
        urls = {url for url in sorted(urls) if url == URLS[0] or dice.random() < 0.8}
        urls |= {f"{S}/{dice.randrange(1000)}" for _ in range(dice.randrange(8))}
        staying = urls & served()


@cases(
    ("name", "content"),
    {
        "robots.txt": ("robots.txt", f"Sitemap: {S}/sitemap.xml\n"),
        "a table": ("urls.csv", f"url,note\n{S}/a,kept\n"),
        "a list, where XML would be written": ("urls.csv", f"{S}/a\n"),
        "a feed": ("feed.xml", f"<rss><channel><item><link>{S}/a</link></item></channel></rss>"),
        "a page about sitemaps": ("index.html", "<!doctype html><p>Use &lt;urlset&gt;"),
        "an archive": ("logs.gz", gzip.compress(b"GET / 200")),
    },
)
def test_a_sitemap_replaces_no_other_kind_of_file_unless_forced(serve, name, content):
    save(name, content)
    before = Path(name).read_bytes()
    site = serve(web(2))
    with pytest.raises(UsageError, match=r"is no sitemap.*--force"):
        crawl(site.url, output=name)
    with pytest.raises(UsageError, match="is no sitemap"):
        write_sitemap(URLS, name)
    assert (Path(name).read_bytes(), site.log) == (before, [])
    crawl(site.url, output=name, force=True)
    assert crawl(site.url, output=name).listed == 2


def test_each_report_replaces_its_own_files_alone(serve):
    listed(serve(web(2) | {"/1": html("/gone")}))
    outputs = {"export": "urls.csv", "findings": "found.jsonl", "report": "report.html"}
    for command, name in outputs.items():
        cli(command, "-o", name)
        cli(command, "-o", name)
    for command, name in {"export": "found.jsonl", "findings": "urls.csv", "report": "sitemap.xml"}.items():
        before = Path(name).read_bytes()
        assert "not a file that this command wrote" in cli(command, "-o", name, code=2).stderr
        assert Path(name).read_bytes() == before


def test_another_sitemap_with_a_parts_name_is_kept_and_the_old_ones_parts_are_not():
    write_sitemap([f"{S}/forum"], "sitemap-3.xml")
    write_sitemap(URLS[:2], urls_per_file=1)
    write_sitemap(URLS[1:], urls_per_file=1)
    with pytest.raises(UsageError, match=r"would replace sitemap-3\.xml"):
        write_sitemap(URLS, urls_per_file=1)
    assert (list(urls_in()), list(urls_in("sitemap-3.xml")), names_in()) == (URLS[1:], [f"{S}/forum"], SPLIT)


@cases(
    ("name", "flags"),
    {
        "small parts": ("sitemap-1.xml", ["--urls-per-file", 2]),
        "a section": ("sitemap-posts-1.xml", ["--section", "posts=/1"]),
    },
)
def test_a_parts_name_that_is_taken_is_refused_before_any_request(serve, name, flags):
    site = serve(web(5))
    write_sitemap([f"{S}/forum"], name)
    assert f"would replace {name}" in cli("crawl", site.url, *flags, code=2).stderr
    assert (site.log, list(urls_in(name))) == ([], [f"{S}/forum"])
    cli("crawl", site.url, *flags, "--force")
    cli("crawl", site.url, *flags)
    assert f"{S}/forum" not in urls_in(name)


def test_a_killed_runs_drafts_are_removed_on_both_sides_of_a_link(spawn, elsewhere):
    Path("sitemap.xml").symlink_to(elsewhere / "real.xml")
    process = start_drafting(spawn)
    process.kill()
    process.wait()
    assert len(names_in()) > 1
    write_sitemap(URLS)
    assert (names_in(), names_in(elsewhere)) == (["sitemap.xml"], ["real.xml"])


def test_an_earlier_releases_drafts_are_removed_and_no_other_file():
    others = [".out.gz.12-0.draft", ".out.my-notes.draft"]
    for name in [".out.12-0.draft", *others]:
        save(name, "")
    write("out", b"new")
    assert names_in() == [*others, "out"]


def test_parts_do_not_each_hold_a_descriptor():
    save("list.txt", "\n".join(f"{S}/{n}" for n in range(100)))
    few = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (30, 30))}
    cli_process("build", "list.txt", "--urls-per-file", 1, **few)
    assert len(urls_in()) == 100
