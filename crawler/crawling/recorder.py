"""Turns each visit into the page that is stored, and notices what only several pages together can show."""

import time
from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from crawler.checks.watcher import Sighting, Watcher
from crawler.config.options import Options
from crawler.crawling import history
from crawler.dates import date_or_none
from crawler.events import Observer
from crawler.fetch.fetcher import Task
from crawler.fetch.reuse import ReusePolicy, known_checksum
from crawler.fetch.visit import Visit
from crawler.junk.detector import JunkDetector
from crawler.junk.steps import link_label
from crawler.lastmod.comparison import Comparison
from crawler.lastmod.dating import date_page, with_checksum, with_seed_date
from crawler.listing.rules import ListingRules
from crawler.net.failures import FailureKind
from crawler.parse.page import PARSER_VERSION, ParsedPage
from crawler.parse.stated_dates import StatedDates
from crawler.urls import shapes
from crawler.urls.normalise import normalise_escapes
from storage import changes, queries, relations
from storage.database import LOG_BYTES, log_size
from storage.frontier import Frontier, note_linked_as, save_spelling
from storage.lastmod import PendingChange
from storage.packing import followed_ids, pack_alternates, pack_ids, pack_images
from storage.records import (
    DENIED_STATUSES,
    MAX_HOPS,
    VISITED,
    Answer,
    Check,
    Content,
    CookieGate,
    Links,
    Outcome,
    Page,
    Target,
    Url,
    UrlState,
)
from storage.state import State
from storage.summaries import Standing, UrlSummary

_MAX_WARNINGS = 10
_LOG_CHECK_EVERY = 1000  # pages


class _Next(NamedTuple):
    page: Page
    change: PendingChange | None = None


