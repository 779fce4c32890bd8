"""Carries out a run's plan: finds the site, reads the sources, and walks the site until the crawl is finished."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from crawler.checks.order import Lane
from crawler.config.options import Options
from crawler.crawling.audit_entries import read_sitemaps
from crawler.crawling.plan import Mode, RunPlan, UrlFilter, has_nothing_to_lose, holds_another_site
from crawler.crawling.scheduler import Limits, RulesChanged, Scheduler
from crawler.crawling.seeds import SeedReader
from crawler.crawling.start import Start, StartFinder
from crawler.crawling.walls import is_moved_by_a_wall
from crawler.dates import format_time, is_in_the_future
from crawler.errors import CrawlFailed, CrawlPaused, UsageError
from crawler.events import Finds, Observer
from crawler.fetch.confirmation import Confirmer, reading_rules
from crawler.fetch.dispatcher import Dispatcher, open_dispatcher
from crawler.fetch.fetcher import Fetcher, Retrier
from crawler.fetch.files import fetch_robots
from crawler.fetch.reuse import find_option_set, is_usable
from crawler.junk import sampler
from crawler.junk.learned_ids import adopt_id, forget_ids_that_matter, volatile_ids
from crawler.lastmod.comparison import Context
from crawler.listing.verdicts import Verdicts
from crawler.net.budget import Budget
from crawler.net.pace import Stopped
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import folder_of, split
from crawler.urls.robots import GOOGLEBOT, Robots, rules_for
from crawler.urls.scope import Scope, folder_probably_meant, start_url
from storage import changes, queries, runs
from storage.marks import LearnedId
from storage.records import Crawl, Outcome, Page
from storage.state import NoSeedLeft, State

ROBOTS_SECONDS = 86_400

AlternatePaths = Callable[[Scope], Iterable[str]]  # that other sites name in a scope


def carry_out(
    state: State, plan: RunPlan, named: AlternatePaths, budget: Budget, finds: Finds, observer: Observer
) -> None:
    """Finishes the crawl. Nothing that is stored changes until the site has answered.

    What the job's other sites name here as alternates is fetched too, so that it can be verified.
    """
    if plan.mode is Mode.START and (state.stored is None or has_nothing_to_lose(state.stored)):
        state.start_over(plan.wanted)
    if not plan.has_more_to_fetch and not _has_work(state, plan):
        state.change_options(plan.wanted.options)
        return
    urls = plan.wanted.start_urls
    try:
        with open_dispatcher(
            plan.options, urls, budget.traffic, observer, requires_cluster=plan.requires_cluster
        ) as dispatcher:
            _Run(state, plan, named, dispatcher, budget, finds, observer).finish()
    except Stopped:
        raise CrawlPaused(_why_stopped(plan, budget)) from None
    except (CrawlFailed, UsageError):
        if not state.crawl.start_paths:
            state.start_over(None)  # a mistyped URL must not block the corrected command
        raise


def lacks_alternates(state: State, options: Options, named: AlternatePaths) -> bool:
    return any(queries.unreached(state.db, _alternates_to_fetch(state, options, named), state.crawl.walk))


def _alternates_to_fetch(state: State, options: Options, named: AlternatePaths) -> Iterable[str]:
    if options.depth or options.max_pages or options.entries_only:  # which leave pages unreached on purpose
        return ()
    return named(options.scope(state.crawl.site, volatile_ids(state.db)))


def _why_stopped(plan: RunPlan, budget: Budget) -> str:
    if budget.is_spent:
        return "The budget was spent before robots.txt, the start pages and the sources had been read. Raise --budget."
    if plan.before.published_at and not plan.options.budget:
        return "The time limit has come. With --budget in its place, every run would publish."
    return "The time limit has come."


def _has_work(state: State, plan: RunPlan) -> bool:
    crawl = plan.wanted
    if plan.needs_new_walk or plan.reads_seeds or not crawl.finished or (crawl.is_partial and plan.options.budget):
        return True
    if queries.count_failing(state.db, crawl.walk) or queries.count_always_failing(state.db, crawl.walk):
        return True
    wants_more_pages = (crawl.listed or 0) < (plan.options.max_pages or math.inf)
    return wants_more_pages and queries.has_queue(state.db, crawl.walk)


class _Run:
    def __init__(
        self,
        state: State,
        plan: RunPlan,
        named: AlternatePaths,
        dispatcher: Dispatcher,
        budget: Budget,
        finds: Finds,
        observer: Observer,
    ) -> None:
        self._named = named
        self._may_become_whole = plan.is_partial
        self._budget = budget
        self._finds = finds
        self._state = state
        self._db = state.db
        self._plan = plan
        self._options = plan.options
        self._dispatcher = dispatcher
        self._sender = dispatcher.sender
        self._observer = observer

    def finish(self) -> None:
        start = self._find_start() if self._plan.resolves_start else self._stored_start()
        if self._plan.mode is not Mode.START:
            start = start.without_ids(self._scope(start.site))
        self._begin(start)
        self._observer.note(f"{self._plan.activity} {start.site}{start.paths[0]}")
        if self._options.no_parent:
            self._warn_of_wide_root(start)
        if self._plan.mode is Mode.REFRESH:
            forget_ids_that_matter(self._state, self._fetcher(self._state.crawl, start.robots).ask)
        has_walked = self._walk(start)
        if self._options.budget and self._state.crawl.is_partial and not self._options.recheck_after:
            self._warn_of_a_small_budget()
        self._state.finish_crawl(format_time(time.time()), with_its_walk=has_walked)

    def _find_start(self) -> Start:
        before = self._plan.before
        urls = self._plan.wanted.start_urls
        if self._plan.mode is Mode.START:
            return StartFinder(self._options, self._dispatcher, lambda url: None).find(urls, is_audit=before.is_audit)
        if before.site.startswith("https:"):  # one dropped connection must not take it, and its credentials, to http
            urls = [start_url(url) for url in urls]
        start = StartFinder(self._options, self._dispatcher, self._stored_page).find(urls, is_audit=before.is_audit)
        if not are_twins(start.site, before.site):
            raise holds_another_site(before, self._options)
        if self._is_moved_by_a_wall(start):
            return replace(start, paths=before.start_paths, root_folders=before.root_folders, visits={})
        return start

    def _is_moved_by_a_wall(self, start: Start) -> bool:
        """A wall's login page must not become a start page."""
        before = self._plan.before
        if start.site != before.site or self._plan.wanted.start_urls != before.start_urls:
            return False
        if start.without_ids(self._scope(start.site)).paths == before.start_paths:
            return False
        return is_moved_by_a_wall(self._state, start, self._fetcher(before, start.robots))

    def _stored_page(self, url: str) -> Page | None:
        site, path = split(url)
        page = queries.page_by_path(self._db, path) if site == self._plan.before.site else None
        if page is None or page.answer.outcome is not Outcome.PAGE:
            return None
        if not page.links.followed:  # it may be a maintenance page, and the whole site depends on it
            return None
        option_set = find_option_set(self._state, self._plan.wanted.options)
        return page if is_usable(page, option_set, self._options.max_page_bytes) else None

    def _stored_start(self) -> Start:
        crawl = self._plan.before
        return Start(crawl.site, self._robots_or_pause(), crawl.start_paths, crawl.root_folders)

    def _robots_or_pause(self) -> Robots:
        try:
            return fetch_robots(self._state.crawl.site, self._options, self._sender, self._state.crawl.robots)
        except CrawlFailed as error:
            raise CrawlPaused(str(error)) from None

    def _begin(self, start: Start) -> None:
        """Downloads the sources and an audit's sitemaps, and only then changes the state."""
        plan = self._plan
        discards = plan.mode is Mode.START
        scope = self._options.scope(start.site) if discards else self._scope(start.site)
        reader = SeedReader(scope, self._sender, self._observer)
        seeds = (
            reader.read(() if self._options.entries_only else self._options.from_sitemap) if plan.reads_seeds else None
        )
        sitemaps = (
            read_sitemaps(start, self._options, scope, self._sender, self._observer) if plan.reads_entries else None
        )
        crawl = replace(plan.wanted, site=start.site, start_paths=start.paths, root_folders=start.root_folders)
        crawl = replace(crawl, needs_new_walk=plan.needs_new_walk or crawl != plan.wanted, is_partial=plan.is_partial)
        if plan.mode is not Mode.CONTINUE:
            crawl = replace(crawl, first_run=crawl.run + 1, finished=False, started_at=format_time(time.time()))
        clock_was_wrong = is_in_the_future(max(crawl.walk, runs.latest_time(self._db)), time.time())
        try:
            self._state.begin_run(crawl, seeds, sitemaps, discards=discards, repairs_clock=clock_was_wrong)
        except NoSeedLeft:
            raise reader.why_no_seed() from None
        reader.warn_of_gaps()

    def _warn_of_a_small_budget(self) -> None:
        if self._finds.checked.keys().isdisjoint([Lane.STALEST.label, Lane.BACKLOG.label]):
            self._observer.warn("The budget is too small to take the known pages in turn. Raise --budget.")

    def _warn_of_wide_root(self, start: Start) -> None:
        for path in start.paths:
            if meant := folder_probably_meant(path, start.root_folders):
                above = "the whole site" if folder_of(path) == "/" else f"all of {folder_of(path)}"
                self._observer.warn(
                    f"{path} has no final slash, so --no-parent takes it for a page and allows {above}. "
                    f"To stay below it, start from {start.site}{meant}"
                )

    def _walk(self, start: Start) -> bool:
        """Until nothing is left to fetch, --max-pages are listed or the budget is spent.

        Returns whether the walk has reached its end.
        """
        limits = Limits(
            self._options.max_pages or math.inf,
            time.monotonic() + ROBOTS_SECONDS,
            self._budget,
            self._plan.skips_after(time.time()),
        )
        while True:
            scheduler = self._scheduler(start, limits)
            try:
                scheduler.fetch(start.visits)
                if self._changes_course(scheduler):
                    continue
                scheduler.conclude()
            except RulesChanged as change:
                if change.learned_id:
                    start = self._adopt_id(start, change.learned_id)
                else:
                    start = replace(start, robots=self._robots_or_pause())
                    limits = replace(limits, robots_expire_at=time.monotonic() + ROBOTS_SECONDS)
                continue
            if self._sender.pace.stopped.is_set() and not self._budget.is_spent:
                noun = self._state.crawl.noun
                self._observer.note(f"The time limit has come. Only retries were left, so the {noun} is finished.")
                return scheduler.has_walked
            if not self._state.crawl.needs_new_walk:
                shortfall = self._shortfall() if scheduler.has_enough and not self._state.crawl.is_partial else 0
                if shortfall <= 0:
                    return scheduler.has_walked
                limits = replace(limits, max_listable=scheduler.listable + shortfall)

    def _changes_course(self, scheduler: Scheduler) -> bool:
        """When the fetching has ended. Returns whether that has left the walk with more to do."""
        if scheduler.queue_unreached(_alternates_to_fetch(self._state, self._options, self._named)):
            return True
        is_partial = self._state.crawl.is_partial
        if is_partial and self._may_become_whole and scheduler.has_checked_all:
            self._may_become_whole = False
            self._state.become_whole()
            return True
        if not is_partial and scheduler.is_cut_short:
            self._state.become_partial()
            return True
        return False

    def _adopt_id(self, start: Start, learned: LearnedId) -> Start:
        with self._state.transaction():
            adopt_id(self._db, learned, self._scope(start.site))
            start = start.without_ids(self._scope(start.site))
            self._state.require_new_walk(start.paths)
        return start

    def _shortfall(self) -> int:
        """Some pages that looked listable turn out to be duplicates."""
        return (self._options.max_pages or 0) - Verdicts(
            self._db, self._state.crawl.as_finished(), self._options
        ).listed

    def _scheduler(self, start: Start, limits: Limits) -> Scheduler:
        rules = start.robots.rules
        for_google = rules_for(start.robots.file, GOOGLEBOT)
        with self._state.transaction():
            is_new_walk = self._state.enter_walk(rules, None if for_google == rules else for_google)
            if is_new_walk:
                sampler.begin_walk(self._db)
            crawl = self._state.crawl
            fetcher = self._fetcher(crawl, start.robots)
            context = Context(reading_rules(self._options), crawl.first_run, changes.site_stamps(self._db))
            confirmer = Confirmer(context, is_sparing=crawl.is_partial and self._options.budget is not None)
            retrier = Retrier(fetcher, confirmer, self._working_start_path(start))
            url_filter = UrlFilter(crawl, self._options, start.robots)
            scheduler = Scheduler(self._state, url_filter, fetcher, retrier, limits, self._finds, self._observer)
            if is_new_walk or crawl.is_partial:
                scheduler.begin_walk(is_new=is_new_walk)
        return scheduler

    def _scope(self, site: str) -> Scope:
        return self._options.scope(site, volatile_ids(self._db))

    def _fetcher(self, crawl: Crawl, robots: Robots) -> Fetcher:
        may_fetch = UrlFilter(crawl, self._options, robots).allows
        return Fetcher(self._dispatcher, self._options, self._scope(crawl.site), may_fetch)

    def _working_start_path(self, start: Start) -> str:
        """The start page, or what it redirects to."""
        for path in start.paths:
            if path in start.visits:
                works = start.visits[path].outcome in (Outcome.PAGE, Outcome.NOT_MODIFIED)
            else:
                page = queries.page_by_path(self._db, path)
                works = page is not None and page.answer.outcome is Outcome.PAGE
            if works:
                return path
        return "/robots.txt" if self._plan.wanted.is_audit else start.paths[0]  # an audit needs no start page
