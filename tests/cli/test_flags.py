"""Flags, the config file and completion, through the command."""

import base64
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from sites import html, plain, web
from tools import cases, cli, status, urls_in, values

from crawler.cli.main import app

COMMANDS = typer.main.get_command(app).commands


def test_the_config_file_runs_the_job_and_the_command_line_wins(serve):
    site = serve(web(13))
    Path("site").mkdir()
    Path("site/job.toml").write_text(
        f'url = "{site.url}"\ndb = "c.db"\noutput = "map.xml"\ndepth = 1\nexclude = "/1$"\nno-priority = true\n'
    )
    cli("crawl", "-c", "site/job.toml")
    assert values("priority", site, "site/map.xml") == {"/": None}
    cli("crawl", "--config", "site/job.toml", "--depth", 2, "--exclude", "/2$", "--priority")
    assert values("priority", site, "site/map.xml") == {"/": "1.0", "/3": "1.0"}
    assert cli("why", "/3", "-c", "site/job.toml").stdout.splitlines()[1].startswith("Listed")


def test_resume_and_finalize_keep_the_stored_options_and_take_the_configs_credentials(serve):
    site = serve(web(13))
    Path("crawler.toml").write_text(f'url = "{site.url}"\ndepth = 1\nauth = "ann:pw"\n')
    cli("crawl", "--depth", 2, "--images")
    cli("finalize")
    assert status()["listed"] == 4
    assert "--images off (was on)" in cli("resume", "--depth", 3, "--no-images").stderr
    assert len(urls_in()) == 13
    assert {request.headers["Authorization"] for request in site.log} == {"Basic YW5uOnB3"}


def test_the_way_to_continue_names_the_same_state_file(serve):
    site = serve({"/": html("/slow"), "/slow": html(wait=60)})
    Path("crawler.toml").write_text(f'url = "{site.url}"\ndb = "other.db"\ntime-limit = 0.5\n')
    assert cli("crawl", "--db", "crawl.db", code=3).stderr.endswith("crawler resume --db crawl.db\n")


def test_build_and_check_read_no_config():
    Path("crawler.toml").write_text("not TOML")
    cli("build", "-", input="https://example.com/")
    cli("check", "sitemap.xml")
    assert "crawler.toml is not valid TOML" in cli("status", code=2).stderr


@cases(
    ("arguments", "cause"),
    {"no URL anywhere": ([], "Give a URL"), "a missing config": (["-c", "absent.toml"], "absent.toml")},
)
def test_a_job_that_is_not_there(arguments, cause):
    assert cause in cli("crawl", *arguments, code=2).stderr


@pytest.mark.parametrize("command", ["crawl", "check"])
@cases(
    ("flags", "userinfo", "winner"),
    {
        "the flag over the URL": (["--auth", "flag:1"], "url:1@", "flag:1"),
        "the URL over the variable": ([], "url:1@", "url:1"),
        "the variable over the config": ([], "", "variable:1"),
    },
)
def test_passwords_rank_alike_in_every_command(serve, monkeypatch, command, flags, userinfo, winner):
    site = serve({"/": html() if command == "crawl" else plain("https://example.com/")})
    monkeypatch.setenv("CRAWLER_AUTH", "variable:1")
    Path("crawler.toml").write_text('auth = "config:1"')
    cli(command, site.url.replace("//", f"//{userinfo}"), *flags)
    assert site.log[-1].headers["Authorization"] == "Basic " + base64.b64encode(winner.encode()).decode()


@pytest.mark.parametrize("command", ["", "crawl", "why", "status"])
def test_help_shows_no_python_type_and_cuts_no_flag(command):
    shown = cli(*command.split(), "--help", env=os.environ | {"COLUMNS": "80"}).stdout
    assert "--help" in shown
    assert not re.search("<bool>|<str>|<list|…", shown)


@cases(
    ("command", "flags"),
    {
        "a crawl": ("crawl", ["--output", "--exclude", "--rate", "--budget"]),
        "an audit, which has no output": ("audit", ["--exclude", "--rate"]),
    },
)
def test_help_starts_with_the_flags_that_most_jobs_need(command, flags):
    shown = cli(command, "--help", env=os.environ | {"COLUMNS": "80"}).stdout
    first_panel = shown.split("╭")[2]  # after the arguments
    assert "Start here" in first_panel
    assert re.findall(r"--[\w-]+", first_panel) == flags
    assert all(shown.count(f"│ {flag} ") == 1 for flag in flags)
    assert all(flag in cli("--help").stdout for flag in flags)


@pytest.mark.parametrize(("command", "is_shown"), [("crawl", True), ("resume", False), ("finalize", False)])
def test_help_names_no_default_where_the_stored_value_holds(command, is_shown):
    assert ("Default: 50000" in cli(command, "--help").stdout) is is_shown


def test_every_switch_of_a_crawl_has_an_opposite():
    opposites = {flag.opts[0]: flag.secondary_opts for flag in COMMANDS["crawl"].params if getattr(flag, "is_flag", 0)}
    assert (opposites["--images"], opposites["--no-priority"]) == (["--no-images"], ["--priority"])
    assert all(opposites.values())


@pytest.mark.slow
@cases(
    ("line", "offered"),
    {"a command": ("crawler fina", ["finalize"]), "a flag": ("crawler crawl --no-im", ["--no-images"])},
)
def test_bash_completes(line, offered):
    script = f"""
        eval "$(crawler --show-completion)"
        COMP_WORDS=({line}); COMP_CWORD={line.count(" ")}
        _crawler_completion crawler; echo "${{COMPREPLY[@]}}"
    """
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(["bash", "-c", script], env=os.environ | {"PATH": path}, capture_output=True, text=True)
    assert done.stdout.split() == offered, done.stderr


def test_the_help_of_redirects_speaks_of_no_crawl():
    shown = cli("redirects", "--help").stdout
    assert re.findall(r"\b(?:crawl|crawled|list noindex|listed)\b", shown, re.I) == []
