"""One HTML page that loads nothing."""

import time

from crawler.dates import spell_time
from crawler.events import Observer
from crawler.finalize.priority import rank
from crawler.finalize.verdicts import Verdicts
from crawler.insight.charts import charts_of
from crawler.insight.findings import Inspector
from crawler.options import Options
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
        loader=jinja2.PackageLoader("crawler.insight", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = "{:,}".format
    environment.filters["when"] = lambda spelt: f"{spelt[:10]} at {spelt[11:16]} UTC"
    page = environment.get_template("report.html").render(
        crawl=crawl,
        listed=verdicts.listed,
        left_out=sum(verdicts.left_out().values()),
        findings=inspector.findings(),
        changes=inspector.changes() if crawl.first_run > 1 else None,
        charts=charts_of(db, verdicts, ranking),
        now=spell_time(time.time()),
        version=__version__,
    )
    return printable(page)
