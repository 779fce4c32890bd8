"""One HTML page that loads nothing."""

import time
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import NamedTuple

import jinja2

from crawler.audit.conclusion import score_of
from crawler.audit.findings import summaries
from crawler.audit.site import JudgedCrawl
from crawler.config.options import Options
from crawler.dates import format_time
from crawler.listing.alternates import SiteState, describe_unchecked
from crawler.report.charts import charts_of, history_of
from crawler.report.coverage import coverage_of
from crawler.text import plural, printable, sentence_case
from crawler.version import __version__
from storage import listings
from storage.database import Database
from storage.listings import Change
from storage.records import Crawl, Target

REPORT_START = r"(?s)\s*<!doctype html>.*<title>(Sitemap audit|Site report) for http"

MAX_ROWS = 100
MAX_REFERRERS = 3
MAX_JUNK = 25  # of each kind


class Anchor(NamedTuple):
    text: str
    url: str


class ChangeTable(NamedTuple):
    change: Change
    total: int
    paths: list[str]


def render_report(db: Database, crawl: Crawl, options: Options, sites: Sequence[SiteState]) -> str:
    site = JudgedCrawl(db, crawl, options, sites)
    findings = summaries(site, MAX_ROWS)
    linked = (found.url for summary in findings if summary.kind.is_about_links for found in summary.most_linked)
    with site.graph.referrers(linked, MAX_REFERRERS) as referrers:
        page = _template(site).render(
            crawl=crawl,
            root=site.root,
            listed=site.verdicts.listed,
            left_out=site.verdicts.count_by_reason().total(),
            sitemap=score_of(site) if crawl.is_audit else None,
            history=None if crawl.is_audit else history_of(db),
            unfetched=site.unfetched,
            unchecked_alternates=site.unchecked_alternates and describe_unchecked(site.unchecked_alternates),
            findings=findings,
            referrers=referrers,
            coverage=coverage_of(site),
            junk=site.junk.largest(MAX_JUNK),
            changes=list(_change_tables(db, crawl)) if crawl.first_run > 1 and not crawl.is_audit else None,
            charts=list(charts_of(site)),
            now=format_time(time.time()),
            version=__version__,
        )
    return printable(page)


def _template(site: JudgedCrawl) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crawler.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        number="{:,}".format,
        plural=plural,
        sentence_case=sentence_case,
        when=lambda moment: f"{moment[:10]} at {moment[11:16]} UTC",
        short=partial(_short, site),
        anchor=partial(_anchor, site),
        path_anchor=partial(_path_anchor, site),
    )
    return environment.get_template("report.html")


def _change_tables(db: Database, crawl: Crawl) -> Iterator[ChangeTable]:
    for change, total in listings.count_changes(db, crawl.first_run).items():
        paths = islice(listings.changed_paths(db, crawl.first_run, change), MAX_ROWS)
        yield ChangeTable(change, total, list(paths))


def _anchor(site: JudgedCrawl, target: Target) -> Anchor:
    if isinstance(target, int):
        return _path_anchor(site, site.published_path(target))
    return Anchor(_short(site, target), target)


def _path_anchor(site: JudgedCrawl, path: str) -> Anchor:
    return Anchor("/ (home page)" if path == "/" else path, site.root + path)


def _short(site: JudgedCrawl, url: str) -> str:
    return url.removeprefix(site.root) if url.startswith(f"{site.root}/") else url
