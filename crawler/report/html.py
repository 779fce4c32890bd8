"""One HTML page that loads nothing."""

import re
import time
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import jinja2

from crawler.audit.baseline import Baseline
from crawler.audit.conclusion import Score
from crawler.audit.findings import summaries
from crawler.audit.site import JudgedCrawl
from crawler.dates import format_time
from crawler.listing.alternates import count_unchecked
from crawler.report.charts import RunHistory, charts_of, coverage_of
from crawler.text import plural, printable, sentence_case
from crawler.urls.normalise import is_url
from crawler.version import __version__
from storage import listings
from storage.records import Target

REPORT_START = r'(?s)\s*<!doctype html>.*(content="sitemap-crawl |<title>(Sitemap audit|Site report) for http)'

MAX_ROWS = 100
MAX_REFERRERS = 3
MAX_JUNK = 25  # of each kind

_ADVICE_ON_A_FLAG = re.compile(r", [^,]* --[a-z].*")


class Anchor(NamedTuple):
    text: str
    url: str | None  # None for a file on disk


def render_report(site: JudgedCrawl, *, title: str | None = None, baseline_file: Path | None = None) -> str:
    db, crawl = site.db, site.crawl
    baseline = Baseline(baseline_file, site) if baseline_file else None
    findings = list(summaries(site, MAX_ROWS, baseline))
    groups = (group for summary in findings if summary.kind.is_about_links for group in summary.groups)
    changes = []  # each kind, with its count and its first paths
    if crawl.first_run > 1 and not crawl.is_audit:
        for change, total in listings.count_changes(db, crawl.first_run).items():
            changes.append((change, total, list(islice(listings.changed_paths(db, crawl.first_run, change), MAX_ROWS))))
    with site.graph.referrers((row.finding.url for group in groups for row in group.rows), MAX_REFERRERS) as referrers:
        page = _template(site).render(
            site=site,
            title=title,
            comparison=baseline and baseline.conclude(MAX_ROWS),
            sitemap=Score(site) if crawl.is_audit else None,
            history=RunHistory(db),
            unchecked_alternates=site.hreflang.unchecked and count_unchecked(site.hreflang.unchecked),
            findings=findings,
            referrers=referrers,
            coverage=coverage_of(site),
            junk=site.junk.largest(MAX_JUNK),
            changes=changes,
            charts=[chart for chart in charts_of(site) if any(bar.value for bar in chart.bars)],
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
        for_a_client=partial(_ADVICE_ON_A_FLAG.sub, ""),
        short=partial(_short, site),
        anchor=partial(_anchor, site),
        path_anchor=lambda path: _anchor(site, site.root + path),
    )
    return environment.get_template("report.html")


def _anchor(site: JudgedCrawl, target: Target) -> Anchor:
    """For an id, a URL or a sitemap on disk."""
    url = site.url_of(target)
    text = _short(site, url)
    return Anchor("/ (home page)" if text == "/" else text, url if is_url(url) else None)


def _short(site: JudgedCrawl, url: str) -> str:
    if not is_url(url):  # the folders of the agency's machine are nothing to its client
        return Path(url).name
    return url.removeprefix(site.root) if url.startswith(f"{site.root}/") else url
