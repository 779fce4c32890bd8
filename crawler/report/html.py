"""One HTML page that loads nothing."""

import time

from crawler.config.options import Options
from crawler.dates import format_time
from crawler.events import Observer
from crawler.listing.priority import rank
from crawler.listing.verdicts import Verdicts
from crawler.report.charts import charts_of
from crawler.report.findings import Inspector
from crawler.text import printable
from crawler.version import __version__
from storage.database import Database
from storage.records import Crawl


def render_report(db: Database, crawl: Crawl, options: Options) -> str:
    import jinja2  # slow to load, and only this command needs it

    verdicts = Verdicts(db, crawl, options)
    ranking = rank(db, verdicts, Observer())
    inspector = Inspector(db, crawl, verdicts, ranking)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("crawler.report", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.filters["when"] = lambda normalised: f"{normalised[:10]} at {normalised[11:16]} UTC"
    page = environment.get_template("report.html").render(
        crawl=crawl,
        listed=verdicts.listed,
        left_out=sum(verdicts.left_out().values()),
        findings=inspector.findings(),
        changes=inspector.changes() if crawl.first_run > 1 else None,
        charts=charts_of(db, verdicts, ranking),
        now=format_time(time.time()),
        version=__version__,
    )
    return printable(page)
