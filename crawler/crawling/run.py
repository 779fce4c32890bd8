"""Carries out a run's plan: finds the site, then makes as many passes as it takes to finish the crawl."""

import math
import time
from dataclasses import replace

from crawler.crawling.asker import Asker
from crawler.crawling.audit_entries import read_entries
from crawler.crawling.audit_start import named_sitemaps, resolve_audit_start
from crawler.crawling.confirmation import Confirmer, reading_rules
from crawler.crawling.fetcher import Fetcher
from crawler.crawling.plan import Mode, RunPlan, holds_another_site
from crawler.crawling.pool import FetchPool
from crawler.crawling.retries import Retrier
from crawler.crawling.reuse import find_option_set, is_usable
from crawler.crawling.robots import fetch_robots
from crawler.crawling.scheduler import PassLimits, PassResult, Scheduler, Stop
from crawler.crawling.seeds import read_seeds
from crawler.crawling.session import Session, open_session
from crawler.crawling.start import ResolvedStart, resolve_start
from crawler.crawling.url_filter import UrlFilter
from crawler.crawling.walls import is_moved_by_a_wall
from crawler.dates import format_time, is_in_the_future
from crawler.errors import CrawlFailed, CrawlPaused, UsageError
from crawler.events import Observer
from crawler.junk import tracker
from crawler.junk.learned_ids import adopt_id, forget_ids_that_matter, volatile_ids
from crawler.lastmod.comparison import Context
from crawler.listing.verdicts import Verdicts
from crawler.net.traffic import Traffic
from crawler.urls.hosts import are_twins
from crawler.urls.normalise import folder_of, split
from crawler.urls.robots import GOOGLEBOT, Robots, rules_for
from crawler.urls.scope import Scope, folder_probably_meant, start_url
from storage import changes, queries
from storage.crawls import erase, forget, load_crawl, move_walks_back, save_crawl
from storage.database import Database, transaction
from storage.marks import LearnedId
from storage.records import Crawl, Outcome, Page

ROBOTS_SECONDS = 86_400
FORGET_SECONDS = 30 * 86_400


def has_work(db: Database, plan: RunPlan) -> bool:
    crawl = plan.wanted
    if plan.needs_new_walk or not crawl.finished:
        return True
    if queries.count_failing(db, crawl.walk) or queries.count_always_failing(db, crawl.walk):
        return True
    wants_more_pages = (crawl.listed or 0) < (plan.options.max_pages or math.inf)
    return wants_more_pages and queries.has_queue(db, crawl.walk)


def carry_out(db: Database, plan: RunPlan, traffic: Traffic, observer: Observer) -> Crawl:
    """Returns the finished crawl. Nothing that is stored changes until the site has answered."""
    try:
        with open_session(
            plan.options, plan.wanted.start_urls, traffic, observer, requires_cluster=plan.requires_cluster
        ) as session:
            return _Run(db, plan, session, observer).finish()
    except (CrawlFailed, UsageError):
        saved = load_crawl(db)
        if saved and not saved.start_paths:
            erase(db)  # a mistyped URL must not block the corrected command
        raise


