"""Running the product, and reading what it wrote without its help."""

import gzip
import io
import json
import logging
import os
import subprocess
import sys
import threading
import time
import warnings
from contextlib import chdir, contextmanager
from functools import cache
from pathlib import Path
from unittest.mock import patch

import pytest
from lxml import etree
from lxml import html as lxml_html
from typer.main import get_command
from urllib3 import HTTPHeaderDict

import crawler
from crawler.api.jobs import run_job
from crawler.api.state import open_for_reading
from crawler.audit.findings import finding_rows
from crawler.audit.site import JudgedCrawl
from crawler.cli.console import messages
from crawler.cli.main import run
from crawler.config.given import from_arguments, with_whole_config
from crawler.config.job import Command, job_of
from crawler.config.options import OutputOptions
from crawler.events import Observer
from crawler.media_types import decode_html
from crawler.parse.page import ParseOptions, parse_page
from crawler.publish.destination import held_destination
from crawler.publish.writer import write_entries
from crawler.report.export import export_rows
from crawler.report.html import render_report
from crawler.urls.scope import Scope

ROOT = Path(__file__).resolve().parent.parent
COMMAND = [sys.executable, "-m", "crawler"]
SITE = "http://example.com"

_parser_built_once = cache(get_command)


def cli(*arguments, code=0, input="", env=None, cwd="."):
    """Runs the command in this process, so a test's patches hold in it. Only one thread at a time may call this."""
    arguments = list(map(str, arguments))
    stdin = io.TextIOWrapper(io.BytesIO(input.encode()), "utf-8")
    stdout = io.TextIOWrapper(io.BytesIO(), "utf-8")
    stderr = io.TextIOWrapper(io.BytesIO(), "utf-8", "backslashreplace")
    with (
        _as_in_a_new_process(),
        chdir(cwd),
        patch.dict(os.environ, env or {}, clear=env is not None),
        # Help rewords the flags that it shows, so it gets a parser of its own.
        patch("typer.main.get_command", get_command if "--help" in arguments else _parser_built_once),
        patch.multiple(sys, stdin=stdin, stdout=stdout, stderr=stderr),
    ):
        exit_code = run(arguments)
    stdout.seek(0)
    stderr.seek(0)
    return _checked(subprocess.CompletedProcess(arguments, exit_code, stdout.read(), stderr.read()), code)


def cli_process(*arguments, code=0, **options):
    """Runs the command as a process of its own, which costs half a second more than `cli`."""
    done = subprocess.run([*COMMAND, *map(str, arguments)], capture_output=True, text=True, timeout=100, **options)
    return _checked(done, code)


def _checked(done, code):
    assert "Traceback" not in done.stderr, done.stderr
    assert done.returncode == code, done.stderr
    return done


@contextmanager
def _as_in_a_new_process():
    """Warnings, logs and other threads' exceptions reach standard error, where pytest would take them away."""
    messages.cache_clear()
    with (
        warnings.catch_warnings(),
        patch.object(logging.root, "handlers", []),
        patch.object(threading, "excepthook", threading.__excepthook__),
    ):
        warnings.resetwarnings()
        for category in (DeprecationWarning, PendingDeprecationWarning, ImportWarning, ResourceWarning):
            warnings.simplefilter("ignore", category)
        yield


def cases(names, table, quick=None):
    """Runs a test once for each named case of `table`. Those after the first `quick` run only with --all."""
    rows = list(table.values())
    if quick is not None:
        rows[quick:] = [slow(row) if isinstance(names, str) else slow(*row) for row in rows[quick:]]
    return pytest.mark.parametrize(names, rows, ids=table.keys())


def slow(*values):
    """A case that runs only with --all."""
    return pytest.param(*values, marks=pytest.mark.slow)


def seeds(count, quick):
    """Runs a test once for each of the first `quick` seeds, or of `count` with --all."""
    return pytest.mark.parametrize("seed", [seed if seed < quick else slow(seed) for seed in range(count)])


def parsed(body, path="/d/p", content_type="text/html", headers=(), ignore=(), now=None):
    html = decode_html(body.encode() if isinstance(body, str) else body, content_type)
    options = ParseOptions(Scope(SITE), "sitemap-crawl", ignore_content=tuple(ignore))
    return parse_page(SITE + path, HTTPHeaderDict(headers), html, options, now or time.time())


def write_to_the_output(entries, site, **options):
    output = OutputOptions(**options)
    with held_destination(output) as destination:
        return write_entries(entries, output, destination, site)


def audited(*urls, **options):
    job = job_of(from_arguments({"db": "audit.db"} | options, urls), None, with_whole_config)
    ((_, result),) = run_job(Command.AUDIT, job, Observer())
    if isinstance(result, Exception):
        raise result
    return result


def status():
    return json.loads(cli("status", "--json").stdout)


def root_of(path):
    data = Path(path).read_bytes()
    return etree.fromstring(gzip.decompress(data) if str(path).endswith(".gz") else data)


def urls_in(path="sitemap.xml", origin=""):
    """Each <url> element by its URL, less `origin`, through an index if there is one."""
    root = root_of(path)
    if root.tag.endswith("sitemapindex"):
        parts = [Path(path).with_name(loc.text.rpartition("/")[2]) for loc in root.iter("{*}loc")]
        return {url: element for part in parts for url, element in urls_in(part, origin).items()}
    found = {url.findtext("{*}loc").removeprefix(origin): url for url in root}
    assert len(found) == len(root)
    return found


def values(tag, site, path="sitemap.xml"):
    return {url: element.findtext(f"{{*}}{tag}") for url, element in urls_in(path, site.origin).items()}


def listed(site, start="/", **options):
    """Crawls in this process; the paths that the sitemap then holds."""
    result = crawler.crawl(site.origin + start, **options)
    return set(urls_in(result.paths[-1], site.origin))


def rows(site, db="crawl.db"):
    with open_for_reading(Path(db), Observer()) as stored:
        return {row.url.removeprefix(site.origin): row._asdict() for row in export_rows(JudgedCrawl(*stored))}


def left_out(site):
    return {path: row["reason"] for path, row in rows(site).items() if row["reason"]}


def findings(site, db="crawl.db"):
    """The rows by kind, and then by URL less the site's origin."""
    found = {}
    with open_for_reading(Path(db), Observer()) as stored, finding_rows(JudgedCrawl(*stored)) as (_, every_row):
        for row in every_row:
            found.setdefault(row.kind, {})[row.url.removeprefix(site.origin)] = row
    return found


def urls_by_kind(site, db="crawl.db"):
    return {kind: set(by_url) for kind, by_url in findings(site, db).items()}


def report(db="crawl.db"):
    """The text of each part that has an id."""
    with open_for_reading(Path(db), Observer()) as stored:
        page = lxml_html.fromstring(render_report(JudgedCrawl(*stored)))
    return {card.get("id"): " ".join(" ".join(card.itertext()).split()) for card in page.xpath("//*[@id]")}
