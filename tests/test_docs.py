"""The manual and its examples describe the product that is here."""

import re
import subprocess
import sys
from pathlib import Path

import pytest
import typer
from sites import hub, pages, web
from tools import ROOT, cli, urls_in

import crawler
from crawler.audit.findings import KINDS
from crawler.cli.main import app
from crawler.listing.rules import RULES

DOCS = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), *DOCS]
EXAMPLES = sorted(path for path in (ROOT / "examples").rglob("*.*") if path.suffix != ".pyc")
ROOT_COMMAND = typer.main.get_command(app)
COMMANDS = ROOT_COMMAND.commands


def each(name, paths):
    return pytest.mark.parametrize(name, paths, ids=lambda path: str(path.relative_to(ROOT)))


def manual(name):
    return (ROOT / "docs" / f"{name}.md").read_text()


def section(title):
    """Of the reference, up to the next heading."""
    return re.search(rf"^#+ {title}\n(.*?)^#", manual("reference"), re.M | re.S)[1]


def first_column(title):
    return set(re.findall(r"^\| `([^`]+)` \|", section(title), re.M))


def flags_of(command):
    return {flag for parameter in command.params for flag in parameter.opts if flag.startswith("-")}


def flags_in(page):
    return set(re.findall(r"(?<![\w-])--?[a-zA-Z][\w-]*", " ".join(re.findall("`.*?`", prose_of(page)))))


def every_flag():
    return {flag for command in (ROOT_COMMAND, *COMMANDS.values()) for flag in flags_of(command)}


def prose_of(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.S)


def links_of(page):
    """Each link within the project, as a file and an anchor."""
    for link in re.findall(r"\]\((?!http)([^)]+)", prose_of(page)):
        name, _, anchor = link.partition("#")
        yield (page.parent / name).resolve() if name else page, anchor


def anchors_of(page):
    """As GitHub makes them from headings."""
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_every_command_and_flag_is_documented():
    assert every_flag() <= flags_in(ROOT / "docs/reference.md")
    assert [name for name in COMMANDS if f"| `crawler {name}" not in section("Commands")] == []


@each("page", [ROOT / "README.md", *DOCS])
def test_the_flags_on_a_page_exist(page):
    opposites = {flag for parameter in COMMANDS["crawl"].params for flag in parameter.secondary_opts}
    long_flags = {flag for flag in flags_in(page) if flag.startswith("--")}
    assert long_flags <= every_flag() | opposites | {"--help"}


@pytest.mark.parametrize("command", ["crawl", "audit"])
def test_a_flag_has_the_same_panel_and_value_name_as_in_the_help(command):
    tables = dict(re.findall(r"^\| ([\w ]+) \| Meaning \|\n(.*?)\n\n", section("Flags"), re.M | re.S))
    for flag in COMMANDS[command].params:
        if flag.param_type_name == "option":
            panel = flag.rich_help_panel.partition(" (")[0]
            usage = flag.opts[0] if flag.is_flag else f"{flag.opts[0]} {flag.metavar}"
            repeatable = " +" if flag.multiple else ""
            assert f"`{usage}`{repeatable}" in tables[panel].replace("\\|", "|")


def test_every_reason_kind_and_public_name_is_documented():
    assert first_column("Reasons") == {rule.reason for rule in RULES}
    assert first_column("Findings") == set(KINDS)
    assert [name for name in crawler.__all__ if f"`{name}" not in manual("python")] == []


def test_every_key_of_the_rows_and_the_status_is_documented(serve):
    cli("crawl", serve(hub(pages("/a")) | {"/a": None}).url)
    outputs = {
        "Export": cli("export", "--format", "jsonl"),
        "Finding rows": cli("findings", "--format", "jsonl"),
        "Status": cli("status", "--json"),
    }
    for title, done in outputs.items():
        keys = set(re.findall(r'"(\w+)":', done.stdout))
        assert keys
        assert keys <= set(re.findall(r"`(\w+)`", section(title)))


@each("page", [*PAGES, *EXAMPLES])
def test_the_commands_on_a_page_exist(page):
    text = page.read_text()
    if page.suffix == ".md":  # a line of prose may start with the word "crawler" too
        text = "\n".join(re.findall(r"```.*?```|`.*?`", text, re.S))
    for name, rest in re.findall(r"(?:^|[`/]|\$ |&& |run: )crawler ([a-z]+)([^`|&#\n]*)", text, re.M):
        assert set(re.findall(r"(?<= )--?[a-zA-Z][\w-]*", rest)) <= flags_of(COMMANDS[name]) | {"--help"}


@each("page", PAGES)
def test_the_links_on_a_page_lead_to_files_and_headings(page):
    def is_broken(target, anchor):
        return not target.exists() or (anchor and anchor not in anchors_of(target))

    assert [link for link in links_of(page) if is_broken(*link)] == []


def test_the_readme_leads_to_every_page_and_the_pages_to_every_example():
    assert set(DOCS) <= {target for target, _ in links_of(ROOT / "README.md")}
    assert set(EXAMPLES) <= {target for page in DOCS for target, _ in links_of(page)}


@pytest.mark.slow
def test_the_python_examples_run(serve):
    site = serve(web(5))
    examples = [code for page in PAGES for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.S)]
    examples += [path.read_text() for path in EXAMPLES if path.suffix == ".py"]
    assert len(examples) >= 4
    for code in examples:
        code = code.replace('crawl("https://example.com/"', f"crawl({site.url!r}")
        done = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def test_the_example_config_file_runs_a_crawl(serve):
    site = serve(hub(pages("/a", "/cart/", "/a?print=1")))
    config = (ROOT / "examples/crawler.toml").read_text()
    Path("crawler.toml").write_text(config.replace("https://example.com/", site.url))
    assert cli("crawl").stderr == ""
    assert set(urls_in("public/sitemap.xml", site.origin)) == {"/", "/a"}


@each("script", [path for path in EXAMPLES if path.suffix == ".sh"])
def test_an_example_script_is_valid_shell(script):
    assert subprocess.run(["sh", "-n", script]).returncode == 0


@pytest.mark.slow
def test_the_example_job_runs_without_a_disk(serve, bucket):
    config = (ROOT / "examples/sites.toml").read_text().replace("s3://", bucket.url).replace("rate = 5", "")
    sites = {country: serve(hub(pages("/a"))) for country in ("com", "de", "fr")}
    for country, site in sites.items():
        config = config.replace(f"https://example.{country}/", site.url)
    Path("crawler.toml").write_text(config)
    cli("crawl")
    for country, site in sites.items():
        assert bucket.served(f"example-{country}/sitemap.xml") == {site.url, f"{site.url}a"}
        assert f"example-private/state/{country}.db" in bucket.names()


def test_the_example_alerts_name_gauges_that_exist(serve):
    cli("crawl", serve(hub(pages("/a"))).url)
    named = set(re.findall(r"sitemap_crawl_\w+", (ROOT / "examples/alerts.yml").read_text()))
    assert named
    assert named <= set(re.findall(r"^\w+", cli("status", "--format", "prometheus").stdout, re.M))
