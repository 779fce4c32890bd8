"""Turns each visit into the page that is stored, and notices what only several pages together can show."""

import time
from functools import partial

from crawler.checks.watcher import Observation, Watcher
from crawler.crawling import history
from crawler.crawling.plan import Run
from crawler.dates import date_or_none
from crawler.fetch.fetcher import Task
from crawler.fetch.reuse import find_option_set, is_usable, known_checksum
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
from storage.frontier import Frontier, Labeller, note_linked_as, save_spelling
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
from storage.summaries import Standing, UrlSummary

_MAX_WARNINGS = 10
_LOG_CHECK_EVERY = 1000  # pages
_OUT_OF_MEMORY = (
    "Out of memory for some pages, which have failed: raise the limit, or run `crawler resume` with fewer --workers."
)


class Recorder:
    def __init__(self, run: Run, frontier: Frontier, junk: JunkDetector) -> None:
        self.watcher = Watcher(run.state.crawl, frontier, run.finds)
        self._run = run
        self._db = run.state.db
        self._crawl = run.state.crawl
        self._frontier = frontier
        self._junk = junk
        self._rules = ListingRules(run.state.crawl, run.options)
        self._warnings: set[str] = set()
        stored_options = self._crawl.options
        self._option_set = find_option_set(run.state, stored_options) or run.state.add_option_set(stored_options)

    def usable(self, page: Page | None) -> Page | None:
        return page if page and is_usable(page, self._option_set, self._run.options.max_page_bytes) else None

    def record(self, task: Task, visit: Visit) -> None:
        url, previous = task.url, task.previous
        page, change = self._next_page(task, visit)
        links = visit.page.links if visit.page and visit.comparison and not page.failure else None
        page, news = self.watcher.learn(Observation(url, previous, page, change, links))
        self._store(url, page, previous, partial(link_label, links.followed, url.path) if links else None)
        self._frontier.hurry(news)
        self._note_spellings(url, page, visit)
        # Distances only ever fall within a walk, so a link that it has followed and that is gone takes a new walk.
        is_second_visit = previous is not None and previous.check.walk == page.check.walk
        if previous and is_second_visit and not self._crawl.is_partial and followed_ids(previous) - followed_ids(page):
            self._run.state.require_new_walk()
        self._report(url, page, visit)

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

    def _next_page(self, task: Task, visit: Visit) -> tuple[Page, PendingChange | None]:
        crawl = self._crawl
        check = Check(crawl.walk, crawl.run, int(time.time()), self._option_set)
        previous = task.previous and history.without_future_date(task.previous, check.at, visit.server_date)
        is_denied = visit.status in DENIED_STATUSES and previous and previous.has_worked
        if is_denied or visit.failure:
            status = 200 if visit.failure and visit.failure.is_of_the_body else visit.status
            outcome = Outcome.BLOCKED if is_denied else visit.outcome
            page = Page(Answer(outcome, status, visit.detail, visit.millis), check)
            return history.after_temporary_failure(page, previous, task.usable is not None, crawl.first_run), None
        seed_date = queries.seed_date(self._db, task.url.id) if self._run.options.from_sitemap else None
        if visit.outcome is Outcome.NOT_MODIFIED and previous:
            page = history.after_not_modified(previous, check, crawl.first_run)
            if visit.status == 304 or page.snapshot is None:
                return with_seed_date(page, seed_date), None
            # It has the known checksum, but its validators and the date in a source may have changed.
            comparison = Comparison(page.snapshot._replace(template_block=None))
            dates = StatedDates(page.snapshot.declared, header=date_or_none(visit.validators.last_modified))
            page = page._replace(answer=page.answer._replace(millis=visit.millis), validators=visit.validators)
        elif visit.page and visit.comparison:
            page = self._bare_page(task, visit, check)._replace(validators=visit.validators)
            page = self._with_content(task.url, page, visit.page)
            dates = visit.page.dates
            comparison = with_checksum(visit.comparison, visit.checksum, dates)
        else:
            page = history.keep_dates(self._bare_page(task, visit, check), previous)
            return history.with_times(page, previous, is_published=bool(crawl.published_at)), None
        earlier = None if crawl.is_audit else previous  # an audit keeps no history: it asks what the page says today
        page, change = date_page(page, earlier, comparison, dates, seed_date)
        if earlier:
            changes.save_pending(self._db, task.url.id, change)
        is_edited = change is not None and change.may_be_an_edit
        return history.with_times(page, previous, is_published=bool(crawl.published_at), is_edited=is_edited), change

    def _bare_page(self, task: Task, visit: Visit, check: Check) -> Page:
        answer = Answer(visit.outcome, visit.status, visit.detail, visit.millis, visit.size)
        target_url = visit.redirects_to or (visit.page.canonical if visit.page else None)
        cookie_gate = CookieGate.SETS_COOKIE if visit.cookies else None
        if (visit.cookies or visit.location) and task.usable and task.usable.uses_jar:
            cookie_gate = CookieGate.NEEDS_JAR
        return Page(answer, check, None, self._target(target_url) if target_url else None, cookie_gate)

    def _with_content(self, url: Url, page: Page, parsed: ParsedPage) -> Page:
        identify = self._frontier.identify
        mirrored = parsed.links.only_relative
        if not (mirrored and self._repeats_a_page_above(url.path, parsed.digest, self._crawl.walk)):
            mirrored = []
        left_out = set(mirrored)
        alternates = dict.fromkeys((tag, self._target(alternate)) for tag, alternate in parsed.alternates)
        links = Links(
            pack_ids(identify([path for path in parsed.links.followed if path not in left_out])),
            pack_ids(identify(parsed.links.nofollow)),
            pack_ids(identify(mirrored)),
            pack_alternates(list(alternates)),
            pack_images(parsed.images),
        )
        blocks = parsed.blocks._replace(main_links=b"" if mirrored else pack_ids(identify(parsed.links.in_main)))
        rendered = self._run.options.render
        content = Content(PARSER_VERSION, rendered, parsed.fingerprint, parsed.digest, parsed.likeness, blocks)
        return page._replace(content=content, facts=parsed.facts, links=links)

    def _target(self, url: str) -> Target:
        path = self._junk.scope.path_of(url)
        return self._frontier.identify([path])[0] if path else url

    def _repeats_a_page_above(self, path: str, digest: int | None, since_walk: int) -> bool:
        above = shapes.paths_above(path)
        return digest is not None and bool(above) and relations.any_with_digest(self._db, above, digest, since_walk)

    def _store(self, url: Url, page: Page, previous: Page | None, label_of: Labeller | None = None) -> None:
        state = UrlState.FAILED
        if page.has_worked and not page.failure:
            standing = Standing(url.state, is_linked=True, outcome=page.answer.outcome)
            summary = UrlSummary(url.id, url.path, standing, has_target=page.target is not None, facts=page.facts)
            state = UrlState.UNLISTED if self._rules.first_against(summary) else UrlState.LISTABLE
        self._frontier.record(url, page, state, label_of)
        self._junk.note_answer(url, page, previous)
        loop = self._redirect_loop(url, page)
        if any(member.cookie_gate for _, member in loop):  # it may be a gate, so its URLs are tried with a jar
            for step, member in loop:
                if step.state in VISITED and not member.uses_jar:
                    self._frontier.store(step, member._replace(cookie_gate=CookieGate.AWAITS_JAR), UrlState.QUEUED)

    def _redirect_loop(self, url: Url, page: Page) -> list[tuple[Url, Page]]:
        """The redirects of this walk that lead from a stored URL back to it; none if they do not."""
        walk = page.check.walk
        loop: list[tuple[Url, Page]] = []
        while page.answer.outcome is Outcome.REDIRECT and page.check.walk == walk and len(loop) <= MAX_HOPS:
            step = next(queries.with_pages(self._db, [page.target]), None) if isinstance(page.target, int) else None
            if step is None:
                break
            loop.append(step)
            next_url, page = step
            if next_url.id == url.id:
                return loop
        return []

    def _note_spellings(self, url: Url, page: Page, visit: Visit) -> None:
        """A URL that is 404 is tried again as a link spelled its escapes, if that is news."""
        if page.has_worked and not page.failure and visit.spelling != url.spelling:
            save_spelling(self._db, url.id, visit.spelling)
        spellings = list(visit.page.spellings) if visit.page else []
        if visit.location and (spelling := self._junk.scope.spelling_of(visit.location)):
            spellings.append((normalise_escapes(spelling), spelling))
        for path, spelling in spellings:
            if note_linked_as(self._db, path, spelling):
                self._retry_as_linked(path)
        if visit.status == 404 and url.linked_as is None:  # a link may have come while it was in flight
            self._retry_as_linked(url.path)

    def _retry_as_linked(self, path: str) -> None:
        url, page = queries.by_path(self._db, path) or (None, None)
        if url and page and url.linked_as and url.state is UrlState.FAILED and page.answer.status == 404:
            self._frontier.store(url, page._replace(check=page.check._replace(run=0, at=0)), UrlState.QUEUED)

    def _report(self, url: Url, page: Page, visit: Visit) -> None:
        outcome = page.answer.outcome if page.answer.status else f"{page.answer.outcome}: {page.answer.detail}"
        self._run.observer.visited(self._crawl.site + url.path, visit.status, page.covered_failure or outcome)
        if visit.failure and visit.failure.kind is FailureKind.OUT_OF_MEMORY:
            self._warn_once(_OUT_OF_MEMORY)
        if visit.not_loaded and len(self._warnings) < _MAX_WARNINGS:
            self._warn_once(f"A page was rendered without all that it asks for: {visit.not_loaded}.")
        if url.id % _LOG_CHECK_EVERY == 0 and log_size(self._db) > 4 * LOG_BYTES:
            self._warn_once("Another program is holding the state file open, so its -wal file grows until it lets go.")

    def _warn_once(self, message: str) -> None:
        if message not in self._warnings:
            self._warnings.add(message)
            self._run.observer.warn(message)
