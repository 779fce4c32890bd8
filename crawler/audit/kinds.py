"""Every kind of finding, in the order in which to fix them.

Each kind is one function, whose docstring is the remedy that the report gives.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import Any, NamedTuple

from crawler.audit.grades import Grade, is_outdated
from crawler.audit.site import JudgedCrawl
from crawler.junk import limits
from crawler.listing import entries, rules
from crawler.listing.junk_rules import Soft404
from crawler.sets import IdSet
from crawler.sitemaps.problems import Severity
from crawler.sitemaps.reader import part_name
from crawler.text import plural, sentence_case
from crawler.urls.forms import family_of
from crawler.urls.normalise import origin_of
from crawler.urls.robots import Robots
from storage import audits, marks, queries, relations
from storage.audits import AuditedEntry
from storage.marks import Mark
from storage.records import Target

_LEAST_STAMPED = 3  # entries
_PLACE = re.compile(r"[Ll]ine \d+|entry at \S+|https?://[^/\s]+")


class Finding(NamedTuple):
    url: Target
    detail: str
    related: Sequence[Target] = ()  # such as where a redirect leads
    place: str | None = None  # in a sitemap, as file:line


Finder = Callable[[JudgedCrawl], Iterator[Finding]]


class FindingKind(NamedTuple):
    key: str
    title: str
    remedy: str
    find: Finder
    severity: Severity = Severity.WARNING
    unless: Sequence[Callable[[JudgedCrawl], str | None]] = ()  # each may give a reason why it cannot be looked for
    identity: Callable[[str, str], str] = lambda path, detail: path  # what stays the same from month to month
    is_about_links: bool = False  # so the report shows who links to the URL

    def obstacle(self, site: JudgedCrawl) -> str | None:
        return next(filter(None, (obstacle(site) for obstacle in self.unless)), None)

    def findings(self, site: JudgedCrawl) -> Iterator[Finding]:
        return iter(()) if self.obstacle(site) else self.find(site)


KINDS: dict[str, FindingKind] = {}


def kind(key: str, title: str, **details: Any) -> Callable[[Finder], Finder]:
    """Registers a function as the finder of one kind. `details` are the last fields of `FindingKind`."""

    def register(find: Finder) -> Finder:
        KINDS[key] = FindingKind(key, title, find.__doc__ or "", find, **details)
        return find

    return register


def no_audit(site: JudgedCrawl) -> str | None:
    return None if site.crawl.is_audit else "only an audit judges a sitemap"


def _no_links(site: JudgedCrawl) -> str | None:
    return "the audit fetched the entries alone" if site.options.entries_only else None


def _no_robots(site: JudgedCrawl) -> str | None:
    return "robots.txt was ignored on request" if site.options.ignore_robots else None


def _no_whole_graph(site: JudgedCrawl) -> str | None:
    """An orphan has to be named by a sitemap, and every link from the start pages has to be followed."""
    if not queries.has_seeds(site.db):
        lack = "none did" if site.crawl.is_audit else "no --from-sitemap was given"
        return f"only a sitemap can name them, and {lack}"
    if not any(map(site.graph.clicks.depth, site.verdicts.listed_ids())):
        return "no start page leads to a listable page"
    if any(map(site.graph.clicks.depth, site.verdicts.left_out_by(rules.Queued))):
        return f"the {site.crawl.noun} stopped before it had followed every link"
    return None


def _path_and_detail(path: str, detail: str) -> str:
    """For a kind of which one URL can have several."""
    return f"{path} {detail}"


def without_places(path: str, detail: str) -> str:
    """For a problem of a file. Lines move as the file grows, and a staging site has it elsewhere."""
    return f"{part_name(path)} {_PLACE.sub('', detail)}"


def _pattern_of_trap(example: str, detail: str) -> str:
    """A trap's example and its counts depend on the order of the answers."""
    description, is_past_a_limit, pattern = detail.partition(". Pattern: ")
    return pattern if is_past_a_limit else description.partition(": ")[0]


@kind("invalid-sitemap", "Sitemap errors", severity=Severity.ERROR, unless=[no_audit], identity=without_places)
def invalid_sitemaps(site: JudgedCrawl) -> Iterator[Finding]:
    """A search engine may skip the entry, or the whole file. Correct what generates it."""
    return _problems(site, Severity.ERROR)


