"""Carries out a run's plan: finds the site, reads the sources, and walks the site until the crawl is finished."""

import math
import time
from collections.abc import Callable, Iterable
from dataclasses import replace

from crawler.checks.order import Lane
from crawler.config.options import Options
from crawler.crawling.audit_entries import read_sitemaps
from crawler.crawling.plan import Mode, Run, RunPlan, UrlFilter, has_nothing_to_lose
from crawler.crawling.scheduler import RulesChanged, Scheduler
from crawler.crawling.seeds import SeedReader
from crawler.crawling.start import Start, StartFinder, stored_start
from crawler.dates import format_time, is_in_the_future
from crawler.errors import CrawlFailed, CrawlPaused, UsageError
from crawler.events import Finds, Observer
from crawler.fetch.dispatcher import open_dispatcher
from crawler.junk import sampler
from crawler.junk.learned_ids import adopt_id, forget_ids_that_matter, volatile_ids
from crawler.listing.verdicts import Verdicts
from crawler.net.budget import Budget
from crawler.net.pace import Stopped
from crawler.urls.normalise import folder_of
from crawler.urls.robots import GOOGLEBOT, rules_for
from crawler.urls.scope import Scope, folder_probably_meant
from storage import queries, runs
from storage.frontier import Frontier
from storage.marks import LearnedId
from storage.state import NoSeedLeft, State

AlternatePaths = Callable[[Scope], Iterable[str]]  # that other sites name in a scope


def carry_out(
    state: State, plan: RunPlan, named: AlternatePaths, budget: Budget, finds: Finds, observer: Observer
) -> None:
    """Finishes the crawl. Nothing that is stored changes until the site has answered.

    What the job's other sites name here as alternates is fetched too, so that it can be verified.
    """
    if plan.mode is Mode.START and (state.stored is None or has_nothing_to_lose(state.stored)):
        state.start_over(plan.wanted)
    if not _has_work(state, plan):
        state.change_options(plan.wanted.options)
        return
    try:
        with open_dispatcher(
            plan.options, plan.wanted.start_urls, budget.traffic, observer, requires_cluster=plan.requires_cluster
        ) as dispatcher:
            run = Run(state, plan, plan.options, dispatcher, budget, finds, observer)
            start = StartFinder(run).find() if plan.resolves_start else stored_start(run)
            _begin(run, start)
            _finish(run, has_walked=_walk(run, start, named))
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
        advice = "Check that the site answers, or else raise" if plan.options.max_seconds else "Raise"
        return f"The budget was spent before robots.txt, the start pages and the sources were read. {advice} --budget."
    if plan.before.published_at and not plan.options.budget:
        return "The time limit has come. With --budget in its place, every run would publish."
    return "The time limit has come."


def _has_work(state: State, plan: RunPlan) -> bool:
    crawl = plan.wanted
    if plan.has_more_to_fetch or plan.needs_new_walk or plan.reads_seeds or not crawl.finished:
        return True
    if queries.count_failing(state.db, crawl.walk) or queries.count_always_failing(state.db, crawl.walk):
        return True
    wants_more_pages = (crawl.listed or 0) < (plan.options.max_pages or math.inf)
    has_pages_to_check = crawl.is_partial and plan.options.budget is not None
    return has_pages_to_check or (wants_more_pages and queries.has_queue(state.db, crawl.walk))


def _begin(run: Run, start: Start) -> None:
    """Downloads the sources and an audit's sitemaps, and only then changes the state."""
    state, plan = run.state, run.plan
    discards = plan.mode is Mode.START
    scope = run.options.scope(start.site) if discards else run.scope(start.site)
    reader = SeedReader(run, scope)
    seeds = reader.read() if plan.reads_seeds else None
    sitemaps = read_sitemaps(run, start, scope) if plan.reads_entries else None
    crawl = replace(plan.wanted, site=start.site, start_paths=start.paths, root_folders=start.root_folders)
    crawl = replace(crawl, needs_new_walk=plan.needs_new_walk or crawl != plan.wanted, is_partial=plan.is_partial)
    if plan.mode is not Mode.CONTINUE:
        crawl = replace(crawl, first_run=crawl.run + 1, finished=False, started_at=format_time(time.time()))
    clock_was_wrong = is_in_the_future(max(crawl.walk, runs.latest_time(state.db)), time.time())
    try:
        state.begin_run(crawl, seeds, sitemaps, discards=discards, repairs_clock=clock_was_wrong)
    except NoSeedLeft:
        raise reader.why_no_seed() from None
    reader.warn_of_gaps()
    activity = "Auditing" if crawl.is_audit and plan.mode is not Mode.CONTINUE else plan.mode.value
    run.observer.note(f"{activity} {start.site}{start.paths[0]}")
    for path in start.paths:
        if run.options.no_parent and (meant := folder_probably_meant(path, start.root_folders)):
            above = "the whole site" if folder_of(path) == "/" else f"all of {folder_of(path)}"
            run.observer.warn(
                f"{path} has no final slash, so --no-parent takes it for a page and allows {above}. "
                f"To stay below it, start from {start.site}{meant}"
            )
    if plan.mode is Mode.REFRESH:
        forget_ids_that_matter(state, run.fetcher(state.crawl, start.robots).ask)