class _Run:
    def __init__(self, db: Database, plan: RunPlan, session: Session, observer: Observer) -> None:
        self._db = db
        self._plan = plan
        self._options = plan.options
        self._session = session
        self._observer = observer

    def finish(self) -> Crawl:
        start = self._resolve_start() if self._plan.resolves_start else self._stored_start()
        if self._plan.mode is not Mode.START:
            start = start.without_ids(self._scope(start.site))
        crawl = self._save_start(start)
        self._observer.note(f"{self._plan.activity} {crawl.site}{crawl.start_paths[0]}")
        if self._options.no_parent:
            self._warn_of_wide_root(crawl)
        if self._plan.mode is Mode.REFRESH:
            forget_ids_that_matter(self._db, crawl.site, self._asker(crawl, start.robots).ask)
        crawl = replace(self._make_passes(crawl, start), ended_at=format_time(time.time()))
        with transaction(self._db):
            save_crawl(self._db, crawl)
            forget(self._db, min(crawl.walk, int(time.time()) - FORGET_SECONDS))
        return crawl

    def _warn_of_wide_root(self, crawl: Crawl) -> None:
        for path in crawl.start_paths:
            if meant := folder_probably_meant(path, crawl.root_folders):
                above = "the whole site" if folder_of(path) == "/" else f"all of {folder_of(path)}"
                self._observer.warn(
                    f"{path} has no final slash, so --no-parent takes it for a page and allows {above}. "
                    f"To stay below it, start from {crawl.site}{meant}"
                )

    def _scope(self, site: str) -> Scope:
        return self._options.scope(site, volatile_ids(self._db))

    def _resolve_start(self) -> ResolvedStart:
        before = self._plan.before
        start_urls = self._plan.wanted.start_urls
        resolve = resolve_audit_start if before.is_audit else resolve_start
        if self._plan.mode is Mode.START:
            return resolve(start_urls, self._options, self._session, lambda url: None)
        if before.site.startswith("https:"):  # one dropped connection must not take it, and its credentials, to http
            start_urls = [start_url(url) for url in start_urls]
        start = resolve(start_urls, self._options, self._session, self._stored_page)
        if not are_twins(start.site, before.site):
            raise holds_another_site(before, self._options)
        if self._is_moved_by_a_wall(start):
            return ResolvedStart(before.site, start.robots, before.start_paths, before.root_folders, {}, start.sitemaps)
        return start

    def _is_moved_by_a_wall(self, start: ResolvedStart) -> bool:
        """Its login page must not become a start page."""
        before = self._plan.before
        if start.site != before.site or self._plan.wanted.start_urls != before.start_urls:
            return False
        if start.without_ids(self._scope(start.site)).paths == before.start_paths:
            return False
        asker = self._asker(before, start.robots)
        return is_moved_by_a_wall(self._db, before, start, asker, self._session.sender.send_with_retries)

    def _stored_page(self, url: str) -> Page | None:
        site, path = split(url)
        page = queries.page_by_path(self._db, path) if site == self._plan.before.site else None
        if page is None or page.answer.outcome is not Outcome.PAGE:
            return None
        if not page.links.followed:  # it may be a maintenance page, and the whole site depends on it
            return None
        option_set = find_option_set(self._db, self._plan.wanted.options)
        return page if is_usable(page, option_set, self._options.max_page_bytes) else None

    def _stored_start(self) -> ResolvedStart:
        crawl = self._plan.before
        return ResolvedStart(crawl.site, self._robots_or_pause(crawl), crawl.start_paths, crawl.root_folders)

    def _robots_or_pause(self, crawl: Crawl) -> Robots:
        try:
            return fetch_robots(crawl.site, self._options, self._session.sender, crawl.robots)
        except CrawlFailed as error:
            raise CrawlPaused(str(error)) from None

    def _save_start(self, start: ResolvedStart) -> Crawl:
        plan = self._plan
        crawl = replace(plan.wanted, site=start.site, start_paths=start.paths, root_folders=start.root_folders)
        start_moved = crawl != plan.wanted
        crawl = replace(crawl, run=crawl.run + 1, needs_new_walk=plan.needs_new_walk or start_moved)
        if plan.mode is not Mode.CONTINUE:
            crawl = replace(crawl, first_run=crawl.run, finished=False, started_at=format_time(time.time()))
        with transaction(self._db):
            if plan.mode is Mode.START:
                erase(self._db)
            if is_in_the_future(crawl.walk, time.time()):  # or no URL would be forgotten until then
                crawl = move_walks_back(self._db, crawl, crawl.walk - int(time.time()))
            save_crawl(self._db, crawl)
            return self._read_sitemaps(crawl, start)

    def _read_sitemaps(self, crawl: Crawl, start: ResolvedStart) -> Crawl:
        scope = self._scope(start.site)
        sender = self._session.sender
        if self._plan.reads_seeds:
            sources = () if self._options.entries_only else self._options.from_sitemap
            read_seeds(self._db, sources, scope, sender, self._observer)
        if self._plan.reads_entries:
            has_every_file = read_entries(self._db, named_sitemaps(start, self._options, sender), scope, sender)
            crawl = replace(crawl, has_unread_sitemap=not has_every_file)
            save_crawl(self._db, crawl)
        return crawl

    def _make_passes(self, crawl: Crawl, start: ResolvedStart) -> Crawl:
        """Until nothing is left to fetch, or --max-pages are listed."""
        robots = start.robots
        limits = PassLimits(self._options.max_pages or math.inf, time.monotonic() + ROBOTS_SECONDS)
        while True:
            crawl, result = self._make_pass(crawl, robots, start, limits)
            finished = replace(crawl, finished=True, last_finished_walk=crawl.walk)
            if result.learned_id:
                crawl, start = self._adopt_id(crawl, start, result.learned_id)
            elif result.stop is Stop.ROBOTS_EXPIRED:
                robots = self._robots_or_pause(crawl)
                limits = replace(limits, robots_expire_at=time.monotonic() + ROBOTS_SECONDS)
            elif result.stop is Stop.NO_TIME_FOR_RETRIES:
                self._observer.note("The time limit has come. Only retries were left, so the crawl is finished.")
                return finished
            elif not result.needs_new_walk:
                shortfall = self._shortfall(finished) if result.stop is Stop.ENOUGH_PAGES else 0
                if shortfall <= 0:
                    return finished
                limits = replace(limits, max_listable=result.listable + shortfall)

    def _adopt_id(self, crawl: Crawl, start: ResolvedStart, learned: LearnedId) -> tuple[Crawl, ResolvedStart]:
        with transaction(self._db):
            adopt_id(self._db, learned, self._scope(crawl.site))
            start = start.without_ids(self._scope(crawl.site))
            crawl = replace(crawl, start_paths=start.paths, needs_new_walk=True)
            save_crawl(self._db, crawl)
        return crawl, start

    def _shortfall(self, crawl: Crawl) -> int:
        """Some pages that looked listable turn out to be duplicates."""
        return (self._options.max_pages or 0) - Verdicts(self._db, crawl, self._options).listed

    def _make_pass(
        self, crawl: Crawl, robots: Robots, start: ResolvedStart, limits: PassLimits
    ) -> tuple[Crawl, PassResult]:
        begins_walk = crawl.needs_new_walk or robots.rules != crawl.robots
        for_google = rules_for(robots.file, GOOGLEBOT)
        crawl = replace(crawl, robots=robots.rules, google_robots=None if for_google == robots.rules else for_google)
        crawl = replace(crawl.without_counts(), finished=False)
        with transaction(self._db):
            if begins_walk:
                crawl = replace(crawl, walk=max(int(time.time()), crawl.walk + 1), needs_new_walk=False)
                tracker.begin_walk(self._db)
            save_crawl(self._db, crawl)
            scheduler = self._scheduler(crawl, robots, start)
            if begins_walk:
                scheduler.begin_walk()
        result = scheduler.run(start.fetched, limits)
        return replace(crawl, needs_new_walk=result.needs_new_walk), result

    def _scheduler(self, crawl: Crawl, robots: Robots, start: ResolvedStart) -> Scheduler:
        asker = self._asker(crawl, robots)
        confirmer = Confirmer(Context(reading_rules(self._options), crawl.first_run, changes.site_stamps(self._db)))
        retrier = Retrier(asker.fetcher, confirmer, self._session.sender, self._working_start_path(start))
        pool = FetchPool(retrier.try_once, self._options.workers, self._session.count_parsing)
        return Scheduler(self._db, crawl, self._options, asker, retrier, pool, self._observer)

    def _asker(self, crawl: Crawl, robots: Robots) -> Asker:
        scope = self._scope(crawl.site)
        url_filter = UrlFilter(crawl, self._options, robots)
        fetcher = Fetcher(self._session, self._options, scope, url_filter.allows)
        return Asker(fetcher, self._session.sender, scope, url_filter)

    def _working_start_path(self, start: ResolvedStart) -> str:
        """The start page, or what it redirects to."""
        for path in start.paths:
            if path in start.fetched:
                works = start.fetched[path].outcome in (Outcome.PAGE, Outcome.NOT_MODIFIED)
            else:
                page = queries.page_by_path(self._db, path)
                works = page is not None and page.answer.outcome is Outcome.PAGE
            if works:
                return path
        return "/robots.txt" if self._plan.wanted.is_audit else start.paths[0]  # an audit needs no start page
