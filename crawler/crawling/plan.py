"""What a run will do, decided from the stored crawl and the job before any request, and what it works with."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from enum import Enum

from crawler.config.options import Effect, Options
from crawler.config.stored import describe_changes, effect_of_change, to_stored
from crawler.errors import CrawlFailed
from crawler.events import Finds, Observer
from crawler.fetch.dispatcher import Dispatcher
from crawler.fetch.fetcher import Fetcher
from crawler.junk import limits
from crawler.junk.learned_ids import volatile_ids
from crawler.net.budget import Budget
from crawler.urls import shapes
from crawler.urls.hosts import may_lead_to
from crawler.urls.normalise import MAX_LENGTH, origin_of
from crawler.urls.robots import Robots
from crawler.urls.scope import Scope, start_url
from storage.records import Crawl, UrlState
from storage.state import State


class Mode(Enum):
    START = "Crawling"
    REFRESH = "Refreshing"
    CONTINUE = "Continuing"


@dataclass(frozen=True)
class RunPlan:
    mode: Mode
    options: Options
    before: Crawl  # what the run builds on; to START is to build on a new record
    wanted: Crawl  # the same, with this run's start URLs and options
    requires_cluster: bool = True  # or else it goes on without one that is gone
    is_given_sources: bool = False  # which are then read, even if they are the stored ones
    has_more_to_fetch: bool = False  # even if the crawl is finished

    @property
    def reads_entries(self) -> bool:
        """An audit reads its sitemaps again if an option changes how URLs are read, or if one could not be read."""
        has_other_entries = self._has_new_start or self._changes("sitemap_file") or self._effect is Effect.REFETCH
        return self.wanted.is_audit and (has_other_entries or (self.before.finished and self.before.has_unread_sitemap))

    @property
    def reads_seeds(self) -> bool:
        has_other_seeds = self.is_given_sources or self._changes("from_sitemap") or self._changes("entries_only")
        return self.mode is not Mode.CONTINUE or has_other_seeds

    @property
    def resolves_start(self) -> bool:
        """Whether the start URLs have to be followed to the site. Otherwise the stored result is used."""
        return self._has_new_start or self.reads_entries or (self.options.no_parent and self._changes("no_parent"))

    @property
    def is_partial(self) -> bool:
        """Whether the run picks the known pages that it checks. A first crawl has none to pick from."""
        if self.mode is Mode.CONTINUE:
            return self.before.is_partial or (self.options.budget is not None and self.before.first_run > 1)
        return self.mode is Mode.REFRESH and bool(self.options.budget or self._recheck_after)

    @property
    def needs_new_walk(self) -> bool:
        has_other_roots = self.reads_entries or (self.reads_seeds and not self.is_partial)
        return self.before.needs_new_walk or has_other_roots or self._effect >= Effect.REWALK

    @property
    def _has_new_start(self) -> bool:
        return self.mode is not Mode.CONTINUE or self.before.start_urls != self.wanted.start_urls

    @property
    def _effect(self) -> Effect:
        return effect_of_change(self.before.options, self.wanted.options)

    @property
    def _recheck_after(self) -> float | None:
        """Until the guard has let a sitemap through, any stored answer may be a bad night's."""
        return self.options.recheck_after if self.before.published_at or self.before.is_audit else None

    def _changes(self, option: str) -> bool:
        """An older state file may lack the option, which then was off."""
        return (self.before.options.get(option) or None) != (self.wanted.options[option] or None)

    def skips_after(self, now: float) -> float | None:
        """The time after which a page must have been checked to be skipped. A finished crawl skips all."""
        if self.mode is Mode.CONTINUE and self.before.finished and not self.options.budget:
            return 0
        return now - self._recheck_after if self._recheck_after else None

    def describe_changes(self) -> str | None:
        changes = describe_changes(self.before.options, self.wanted.options)
        if self.before.start_urls != self.wanted.start_urls:
            changes.append(f"the start is {' '.join(self.wanted.start_urls)} (was {' '.join(self.before.start_urls)})")
        if not changes:
            return None
        consequence = " So every page is fetched anew." if self._effect is Effect.REFETCH else ""
        return f"Changed since the last run: {'; '.join(changes)}.{consequence}"


