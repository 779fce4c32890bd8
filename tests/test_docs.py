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

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").glob("*.md"))]
ROOT_COMMAND = typer.main.get_command(app)
COMMANDS = ROOT_COMMAND.commands


def manual(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def flags_of(command):
    return {flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")}


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_command_and_flag_is_documented():
    documented = set(re.findall(r"(?<![\w-])--?[\w-]+", " ".join(re.findall("`.*?`", manual("commands")))))
    assert {flag for command in (ROOT_COMMAND, *COMMANDS.values()) for flag in flags_of(command)} <= documented
    assert [name for name in COMMANDS if f"`crawler {name}" not in manual("commands")] == []


@pytest.mark.parametrize("command", ["crawl", "audit"])
def test_a_flag_has_the_same_panel_and_value_name_as_in_the_help(command):
    tables = dict(re.findall(r"^\| ([\w ]+) \| Default \| Meaning \|\n(.*?)\n\n", manual("commands"), re.M | re.S))
    for flag in COMMANDS[command].params:
        if flag.param_type_name == "option":
            panel = flag.rich_help_panel.partition(" (")[0]
            usage = flag.opts[0] if flag.is_flag else f"{flag.opts[0]} {flag.metavar}"
            assert f"`{usage}`" in tables[panel].replace("\\|", "|")


def test_every_reason_kind_and_public_name_is_documented():
    assert [rule for rule in RULES if f"`{rule.reason}`" not in manual("listing")] == []
    assert [kind for kind in KINDS if f"| `{kind}` |" not in manual("audit")] == []
    assert [name for name in crawler.__all__ if f"`{name}" not in manual("build-and-python")] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_commands_on_a_page_exist(page):
    text = page.read_text()
    for name, rest in re.findall(r"(?:^|[`/]|\$ |&& |run: )crawler ([a-z]+)([^`|&#\n]*)", text, re.M):
        assert set(re.findall(r"(?<= )--?[a-zA-Z][\w-]*", rest)) <= flags_of(COMMANDS[name]) | {"--help"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_on_a_page_lead_to_files_and_headings(page):
    def is_broken(link):
        name, _, anchor = link.partition("#")
        target = page.parent / name if name else page
        return not target.exists() or (anchor and anchor not in anchors_of(target))

    assert list(filter(is_broken, re.findall(r"\]\((?!http)([^)]+)", prose_of(page)))) == []


def test_the_readme_leads_to_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in (ROOT / "docs").glob("*.md") if f"](docs/{page.name})" not in readme] == []


def test_the_python_examples_run(serve):
    site = serve(web(5))
    examples = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)]
    assert len(examples) >= 4
    for code in examples:
        code = code.replace('crawl("https://example.com/"', f"crawl({site.url!r}")
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
