"""Usage errors, messages and the live display."""

import os
import pty
import re
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
from sites import Answer, html, hub, moved, pages, sequence, web
from tools import COMMAND, cases, cli, cli_process, status, urls_in

from crawler.cli import display
from crawler.config.options import Options
from crawler.events import Progress


@cases(
    ("arguments", "cause"),
    {
        "depth 0": (["--depth", "0"], "start page is level 1"),
        "a word for a number": (["--depth", "deep"], "'deep'"),
        "a bad pattern": (["--include", "("], "regular expression"),
        "not a number": (["--rate", "nan"], "--rate"),
        "too many URLs a file": (["--urls-per-file", "50001"], "50,000"),
        "a bad time": (["--time-limit", "soon"], "2h"),
        "an output below a file": (["-o", "file/sitemap.xml"], "Cannot write"),
        "a folder for the output": (["-o", "."], "folder"),
        "the state file for the output": (["-o", "crawl.db"], "both name"),
        "no colon in a password": (["--auth", "s3cret"], "USER:PASS"),
        "no colon in a header": (["-H", "s3cret"], "Name: value"),
        "a missing bundle": (["--ca-bundle", "absent.pem"], "absent.pem"),
        "a public URL without a scheme": (["--public-url", "example.com"], "https://"),
        "a misspelt flag": (["--dept", "3"], "--depth"),
        "a password that breaks its URL": (["http://ann:s3cret#@127.0.0.1/"], "--auth"),
        "another scheme": (["ftp://ann:s3cret@127.0.0.1/"], "not an http(s) URL"),
    },
)
def test_wrong_usage_is_one_line_before_any_request(serve, arguments, cause):
    site = serve(web(2))
    Path("file").touch()
    (line,) = cli("crawl", site.url, *arguments, code=2).stderr.splitlines()
    assert cause in line
    assert "s3cret" not in line
    assert (site.log, list(Path().iterdir())) == ([], [Path("file")])


