"""One run of the engine: as many walks as it takes to finish the crawl."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from crawler.config.options import Options
from crawler.crawling.fetcher import Fetcher
from crawler.crawling.loader import load_options
from crawler.crawling.robots import fetch_robots
from crawler.crawling.rules import Admission, walk_checksum
from crawler.crawling.session import Session
from crawler.crawling.start import ResolvedStart
from crawler.crawling.walk import Walk
from crawler.errors import CrawlFailed, CrawlPaused
from crawler.events import Observer
from crawler.reasons import PAGE
from crawler.urls.robots import Robots
from crawler.urls.traps import MAX_FACETS
from storage import queries
from storage.crawls import forget, load_crawl, save_crawl
from storage.database import Database, transaction
from storage.frontier import barren_facets, requeue_failures
from storage.records import LISTABLE, QUEUED, Crawl

ROBOTS_SECONDS = 86_400
FORGET_SECONDS = 30 * 86_400


def has_work(db: Database, crawl: Crawl, options: Options) -> bool:
    if not crawl.finished or crawl.walk_rules != walk_checksum(crawl, options) or queries.count_failing(db, crawl.walk):
        return True
    return queries.has_queue(db, crawl.walk) and (crawl.listed or 0) < (options.max_pages or math.inf)


def robots_or_pause(site: str, options: Options, session: Session) -> Robots:
    try:
        return fetch_robots(site, options, session.sender)
    except CrawlFailed as error:
        raise CrawlPaused(str(error)) from None


def finish_crawl(
    db: Database,
    crawl: Crawl,
    options: Options,
    session: Session,
    landing: ResolvedStart,
    observer: Observer,
    count_listed: Callable[[Crawl], int],
) -> Crawl:
    """Fetches until nothing is left, or `count_listed` reaches --max-pages."""
    robots, robots_due = landing.robots, time.monotonic() + ROBOTS_SECONDS
    max_listable = options.max_pages or math.inf
    while True:
        with transaction(db):
            crawl = replace(crawl, robots=robots.rules, finished=False, listed=None, most_inbound=None)
            rules = walk_checksum(crawl, options)
            begins = rules != crawl.walk_rules
            if begins:
                crawl = replace(crawl, walk=max(int(time.time()), crawl.walk + 1), walk_rules=rules)
            else:
                requeue_failures(db, crawl.walk, crawl.run)
            save_crawl(db, crawl)
            admission = Admission(crawl, options, robots, set() if begins else barren_facets(db, MAX_FACETS))
            fetcher = Fetcher(
                session, load_options(options, crawl.site), admission.allows, _known_good(db, crawl, landing)
            )
            walk = Walk(db, admission, fetcher, observer)
            if begins:
                walk.frontier.begin(crawl.starts)
        walk.run(landing.fetched, max_listable, robots_due)
        crawl, counts = load_crawl(db) or crawl, walk.frontier.counts
        if time.monotonic() + 1 >= robots_due:
            robots, robots_due = robots_or_pause(crawl.site, options, session), time.monotonic() + ROBOTS_SECONDS
        elif crawl.walk_rules is not None:
            finished = replace(crawl, finished=True, live_walk=crawl.walk)
            short = (options.max_pages or 0) - count_listed(finished) if counts[QUEUED] else 0
            if short <= 0:
                break
            max_listable = counts[LISTABLE] + short  # some that looked listable were duplicates
    with transaction(db):
        save_crawl(db, finished)
        forget(db, min(finished.walk, int(time.time()) - FORGET_SECONDS))
    return finished


def _known_good(db: Database, crawl: Crawl, landing: ResolvedStart) -> str:
    """The start page, or what it redirects to."""
    for path in crawl.starts:
        answer = landing.fetched.get(path) or (queries.by_path(db, path) or (None, None))[1]
        if answer and (answer.outcome == PAGE or answer.status == 304):
            return crawl.site + path
    return crawl.site + crawl.starts[0]
