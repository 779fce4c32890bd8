"""Why one URL is listed or not."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

from crawler.audit.grades import EntryJudge, is_outdated
from crawler.audit.later_pages import is_later_page
from crawler.audit.site import JudgedCrawl
from crawler.config.options import Options
from crawler.dates import format_time
from crawler.errors import UsageError
from crawler.junk.learned_ids import volatile_ids
from crawler.lastmod.explanation import explain_lastmod
from crawler.listing import junk_rules, rules
from crawler.listing.alternates import SiteState
from crawler.listing.graph import Clicks, exact_priority, priority_for
from crawler.text import plural
from crawler.urls.normalise import resolve, without_credentials
from crawler.urls.parameters import path_part
from crawler.urls.robots import Robots
from crawler.urls.scope import Scope
from storage import audits, listings, queries
from storage.database import Database
from storage.records import MAX_HOPS, Crawl, Outcome, Page, Target, Url

_SHOWN = 10
_MAX_STEPS = 30_000
_HOST_AND_PATH = re.compile(r"[\w-]+(\.[\w-]+)*\.[a-z]{2,}/")


class Section(NamedTuple):
    label: str
    lines: list[str]


@dataclass(frozen=True)
class Explanation:
    url: str
    listed: bool
    verdict: str
    sections: list[Section]


def is_on_site(text: str, scope: Scope) -> bool:
    """A path is on every site."""
    return scope.path_of(_url_meant(text, scope)) is not None


def explain(db: Database, crawl: Crawl, options: Options, sites: Sequence[SiteState], text: str) -> Explanation:
    scope = options.scope(crawl.site)
    url = _url_meant(text, scope)
    path = scope.path_of(url)
    if path is None:
        return Explanation(url, False, f"{_not_listed(crawl)}: it is not on the {crawl.noun}ed site, {crawl.site}.", [])
    if found := queries.by_path(db, path):
        return _Explainer(JudgedCrawl(db, crawl, options, sites), *found).explanation()
    if found := queries.by_path(db, options.scope(crawl.site, volatile_ids(db)).without_ids(path)):
        bare = _Explainer(JudgedCrawl(db, crawl, options, sites), *found).explanation()
        note = f"{path} has a volatile id, and is fetched without it. {junk_rules.WithVolatileId.to_keep}"
        return replace(bare, sections=[Section("Asked about", [note]), *bare.sections])
    return _never_met(db, crawl, path)


def _url_meant(text: str, scope: Scope) -> str:
    """The URL that the user means by a URL, one without its scheme, or a path."""
    reference = text.strip()
    if "://" not in path_part(reference) and not reference.startswith("/"):
        with_scheme = resolve(f"http://{reference}")
        if with_scheme and (scope.path_of(with_scheme) or _HOST_AND_PATH.match(reference)):
            return with_scheme
        reference = f"/{reference}"
    url = resolve(reference, scope.site)
    if url is None:
        raise UsageError(f"{without_credentials(text)!r} is neither an http(s) URL nor a path.")
    return url


def _never_met(db: Database, crawl: Crawl, path: str) -> Explanation:
    so_far = "" if crawl.finished else f" so far (the {crawl.noun} is unfinished)"
    meaning = [
        f"No page that was read{so_far} links to it. It may be an orphan, be linked only by scripts, or lie behind a "
        "page that was not fetched."
    ]
    if rule := Robots(crawl.robots).rule_against(path):
        meaning.append(f"robots.txt would forbid it anyway: {rule}")
    sections = [
        Section("Meaning", meaning),
        Section("To change it", ["Link to it, or try --from-sitemap, another start URL or --render."]),
    ]
    similar = {path.rstrip("/"), path + "/", path.lower(), path_part(path)} - {path}
    if known := sorted(crawl.site + other for other in similar if queries.id_of(db, other)):
        sections.append(Section("Similar URLs", known))
    return Explanation(
        crawl.site + path, False, f"{_not_listed(crawl)}: the {crawl.noun} never met this URL.", sections
    )


def _not_listed(crawl: Crawl) -> str:
    return "No entry" if crawl.is_audit else "Not listed"


def _numbered(steps: list[tuple[int | None, str]], origin: str) -> list[str]:
    """A line for each step, given as its level and its path. A long way loses its middle."""
    lines = [f"{depth or '-':>2}  {path}" for depth, path in steps]
    if origin:
        lines[0] += f"  ({origin})"
    if len(lines) > 2 * _SHOWN:
        return [*lines[:_SHOWN], "    ...", *lines[-_SHOWN:]]
    return lines


class _Explainer:
    def __init__(self, site: JudgedCrawl, url: Url, page: Page | None) -> None:
        self._site = site
        self._db = site.db
        self._crawl = site.crawl
        self._verdicts = site.verdicts
        self._url = url
        self._page = page
        self._rule = site.verdicts.rule_against(url.id)
        self._word_for_listed = "indexable" if site.crawl.is_audit else "listed"

    def explanation(self) -> Explanation:
        rule = self._rule
        referrers = self._site.graph.pages_linking_to(self._url.id)
        remedy = rule.remedy(self._url, self._page) if rule else None
        sections = [
            Section("Evidence", list(self._evidence())),
            Section("To change it", [remedy] if remedy else []),
            Section("Click path", self._click_path()),
            Section("Linked from", self._linked_from(referrers)),
        ]
        listed = self._word_for_listed
        verdict = f"{listed.capitalize()}: it answers 200, and nothing rules it out."
        if self._crawl.is_audit:
            sections.insert(0, Section("Sitemap", list(self._entries()) or [self._why_no_entry()]))
        if rule:
            verdict = f"Not {listed} ({rule.reason}): {rule.sentence}."
        elif self._page is None:
            verdict = "Listed on the word of --from-sitemap: it has not been checked yet."
        elif self._url.id in self._verdicts.unconfirmed:
            verdict = "Listed until a later check confirms its last answer, which would take it out."
        elif not self._crawl.is_audit:
            sections.append(Section("Priority", [self._priority(len(referrers))]))
            sections.append(Section("Lastmod", list(explain_lastmod(self._db, self._url.id, self._page))))
            sections.append(Section("hreflang", list(self._alternates())))
        filled = [section for section in sections if section.lines]
        return Explanation(self._crawl.site + self._url.published_path, rule is None, verdict, filled)

    def _shown(self, target: Target) -> str:
        return target if isinstance(target, str) else queries.url_by_id(self._db, target).path

    def _why_no_entry(self) -> str:
        is_later = is_later_page(self._verdicts, self._url.id)
        return "It has no entry, and as a later page of a list it needs none." if is_later else "It has no entry."

    def _entries(self) -> Iterator[str]:
        judge = EntryJudge(self._verdicts)
        for entry in islice(audits.entries_for(self._db, self._url.id), _SHOWN):
            grade, detail, _ = judge.judge(entry)
            yield f"{entry.url} is at {entry.file}:{entry.line}"
            yield f"That entry is {grade.label}. {detail}"
            if is_outdated(entry.lastmod, entry.declared_date):
                yield f"Its lastmod is {entry.lastmod}, and the page says {entry.declared_date}"

    def _evidence(self) -> Iterator[str]:
        if self._rule and (evidence := self._rule.evidence(self._url)):
            yield evidence
        for finding in self._site.junk.about(self._url):
            yield from finding.sentences()
        if original := self._verdicts.aliases.original_of(self._url.id):
            yield f"It is the same as {self._shown(original)}"
        if self._page:
            yield from self._answer(self._page)
            yield from self._chain(self._page)
            if problem := self._verdicts.aliases.canonical_fault(self._url.id) or self._page.facts.bad_canonical:
                yield f"A canonical is ignored, as {problem!s}"

    def _answer(self, page: Page) -> Iterator[str]:
        answer = page.answer.detail
        if page.answer.status == 200:
            answer = f"HTTP 200, {answer or 'HTML'}"
        yield f"{answer} (last checked {format_time(page.check.at)})"
        if page.facts.title:
            yield f"Title: {page.facts.title}"
        if page.failure and page.covered_failure:
            since = format_time(page.failure.since)
            yield f"Failing since {since} ({page.covered_failure}); the last good answer stands for 7 days."
        if page.failure and page.failure.is_broken_link:
            since = format_time(page.failure.since)
            yield f"It has never worked, and has failed in each run since {since}, so it counts as a broken link."
        if page.facts.noindex:
            yield page.facts.noindex + (" (ignored, by --ignore-noindex)" if self._site.options.ignore_noindex else "")

    def _chain(self, first: Page) -> Iterator[str]:
        page: Page | None = first
        seen = [self._url.id]
        while page and page.target and len(seen) <= MAX_HOPS:
            verb = "redirects to" if page.answer.outcome is Outcome.REDIRECT else "names as canonical"
            step = f"{self._shown(seen[-1])} {verb} {self._shown(page.target)}"
            if isinstance(page.target, str):
                yield f"{step} (another site)"
                return
            if page.target in seen:
                yield f"{step} (a loop)"
                return
            yield f"{step} ({self._verdicts.reason(page.target) or self._word_for_listed})"
            seen.append(page.target)
            page = self._site.page(page.target)

    def _click_path(self) -> list[str]:
        if isinstance(self._rule, rules.Unlinked) or self._site.options.entries_only:
            return []
        steps = self._way_it_was_found()
        is_from_a_start_page = steps[0].parent is not None or steps[0].path in self._crawl.start_paths
        if is_from_a_start_page and not (self._crawl.is_partial and self._page):  # whose way may be out of date
            return _numbered([(step.depth, step.path) for step in steps], "" if steps[0].parent else "a start page")
        clicks = Clicks(self._verdicts, until=self._url.id)
        if path := clicks.path_to(self._url.id):
            return _numbered([(clicks.depth(step), self._shown(step)) for step in path], "a start page")
        origin = "another site's alternate"
        if steps[0].id in queries.seeds(self._db):
            origin = "from a sitemap"
        elif self._crawl.is_partial:
            origin = "kept, as the last run checked only some pages"
        way = _numbered([(None, step.path) for step in steps], origin)
        return ["No path of links leads here from a start page. It was found so:", *way]

    def _way_it_was_found(self) -> list[Url]:
        """The shortest way, from a start page or a seed."""
        steps = [self._url]
        while len(steps) < _MAX_STEPS and (parent := queries.url_if_known(self._db, steps[-1].parent)):
            steps.append(parent)
        return steps[::-1]

    def _linked_from(self, referrers: list[int]) -> list[str]:
        if not referrers:
            return ["No page has a link to it that counts."]
        lines = [f"{plural(len(referrers), 'page')}:", *map(self._shown, referrers[:_SHOWN])]
        if len(referrers) > _SHOWN:
            lines.append(f"and {len(referrers) - _SHOWN:,} more")
        return lines

    def _priority(self, inbound: int) -> str:
        if self._url.id == self._verdicts.home:
            return "1.0, as it is the start page"
        formula = f"0.1 + 0.9 × ln(1 + {inbound})"
        if self._crawl.most_inbound is None:
            return f"{formula} / ln(1 + most), where the most links to any page are known once the crawl ends"
        most = max(self._crawl.most_inbound, inbound)
        if not most:
            return "0.1, as no listed page has a link to it"
        exact = f"{formula} / ln(1 + {most}) = {exact_priority(inbound, most):.2f}; the most linked page has {most:,}"
        published = listings.published_priority(self._db, self._url.id) if self._crawl.is_partial else None
        if published and published != priority_for(inbound, most):
            return f"{published}, which stays until the links move it by 0.2. They now give {exact}"
        return f"{priority_for(inbound, most)}, from {exact}"

    def _alternates(self) -> Iterator[str]:
        declared = queries.alternates_of(self._db, self._url.id)
        group = self._site.alternates.verify(self._url.id, declared)
        for tag, url in group.urls.items():
            yield f"{tag}  {url}" + (" is kept as declared, unchecked" if url in group.unchecked else "")
        for dropped in group.dropped:
            yield f"{dropped.tag}  {self._shown(dropped.target)} is dropped: {dropped.why}"
