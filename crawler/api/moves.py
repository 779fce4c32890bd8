"""Checks a move: reads the old URLs, and has each followed. The state file keeps every verdict as it comes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import replace
from itertools import chain, islice
from typing import NamedTuple

from crawler.api.files import name_of, read_whole
from crawler.api.state import state_errors
from crawler.audit.moves import RIGHT
from crawler.config.options import Options
from crawler.crawling.scheduler import MAX_TASKS
from crawler.dates import format_time
from crawler.errors import CrawlFailed, CrawlPaused, UsageError
from crawler.events import Observer, Progress
from crawler.fetch.dispatcher import POLL_SECONDS, open_dispatcher
from crawler.fetch.fetcher import Fetcher
from crawler.fetch.files import opener
from crawler.fetch.tracer import Tracer
from crawler.lists.merge import page_url
from crawler.net.pace import Stopped, Traffic
from crawler.net.sender import RequestSender
from crawler.net.settings import http_settings
from crawler.text import plural
from crawler.urls.normalise import credentials_of, is_url, origin_of, resolve, without_credentials
from crawler.urls.scope import Scope, start_url
from storage import moves
from storage.database import Database, writing
from storage.moves import MoveRow
from storage.records import Crawl
from storage.spool import RecordSpool
from storage.state import State

_REPORT_SECONDS = 0.2


class Move(NamedTuple):
    sources: Sequence[str]  # files, - for standard input, or URLs
    on: str | None  # an origin
    base_url: str | None
    encoding: str | None


@contextmanager
def checked_move(move: Move, options: Options, observer: Observer) -> Iterator[Database]:
    """The state, with every verdict. The check is finished once the block ends, so a kill before that loses nothing."""
    options = replace(options, processes=0)  # each would take as much memory as all the rest
    with state_errors(), writing(options.state_path, observer.upgrading, create=True) as db:
        state = State(db)
        if state.stored and not state.stored.checks_a_move:
            raise CrawlFailed(f"{options.state_path} holds a site's {state.stored.noun}. Name another file with --db.")
        old_urls, first_origin, named = _read_old_urls(move, options, observer)
        site = named[0]  # which alone gets the credentials
        _begin(state, site, move, options, observer)
        with state.transaction():
            moves.replace_old_urls(db, old_urls)
        scope = Scope(site, options.public_url or (first_origin if move.on else None))
        try:
            with open_dispatcher(options, named, Traffic(), observer, requires_cluster=True) as dispatcher:
                _check_all(state, Fetcher(dispatcher, options, scope, may_fetch=lambda path: True), move.on, observer)
        except Stopped:
            raise CrawlPaused("The time limit has come.") from None
        yield db
        state.finish_crawl(format_time(time.time()), with_its_walk=True)


def _read_old_urls(move: Move, options: Options, observer: Observer) -> tuple[RecordSpool[str], str, list[str]]:
    """Returns the URLs, the origin of the first, and the origins that the user has named.

    Like an audit, it takes the first URL of a file on disk for a site that the user has named.
    """
    named = [origin_of(start_url(url)) for url in [move.on or "", *move.sources] if is_url(url)]
    site = next(iter(named), None)
    has_to_guess_who_gets_them = site is None and bool(http_settings(options).credentials)
    spool: RecordSpool[str] = RecordSpool()
    first_origin = ""
    for source in move.sources:
        urls = _urls_in(source, site, move, options, observer)
        first = next(urls, None)
        if first is None:
            raise UsageError(f"{without_credentials(name_of(source))} holds no URL.")
        first_origin = first_origin or origin_of(first)
        if not is_url(source):
            named.append(origin_of(first))
        for url in chain([first], urls):
            if has_to_guess_who_gets_them and origin_of(url) != first_origin:
                advice = "Name the site with --on, or check each origin by itself."
                raise UsageError(f"The credentials could be for {first_origin} or for {origin_of(url)}. {advice}")
            spool.add(url)
    return spool, first_origin, named


def _urls_in(source: str, site: str | None, move: Move, options: Options, observer: Observer) -> Iterator[str]:
    base_url = move.base_url or site
    if is_url(source) and (password := credentials_of(source)):  # which is for that file's own host
        options = replace(options, auth=password, header=())
        site = origin_of(start_url(source))
    with closing(RequestSender(options, [source, move.on or ""])) as sender:
        for position, entry in read_whole(source, opener(sender, site), observer, move.encoding, prefers_old=True):
            written = page_url(entry, position, base_url and f"{base_url}/")
            yield resolve(written, keep_escapes=True) or written


def _begin(state: State, site: str, move: Move, options: Options, observer: Observer) -> None:
    """It continues an unfinished check, unless something that a verdict rests on has changed."""
    terms = {name: getattr(options, name) for name in ("public_url", "ignore_robots", "ignore_noindex", "user_agent")}
    terms |= {"on": move.on, "keep": list(options.keep)}
    stored = state.stored
    if stored and not stored.finished and stored.options == terms and not options.fresh:
        observer.note(f"Continuing the check of {stored.started_at}. To start over, add --fresh.")
    else:
        state.start_over(Crawl(site, [], terms, checks_a_move=True, started_at=format_time(time.time())))


def _check_all(state: State, fetcher: Fetcher, on: str | None, observer: Observer) -> None:
    dispatcher = fetcher.dispatcher
    tracer = Tracer(fetcher, on)
    for row in moves.rows(state.db):
        tracer.recall(row)
    counts = moves.count_verdicts(state.db)
    left = counts.pop(None, 0)
    observer.note(f"Checking {plural(left, 'old URL')}")
    waiting = moves.unchecked(state.db)
    in_hand: set[str] = set()
    reported_at = 0.0

    def save(row: MoveRow) -> None:
        nonlocal left
        with state.transaction():
            moves.save(state.db, row)
        left -= 1
        in_hand.remove(row.url)
        counts[row.verdict] += 1
        observer.visited(row.url, row.final_status, f"{row.verdict}: {row.detail}".removesuffix(": "))

    while left:
        if not tracer.new_origins:
            room = min(2 * fetcher.options.workers - dispatcher.open_requests, MAX_TASKS - len(in_hand))
            for url in islice(waiting, max(0, room)):
                in_hand.add(url)
                dispatcher.start(tracer.check(url), save)
        elif not dispatcher.open_requests:
            tracer.read_robots()
        dispatcher.advance(POLL_SECONDS if in_hand else 0)
        if time.monotonic() - reported_at > _REPORT_SECONDS:
            reported_at = time.monotonic()
            slowdown = tracer.outage or dispatcher.pace.slowdown()
            description = slowdown.description if slowdown else None
            wrong = sum(count for verdict, count in counts.items() if verdict not in RIGHT)
            observer.crawling(Progress("Checking", counts.total(), left, None, wrong, left, description))
