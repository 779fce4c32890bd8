"""hreflang, verified across a job's sites: search engines ignore a pair that does not name each other."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from functools import cached_property, lru_cache
from typing import NamedTuple

from crawler.config.options import Options
from crawler.junk.learned_ids import volatile_ids
from crawler.listing import rules
from crawler.listing.rule import OutcomeRule, PageRule, SiteRule
from crawler.listing.verdicts import Verdicts
from crawler.sitemaps.fields import normalise_language
from crawler.text import plural, tally
from crawler.urls.hosts import bare_host
from crawler.urls.normalise import MAX_LENGTH, MIN_LENGTH, origin_of
from crawler.urls.scope import Scope
from storage import listings, queries
from storage.database import Database
from storage.packing import unpack_alternates
from storage.records import Crawl, Target

_BY_EVIDENCE = (OutcomeRule, PageRule, SiteRule, rules.ForbiddenByRobots, rules.Exclusion)
_SHOWN_HOSTS = 5


class SiteState:
    """One of a job's sites, as the others' alternates see it."""

    def __init__(self, db: Database, crawl: Crawl, options: Options, approved: Verdicts | None = None) -> None:
        """`approved` are the verdicts that it is about to publish."""
        self.db = db
        self.crawl = crawl
        self._options = options
        self._approved = approved
        self.scope = options.scope(crawl.site, volatile_ids(db))

    @cached_property
    def verdicts(self) -> Verdicts:
        return self._approved or Verdicts(self.db, self.crawl, self._options)

    def find(self, url: str, *, trusts_any_answer: bool) -> "_Member | None":
        """Where the URL leads on this site, if the state can tell what is there."""
        url_id = self._id_of(url)
        if url_id is None:
            return None
        end = self.verdicts.aliases.lands_on(url_id)
        return _Member(self, end) if trusts_any_answer or (self._is_settled(url_id) and self._is_settled(end)) else None

    def covers(self, url: str) -> bool:
        """Whether it knows the URL, and its options do not rule it out."""
        url_id = self._id_of(url)
        return url_id is not None and not isinstance(self.verdicts.rule_against(url_id), rules.Exclusion)

    def _id_of(self, url: str) -> int | None:
        path = self.scope.path_of(url)
        return queries.id_of(self.db, path) if path else None

    def _is_settled(self, url_id: int) -> bool:
        """Whether the verdict can be relied on. One site's bad night must not take its pages out of the others."""
        run = queries.run_of_answer(self.db, url_id)
        rule = self.verdicts.rule_against(url_id)
        is_unpublished = not self._approved and (rule is not None or (run or 0) > self.crawl.published_run)
        if url_id in self.verdicts.unconfirmed or (is_unpublished and listings.is_published(self.db, url_id)):
            return False
        return isinstance(rule, _BY_EVIDENCE) if rule else run is not None


class _Member(NamedTuple):
    site: SiteState
    id: int

    @property
    def is_excluded(self) -> bool:
        return isinstance(self.site.verdicts.rule_besides_include(self.id), rules.Exclusion)

    def url_under(self, root: str) -> str:
        return root + queries.url_by_id(self.site.db, self.id).published_path


_End = _Member | str  # a page on one of the job's sites, or a URL if no state can tell what is there


class Dropped(NamedTuple):
    tag: str
    target: Target
    why: str


class LanguageGroup(NamedTuple):
    urls: dict[str, str]  # by tag
    dropped: list[Dropped]  # what the page declared in vain
    unchecked: set[str]  # those of the URLs that are kept as declared

    @property
    def unchecked_hosts(self) -> list[str]:
        return [origin_of(url).partition("://")[2] for url in self.unchecked]