def plan_crawl(stored: Crawl | None, start_urls: list[str], options: Options, *, is_audit: bool = False) -> RunPlan:
    new = Crawl(origin_of(start_url(start_urls[0])), start_urls, to_stored(options), is_audit=is_audit)
    if stored is None or options.fresh or has_nothing_to_lose(stored):
        return RunPlan(Mode.START, options, new, new)
    if not may_lead_to(new.site, stored.site):
        raise holds_another_site(stored, options)
    mode = Mode.REFRESH if stored.finished or options.budget else Mode.CONTINUE
    return RunPlan(mode, options, stored, replace(stored, start_urls=start_urls, options=new.options))


def plan_resume(stored: Crawl, options: Options, given: Collection[str]) -> RunPlan:
    """`given` names the options of the command line."""
    mode = Mode.CONTINUE if stored.start_paths else Mode.START
    wanted = replace(stored, options=to_stored(options))
    return RunPlan(
        mode, options, stored, wanted, requires_cluster="cluster" in given, is_given_sources="from_sitemap" in given
    )


def has_nothing_to_lose(crawl: Crawl) -> bool:
    found_nothing = crawl.finished and crawl.listed == 0 and not crawl.published_at
    return found_nothing or not crawl.start_paths


def holds_another_site(stored: Crawl, options: Options) -> CrawlFailed:
    job = "an audit" if stored.is_audit else "a crawl"
    return CrawlFailed(
        f"{options.state_path} holds {job} of {stored.site}. Name another file with --db, or discard it with --fresh."
    )


@dataclass
class Run:
    """What all stages of a run work with."""

    state: State
    plan: RunPlan
    options: Options
    dispatcher: Dispatcher
    budget: Budget
    finds: Finds
    observer: Observer
    has_stalled: bool = False  # it was stopped while requests hung or failed

    def scope(self, site: str) -> Scope:
        return self.options.scope(site, volatile_ids(self.state.db))

    def fetcher(self, crawl: Crawl, robots: Robots) -> Fetcher:
        may_fetch = UrlFilter(crawl, self.options, robots).allows
        return Fetcher(self.dispatcher, self.options, self.scope(crawl.site), may_fetch)


@dataclass
class UrlFilter:
    crawl: Crawl
    options: Options
    robots: Robots

    def first_state(self, path: str, depth: int) -> UrlState:
        """QUEUED, or the state that keeps the URL from being fetched."""
        is_start_page = depth == 1 and path in self.crawl.start_paths
        if not is_start_page and (exclusion := self._exclusion(path)):
            return exclusion
        if not self.robots.allows(path):
            return UrlState.ROBOTS
        if len(self.crawl.site) + len(path) > MAX_LENGTH:
            return UrlState.LONG_URL
        if shapes.repeated_segments(path):
            return UrlState.REPEATING_PATH
        if depth > (self.options.depth or limits.MAX_LEVELS):
            return UrlState.PAST_DEPTH if self.options.depth else UrlState.ENDLESS_LEVELS
        return UrlState.QUEUED

    def allows(self, path: str) -> bool:
        return self.first_state(path, 1) is UrlState.QUEUED

    def _exclusion(self, path: str) -> UrlState | None:
        if self.options.patterns.is_excluded(self.crawl.site + path):
            return UrlState.EXCLUDED
        if self.options.no_parent and not path.startswith(tuple(self.crawl.root_folders)):
            return UrlState.OUTSIDE_ROOT
        if shapes.is_action(path):
            return UrlState.ACTION
        is_logged_in = self.crawl.options["credentials"].keys() - {"proxy"}
        if is_logged_in and limits.logs_out(self.crawl.site, path, self.options.keep):
            return UrlState.LOGOUT
        return None