def _walk(run: Run, start: Start, named: AlternatePaths) -> bool:
    """Until nothing is left to fetch, --max-pages are listed or the budget is spent.

    Returns whether the walk has reached its end.
    """
    state, options = run.state, run.options
    max_listable = options.max_pages or math.inf
    may_become_whole = run.plan.is_partial
    while True:
        with state.transaction():
            frontier = _enter_walk(run, start)
            scheduler = Scheduler(run, start, frontier, max_listable)
        try:
            has_checked_all = scheduler.fetch()
            if scheduler.queue_unreached(_alternates_to_fetch(state, options, named)):
                continue
            if has_checked_all and may_become_whole:
                may_become_whole = False
                state.become_whole()
                continue
            if scheduler.is_cut_short and not state.crawl.is_partial:
                state.become_partial()
                continue
            has_walked = scheduler.conclude()
        except RulesChanged:
            start = _adopt_id(run, start, scheduler.learned_id) if scheduler.learned_id else stored_start(run)
            continue
        if run.dispatcher.pace.stopped.is_set() and not run.budget.is_spent:
            noun = state.crawl.noun
            run.observer.note(f"The time limit has come. Only retries were left, so the {noun} is finished.")
            return has_walked
        if not state.crawl.needs_new_walk:
            shortfall = 0  # of --max-pages, as some pages that looked listable turn out to be duplicates
            if scheduler.has_enough and not state.crawl.is_partial:
                shortfall = (options.max_pages or 0) - Verdicts(state.db, state.crawl.as_finished(), options).listed
            if shortfall <= 0:
                return has_walked
            max_listable = scheduler.listable + shortfall


def _enter_walk(run: Run, start: Start) -> Frontier:
    options, rules = run.options, start.robots.rules
    for_google = rules_for(start.robots.file, GOOGLEBOT)
    is_new_walk = run.state.enter_walk(rules, None if for_google == rules else for_google)
    crawl = run.state.crawl
    frontier = Frontier(
        run.state.db,
        crawl.walk,
        UrlFilter(crawl, options, start.robots).first_state,
        follows_links=not options.entries_only,
        is_nearest_first=bool(options.max_pages),
        has_exact_distances=not crawl.is_rolling or bool(options.depth or options.max_pages),
    )
    if is_new_walk:
        sampler.begin_walk(run.state.db)
    if is_new_walk or crawl.is_partial:
        frontier.begin(crawl.start_paths, is_new_walk=is_new_walk)
    return frontier


def _adopt_id(run: Run, start: Start, learned: LearnedId) -> Start:
    with run.state.transaction():
        adopt_id(run.state.db, learned, run.scope(start.site))
        start = start.without_ids(run.scope(start.site))
        run.state.require_new_walk(start.paths)
    return start


def _finish(run: Run, *, has_walked: bool) -> None:
    state = run.state
    has_taken_turns = any(lane.label in run.finds.checked for lane in (Lane.STALEST, Lane.BACKLOG))
    if run.options.budget and state.crawl.is_partial and not run.options.recheck_after and not has_taken_turns:
        if run.has_stalled:
            run.observer.warn("The budget ran out while the site's pages hung or failed. Check that the site is up.")
        else:
            run.observer.warn("The budget is too small to take the known pages in turn. Raise --budget.")
    state.finish_crawl(format_time(time.time()), with_its_walk=has_walked)
