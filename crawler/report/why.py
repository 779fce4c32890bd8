"""Why one URL is listed or not."""

import re
from collections.abc import Iterator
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


class Explanation(NamedTuple):
    url: str
    listed: bool
    verdict: str
    sections: dict[str, list[str]]  # the lines under each label, if any


def is_on_site(text: str, site: JudgedCrawl) -> bool:
    """A path is on every site."""
    scope = site.options.scope(site.crawl.site)
    return scope.path_of(_url_meant(text, scope)) is not None


def explain(site: JudgedCrawl, text: str) -> Explanation:
    db, crawl, options = site.db, site.crawl, site.options
    scope = options.scope(crawl.site)
    url = _url_meant(text, scope)
    path = scope.path_of(url)
    not_listed = "No entry" if crawl.is_audit else "Not listed"
    if path is None:
        return Explanation(url, False, f"{not_listed}: it is not on the {crawl.noun}ed site, {crawl.site}.", {})
    bare_path = options.scope(crawl.site, volatile_ids(db)).without_ids(path)
    found = queries.by_path(db, path) or queries.by_path(db, bare_path)
    if found is None:
        verdict = f"{not_listed}: the {crawl.noun} never met this URL."
        return Explanation(crawl.site + path, False, verdict, _why_never_met(db, crawl, path))
    explanation = _explain_known(site, *found)
    if found[0].path == path:
        return explanation
    note = f"{path} has a volatile id, and is fetched without it. {junk_rules.WithVolatileId.to_keep}"
    return explanation._replace(sections={"Asked about": [note]} | explanation.sections)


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


def _why_never_met(db: Database, crawl: Crawl, path: str) -> dict[str, list[str]]:
    so_far = "" if crawl.finished else f" so far (the {crawl.noun} is unfinished)"
    causes = "It may be an orphan, be linked only by scripts, or lie behind a page that was not fetched."
    meaning = [f"No page that was read{so_far} links to it. {causes}"]
    if rule := Robots(crawl.robots).rule_against(path):
        meaning.append(f"robots.txt would forbid it anyway: {rule}")
    similar = {path.rstrip("/"), path + "/", path.lower(), path_part(path)} - {path}
    return {
        "Meaning": meaning,
        "To change it": ["Link to it, or try --from-sitemap, another start URL or --render."],
        "Similar URLs": sorted(crawl.site + other for other in similar if queries.id_of(db, other)),
    }


def _explain_known(site: JudgedCrawl, url: Url, page: Page | None) -> Explanation:
    rule = site.verdicts.rule_against(url.id)
    remedy = rule and rule.remedy(url, page)
    referrers = site.graph.pages_linking_to(url.id)
    has_a_click_path = not isinstance(rule, rules.Unlinked) and not site.options.entries_only
    lines = {
        "Sitemap": list(_entries(site, url)) if site.crawl.is_audit else [],
        "Evidence": list(_evidence(site, url, page)),
        "To change it": [remedy] if remedy else [],
        "Click path": _click_path(site, url, page) if has_a_click_path else [],
        "Linked from": _linked_from(site, referrers),
    }
    answer = "its last good answer was 200" if page and page.covered_failure else "it answers 200"
    verdict = f"{_word_for_listed(site).capitalize()}: {answer}, and nothing rules it out."
    if rule:
        verdict = f"Not {_word_for_listed(site)} ({rule.reason}): {rule.sentence}."
    elif page is None:
        verdict = "Listed on the word of --from-sitemap: it has not been checked yet."
    elif url.id in site.verdicts.unconfirmed:
        verdict = "Listed until a later check confirms its last answer, which would take it out."
    elif not site.crawl.is_audit:
        lines["Priority"] = [_priority(site, url.id, len(referrers))]
        lines["Lastmod"] = list(explain_lastmod(site.db, url.id, page))
        lines["hreflang"] = list(_alternates(site, url.id))
    return Explanation(site.crawl.site + url.published_path, rule is None, verdict, lines)


def _word_for_listed(site: JudgedCrawl) -> str:
    return "indexable" if site.crawl.is_audit else "listed"


def _shown(site: JudgedCrawl, target: Target) -> str:
    return target if isinstance(target, str) else queries.url_by_id(site.db, target).path


def _entries(site: JudgedCrawl, url: Url) -> Iterator[str]:
    judge = EntryJudge(site.verdicts)
    entries = list(islice(audits.entries_for(site.db, url.id), _SHOWN))
    for entry in entries:
        grade, detail, _ = judge.judge(entry)
        yield f"{entry.url} is at {entry.file}:{entry.line}"
        yield f"That entry is {grade.label}. {detail}"
        if is_outdated(entry.lastmod, entry.declared_date):
            yield f"Its lastmod is {entry.lastmod}, and the page says {entry.declared_date}"
    if not entries:
        is_later = is_later_page(site.verdicts, url.id)
        yield "It has no entry, and as a later page of a list it needs none." if is_later else "It has no entry."