class Alternates:
    def __init__(self, verdicts: Verdicts, root: str, sites: Sequence[SiteState] = ()) -> None:
        """`sites` are the job's, and may include this one."""
        self._site = SiteState(verdicts.db, verdicts.crawl, verdicts.options, verdicts)
        others = [site for site in sites if site.db is not verdicts.db]
        self._sites_by_host: dict[str, list[SiteState]] = defaultdict(list)
        for site in (self._site, *others) if others else ():
            for host in set(_hosts_of(site.scope)):
                self._sites_by_host[host].append(site)
        self._root = root
        self._declared_by = lru_cache(maxsize=2000)(self._load_declared)
        self._end_of = lru_cache(maxsize=20_000)(self._find_end)
        self._url_of = lru_cache(maxsize=20_000)(self._load_url)

    def verify(self, url_id: int, packed: str | None) -> LanguageGroup:
        """The alternates that count for a listed page, and those that are dropped."""
        page = _Member(self._site, url_id)
        declared, dropped = self._valid(self._site, packed)
        group: dict[str, _End] = {}
        for tag, end in declared.items():
            if why := self._why_dropped(page, end):
                dropped.append(Dropped(tag, self._target_of(end), why))
            else:
                group[tag] = end
        ends = set(group.values())
        if ends <= {page}:
            return LanguageGroup({}, dropped, set())
        if page not in ends:  # it takes the tags that the others give it
            own_tags = [tag for end in group.values() for tag in self._tags_for(page, given_by=end)]
            group = dict.fromkeys(own_tags, page) | group
        unchecked = {end for end in ends if isinstance(end, str)}
        return LanguageGroup({tag: self._url_of(group[tag]) for tag in sorted(group)}, dropped, unchecked)

    def language_of(self, url_id: int, packed: str | None, html_language: str | None) -> str | None:
        """The hreflang that a page gives itself, whether or not its alternates name it back; or else that of <html>."""
        if packed is None:
            return html_language
        declared, _ = self._valid(self._site, packed)
        tags = sorted(tag for tag, end in declared.items() if end == _Member(self._site, url_id) and tag != "x-default")
        agreeing = [tag for tag in tags if tag.lower() == html_language]
        return next(iter(agreeing or tags), html_language)

    def _why_dropped(self, page: _Member, end: _End) -> str | None:
        if isinstance(end, str) or end == page:
            return None
        if rule := end.site.verdicts.rule_besides_include(end.id):
            return f"it is not indexable ({rule.label})"
        if not self._tags_for(page, given_by=end):
            return "it does not name this page back"
        return None

    def _tags_for(self, page: _Member, *, given_by: _End) -> list[str]:
        if isinstance(given_by, str):
            return []
        return [tag for tag, end in self._declared_by(given_by).items() if end == page]

    def _valid(self, site: SiteState, packed: str | None) -> tuple[dict[str, _End], list[Dropped]]:
        """The valid tags that a page gives to one URL each, followed through redirects; and the rest."""
        ends_by_tag: dict[str, list[_End]] = defaultdict(list)
        dropped = []
        for written, target in unpack_alternates(packed):
            tag = normalise_language(written)
            end = self._end_of(site, target)
            if not tag:
                dropped.append(Dropped(written, target, "the tag is not valid"))
            elif isinstance(end, str) and not MIN_LENGTH <= len(end) <= MAX_LENGTH:
                dropped.append(Dropped(written, target, "the URL's length is outside the protocol's limits"))
            elif end not in ends_by_tag[tag]:
                ends_by_tag[tag].append(end)
        valid = {}
        for tag, ends in ends_by_tag.items():
            if len(ends) == 1:
                valid[tag] = ends[0]
            else:
                dropped += [Dropped(tag, self._target_of(end), "the tag is given to more than one URL") for end in ends]
        return valid, dropped

    def _find_end(self, site: SiteState, target: Target) -> _End:
        """Where an alternate leads. If several sites share a host, it is on the one that does not exclude it."""
        found = []
        if isinstance(target, int):
            page = _Member(site, site.verdicts.aliases.lands_on(target))
            if not self._sites_by_host or not page.is_excluded:
                return page
            found.append(page)
            target = page.url_under(site.verdicts.root)
        for other in self._sites_by_host.get(bare_host(origin_of(target)), ()):
            if other is not site and (there := other.find(target, trusts_any_answer=other is self._site)):
                found.append(there)
        if len(found) > 1:
            found.sort(key=lambda page: page.is_excluded)
        return found[0] if found else target

    def _load_declared(self, page: _Member) -> dict[str, _End]:
        valid, _ = self._valid(page.site, queries.alternates_of(page.site.db, page.id))
        return valid

    def _target_of(self, end: _End) -> Target:
        return end.id if isinstance(end, _Member) and end.site is self._site else self._url_of(end)

    def _load_url(self, end: _End) -> str:
        if isinstance(end, str):
            return end
        return end.url_under(self._root if end.site is self._site else end.site.verdicts.root)


def paths_named_by(sites: Sequence[SiteState], scope: Scope) -> Iterator[str]:
    """The paths in a scope that the pages of other sites name as their alternates."""
    for site in sites:
        urls = queries.alternates_on(site.db, _hosts_of(scope), site.crawl)
        yield from filter(None, map(scope.path_of, urls))


def _hosts_of(scope: Scope) -> tuple[str, str]:
    return bare_host(scope.site), bare_host(origin_of(scope.published_root + "/"))


def count_unchecked(by_host: Counter[str]) -> str:
    hosts = tally({f"on {host}": count for host, count in by_host.most_common(_SHOWN_HOSTS)})
    return f"{plural(by_host.total(), 'alternate')} could not be checked ({hosts})."


def describe_unchecked(by_host: Counter[str]) -> str:
    advice = "That takes a [[site]] table for the host, and a good run there that reaches them."
    return f"{count_unchecked(by_host)} {advice}"