def _problems(site: JudgedCrawl, severity: Severity) -> Iterator[Finding]:
    for file, line, message, _ in audits.problems(site.db, severity):
        yield Finding(file, f"Line {line}: {message}" if line else sentence_case(message))


@kind("dead-entry", "Dead entries", severity=Severity.ERROR, unless=[no_audit])
def dead_entries(site: JudgedCrawl) -> Iterator[Finding]:
    """The sitemap sends search engines to pages that do not work. Take these out, or bring the pages back."""
    return _entries(site, Grade.DEAD)


@kind("redirected-entry", "Redirected entries", severity=Severity.ERROR, unless=[no_audit])
def redirected_entries(site: JudgedCrawl) -> Iterator[Finding]:
    """The sitemap has old or wrong addresses. Put in the address that each leads to, if that is indexable."""
    return _entries(site, Grade.REDIRECTED)


@kind("non-indexable-entry", "Entries that cannot be indexed", severity=Severity.ERROR, unless=[no_audit])
def non_indexable_entries(site: JudgedCrawl) -> Iterator[Finding]:
    """The sitemap asks for what the site forbids. Take these out, or lift the rule."""
    return _entries(site, Grade.NON_INDEXABLE)


def _entries(site: JudgedCrawl, grade: Grade) -> Iterator[Finding]:
    for entry, (_, detail, instead) in site.grades.with_grade(grade):
        related = [instead] if instead else []
        if grade is Grade.REDIRECTED and entry.id and not instead:
            related = site.end_of_redirects(entry.id)
        rule = site.verdicts.rule_against(related[0]) if related and isinstance(related[0], int) else None
        if isinstance(rule, rules.Failed | Soft404 | rules.Noindex | rules.ForbiddenByRobots):
            detail += f", and where it leads is not indexable ({rule.label})"
        yield _of_entry(site, entry, detail, related)


def _of_entry(site: JudgedCrawl, entry: AuditedEntry, detail: str, related: Sequence[Target] = ()) -> Finding:
    as_written = entry.id if entry.id and entry.url == f"{site.root}{entry.path}" else entry.url
    return Finding(as_written, detail, related, f"{entry.file}:{entry.line}")


@kind("broken-link", "Broken links", unless=[_no_links], is_about_links=True)
def broken_links(site: JudgedCrawl) -> Iterator[Finding]:
    """Visitors who follow these links get an error. Fix or remove the links."""
    verdicts = site.verdicts

    def stands_on_an_earlier_answer(url_id: int) -> bool:
        return bool(verdicts.links_count[url_id]) and not isinstance(verdicts.rule_against(url_id), rules.Failed)

    failing = filter(stands_on_an_earlier_answer, queries.failing_ids(site.db))
    for url_id in filter(site.links_to, chain(verdicts.left_out_by(rules.Failed), failing)):
        page = site.page(url_id)
        if page and not page.was_turned_away:
            yield Finding(url_id, sentence_case((page.failure or page.answer).detail or "no answer"))


@kind("soft-404", "Soft 404s", is_about_links=True)
def soft_404s(site: JudgedCrawl) -> Iterator[Finding]:
    """These pages do not exist, yet the server says that they do. Have it answer 404, and remove the links to them."""
    for url_id, made_up in marks.marked(site.db, Mark.SOFT_404):
        if isinstance(site.verdicts.rule_against(url_id), Soft404):
            yield Finding(url_id, f"The made-up URL {made_up} answers 200 with the same content")


@kind("blocked-for-google", "Blocked for Google", unless=[_no_robots])
def blocked_for_google(site: JudgedCrawl) -> Iterator[Finding]:
    """robots.txt lets other crawlers fetch these pages, but not Googlebot. Lift the rule, or do not list them."""
    if not site.crawl.google_robots:
        return
    robots = Robots(site.crawl.google_robots)
    for url in queries.answered_urls(site.db):
        if site.verdicts.is_listed(url.id) and not robots.allows(url.path):
            yield Finding(url.id, f"robots.txt forbids it to Googlebot ({robots.rule_against(url.path)})")


@kind("missing-entry", "Missing from the sitemap", unless=[no_audit, _no_links], is_about_links=True)
def missing_entries(site: JudgedCrawl) -> Iterator[Finding]:
    """Search engines may be slow to find these pages. Add them to the sitemap, or keep them out with noindex."""
    for url_id in site.missing_ids():
        if depth := site.graph.clicks.depth(url_id):
            how_far = "the start page" if depth == 1 else f"{plural(depth - 1, 'click')} from the start page"
        else:
            how_far = "linked from an orphan"
        yield Finding(url_id, f"Indexable, and {how_far}")


