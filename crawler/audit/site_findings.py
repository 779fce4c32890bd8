"""What any crawl finds wrong with a site."""

import itertools
from collections.abc import Iterator
from functools import partial

from crawler.audit.kinds import Finding, FindingKinds, no_links, path_and_detail
from crawler.audit.site import JudgedCrawl
from crawler.junk import limits
from crawler.listing import entries, junk_rules, rules
from crawler.sets import IdSet
from crawler.text import plural, sentence_case
from crawler.urls.forms import family_of
from crawler.urls.normalise import origin_of
from crawler.urls.robots import Robots
from storage import marks, queries, relations
from storage.marks import Mark

KINDS = FindingKinds()


@KINDS.add(
    "broken-link",
    "Broken links",
    "Visitors who follow these links get an error. Fix or remove the links.",
    is_urgent=True,
    unless=[no_links],
    is_about_links=True,
)
def broken_links(site: JudgedCrawl) -> Iterator[Finding]:
    is_covered = partial(_stands_on_an_earlier_answer, site)
    failed = itertools.chain(site.verdicts.left_out_by(rules.Failed), filter(is_covered, queries.failing_ids(site.db)))
    for url_id in filter(site.links_to, failed):
        page = site.page(url_id)
        if page and not page.was_turned_away:
            yield Finding(url_id, sentence_case((page.failure or page.answer).detail or "no answer"))


def _stands_on_an_earlier_answer(site: JudgedCrawl, url_id: int) -> bool:
    return bool(site.verdicts.links_count[url_id]) and not isinstance(site.verdicts.rule_against(url_id), rules.Failed)


