"""One row for every finding."""

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from crawler.report.finding import Finding, Kind
from crawler.report.findings import KINDS
from crawler.report.referrers import Referrers, referrers_of
from crawler.report.site import JudgedCrawl
from storage.records import Target

MAX_LISTED = 100  # URLs in one field


class FindingRow(NamedTuple):
    """Scripts read these by name and by place, so a new one goes last."""

    kind: str
    url: str
    detail: str
    referrers: list[str]
    severity: str
    related: list[str]
    referrer_count: int
    sitemap: str | None


@contextmanager
def finding_rows(site: JudgedCrawl) -> Iterator[tuple[Counter[str], Iterator[FindingRow]]]:
    """The number of findings by kind, and their rows. They are found twice, so that none has to be held."""
    counts: Counter[str] = Counter()

    def counted_urls() -> Iterator[Target]:
        for kind in KINDS.values():
            for found in kind.findings(site):
                counts[kind.key] += 1
                yield found.url

    def rows(referrers: Referrers) -> Iterator[FindingRow]:
        for key in counts:
            for found in KINDS[key].findings(site):
                yield from _rows_of(site, KINDS[key], found, referrers)

    with referrers_of(site, counted_urls(), MAX_LISTED) as referrers:
        yield counts, rows(referrers)


def _rows_of(site: JudgedCrawl, kind: Kind, found: Finding, referrers: Referrers) -> Iterator[FindingRow]:
    """A large group of duplicates goes on in further rows."""
    row = FindingRow(
        kind=kind.key,
        url=site.url_of(found.url),
        detail=found.detail,
        referrers=[site.root + path for path in referrers.paths(found.url)],
        severity=kind.severity,
        related=[],
        referrer_count=referrers.count(found.url),
        sitemap=found.place,
    )
    for start in range(0, len(found.related) or 1, MAX_LISTED):
        yield row._replace(related=[site.url_of(other) for other in found.related[start : start + MAX_LISTED]])