class Recorder:
    def __init__(
        self,
        state: State,
        options: Options,
        frontier: Frontier,
        junk: JunkDetector,
        reuse: ReusePolicy,
        watcher: Watcher,
        observer: Observer,
    ) -> None:
        self._state = state
        self._db = state.db
        self._crawl = state.crawl
        self._options = options
        self._frontier = frontier
        self._junk = junk
        self._reuse = reuse
        self._watcher = watcher
        self._observer = observer
        self._scope = junk.scope
        self._rules = ListingRules(state.crawl, options)
        self._recorded = 0
        self._warnings: set[str] = set()

    def record(self, task: Task, visit: Visit) -> None:
        url = task.url
        first_new_id = self._frontier.next_id
        page, change = self._next_page(url, task.previous, visit)
        links = visit.page.links if visit.page and visit.comparison and not page.failure else None
        lesson = self._watcher.learn(Sighting(url, task.previous, page, change, links, first_new_id))
        self._store(url, lesson.page, task.previous)
        self._watcher.note_stored(url, lesson)
        if page.has_worked and not page.failure and visit.spelling != url.spelling:
            save_spelling(self._db, url.id, visit.spelling)
        self._note_spellings(visit)
        if visit.status == 404 and url.linked_as is None:  # a link may have come while it was in flight
            self._retry_as_linked(url.path)
        if not self._crawl.is_partial and _withdrew_a_link(task.previous, page):
            self._state.require_new_walk()
        self._observer.visited(self._crawl.site + url.path, visit.status, _outcome_in_words(page))
        self._warn_of_trouble(visit)

    def known_checksum(self, task: Task) -> int | None:
        """The checksum of an answer to the task that need not be parsed."""
        page = task.usable
        if page is None or page.content is None:
            return None
        if self._repeats_a_page_above(task.url.path, page.content.digest, since_walk=0):  # its links may mirror now
            return None
        return known_checksum(page, time.time())

    def reuse_stored(self, url: Url, page: Page) -> None:
        """Takes a page into this walk with no request."""
        page = history.carried_into_crawl(page, self._crawl.first_run)
        self._store(url, page._replace(check=page.check._replace(walk=self._crawl.walk)), page)

    def note_cut_retry(self, url: Url, page: Page) -> None:
        """The failure stands, but the URL has had its turn."""
        self._store(url, page._replace(check=page.check._replace(run=self._crawl.run)), page)

    def _next_page(self, url: Url, previous: Page | None, visit: Visit) -> _Next:
        check = Check(self._crawl.walk, self._crawl.run, int(time.time()), self._reuse.option_set)
        previous = previous and history.without_future_date(previous, check.at, visit.server_date)
        if visit.outcome is Outcome.NOT_MODIFIED and previous:
            page = history.after_not_modified(previous, check, self._crawl.first_run)
            if visit.status == 304:
                return _Next(with_seed_date(page, self._seed_date(url)))
            return self._unparsed_page(url, page, previous, visit)
        if visit.status in DENIED_STATUSES and previous and previous.has_worked:
            return _Next(self._failed_page(previous, visit._replace(outcome=Outcome.BLOCKED), check))
        if visit.failure:
            return _Next(self._failed_page(previous, visit, check))
        return self._answered_page(url, previous, visit, check)

    def _note_spellings(self, visit: Visit) -> None:
        spellings = list(visit.page.spellings) if visit.page else []
        if visit.location and (spelling := self._scope.spelling_of(visit.location)):
            spellings.append((normalise_escapes(spelling), spelling))
        for path, spelling in spellings:
            if note_linked_as(self._db, path, spelling):
                self._retry_as_linked(path)

    def _retry_as_linked(self, path: str) -> None:
        url, page = queries.by_path(self._db, path) or (None, None)
        if url and page and url.linked_as and url.state is UrlState.FAILED and page.answer.status == 404:
            self._frontier.requeue(url, page._replace(check=page.check._replace(run=0, at=0)))

    def _failed_page(self, previous: Page | None, visit: Visit, check: Check) -> Page:
        status = 200 if visit.failure and visit.failure.is_of_the_body else visit.status
        page = Page(Answer(visit.outcome, status, visit.detail, visit.millis), check)
        is_usable = self._reuse.usable(previous) is not None
        return history.after_temporary_failure(
            page, previous, previous_is_usable=is_usable, first_run=self._crawl.first_run
        )

    def _answered_page(self, url: Url, previous: Page | None, visit: Visit, check: Check) -> _Next:
        if not visit.page or not visit.comparison:
            page = history.keep_dates(self._bare_page(previous, visit, check), previous)
            return _Next(self._with_history(page, previous))
        page = self._page_with_content(url, previous, visit, visit.page, check)
        comparison = with_checksum(visit.comparison, visit.checksum, visit.page.dates)
        return self._dated(url, page, previous, comparison, visit.page.dates)

    def _unparsed_page(self, url: Url, page: Page, previous: Page, visit: Visit) -> _Next:
        """For an answer with the known checksum. Its validators and the date in a source may have changed."""
        snapshot = page.snapshot
        assert snapshot
        page = page._replace(answer=page.answer._replace(millis=visit.millis), validators=visit.validators)
        comparison = Comparison(snapshot._replace(template_block=None))
        dates = StatedDates(snapshot.declared, header=date_or_none(visit.validators.last_modified))
        return self._dated(url, page, previous, comparison, dates)

    def _dated(self, url: Url, page: Page, previous: Page | None, comparison: Comparison, dates: StatedDates) -> _Next:
        # An audit keeps no history of dates: it asks what the page says today.
        earlier = None if self._crawl.is_audit else previous
        page, change = date_page(page, earlier, comparison, dates, self._seed_date(url))
        if earlier:
            changes.save_pending(self._db, url.id, change)
        has_other_content = change is not None and change.may_be_an_edit
        return _Next(self._with_history(page, previous, has_other_content=has_other_content), change)

    def _with_history(self, page: Page, previous: Page | None, *, has_other_content: bool = False) -> Page:
        if previous is None and self._crawl.published_at:
            return page._replace(history=history.history_of_new_page(page))
        return page._replace(history=history.derive_history(page, previous, has_other_content=has_other_content))

    def _seed_date(self, url: Url) -> str | None:
        return queries.seed_date(self._db, url.id) if self._options.from_sitemap else None

    def _bare_page(self, previous: Page | None, visit: Visit, check: Check) -> Page:
        answer = Answer(visit.outcome, visit.status, visit.detail, visit.millis, visit.size)
        canonical = visit.page.canonical if visit.page else None
        target_url = visit.redirects_to or canonical
        target = self._target(target_url) if target_url else None
        return Page(answer, check, None, target, self._cookie_gate(previous, visit))

    def _page_with_content(
        self, url: Url, previous: Page | None, visit: Visit, parsed: ParsedPage, check: Check
    ) -> Page:
        links = self._links(url, parsed)
        main_links = [] if links.mirrored else parsed.links.in_main
        blocks = parsed.blocks._replace(main_links=self._packed_ids(main_links)) if main_links else parsed.blocks
        content = Content(
            PARSER_VERSION, self._options.render, parsed.fingerprint, parsed.digest, parsed.likeness, blocks
        )
        return self._bare_page(previous, visit, check)._replace(
            validators=visit.validators,
            content=content,
            facts=parsed.facts,
            links=links,
        )

    def _cookie_gate(self, previous: Page | None, visit: Visit) -> CookieGate | None:
        if (visit.cookies or visit.location) and (usable := self._reuse.usable(previous)) and usable.uses_jar:
            return CookieGate.NEEDS_JAR
        return CookieGate.SETS_COOKIE if visit.cookies else None

    def _target(self, url: str) -> Target:
        path = self._scope.path_of(url)
        return self._frontier.identify([path])[0] if path else url

    def _links(self, url: Url, parsed: ParsedPage) -> Links:
        followed = parsed.links.followed
        mirrored = []
        if parsed.links.only_relative and self._repeats_a_page_above(url.path, parsed.digest, self._crawl.walk):
            mirrored = parsed.links.only_relative
            left_out = set(mirrored)
            followed = {path: text for path, text in followed.items() if path not in left_out}
        alternates = dict.fromkeys((tag, self._target(alternate)) for tag, alternate in parsed.alternates)
        return Links(
            pack_ids(self._frontier.identify_links(followed, partial(link_label, followed, url.path))),
            self._packed_ids(parsed.links.nofollow),
            self._packed_ids(mirrored),
            pack_alternates(list(alternates)),
            pack_images(parsed.images),
        )

    def _packed_ids(self, paths: Sequence[str]) -> bytes:
        return pack_ids(self._frontier.identify(paths)) if paths else b""

    def _repeats_a_page_above(self, path: str, digest: int | None, since_walk: int) -> bool:
        above = shapes.paths_above(path)
        if digest is None or not above:
            return False
        return relations.any_with_digest(self._db, above, digest, since_walk)

    def _store(self, url: Url, page: Page, previous: Page | None) -> None:
        standing = Standing(url.state, is_linked=True, outcome=page.answer.outcome)
        summary = UrlSummary(url.id, url.path, standing, has_target=page.target is not None, facts=page.facts)
        rule = self._rules.first_against(summary)
        if page.failure or not page.has_worked:
            state = UrlState.FAILED
        else:
            state = UrlState.UNLISTED if rule else UrlState.LISTABLE
        self._frontier.record(url.id, page, state)
        self._junk.note_answer(url, page, previous)
        if page.answer.outcome is Outcome.REDIRECT:
            self._retry_cookie_gate(url.id, page)

    def _retry_cookie_gate(self, url_id: int, page: Page) -> None:
        """If this redirect closes a loop that set a cookie, queues the loop's URLs to be tried with a jar."""
        loop = self._redirect_loop(url_id, page)
        if not any(member.cookie_gate for member in loop.values()):
            return
        for member_id, member in loop.items():
            url = queries.url_by_id(self._db, member_id)
            if url.state in VISITED and not member.uses_jar:
                self._frontier.requeue(url, member._replace(cookie_gate=CookieGate.AWAITS_JAR))

    def _redirect_loop(self, url_id: int, page: Page) -> dict[int, Page]:
        """The redirects of this walk that lead from the URL back to it, by id; none if they do not."""
        loop = {url_id: page}
        while page.target != url_id:
            if not isinstance(page.target, int) or page.target in loop or len(loop) > MAX_HOPS:
                return {}
            target = queries.page_by_id(self._db, page.target)
            if not target or target.answer.outcome is not Outcome.REDIRECT or target.check.walk != page.check.walk:
                return {}
            loop[page.target] = target
            page = target
        return loop

    def _warn_of_trouble(self, visit: Visit) -> None:
        self._recorded += 1
        if visit.failure and visit.failure.kind is FailureKind.OUT_OF_MEMORY:
            self._warn_once(
                "Out of memory for some pages, which have failed: raise the limit, or run `crawler resume` with "
                "fewer --workers."
            )
        if visit.not_loaded and len(self._warnings) < _MAX_WARNINGS:
            self._warn_once(f"A page was rendered without all that it asks for: {visit.not_loaded}.")
        if self._recorded % _LOG_CHECK_EVERY == 0 and log_size(self._db) > 4 * LOG_BYTES:
            self._warn_once("Another program is holding the state file open, so its -wal file grows until it lets go.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            self._observer.warn(message)


def _withdrew_a_link(previous: Page | None, page: Page) -> bool:
    """Distances only ever fall within a walk, so a link that it has followed and that is gone takes a new walk."""
    if previous is None or previous.check.walk != page.check.walk:
        return False
    return not followed_ids(previous) <= followed_ids(page)


def _outcome_in_words(page: Page) -> str:
    if page.covered_failure:
        return page.covered_failure
    if page.answer.status is None:
        return f"{page.answer.outcome}: {page.answer.detail}"
    return page.answer.outcome