@kind("wrong-lastmod", "Wrong dates in the sitemap", unless=[no_audit])
def wrong_lastmods(site: JudgedCrawl) -> Iterator[Finding]:
    """Search engines stop trusting dates that are wrong. Give the date of the last edit."""
    # A date is only a stamp of when its file was made if most entries give it, and most of their pages do not.
    usual_days = audits.usual_days(site.db)
    stamped: dict[str, list[int]] = defaultdict(list)
    borne_out: Counter[str] = Counter()
    for entry in audits.entries(site.db):
        if not (entry.lastmod and entry.declared_date and site.grades.judge(entry).grade is Grade.RIGHT):
            continue
        if is_outdated(entry.lastmod, entry.declared_date):
            yield _of_entry(site, entry, f"The sitemap says {entry.lastmod}, and the page says {entry.declared_date}")
        elif entry.lastmod[:10] != usual_days.get(entry.file):
            continue
        elif is_outdated(entry.declared_date, entry.lastmod):
            stamped[entry.file].append(entry.number)
        else:
            borne_out[entry.file] += 1
    for file, numbers in stamped.items():
        if len(numbers) >= _LEAST_STAMPED and len(numbers) > borne_out[file]:
            for entry in audits.numbered(site.db, numbers):
                says = f"The sitemap says {entry.lastmod}, the day of most entries"
                yield _of_entry(site, entry, f"{says}, and the page says {entry.declared_date}")


@kind("sitemap-warning", "Sitemap warnings", unless=[no_audit], identity=without_places)
def sitemap_warnings(site: JudgedCrawl) -> Iterator[Finding]:
    """The sitemap is valid, but a search engine may pass over these parts of it. Correct what generates it."""
    return _problems(site, Severity.WARNING)


@kind("ignored-canonical", "Ignored canonicals")
def ignored_canonicals(site: JudgedCrawl) -> Iterator[Finding]:
    """A canonical tag names a page's preferred address, and these cannot be used. Name the address that works."""
    aliases = site.verdicts.aliases
    for url_id in aliases.with_ignored_canonical():
        page = site.page(url_id)
        if page and page.target and site.verdicts.links_count[url_id]:
            yield Finding(url_id, f"A canonical is ignored, as {aliases.canonical_fault(url_id)!s}", [page.target])
    for url_id, facts in queries.pages_with_fact(site.db, "bad_canonical"):
        is_found_above = aliases.canonical_fault(url_id) is not None
        if site.verdicts.links_count[url_id] and not site.is_redirect(url_id) and not is_found_above:
            yield Finding(url_id, f"A canonical is ignored, as {facts.bad_canonical}")
    own_origins = (site.crawl.site, origin_of(f"{site.root}/"))
    for url_id, facts in queries.pages_with_fact(site.db, "canonical_origin"):
        names_itself = site.verdicts.is_listed(url_id) and aliases.canonical_fault(url_id) is None
        if names_itself and facts.canonical_origin not in own_origins:
            yield Finding(url_id, f"Its canonical is on {facts.canonical_origin}, but the site is on {site.root}")


@kind("dropped-hreflang", "Faulty hreflang", unless=[_no_links], identity=_path_and_detail)
def dropped_alternates(site: JudgedCrawl) -> Iterator[Finding]:
    """Search engines ignore these links to other languages. Each needs a full URL in the head, and a link back."""
    for url_id, declared in queries.declared_alternates(site.db):
        if url_id in site.hreflang.faulty:
            for tag, target, why in site.alternates.verify(url_id, declared).dropped:
                yield Finding(url_id, f"{tag}: {why}", [target])
    for url_id, facts in queries.pages_with_fact(site.db, "bad_hreflang"):
        if site.verdicts.is_listed(url_id):
            yield Finding(url_id, f"Google ignores an alternate, as {facts.bad_hreflang}")


