"""What an audit finds wrong with a sitemap."""

import re
from collections.abc import Iterator

from crawler.audit.grades import Grade
from crawler.audit.kinds import Finding, FindingKinds, no_links
from crawler.audit.site import JudgedCrawl
from crawler.listing import rules
from crawler.listing.junk_rules import Soft404
from crawler.sitemaps.problems import Severity
from crawler.sitemaps.reader import part_name
from crawler.text import plural, sentence_case
from storage import audits
from storage.audits import AuditedEntry
from storage.records import Target


def _no_audit(site: JudgedCrawl) -> str | None:
    return None if site.crawl.is_audit else "only an audit judges a sitemap"


KINDS = FindingKinds(_no_audit)

_PLACE = re.compile(r"[Ll]ine \d+|entry at \S+|https?://[^/\s]+")


def _without_places(path: str, detail: str) -> str:
    """Lines move as the file grows, and a staging site has it on another origin, or on disk."""
    return f"{part_name(path)} {_PLACE.sub('', detail)}"


@KINDS.add(
    "invalid-sitemap",
    "Sitemap errors",
    "A search engine may skip the entry, or the whole file. Correct what generates it.",
    severity=Severity.ERROR,
    identity=_without_places,
)
def invalid_sitemaps(site: JudgedCrawl) -> Iterator[Finding]:
    return _problems(site, Severity.ERROR)


@KINDS.add(
    "dead-entry",
    "Dead entries",
    "The sitemap sends search engines to pages that do not work. Take these out, or bring the pages back.",
    severity=Severity.ERROR,
)
def dead_entries(site: JudgedCrawl) -> Iterator[Finding]:
    return _entries(site, Grade.DEAD)


@KINDS.add(
    "redirected-entry",
    "Redirected entries",
    "The sitemap has old or wrong addresses. Put in the address that each leads to, if that is indexable.",
    severity=Severity.ERROR,
)
def redirected_entries(site: JudgedCrawl) -> Iterator[Finding]:
    return _entries(site, Grade.REDIRECTED)


@KINDS.add(
    "non-indexable-entry",
    "Entries that cannot be indexed",
    "The sitemap asks for what the site forbids. Take these out, or lift the rule.",
    severity=Severity.ERROR,
)
def non_indexable_entries(site: JudgedCrawl) -> Iterator[Finding]:
    return _entries(site, Grade.NON_INDEXABLE)


@KINDS.add(
    "missing-entry",
    "Missing from the sitemap",
    "Search engines may be slow to find these pages. Add them to the sitemap, or mark them noindex to keep them out.",
    unless=[no_links],
    is_about_links=True,
)
def missing_entries(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id in site.missing_ids():
        yield Finding(url_id, f"Indexable, and {_how_far(site.graph.clicks.depth(url_id))}")


def _how_far(depth: int | None) -> str:
    if depth is None:
        return "linked from an orphan"
    return "the start page" if depth == 1 else f"{plural(depth - 1, 'click')} from the start page"


@KINDS.add(
    "wrong-lastmod",
    "Wrong dates in the sitemap",
    "Search engines stop trusting dates that are wrong. Give the date of the last edit.",
)
def wrong_lastmods(site: JudgedCrawl) -> Iterator[Finding]:
    for entry in site.grades.outdated():
        detail = f"The sitemap says {entry.lastmod}, and the page says {entry.declared_date}"
        yield Finding(_as_written(site, entry), detail, place=_place(entry))
    for entry in site.grades.stamped():
        detail = f"The sitemap says {entry.lastmod}, the day of most entries, and the page says {entry.declared_date}"
        yield Finding(_as_written(site, entry), detail, place=_place(entry))


@KINDS.add(
    "sitemap-warning",
    "Sitemap warnings",
    "The sitemap is valid, but a search engine may pass over these parts of it. Correct what generates it.",
    identity=_without_places,
)
def sitemap_warnings(site: JudgedCrawl) -> Iterator[Finding]:
    return _problems(site, Severity.WARNING)


def _problems(site: JudgedCrawl, severity: Severity) -> Iterator[Finding]:
    for file, line, message, _ in audits.problems(site.db, severity):
        yield Finding(file, f"Line {line}: {message}" if line else sentence_case(message))


def _entries(site: JudgedCrawl, grade: Grade) -> Iterator[Finding]:
    for entry, (_, detail, instead) in site.grades.with_grade(grade):
        related = [instead] if instead else []
        if grade is Grade.REDIRECTED and entry.id and not instead:
            related = site.end_of_redirects(entry.id)
        if related and (fault := _fault_of(site, related[-1])):
            detail += f", and where it leads is not indexable ({fault})"
        yield Finding(_as_written(site, entry), detail, related, _place(entry))


def _fault_of(site: JudgedCrawl, target: Target) -> str | None:
    rule = site.verdicts.rule_against(target) if isinstance(target, int) else None
    return rule.label if isinstance(rule, rules.Failed | Soft404 | rules.Noindex | rules.ForbiddenByRobots) else None


def _as_written(site: JudgedCrawl, entry: AuditedEntry) -> Target:
    return entry.id if entry.id and entry.url == f"{site.root}{entry.path}" else entry.url


def _place(entry: AuditedEntry) -> str:
    return f"{entry.file}:{entry.line}"
