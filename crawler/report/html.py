"""One HTML page that loads nothing."""

import time

import jinja2

from crawler.config.options import Options
from crawler.dates import format_time
from crawler.report.audit import verdict_on_sitemap
from crawler.report.charts import charts_of
from crawler.report.coverage import coverage_of
from crawler.report.history import history_of
from crawler.report.site import JudgedCrawl
from crawler.report.tables import change_tables, finding_tables, junk_rows
from crawler.text import plural, printable, sentence_case
from crawler.version import __version__
from storage.database import Database
from storage.records import Crawl

REPORT_START = r"(?s)\s*<!doctype html>.*<title>(Sitemap audit|Site report) for http"


def render_report(db: Database, crawl: Crawl, options: Options) -> str:
    site = JudgedCrawl(db, crawl, options)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crawler.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.filters["plural"] = plural
    environment.filters["sentence_case"] = sentence_case
    environment.filters["when"] = lambda moment: f"{moment[:10]} at {moment[11:16]} UTC"
    page = environment.get_template("report.html").render(
        crawl=crawl,
        root=site.root,
        listed=site.verdicts.listed,
        left_out=site.verdicts.count_by_reason().total(),
        sitemap=verdict_on_sitemap(site) if crawl.is_audit else None,
        history=None if crawl.is_audit else history_of(db),
        unfetched=site.unfetched,
        findings=finding_tables(site),
        coverage=coverage_of(site),
        junk=junk_rows(site),
        changes=change_tables(site) if crawl.first_run > 1 and not crawl.is_audit else None,
        charts=list(charts_of(site)),
        now=format_time(time.time()),
        version=__version__,
    )
    return printable(page)
