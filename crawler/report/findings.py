"""Every kind of finding, and the findings that matter most."""

import heapq
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from crawler.config.given import nearest_name
from crawler.errors import UsageError
from crawler.report import site_findings, sitemap_findings
from crawler.report.finding import Finding, Kind
from crawler.report.site import JudgedCrawl

KINDS = {kind.key: kind for kind in (*sitemap_findings.KINDS, *site_findings.KINDS)}


class KindSummary(NamedTuple):
    kind: Kind
    total: int
    most_linked: list[Finding]
    obstacle: str | None  # to looking for them


def kinds_named(lists: Iterable[str]) -> list[Kind]:
    """From texts such as "orphan,trap". Raises UsageError."""
    names = [name.strip().lower() for text in lists for name in text.split(",")]
    for name in names:
        if name not in KINDS:
            raise UsageError(
                f"--fail-on knows no kind {name!r}; the nearest is {nearest_name(name, KINDS)}. "
                f"The kinds are {', '.join(KINDS)}."
            )
    return [KINDS[name] for name in dict.fromkeys(names)]


def summaries(site: JudgedCrawl, limit: int) -> list[KindSummary]:
    kinds = KINDS.values() if site.crawl.is_audit else site_findings.KINDS
    return [_summary(site, kind, limit) for kind in kinds]


def _summary(site: JudgedCrawl, kind: Kind, limit: int) -> KindSummary:
    total = 0

    def counted() -> Iterator[Finding]:
        nonlocal total
        for found in kind.findings(site):
            total += 1
            yield found

    def weight(found: Finding) -> int:
        return site.links_to(found.url) if isinstance(found.url, int) else 0

    most_linked = heapq.nlargest(limit, counted(), key=weight)
    return KindSummary(kind, total, most_linked, kind.obstacle(site))
