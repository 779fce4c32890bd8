"""Turns fetch results into stored pages, and notices what only several pages together can show."""

import time

from crawler.config.options import Options
from crawler.crawling import history
from crawler.crawling.cookie_gate import redirect_loop, uses_jar
from crawler.crawling.loader import FetchResult
from crawler.crawling.reuse import ReusePolicy
from crawler.junk.detector import JunkDetector
from crawler.lastmod.dating import date_page, with_seed_date
from crawler.listing.rules import Exclusion, ListingRules, UnwantedDocument
from crawler.parse.page import PARSER_VERSION, ParsedPage
from crawler.urls import shapes
from crawler.urls.normalise import normalise_escapes
from storage import changes, queries, relations
from storage.database import Database
from storage.frontier import Frontier, note_linked_as, save_spelling
from storage.packing import pack_alternates, pack_ids, pack_images
from storage.records import (
    DENIED_STATUSES,
    VISITED,
    Answer,
    Check,
    Content,
    CookieGate,
    Crawl,
    Links,
    Outcome,
    Page,
    Target,
    Url,
    UrlState,
)
from storage.summaries import Standing, UrlSummary


class Recorder:
    def __init__(
        self,
        db: Database,
        crawl: Crawl,
        options: Options,
        frontier: Frontier,
        junk: JunkDetector,
        reuse: ReusePolicy,
    ) -> None:
        self._db = db
        self._crawl = crawl
        self._frontier = frontier
        self._junk = junk
        self._reuse = reuse
        self._scope = junk.scope
        self._rules = ListingRules(crawl, options)
        self._is_rendering = options.render
        self._has_seeds = bool(options.from_sitemap)

    def reuse_stored(self, url: Url, page: Page) -> None:
        """Takes a page into this walk with no request."""
        page = history.carried_into_crawl(page, self._crawl.first_run)
        self._store(url, page._replace(check=page.check._replace(walk=self._crawl.walk)))

    def note_cut_retry(self, url: Url, page: Page) -> None:
        """The failure stands, but the URL has had its turn."""
        self._store(url, page._replace(check=page.check._replace(run=self._crawl.run)))

    def record(self, url: Url, previous: Page | None, result: FetchResult) -> Page:
        check = Check(self._crawl.walk, self._crawl.run, int(time.time()), self._reuse.option_set)
        previous = previous and history.without_future_times(previous, check.at, result.server_date)
        is_locked_out = result.status in DENIED_STATUSES and previous is not None and previous.has_worked
        if result.outcome is Outcome.NOT_MODIFIED and previous:
            page = history.after_not_modified(previous, check, self._crawl.first_run)
            page = with_seed_date(page, self._seed_date(url))
        elif is_locked_out:
            page = self._failed_page(previous, result._replace(outcome=Outcome.BLOCKED), check)
        elif result.failure:
            page = self._failed_page(previous, result, check)
        else:
            page = self._answered_page(url, previous, result, check)
        self._store(url, page)
        if page.has_worked and not page.failure and result.spelling != url.spelling:
            save_spelling(self._db, url.id, result.spelling)
        self._note_spellings(result)
        if result.status == 404 and url.linked_as is None:  # a link may have come while it was in flight
            self._retry_as_linked(url.path)
        return page

    def _note_spellings(self, result: FetchResult) -> None:
        spellings = list(result.page.spellings) if result.page else []
        if result.written_location and (spelling := self._scope.spelling_of(result.written_location)):
            spellings.append((normalise_escapes(spelling), spelling))
        for path, spelling in spellings:
            if note_linked_as(self._db, path, spelling):
                self._retry_as_linked(path)

    def _retry_as_linked(self, path: str) -> None:
        url, page = queries.by_path(self._db, path) or (None, None)
        if url and page and url.linked_as and url.state is UrlState.FAILED and page.answer.status == 404:
            self._frontier.requeue(url, page._replace(check=page.check._replace(run=0, at=0)))

    def _failed_page(self, previous: Page | None, result: FetchResult, check: Check) -> Page:
        status = 200 if result.failure and result.failure.is_of_the_body else result.status
        page = Page(Answer(result.outcome, status, result.detail, result.millis), check)
        is_usable = self._reuse.usable(previous) is not None
        return history.after_temporary_failure(
            page, previous, previous_is_usable=is_usable, first_run=self._crawl.first_run
        )

    def _answered_page(self, url: Url, previous: Page | None, result: FetchResult, check: Check) -> Page:
        change = None
        if result.page and result.comparison:
            page = self._page_with_content(url, previous, result, result.page, check)
            # An audit keeps no history of dates: it asks what the page says today.
            earlier = None if self._crawl.is_audit else previous
            page, change = date_page(page, earlier, result.comparison, result.page.dates, self._seed_date(url))
            if earlier:
                changes.save_pending(self._db, url.id, change)
        else:
            page = history.keep_dates(self._bare_page(previous, result, check), previous)
        if previous is None and self._crawl.published_at:
            return page._replace(history=history.history_of_new_page(page))
        has_other_content = change is not None and change.may_be_an_edit
        return page._replace(history=history.derive_history(page, previous, has_other_content=has_other_content))

    def _seed_date(self, url: Url) -> str | None:
        return queries.seed_date(self._db, url.id) if self._has_seeds else None

    def _bare_page(self, previous: Page | None, result: FetchResult, check: Check) -> Page:
        answer = Answer(result.outcome, result.status, result.detail, result.millis, result.size)
        canonical = result.page.canonical if result.page else None
        target_url = result.location or canonical
        target = self._target(target_url) if target_url else None
        return Page(answer, check, None, target, self._cookie_gate(previous, result))

    def _page_with_content(
        self, url: Url, previous: Page | None, result: FetchResult, parsed: ParsedPage, check: Check
    ) -> Page:
        content = Content(
            PARSER_VERSION, self._is_rendering, parsed.fingerprint, parsed.digest, parsed.likeness, parsed.blocks
        )
        return self._bare_page(previous, result, check)._replace(
            validators=result.validators,
            content=content,
            facts=parsed.facts,
            links=self._links(url, parsed),
        )

    def _cookie_gate(self, previous: Page | None, result: FetchResult) -> CookieGate | None:
        if (result.cookies or result.location) and uses_jar(self._reuse.usable(previous)):
            return CookieGate.NEEDS_JAR
        return CookieGate.SETS_COOKIE if result.cookies else None

    def _target(self, url: str) -> Target:
        path = self._scope.path_of(url)
        return self._frontier.identify([path])[0] if path else url

    def _links(self, url: Url, parsed: ParsedPage) -> Links:
        followed = parsed.links.followed
        mirrored = []
        if parsed.links.only_relative and self._repeats_a_page_above(url.path, parsed.digest):
            mirrored = parsed.links.only_relative
            left_out = set(mirrored)
            followed = {path: text for path, text in followed.items() if path not in left_out}
        alternates = dict.fromkeys((tag, self._target(alternate)) for tag, alternate in parsed.alternates)
        return Links(
            pack_ids(self._frontier.identify_links(followed)),
            self._packed_ids(parsed.links.nofollow),
            self._packed_ids(mirrored),
            pack_alternates(list(alternates)),
            pack_images(parsed.images),
        )

    def _packed_ids(self, paths: list[str]) -> bytes:
        return pack_ids(self._frontier.identify(paths)) if paths else b""

    def _repeats_a_page_above(self, path: str, digest: int | None) -> bool:
        above = shapes.paths_above(path)
        if digest is None or not above:
            return False
        return relations.any_with_digest(self._db, above, digest, self._crawl.walk)

    def _store(self, url: Url, page: Page) -> None:
        standing = Standing(url.state, is_linked=True, outcome=page.answer.outcome)
        summary = UrlSummary(url.id, url.path, standing, has_target=page.target is not None, facts=page.facts)
        rule = self._rules.first_against(summary)
        if page.failure or not page.has_worked:
            state = UrlState.FAILED
        else:
            state = UrlState.UNLISTED if rule else UrlState.LISTABLE
        self._frontier.record(url.id, page, state)
        self._reuse.note_page(url, page)
        # What only an option leaves out is no junk.
        self._junk.note_answer(url, page, is_listable=rule is None or isinstance(rule, Exclusion | UnwantedDocument))
        if page.answer.outcome is Outcome.REDIRECT:
            self._retry_cookie_gate(url.id, page)

    def _retry_cookie_gate(self, url_id: int, page: Page) -> None:
        """If this redirect closes a loop that set a cookie, queues the loop's URLs to be tried with a jar."""
        loop = redirect_loop(url_id, page, lambda other: queries.page_by_id(self._db, other))
        if not any(member.cookie_gate for member in loop.values()):
            return
        for member_id, member in loop.items():
            url = queries.url_by_id(self._db, member_id)
            if url.state in VISITED and not uses_jar(member):
                self._frontier.requeue(url, member._replace(cookie_gate=CookieGate.AWAITS_JAR))
