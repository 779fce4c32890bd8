"""Every kind of finding, in the order in which to fix them, and a row for each finding."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from itertools import compress
from typing import NamedTuple

from crawler.audit import site_findings, sitemap_findings
from crawler.audit.kinds import Finding, FindingKind
from crawler.audit.site import JudgedCrawl
from crawler.config.given import nearest_name
from crawler.errors import UsageError
from crawler.listing.graph import Referrers
from crawler.sitemaps.problems import Severity
from storage.records import Target

_IN_ORDER = sorted(
    [*sitemap_findings.KINDS, *site_findings.KINDS],
    key=lambda kind: (kind.severity is not Severity.ERROR, not kind.is_urgent),
)
KINDS = {kind.key: kind for kind in _IN_ORDER}

MAX_LISTED = 100  # URLs in one field


def kinds_named(lists: Iterable[str]) -> list[FindingKind]:
    """The kinds in texts such as "orphan,trap". Raises UsageError."""
    names = [name.strip().lower() for text in lists for name in text.split(",")]
    for name in names:
        if name not in KINDS:
            raise UsageError(
                f"--fail-on knows no kind {name!r}; the nearest is {nearest_name(name, KINDS)}. "
                f"The kinds are {', '.join(KINDS)}."
            )
    return [KINDS[name] for name in dict.fromkeys(names)]


def kinds_for(site: JudgedCrawl) -> list[FindingKind]:
    return [kind for kind in KINDS.values() if site.crawl.is_audit or kind in site_findings.KINDS]


IsNew = Callable[[FindingKind, Finding], bool]  # it is asked once about each finding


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
def finding_rows(
    site: JudgedCrawl, is_wanted: IsNew = lambda kind, found: True
) -> Iterator[tuple[Counter[str], Iterator[FindingRow]]]:
    """The number of wanted findings by kind, and their rows. They are found twice, so that none has to be held."""
    counts: Counter[str] = Counter()
    wanted: dict[str, bytearray] = defaultdict(bytearray)

    def counted_urls() -> Iterator[Target]:
        for kind in KINDS.values():
            for found in kind.findings(site):
                wanted[kind.key].append(is_wanted(kind, found))
                if wanted[kind.key][-1]:
                    counts[kind.key] += 1
                    yield found.url

    def rows(referrers: Referrers) -> Iterator[FindingRow]:
        for key in counts:
            for found in compress(KINDS[key].findings(site), wanted[key]):
                yield from _rows_of(site, KINDS[key], found, referrers)

    with site.graph.referrers(counted_urls(), MAX_LISTED) as referrers:
        yield counts, rows(referrers)


def _rows_of(site: JudgedCrawl, kind: FindingKind, found: Finding, referrers: Referrers) -> Iterator[FindingRow]:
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