def _evidence(site: JudgedCrawl, url: Url, page: Page | None) -> Iterator[str]:
    rule = site.verdicts.rule_against(url.id)
    if rule and (evidence := rule.evidence(url)):
        yield evidence
    for finding in site.junk.about(url):
        yield from finding.sentences()
    if original := site.verdicts.aliases.original_of(url.id):
        yield f"It is the same as {_shown(site, original)}"
    if page:
        yield from _answer(page, site.options)
        yield from _chain(site, url.id)
        if problem := site.verdicts.aliases.canonical_fault(url.id) or page.facts.bad_canonical:
            yield f"A canonical is ignored, as {problem!s}"


def _answer(page: Page, options: Options) -> Iterator[str]:
    answer = f"HTTP 200, {page.answer.detail or 'HTML'}" if page.answer.status == 200 else page.answer.detail
    yield f"{answer} (last checked {format_time(page.check.at)})"
    if page.facts.title:
        yield f"Title: {page.facts.title}"
    if page.failure:
        since = format_time(page.failure.since)
        if page.covered_failure:
            yield f"Failing since {since} ({page.covered_failure}); the last good answer stands for 7 days."
        if page.failure.is_broken_link:
            yield f"It has never worked, and has failed in each run since {since}, so it counts as a broken link."
    if page.facts.noindex:
        yield page.facts.noindex + (" (ignored, by --ignore-noindex)" if options.ignore_noindex else "")


def _chain(site: JudgedCrawl, url_id: int) -> Iterator[str]:
    seen = [url_id]
    while (page := site.page(seen[-1])) and page.target and len(seen) <= MAX_HOPS:
        verb = "redirects to" if page.answer.outcome is Outcome.REDIRECT else "names as canonical"
        step = f"{_shown(site, seen[-1])} {verb} {_shown(site, page.target)}"
        if isinstance(page.target, str) or page.target in seen:
            yield f"{step} ({'a loop' if page.target in seen else 'another site'})"
            return
        yield f"{step} ({site.verdicts.reason(page.target) or _word_for_listed(site)})"
        seen.append(page.target)


def _click_path(site: JudgedCrawl, url: Url, page: Page | None) -> list[str]:
    """The way by which the walk found the URL is quick to read, but it may start at a seed, or be out of date."""
    way = [url]
    while len(way) < _MAX_STEPS and (parent := queries.url_if_known(site.db, way[-1].parent)):
        way.append(parent)
    way.reverse()
    is_from_a_start_page = way[0].parent is not None or way[0].path in site.crawl.start_paths
    if is_from_a_start_page and not (site.crawl.is_partial and page):
        return _numbered([(step.depth, step.path) for step in way], "" if way[0].parent else "a start page")
    clicks = Clicks(site.verdicts, until=url.id)
    if path := clicks.path_to(url.id):
        return _numbered([(clicks.depth(step), _shown(site, step)) for step in path], "a start page")
    origin = "kept, as the last run checked only some pages" if site.crawl.is_partial else "another site's alternate"
    if way[0].id in queries.seeds(site.db):
        origin = "from a sitemap"
    steps = _numbered([(None, step.path) for step in way], origin)
    return ["No path of links leads here from a start page. It was found so:", *steps]


def _numbered(steps: list[tuple[int | None, str]], origin: str) -> list[str]:
    """A line for each step, given as its level and its path. A long way loses its middle."""
    lines = [f"{depth or '-':>2}  {path}" for depth, path in steps]
    if origin:
        lines[0] += f"  ({origin})"
    return [*lines[:_SHOWN], "    ...", *lines[-_SHOWN:]] if len(lines) > 2 * _SHOWN else lines


def _linked_from(site: JudgedCrawl, referrers: list[int]) -> list[str]:
    if not referrers:
        return ["No page has a link to it that counts."]
    lines = [f"{plural(len(referrers), 'page')}:", *queries.paths_by_id(site.db, referrers[:_SHOWN])]
    return [*lines, f"and {len(referrers) - _SHOWN:,} more"] if len(referrers) > _SHOWN else lines


def _priority(site: JudgedCrawl, url_id: int, inbound: int) -> str:
    if url_id == site.verdicts.home:
        return "1.0, as it is the start page"
    formula = f"0.1 + 0.9 × ln(1 + {inbound})"
    if site.crawl.most_inbound is None:
        return f"{formula} / ln(1 + most), where the most links to any page are known once the crawl ends"
    most = max(site.crawl.most_inbound, inbound)
    if not most:
        return "0.1, as no listed page has a link to it"
    exact = f"{formula} / ln(1 + {most}) = {exact_priority(inbound, most):.2f}; the most linked page has {most:,}"
    published = listings.published_priority(site.db, url_id) if site.crawl.is_partial else None
    if published and published != priority_for(inbound, most):
        return f"{published}, which stays until the links move it by 0.2. They now give {exact}"
    return f"{priority_for(inbound, most)}, from {exact}"


def _alternates(site: JudgedCrawl, url_id: int) -> Iterator[str]:
    group = site.alternates.verify(url_id, queries.alternates_of(site.db, url_id))
    for tag, url in group.urls.items():
        yield f"{tag}  {url}" + (" is kept as declared, unchecked" if url in group.unchecked else "")
    for dropped in group.dropped:
        yield f"{dropped.tag}  {_shown(site, dropped.target)} is dropped: {dropped.why}"
