"""What needs fixing on a site. Each kind of finding is one function."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from crawler.junk import limits
from crawler.junk.findings import JunkFindings
from crawler.listing import entries, junk_rules, rules
from crawler.listing.alternates import Alternates
from crawler.listing.priority import Ranking
from crawler.listing.verdicts import Verdicts
from crawler.text import plural, sentence_case
from storage import queries
from storage.database import Database
from storage.records import Crawl, Target

_SHOWN_DUPLICATES = 5
_SHOWN_JUNK = 25  # of each kind


@dataclass(frozen=True)
class JudgedCrawl:
    db: Database
    crawl: Crawl
    verdicts: Verdicts
    ranking: Ranking


class Finding(NamedTuple):
    url_id: int
    problem: str
    related: Sequence[Target] = ()


Finder = Callable[[JudgedCrawl], Iterator[Finding]]


@dataclass(frozen=True)
class FindingKind:
    key: str
    title: str
    advice: str
    find: Finder
    needs_option: str | None  # without which there can be none


KINDS: list[FindingKind] = []


def finding(key: str, title: str, advice: str, needs_option: str | None = None) -> Callable[[Finder], Finder]:
    """Adds a kind to the report, after those above it."""

    def add(find: Finder) -> Finder:
        KINDS.append(FindingKind(key, title, advice, find, needs_option))
        return find

    return add


@finding("broken", "Broken links", "Fix or remove the links to these URLs.")
def broken_links(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id in site.verdicts.left_out_by(rules.Failed):
        if page := queries.page_by_id(site.db, url_id):
            yield Finding(url_id, page.answer.detail or page.answer.outcome)


@finding("redirects", "Redirect chains and loops", "Link straight to where each chain ends.")
def redirect_chains(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id in site.verdicts.left_out_by(rules.Redirect):
        chain = site.verdicts.aliases.redirects_from(url_id)
        hops = chain[1:]
        if chain[-1] in chain[:-1]:
            is_shown_by_another_member = url_id == chain[-1] and url_id != min(chain)
            if not is_shown_by_another_member:
                yield Finding(url_id, "A loop", hops)
        elif len(hops) > 1:
            yield Finding(url_id, f"{len(hops)} redirects in a row", hops)


@finding("canonicals", "Ignored canonicals", "These pages name a canonical that cannot be used.")
def ignored_canonicals(site: JudgedCrawl) -> Iterator[Finding]:
    aliases = site.verdicts.aliases
    for url_id in aliases.with_ignored_canonical():
        page = queries.page_by_id(site.db, url_id)
        if page and page.target and site.verdicts.links_count[url_id]:
            yield Finding(url_id, sentence_case(str(aliases.canonical_fault(url_id))), [page.target])
    for url_id, facts in queries.pages_with_fact(site.db, "bad_canonical"):
        is_redirect = site.verdicts.reason(url_id) == rules.Redirect.reason
        is_found_above = aliases.canonical_fault(url_id) is not None
        if facts.bad_canonical and site.verdicts.links_count[url_id] and not is_redirect and not is_found_above:
            yield Finding(url_id, sentence_case(facts.bad_canonical))


@finding("hreflang", "Dropped hreflang", "These alternates were left out of the sitemap.")
def dropped_alternates(site: JudgedCrawl) -> Iterator[Finding]:
    alternates = Alternates(site.db, site.verdicts, site.crawl.site)
    for url_id, declared in queries.declared_alternates(site.db):
        if site.verdicts.is_listed(url_id):
            for dropped in alternates.verify(url_id, declared).dropped:
                yield Finding(url_id, f"{dropped.tag}: {dropped.why}", [dropped.target])


@finding("videos", "Incomplete videos", "A sitemap cannot list these. Add what each lacks to its JSON-LD.")
def incomplete_videos(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id, video in entries.incomplete_videos(site.db, site.verdicts):
        name = f'"{video.title}"' if video.title else "A video"
        yield Finding(url_id, f"{name} lacks {', '.join(video.missing)}")


@finding("traps", "Traps", "The crawl stopped following these. A pattern is for --exclude, if no page lies behind it.")
def crawler_traps(site: JudgedCrawl) -> Iterator[Finding]:
    for trap in limits.group_traps(queries.in_states(site.db, limits.KINDS, site.crawl.last_finished_walk)):
        yield Finding(trap.example.id, f"{plural(trap.urls, 'URL')}: {trap.description}. Pattern: {trap.pattern}")


@finding("junk", "Junk", "The crawl worked these out from the site's answers. --keep overrules it.")
def junk(site: JudgedCrawl) -> Iterator[Finding]:
    for found in JunkFindings(site.db, site.crawl, site.verdicts.is_listed).largest(_SHOWN_JUNK):
        yield Finding(found.example.id, " ".join(found.sentences()))
    for url_id in site.verdicts.left_out_by(junk_rules.SecondSpelling):
        if original := site.verdicts.aliases.original_of(url_id):
            yield Finding(url_id, "A second spelling, with the same title, content and links as", [original])


@finding("orphans", "Orphans", "These pages are in the old sitemap, but no page links to them.", "from_sitemap")
def orphans(site: JudgedCrawl) -> Iterator[Finding]:
    for url_id in queries.seeds(site.db):
        if site.verdicts.is_listed(url_id) and not site.ranking.inbound[url_id] and url_id != site.verdicts.home:
            yield Finding(url_id, "No link leads here")


@finding("duplicates", "Duplicate content", "These listed pages have the same main text. Name one as canonical.")
def duplicate_content(site: JudgedCrawl) -> Iterator[Finding]:
    for ids in queries.same_content(site.db):
        listed = sorted(filter(site.verdicts.is_listed, ids))
        if len(listed) > 1:
            first, *others = listed
            yield Finding(first, f"The same as {plural(len(others), 'other page')}", others[:_SHOWN_DUPLICATES])
