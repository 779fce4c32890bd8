"""One HTML page that loads nothing."""

import time

import jinja2

from crawler.config.options import Options
from crawler.dates import format_time
from crawler.events import Observer
from crawler.listing.priority import rank
from crawler.listing.verdicts import Verdicts
from crawler.report.charts import charts_of
from crawler.report.findings import JudgedCrawl
from crawler.report.tables import change_tables, finding_tables
from crawler.text import printable
from crawler.version import __version__
from storage.database import Database
from storage.records import Crawl


def render_report(db: Database, crawl: Crawl, options: Options) -> str:
    verdicts = Verdicts(db, crawl, options)
    site = JudgedCrawl(db, crawl, verdicts, rank(db, verdicts, Observer()))
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crawler.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.filters["when"] = lambda moment: f"{moment[:10]} at {moment[11:16]} UTC"
    page = environment.get_template("report.html").render(
        crawl=crawl,
        listed=verdicts.listed,
        left_out=verdicts.count_by_reason().total(),
        findings=finding_tables(site),
        changes=change_tables(site) if crawl.first_run > 1 else None,
        charts=charts_of(site),
        now=format_time(time.time()),
        version=__version__,
    )
    return printable(page)