@KINDS.add(
    "soft-404",
    "Soft 404s",
    "These pages do not exist, yet the server says that they do. Have it answer 404, and remove the links to them.",
    is_urgent=True,
    is_about_links=True,
)
def soft_404s(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id, made_up in marks.marked(site.db, Mark.SOFT_404):
        if isinstance(site.verdicts.rule_against(url_id), junk_rules.Soft404):
            yield Finding(url_id, f"The made-up URL {made_up} answers 200 with the same content")


@KINDS.add(
    "ignored-canonical",
    "Ignored canonicals",
    "A canonical tag names a page's preferred address, and these cannot be used. Name the address that works.",
)
def ignored_canonicals(site: JudgedCrawl) -> Iterator[Finding]:
    aliases = site.verdicts.aliases
    for url_id in aliases.with_ignored_canonical():
        page = site.page(url_id)
        if page and page.target and site.verdicts.links_count[url_id]:
            yield Finding(url_id, f"A canonical is ignored, as {aliases.canonical_fault(url_id)!s}", [page.target])
    for url_id, facts in queries.pages_with_fact(site.db, "bad_canonical"):
        is_redirect = site.verdicts.reason(url_id) == rules.Redirect.reason
        is_found_above = aliases.canonical_fault(url_id) is not None
        if facts.bad_canonical and site.verdicts.links_count[url_id] and not is_redirect and not is_found_above:
            yield Finding(url_id, f"A canonical is ignored, as {facts.bad_canonical}")
    own_origins = (site.crawl.site, origin_of(f"{site.root}/"))
    for url_id, facts in queries.pages_with_fact(site.db, "canonical_origin"):
        names_itself = site.verdicts.is_listed(url_id) and aliases.canonical_fault(url_id) is None
        if names_itself and facts.canonical_origin not in own_origins:
            yield Finding(url_id, f"Its canonical is on {facts.canonical_origin}, but the site is on {site.root}")


@KINDS.add(
    "dropped-hreflang",
    "Faulty hreflang",
    "Search engines ignore these links to other languages. Each needs a full URL in the head, and a link back.",
    identity=path_and_detail,
    unless=[no_links],
)
def dropped_alternates(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id, group in site.language_groups():
        for dropped in group.dropped:
            yield Finding(url_id, f"{dropped.tag}: {dropped.why}", [dropped.target])
    for url_id, facts in queries.pages_with_fact(site.db, "bad_hreflang"):
        if site.verdicts.is_listed(url_id):
            yield Finding(url_id, f"Google ignores an alternate, as {facts.bad_hreflang}")


@KINDS.add(
    "redirect-chain",
    "Redirect chains and loops",
    "Each step slows a visit, and a loop never ends. Redirect straight to the final address.",
    unless=[no_links],
    is_about_links=True,
)
def redirect_chains(site: JudgedCrawl) -> Iterator[Finding]:
    redirects_from = site.verdicts.aliases.redirects_from
    later_hops = IdSet(hop for url_id in _redirects(site) for hop in redirects_from(url_id)[1:2])
    for url_id in _redirects(site):
        chain = redirects_from(url_id)
        if chain[-1] in chain[:-1]:
            is_shown_by_another_member = url_id == chain[-1] and url_id != min(chain, key=site.published_path)
            if not is_shown_by_another_member:
                yield Finding(url_id, "A loop", chain[1:])
        elif (url_id not in later_hops or site.links_to(url_id)) and len(hops := site.hops_from(url_id)) > 1:
            yield Finding(url_id, f"{len(hops)} redirects in a row", hops)


@KINDS.add(
    "link-to-redirect",
    "Links to redirects",
    "These links work, but take a detour. Link straight to where each leads.",
    unless=[no_links],
    is_about_links=True,
)
def links_to_redirects(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id in filter(site.links_to, _redirects(site)):
        page = site.page(url_id)
        if page and marks.evidence_for(site.db, Mark.RANDOM, url_id) is None:
            yield Finding(url_id, page.answer.detail or "It redirects", site.end_of_redirects(url_id))


def _redirects(site: JudgedCrawl) -> Iterator[int]:
    return site.verdicts.left_out_by(rules.Redirect)


@KINDS.add(
    "duplicate-content",
    "Duplicate content",
    "These pages have the same main text, so search engines pick one. Choose it yourself, with a canonical tag.",
)
def duplicate_content(site: JudgedCrawl) -> Iterator[Finding]:
    of_traps = site.junk.parameters_of_traps()

    def is_a_copy(url_id: int) -> bool:
        """Which of a trap's URLs are fetched is chance, and the trap is a finding of its own."""
        if not site.verdicts.aliases.original_of(url_id):
            return False
        return of_traps.isdisjoint(family_of(site.published_path(url_id)).names)

    for ids in relations.same_content(site.db):
        listed = sorted(filter(site.verdicts.is_listed, ids), key=site.published_path)  # the same in every crawl
        copies = sorted(filter(is_a_copy, ids))
        if listed and (others := listed[1:] + copies):
            yield Finding(listed[0], f"The same as {plural(len(others), 'other page')}", others)


@KINDS.add(
    "incomplete-video",
    "Incomplete videos",
    "A sitemap cannot list these. Add what each lacks to its JSON-LD.",
    identity=path_and_detail,
)
def incomplete_videos(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id, video in entries.incomplete_videos(site.verdicts):
        name = f'"{video.title}"' if video.title else "A video"
        yield Finding(url_id, f"{name} lacks {', '.join(video.missing)}")


def _pattern_of_trap(example: str, detail: str) -> str:
    """Its example and its counts depend on the order of the answers."""
    description, is_past_a_limit, pattern = detail.partition(". Pattern: ")
    return pattern if is_past_a_limit else description.partition(": ")[0]


@KINDS.add(
    "trap",
    "Crawler traps",
    "These URLs have no end, and use up a search engine's visits. Remove the links, or forbid them in robots.txt.",
    identity=_pattern_of_trap,
    unless=[no_links],
    is_about_links=True,
)
def crawler_traps(site: JudgedCrawl) -> Iterator[Finding]:
    for trap in limits.group_traps(queries.in_states(site.db, limits.KINDS, site.crawl.last_finished_walk)):
        yield Finding(trap.example.id, f"{plural(trap.urls, 'URL')}: {trap.description}. Pattern: {trap.pattern}")
    for found in site.junk.traps():
        yield Finding(found.example.id, f"{found.what}: {found.evidence}")


def _no_seeds(site: JudgedCrawl) -> str | None:
    if queries.has_seeds(site.db):
        return None
    return "only a sitemap can name them, and " + ("none did" if site.crawl.is_audit else "no --from-sitemap was given")


def _links_left_unread(site: JudgedCrawl) -> str | None:
    if not any(map(site.graph.clicks.depth, site.verdicts.listed_ids())):
        return "no start page leads to a listable page"
    if any(map(site.graph.clicks.depth, site.verdicts.left_out_by(rules.Queued))):
        return f"the {site.crawl.noun} stopped before it had followed every link"
    return None


@KINDS.add(
    "orphan",
    "Orphans",
    "Visitors cannot get to these pages from the start page. Link to them, or retire them.",
    unless=[no_links, _no_seeds, _links_left_unread],
    is_about_links=True,
)
def orphans(site: JudgedCrawl) -> Iterator[Finding]:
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
    unread = itertools.chain(failing, site.verdicts.left_out_by(rules.BodyTooLarge))
    if first := next(filter(site.graph.clicks.depth, unread), None):
        return f", but for any on pages that could not be read, such as {site.url_of(first)}"
    return ""


def _no_robots(site: JudgedCrawl) -> str | None:
    return "robots.txt was ignored on request" if site.options.ignore_robots else None


@KINDS.add(
    "blocked-for-google",
    "Blocked for Google",
    "robots.txt lets other crawlers fetch these pages, but not Googlebot. Lift the rule, or do not list them.",
    is_urgent=True,
    unless=[_no_robots],
)
def blocked_for_google(site: JudgedCrawl) -> Iterator[Finding]:
    if not site.crawl.google_robots:
        return
    robots = Robots(site.crawl.google_robots)
    for url in queries.answered_urls(site.db):
        if site.verdicts.is_listed(url.id) and not robots.allows(url.path):
            yield Finding(url.id, f"robots.txt forbids it to Googlebot ({robots.rule_against(url.path)})")
