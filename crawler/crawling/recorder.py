"""Turns visits into stored pages, and notices what only several pages together can show."""

import time
from dataclasses import replace

from crawler.crawling.fetcher import DUE, JAR, SET
from crawler.crawling.history import dated, failing, has_worked, with_past
from crawler.crawling.loader import FetchResult, load_options
from crawler.crawling.rules import Admission, looks_listable, reading_checksum, usable
from crawler.parse.page import ParsedPage
from crawler.reasons import FAILURES, NOT_MODIFIED, Reason
from crawler.urls import traps
from storage import queries
from storage.crawls import save_crawl
from storage.database import Database
from storage.frontier import MAX_HOPS, Frontier
from storage.records import (
    FAILED,
    LISTABLE,
    UNLISTED,
    VISITED,
    Page,
    Url,
    alternate_ids,
    pack_alternates,
    pack_ids,
    pack_images,
    unpack_ids,
)


class Recorder:
    def __init__(self, db: Database, frontier: Frontier, admission: Admission, recent_after: int | None) -> None:
        self._db, self._frontier, self._admission, self._recent_after = db, frontier, admission, recent_after
        self._crawl, self._options = admission.crawl, admission.options
        self._reading = load_options(self._options, self._crawl.site)
        self._checksum = reading_checksum(self._options, self._crawl.secrets)
        self._front: set[int] = set()  # the start pages' links, which --recheck-after never skips
        for found in filter(None, (queries.by_path(db, path) for path in self._crawl.starts)):
            self._front.update(_followed(found[1]) if found[1] else ())

    def usable(self, page: Page | None) -> Page | None:
        return usable(page, self._reading, self._checksum)

    def carry(self, url: Url, previous: Page | None) -> bool:
        """Records the stored page as it is, if it needs no request."""
        page = self.usable(previous)
        if page is None or page.cookie == DUE:
            return False
        if page.failing_since:
            stands = page.run == self._crawl.run
        else:
            recent = self._recent_after is not None and page.checked_at > self._recent_after
            watched = page.changed or url.id in self._front or url.path in self._crawl.starts
            stands = page.run >= self._crawl.first_run or (recent and not watched)
        if stands:
            self._store(url, page._replace(walk=self._crawl.walk), previous)
        return stands

    def record(self, url: Url, previous: Page | None, visit: FetchResult) -> Page:
        page = self._page(url, previous, visit)
        self._store(url, page, previous)
        return page

    def _page(self, url: Url, previous: Page | None, visit: FetchResult) -> Page:
        crawl, now = self._crawl, int(time.time())
        if visit.outcome == NOT_MODIFIED and previous:
            etag = visit.validators.etag or previous.etag
            return previous._replace(
                walk=crawl.walk,
                run=crawl.run,
                checked_at=now,
                changed=False,
                etag=etag,
                failing_since=None,
                failure=None,
            )
        denied = visit.status in (401, 403) and has_worked(previous)
        outcome = str(Reason.BLOCKED if denied else visit.outcome)
        page = Page(outcome, visit.status, crawl.walk, crawl.run, self._checksum, now, visit.millis, visit.detail)
        if visit.failure or denied:
            return failing(page, previous, self.usable(previous) is not None)
        used_jar = previous is not None and previous.cookie in (DUE, JAR) and self.usable(previous)
        cookie = JAR if used_jar and (visit.cookies or visit.location) else SET if visit.cookies else None
        canonical = visit.page.canonical if visit.page else None
        scope = self._reading.parsing.scope
        target = visit.location or canonical
        target = target and (scope.path_of(target) or target)
        if target or cookie or visit.size:
            on_site = target and target.startswith("/")
            target_id = self._frontier.identify([target])[0] if target and on_site else None
            page = page._replace(
                target=target_id, elsewhere=None if on_site else target, cookie=cookie, size=visit.size
            )
        if not visit.page:
            return with_past(page, previous)
        return dated(
            self._with_facts(url, page, visit, visit.page), previous, visit.page.declared_date, visit.page.header_date
        )

    def _with_facts(self, url: Url, page: Page, visit: FetchResult, facts: ParsedPage) -> Page:
        identify, validators = self._frontier.identify, visit.validators
        links, mirrored = facts.links.followed, []
        if facts.links.only_relative and facts.digest and self._repeats_a_page_above(url.path, facts.digest):
            mirrored, held = facts.links.only_relative, set(facts.links.only_relative)
            links = [path for path in links if path not in held]
        places = dict.fromkeys((tag, self._reading.parsing.scope.path_of(to) or to) for tag, to in facts.alternates)
        alternates = [(tag, identify([place])[0] if place.startswith("/") else place) for tag, place in places]
        return page._replace(
            noindex=facts.facts.noindex,
            bad_canonical=facts.facts.bad_canonical,
            script_only=facts.facts.script_only,
            digest=facts.digest,
            fingerprint=facts.fingerprint,
            etag=validators.etag,
            last_modified=validators.last_modified,
            robots_header=validators.robots_header,
            link_header=validators.link_header,
            title=facts.facts.title,
            links=pack_ids(identify(links)),
            nofollow=pack_ids(identify(facts.links.nofollow)) if facts.links.nofollow else b"",
            mirrored=pack_ids(identify(mirrored)) if mirrored else b"",
            alternates=pack_alternates(alternates),
            images=pack_images(facts.images),
        )

    def _repeats_a_page_above(self, path: str, digest: int) -> bool:
        above = traps.paths_above(path)
        return bool(above) and queries.any_with_digest(self._db, above, digest, self._crawl.walk)

    def _store(self, url: Url, page: Page, previous: Page | None) -> None:
        listable = looks_listable(page, self._options)
        state = LISTABLE if listable and self._options.patterns.allow(self._crawl.site + url.path) else UNLISTED
        self._frontier.record(url.id, page, FAILED if page.outcome in FAILURES or page.failing_since else state)
        if url.path in self._crawl.starts:
            self._front.update(_followed(page))
        elif page.target and url.id in self._front:
            self._front.add(page.target)
        if facet := traps.facet_path(url.path):
            fetched, good = self._frontier.count_facet(facet, listable)
            if fetched >= traps.MAX_FACETS and not good:
                self._admission.barren_facets.add(facet)
        if page.outcome == Reason.REDIRECT:
            self._reopen_cookie_gate(url.id, page)
        if previous and previous.walk == page.walk and not _followed(previous) <= _followed(page):
            # Distances only ever fall within a walk, so a link that is withdrawn takes a new one.
            save_crawl(self._db, replace(self._crawl, walk_rules=None))

    def _reopen_cookie_gate(self, url_id: int, page: Page) -> None:
        """If this redirect closes a loop that set a cookie, queues the loop's URLs to be tried with a jar."""
        loop = {url_id: page}
        while page.target != url_id:
            if page.target is None or page.target in loop or len(loop) > MAX_HOPS:
                return
            following = queries.page_by_id(self._db, page.target)
            if not following or following.outcome != Reason.REDIRECT or following.walk != page.walk:
                return
            loop[page.target] = following
            page = following
        if any(member.cookie for member in loop.values()):
            for member_id, member in loop.items():
                url = queries.url_by_id(self._db, member_id)
                if member.cookie not in (DUE, JAR) and url.state in VISITED:
                    self._frontier.requeue(url, member._replace(cookie=DUE))


def _followed(page: Page) -> set[int]:
    return {*unpack_ids(page.links), *alternate_ids(page.alternates), *filter(None, [page.target])}
