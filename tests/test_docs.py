"""The manual describes the product that is here."""

import re
import subprocess
import sys

import pytest
import typer
from sites import web
from tools import ROOT

import crawler
from crawler.cli.main import app
from crawler.listing.rules import RULES
from crawler.report.findings import KINDS

PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]
ROOT_COMMAND = typer.main.get_command(app)
COMMANDS = ROOT_COMMAND.commands


def manual(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def flags_of(command):
    return {flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")}


def test_every_command_and_flag_is_documented():
    documented = set(re.findall(r"(?<![\w-])--?[\w-]+", " ".join(re.findall("`.*?`", manual("commands")))))
    assert {flag for command in (ROOT_COMMAND, *COMMANDS.values()) for flag in flags_of(command)} <= documented
    assert [name for name in COMMANDS if f"`crawler {name}" not in manual("commands")] == []


def test_every_reason_kind_and_public_name_is_documented():
    assert [rule for rule in RULES if f"`{rule.reason}`" not in manual("listing")] == []
    assert [kind for kind in KINDS if f"| `{kind}` |" not in manual("audit")] == []
    assert [name for name in crawler.__all__ if f"`{name}" not in manual("python")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_and_links_on_a_page_exist(page):
    text = page.read_text()
    for name, rest in re.findall(r"(?:^|[`/]|\$ |&& |run: )crawler ([a-z]+)([^`|&#\n]*)", text, re.M):
        assert set(re.findall(r"(?<= )--?[a-zA-Z][\w-]*", rest)) <= flags_of(COMMANDS[name]) | {"--help"}
    for target in re.findall(r"\]\((?!http)([^)#]+)", text):
        assert (page.parent / target).exists()


def test_the_python_examples_run(serve):
    site = serve(web(5))
    examples = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)]
    assert len(examples) >= 4
    for code in examples:
        code = code.replace('crawl("https://example.com/"', f"crawl({site.url!r}")
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