@kind("redirect-chain", "Redirect chains and loops", unless=[_no_links], is_about_links=True)
def redirect_chains(site: JudgedCrawl) -> Iterator[Finding]:
    """Each step slows a visit, and a loop never ends. Redirect straight to the final address."""
    way_from = site.verdicts.aliases.redirects_from
    later_hops = IdSet(hop for url_id in site.verdicts.left_out_by(rules.Redirect) for hop in way_from(url_id)[1:2])
    for url_id in site.verdicts.left_out_by(rules.Redirect):
        way = way_from(url_id)
        if way[-1] in way[:-1]:
            is_shown_by_another_member = url_id == way[-1] and url_id != min(way, key=site.published_path)
            if not is_shown_by_another_member:
                yield Finding(url_id, "A loop", way[1:])
        elif (url_id not in later_hops or site.links_to(url_id)) and len(hops := site.hops_from(url_id)) > 1:
            yield Finding(url_id, f"{len(hops)} redirects in a row", hops)


@kind("link-to-redirect", "Links to redirects", unless=[_no_links], is_about_links=True)
def links_to_redirects(site: JudgedCrawl) -> Iterator[Finding]:
    """These links work, but take a detour. Link straight to where each leads."""
    for url_id in filter(site.links_to, site.verdicts.left_out_by(rules.Redirect)):
        page = site.page(url_id)
        if page and marks.evidence_for(site.db, Mark.RANDOM, url_id) is None:
            yield Finding(url_id, page.answer.detail or "It redirects", site.end_of_redirects(url_id))


@kind("duplicate-content", "Duplicate content")
def duplicate_content(site: JudgedCrawl) -> Iterator[Finding]:
    """These pages have the same main text, so search engines pick one. Choose it yourself, with a canonical tag."""
    of_traps = site.junk.parameters_of_traps()  # which of a trap's URLs are fetched is chance, and it has its own kind
    for ids in relations.same_content(site.db):
        listed = sorted(filter(site.verdicts.is_listed, ids), key=site.published_path)  # the same in every crawl
        copies = sorted(filter(site.verdicts.aliases.original_of, ids))
        copies = [copy for copy in copies if of_traps.isdisjoint(family_of(site.published_path(copy)).names)]
        if listed and (others := listed[1:] + copies):
            yield Finding(listed[0], f"The same as {plural(len(others), 'other page')}", others)


@kind("incomplete-video", "Incomplete videos", identity=_path_and_detail)
def incomplete_videos(site: JudgedCrawl) -> Iterator[Finding]:
    """A sitemap cannot list these. Add what each lacks to its JSON-LD."""
    for url_id, video in entries.incomplete_videos(site.verdicts):
        name = f'"{video.title}"' if video.title else "A video"
        yield Finding(url_id, f"{name} lacks {', '.join(video.missing)}")


@kind("trap", "Crawler traps", unless=[_no_links], identity=_pattern_of_trap, is_about_links=True)
def crawler_traps(site: JudgedCrawl) -> Iterator[Finding]:
    """These URLs have no end, and use up a search engine's visits. Remove the links, or forbid them in robots.txt."""
    for trap in limits.group_traps(queries.in_states(site.db, limits.KINDS, site.crawl.last_finished_walk)):
        yield Finding(trap.example.id, f"{plural(trap.urls, 'URL')}: {trap.description}. Pattern: {trap.pattern}")
    for found in site.junk.traps():
        yield Finding(found.example.id, f"{found.what}: {found.evidence}")


@kind("orphan", "Orphans", unless=[_no_links, _no_whole_graph], is_about_links=True)
def orphans(site: JudgedCrawl) -> Iterator[Finding]:
    """Visitors cannot get to these pages from the start page. Link to them, or retire them."""
    caveat = _what_may_hide_a_link(site)
    for url_id in site.verdicts.listed_ids():
        if site.graph.clicks.depth(url_id) is None:
            is_linked = site.graph.inbound[url_id]
            detail = "Linked only from pages that are cut off too" if is_linked else "No link leads here"
            yield Finding(url_id, detail + caveat)


def _what_may_hide_a_link(site: JudgedCrawl) -> str:
    if site.crawl.is_partial:
        return ", as far as the pages' last checks show"
    if any(site.verdicts.left_out_by(rules.PastDepth)):
        return f", within the levels that the {site.crawl.noun} was limited to"
    failing = filter(site.failing.__contains__, site.verdicts.left_out_by(rules.Failed))
    unread = chain(failing, site.verdicts.left_out_by(rules.BodyTooLarge))
    if first := next(filter(site.graph.clicks.depth, unread), None):
        return f", but for any on pages that could not be read, such as {site.url_of(first)}"
    return ""
