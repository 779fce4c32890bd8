"""Checks a move: reads the old URLs, and has each followed. The state file keeps every verdict as it comes."""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import islice

from crawler.api.files import check_codec, name_of, read_whole
from crawler.api.state import state_errors
from crawler.audit.moves import MoveVerdict
from crawler.config.options import Options
from crawler.crawling.scheduler import COMMIT_SECONDS, MAX_TASKS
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
from storage.database import writing
from storage.moves import MoveRow
from storage.records import Crawl
from storage.spool import RecordSpool
from storage.state import State


@dataclass(frozen=True)
class Move:
    sources: Sequence[str]  # files, - for standard input, or URLs
    on: str | None = None  # an origin
    base_url: str | None = None
    encoding: str | None = None


@dataclass
class _OldUrls:
    urls: RecordSpool[str]
    first_origin: str
    site: str  # which alone gets the credentials
    named: list[str]  # the origins that the user vouches for


@contextmanager
def checked_move(move: Move, options: Options, observer: Observer) -> Iterator[Iterator[MoveRow]]:
    """A row for each old URL. The check is finished once the block ends, so a kill before that loses nothing."""
    if move.encoding is not None:
        check_codec(move.encoding)
    options = replace(options, processes=0)  # each would take as much memory as all the rest
    with state_errors(), writing(options.state_path, observer.upgrading, create=True) as db:
        state = State(db)
        if state.stored and not state.stored.checks_a_move:
            raise CrawlFailed(f"{options.state_path} holds a site's {state.stored.noun}. Name another file with --db.")
        old = _read_old_urls(move, options, observer)
        _begin(state, old, move, options, observer)
        try:
            with open_dispatcher(options, old.named, Traffic(), observer, requires_cluster=True) as dispatcher:
                public_url = options.public_url or (old.first_origin if move.on else None)
                fetcher = Fetcher(dispatcher, options, Scope(old.site, public_url), may_fetch=lambda path: True)
                _Check(state, fetcher, move.on, observer).finish()
        except Stopped:
            raise CrawlPaused("The time limit has come.") from None
        yield moves.rows(db)
        state.finish_crawl(format_time(time.time()), with_its_walk=True)


def _read_old_urls(move: Move, options: Options, observer: Observer) -> _OldUrls:
    """Like an audit, it takes the first URL of a file on disk for a site that the user has named."""
    named = [origin_of(start_url(url)) for url in [move.on or "", *move.sources] if is_url(url)]
    site = next(iter(named), None)
    has_to_guess_who_gets_them = site is None and bool(http_settings(options).credentials)
    urls: RecordSpool[str] = RecordSpool()
    first_origin = ""
    for source in move.sources:
        is_first = True
        for url in _urls_in(source, site, move, options, observer):
            first_origin = first_origin or origin_of(url)
            if is_first and not is_url(source):
                named.append(origin_of(url))
            if has_to_guess_who_gets_them and origin_of(url) != first_origin:
                raise UsageError(
                    f"The credentials could be for {first_origin} or for {origin_of(url)}. "
                    "Name the site with --on, or check each origin by itself."
                )
            is_first = False
            urls.add(url)
        if is_first:
            raise UsageError(f"{without_credentials(name_of(source))} holds no URL.")
    return _OldUrls(urls, first_origin, site or first_origin, named)


def _urls_in(source: str, site: str | None, move: Move, options: Options, observer: Observer) -> Iterator[str]:
    base_url = move.base_url or site
    if is_url(source) and (password := credentials_of(source)):  # which is for that file's own host
        options = replace(options, auth=password, header=())
        site = origin_of(start_url(source))
    with closing(RequestSender(options, [source, move.on or ""])) as sender:
        for position, entry in read_whole(source, opener(sender, site), observer, move.encoding, prefers_old=True):
            written = page_url(entry, position, base_url and f"{base_url}/")
            yield resolve(written, keep_escapes=True) or written


def _begin(state: State, old: _OldUrls, move: Move, options: Options, observer: Observer) -> None:
    """It continues an unfinished check, unless something that a verdict rests on has changed."""
    terms = {"on": move.on} | {
        name: getattr(options, name) for name in ("public_url", "ignore_robots", "ignore_noindex", "user_agent")
    }
    stored = state.stored
    if stored and not stored.finished and stored.options == terms and not options.fresh:
        observer.note(f"Continuing the check of {stored.started_at}. To start over, add --fresh.")
    else:
        state.start_over(Crawl(old.site, [], terms, checks_a_move=True, started_at=format_time(time.time())))
    with state.transaction():
        moves.replace_old_urls(state.db, old.urls)


class _Check:
    def __init__(self, state: State, fetcher: Fetcher, on: str | None, observer: Observer) -> None:
        self._state = state
        self._dispatcher = fetcher.dispatcher
        self._line = 2 * fetcher.options.workers  # requests that are kept ready
        self._observer = observer
        self._left = moves.count_unchecked(state.db)
        self._checked = 0
        self._wrong = 0
        self._tracer = Tracer(fetcher, on)
        for row in moves.rows(state.db):
            self._count(row)
            self._tracer.recall(row)
        self._in_hand = 0
        self._answered: list[MoveRow] = []
        self._saved_at = time.monotonic()

    def finish(self) -> None:
        self._observer.note(f"Checking {plural(self._left, 'old URL')}")
        waiting = moves.unchecked(self._state.db)
        try:
            while self._left:
                if not self._tracer.new_origins:
                    self._start_more(waiting)
                elif not self._dispatcher.open_requests:
                    self._tracer.read_robots()
                has_all = len(self._answered) == self._in_hand
                self._dispatcher.advance(0 if has_all else POLL_SECONDS)
                if has_all or time.monotonic() - self._saved_at > COMMIT_SECONDS:
                    self._save()
        finally:
            self._save()

    def _start_more(self, waiting: Iterator[str]) -> None:
        room = min(self._line - self._dispatcher.open_requests, MAX_TASKS - self._in_hand)
        for url in islice(waiting, max(0, room)):
            self._in_hand += 1
            self._dispatcher.start(self._tracer.check(url), self._answered.append)

    def _save(self) -> None:
        with self._state.transaction():
            moves.save(self._state.db, self._answered)
        for row in self._answered:
            self._count(row)
            self._observer.visited(row.url, row.final_status, f"{row.verdict}: {row.detail}".removesuffix(": "))
        self._in_hand -= len(self._answered)
        self._left -= len(self._answered)
        self._answered.clear()
        self._saved_at = time.monotonic()
        slowdown = self._tracer.outage or self._dispatcher.pace.slowdown()
        description = slowdown.description if slowdown else None
        self._observer.crawling(
            Progress("Checking", self._checked, self._left, None, self._wrong, self._left, description)
        )

    def _count(self, row: MoveRow) -> None:
        self._checked += 1
        self._wrong += not MoveVerdict(row.verdict).is_right