@pytest.mark.slow
def test_a_closed_pipe_does_not_fail_a_check(spawn):
    entries = "<url><loc>http://a.test/a</loc></url>" * 5000
    Path("twice.xml").write_text(f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">{entries}</urlset>')
    check = spawn("check", "twice.xml", "--all")
    assert "warning" in check.stdout.readline()
    check.stdout.close()
    assert (check.wait(), check.stderr.read()) == (0, "")


def test_a_crawl_needs_no_standard_error(serve):
    site = serve(web(4))
    cli_process("crawl", site.url, "-v", preexec_fn=lambda: os.close(2))
    assert len(urls_in()) == 4


def test_without_a_state_file_nothing_is_made():
    assert "no crawl at crawl.db" in cli("resume", code=1).stderr
    assert not list(Path().iterdir())


def test_data_goes_to_standard_output_and_the_rest_to_standard_error(serve):
    site = serve(web(4) | {"/3": Answer(status=404)})
    done = cli("crawl", site.url, "-o", "-", "-v")
    assert done.stdout.startswith("<?xml")
    assert done.stdout.endswith("</urlset>\n")
    assert f"404 {site.url}3" in done.stderr
    assert "Wrote 3 URLs to standard output" in done.stderr
    assert "\x1b" not in done.stderr
    assert [status()[key] for key in ("state", "fetched", "queued", "listed", "failed")] == ["finished", 4, 0, 3, 1]
    assert cli("crawl", site.url, "-q").stderr == ""


@cases(
    ("flags", "package"),
    {
        "render": (["--render"], "playwright"),
        "cluster": (["--cluster", "x"], "distributed"),
    },
    quick=1,
)
def test_a_missing_extra_gives_the_install_command(serve, flags, package):
    site = serve(web(2))
    without = [
        sys.executable,
        "-c",
        f"import sys; sys.modules[{package!r}] = None; from crawler.__main__ import main; main()",
    ]
    assert subprocess.run([*without, "crawl", site.url], capture_output=True).returncode == 0
    done = subprocess.run([*without, "crawl", site.url, *flags], capture_output=True, text=True)
    assert (done.returncode, f"pip install '.[{flags[0][2:]}]'" in done.stderr) == (2, True)


def test_the_live_display_fits_80_columns_and_shows_the_back_off(serve, spawn):
    site = serve(web(30, wait=0.1))
    site.answers["/9"] = sequence(Answer(status=429, headers={"Retry-After": "2"}), site.answers["/9"])
    screen, terminal = pty.openpty()
    process = spawn("crawl", site.url, stderr=terminal, env=os.environ | {"TERM": "xterm", "COLUMNS": "80"})
    os.close(terminal)
    shown = b""
    with suppress(OSError):
        while chunk := os.read(screen, 65_536):
            shown += chunk
    lines = re.split(r"[\r\n]+", re.sub(r"\x1b\[[0-9;?]*\w", "", shown.decode()))
    assert process.wait() == 0
    assert "fetched queued listed failed pages/s elapsed remaining" in (" ".join(line.split()) for line in lines)
    assert any("Retry-After" in line for line in lines)
    assert max(map(len, lines)) <= 80


def test_without_a_terminal_there_is_a_plain_line_a_minute(monkeypatch):
    lines, clock = [], [0.0]
    monkeypatch.setattr(display, "say", lines.append)
    monkeypatch.setattr(display.time, "monotonic", lambda: clock[0])
    shown = display.Display(Options())
    for second in range(130):
        clock[0] = second
        shown.crawling(Progress("Crawling", 10 * second, 600, 10 * second, 0, 600, None))
    assert len(lines) == 2
    assert lines[0] == "600 fetched, 600 queued, 600 listed, 0 failed, 10 pages/s, 0:01:00 elapsed, >0:01:00 remaining"


@cases(
    ("start", "meant"),
    {
        "a page at the top": ("docs", "docs/"),
        "a version": ("docs/3.11?a", "docs/3.11/"),
        "a folder": ("docs/", None),
        "a redirect to one": ("guide", None),
        "a file": ("docs/index.html", None),
    },
)
def test_no_parent_names_the_folder_that_was_probably_meant(serve, start, meant):
    site = serve({"/guide": moved("/guide/")}, fallback=html())
    said = cli("crawl", site.url + start, "--no-parent", "-q").stderr
    assert said.endswith(f"start from {site.url}{meant}\n") if meant else said == ""


@cases(
    ("content", "warning"),
    {
        "an empty file": ("", "@secret holds no header"),
        "only a comment": ("\ufeff# the session\r\n\r\n", "@secret holds no header"),
        "no value": ("Cookie:\n", "'Cookie:' has no value"),
        "no token": ("Authorization: Bearer \n", "'Authorization: Bearer' has no value"),
        "no session": ("Cookie: id=\n", "'Cookie: id=' has no value"),
        "a secret": ("Cookie: id=YQ==\n", None),
    },
)
def test_a_header_that_lost_its_secret_gets_a_warning(serve, content, warning):
    Path("secret").write_text(content)
    said = cli("crawl", serve(pages("/")).url, "-H", "@secret", "-q").stderr
    assert said.startswith(f"Warning: --header {warning}. ") if warning else said == ""


def into_a_closed_pipe(*arguments):
    reader, writer = os.pipe()
    os.close(reader)
    with os.fdopen(writer, "w") as stdout:
        return subprocess.run([*COMMAND, *arguments], stdout=stdout, stderr=subprocess.PIPE, text=True)


def test_a_closed_pipe_hides_no_finding_from_the_gate(serve):
    first = serve(hub({f"/{n}-{'long' * 50}": moved("/") for n in range(50)}))
    second = serve({"/": html("/gone")})
    tables = (f'[[site]]\nurl = "{s.url}"\ndb = "{n}.db"\noutput = "s{n}.xml"\n' for n, s in enumerate([first, second]))
    Path("crawler.toml").write_text("".join(tables))
    cli("crawl")
    assert "names: 1 broken-link" in into_a_closed_pipe("findings", "--fail-on", "broken-link").stderr


def test_a_closed_pipe_leaves_the_check_of_a_move_finished_and_judged(serve):
    site = serve(pages("/a"))
    Path("old.txt").write_text("".join(f"{site.url}a?{'long' * 50}={n}\n" for n in range(50)))
    done = into_a_closed_pipe("redirects", "old.txt")
    assert (done.returncode, "To fix: 50 dead" in done.stderr) == (1, True)
    assert "Continuing" not in cli("redirects", "old.txt", code=1).stderr


@cases("arguments", {"of all commands": [], "of one": ["crawl"]}, quick=1)
def test_help_into_a_closed_pipe_is_no_failure(arguments):
    done = into_a_closed_pipe(*arguments, "--help")
    assert (done.returncode, done.stderr) == (0, "")


def test_a_pattern_that_can_match_no_url_gets_a_warning(serve):
    assert "'^/p/' matches nothing" in cli("crawl", serve(web(2)).url, "--exclude", "^/p/", "-q").stderr


def test_check_says_that_it_reads_no_bucket():
    assert "check reads no bucket" in cli("check", "s3://example/sitemap.xml", code=2).stderr
