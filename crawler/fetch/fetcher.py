"""The requests that one URL takes: conditional where that is safe, in full otherwise, and again if they fail."""

import time
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial

from crawler.config.options import Options
from crawler.fetch.confirmation import Confirmer
from crawler.fetch.dispatcher import Dispatcher, Errand, Steps, send, sleep
from crawler.fetch.outage import OutageDetector, may_be_an_outage
from crawler.fetch.reuse import conditional_headers, headers_are_unchanged, is_due_in_full, is_kept_out
from crawler.fetch.visit import Request, Visit
from crawler.junk.questions import Reply
from crawler.net.client import MAX_REDIRECTS
from crawler.net.sender import next_wait, retry_waits
from crawler.net.settings import merge_cookies
from crawler.net.throttle import Purpose
from crawler.parse.page import ParseOptions
from crawler.urls.normalise import has_unusual_escape, normalised, split
from crawler.urls.robots import product_token
from crawler.urls.scope import Scope
from storage.records import Outcome, Page, Url

MAX_OUTAGES = 2  # a URL that brings the site down every time must not do so for ever

_MAX_REDIRECTS_TO_ITSELF = 3


@dataclass(slots=True)
class Task:
    """A claimed URL, until its answer is recorded."""

    url: Url
    previous: Page | None
    usable: Page | None  # `previous`, if the options still let that be used
    known_checksum: int | None = None  # of an answer that need not be parsed, as `usable` holds what it would give
    is_hinted: bool = False
    errand: Errand | None = None
    is_trying: bool = False  # the errand's request is a try at this URL, and no probe or confirmation
    outages: int = 0  # after each, the tries begin anew
    first_failure: Visit | None = None  # of the present tries
    last_failure: Visit | None = None

    @property
    def seconds_in_flight(self) -> float:
        turn = self.errand.turn if self.is_trying and self.errand else None
        return time.monotonic() - turn.began_at if turn else 0

    def begin_anew(self) -> None:
        self.outages += 1
        self.first_failure = self.last_failure = None


class Retrier:
    """Tries a claimed URL until it has an answer, or a failure that is known to be its own and not the site's."""

    def __init__(self, fetcher: "Fetcher", confirmer: Confirmer, start_path: str) -> None:
        self.outages = OutageDetector(fetcher.probe, fetcher.dispatcher.pace, start_path)
        self._fetcher = fetcher
        self._confirmer = confirmer

    def answer(self, task: Task, fetched: Visit | None = None) -> Steps[Visit]:
        """`fetched` is the visit of a start page, which needs no other request."""
        visit = fetched or (yield from self._try(task))
        waits = retry_waits(self._fetcher.options.retries)
        while may_be_an_outage(visit):
            task.first_failure = task.first_failure or visit
            task.last_failure = visit
            self.outages.note_failure(task.url.path)
            wait = next_wait(visit.failure, waits)
            if wait is None or self.outages.is_suspicious(visit):
                yield from self.outages.wait_for_site()
            if wait is not None:
                yield from sleep(wait)
            elif self.outages.was_down_since(task.first_failure.sent_at) and task.outages < MAX_OUTAGES:
                task.begin_anew()
                waits = retry_waits(self._fetcher.options.retries)
            else:
                return visit
            visit = yield from self._try(task)
        task.last_failure = None
        path = visit.spelling if visit.spelling and task.url.path.startswith("/") else task.url.path
        if is_a_working_page(visit, task.usable):
            self.outages.note_success(path, visit.sent_at)
        ask_again = partial(self._fetcher.fetch, [path], task.usable, self._fetcher.request, in_full=True)
        return (yield from self._confirmer.confirmed(path, visit, task.previous, ask_again, is_hinted=task.is_hinted))

    def failure_so_far(self, task: Task) -> Visit | None:
        """For a task that is cut short, if the failure is known to be the URL's own."""
        first = task.first_failure
        if first and self.outages.worked_since(first.answered_at) and not self.outages.was_down_since(first.sent_at):
            return task.last_failure
        return None

    def _try(self, task: Task) -> Steps[Visit]:
        previous = task.previous
        has_failed = task.first_failure or (previous and previous.failure)
        snapshot = previous.snapshot if previous else None
        is_comparable = snapshot is not None and snapshot.rules == self._confirmer.context.rules
        request = self._fetcher.request._replace(
            purpose=Purpose.RETRY if has_failed else Purpose.FIRST_TRY,
            context=self._confirmer.context,
            snapshot=snapshot,
            known_checksum=task.known_checksum if is_comparable else None,
        )
        spellings = task.url.spelling, task.url.path, task.url.linked_as
        task.is_trying = True
        visit = yield from self._fetcher.fetch(spellings, task.usable, request)
        task.is_trying = False
        return visit


def is_a_working_page(visit: Visit, usable: Page | None) -> bool:
    """Whether it can show later that the site works. A page that needs a jar's cookie cannot."""
    return visit.outcome in (Outcome.PAGE, Outcome.NOT_MODIFIED) and not (usable and usable.uses_jar)


class Fetcher:
    """One try at a path of the site, or at a whole URL elsewhere."""

    def __init__(
        self, dispatcher: Dispatcher, options: Options, scope: Scope, may_fetch: Callable[[str], bool]
    ) -> None:
        self.dispatcher = dispatcher
        self.options = options
        self.scope = scope
        self.may_fetch = may_fetch
        robots_token = product_token(options.user_agent)
        parsing = ParseOptions(scope, robots_token, options.follow_nofollow, options.ignore_content)
        self.request = Request(scope.site, parsing, options.max_page_bytes, options.render)  # the template for all

    def fetch(
        self, spellings: Iterable[str | None], usable: Page | None, request: Request, *, in_full: bool = False
    ) -> Steps[Visit]:
        """By the first spelling of the path that the site knows. `usable` is what it answered before."""
        for path in dict.fromkeys(filter(None, spellings)):
            request = request._replace(url=self._url_of(path))
            if usable and usable.uses_jar:
                visit = yield from self._with_cookie_jar(request)
            else:
                conditions = self._conditions(path, usable) if usable and not in_full else {}
                visit = yield from self._send(request._replace(headers=conditions))
                is_not_modified = visit.outcome is Outcome.NOT_MODIFIED and visit.status == 304
                if usable and is_not_modified and not headers_are_unchanged(usable.validators, visit.validators):
                    visit = yield from self._send(request)
            if visit.status != 404:
                break
        return visit

    def fetch_with_retries(
        self, spellings: Sequence[str | None], usable: Page | None = None, *, in_full: bool = False
    ) -> Steps[Visit]:
        waits = retry_waits(self.options.retries)
        visit = yield from self.fetch(spellings, usable, self.request, in_full=in_full)
        while (wait := next_wait(visit.failure, waits)) is not None:
            yield from sleep(wait)
            retry = self.request._replace(purpose=Purpose.RETRY)
            visit = yield from self.fetch(spellings, usable, retry, in_full=in_full)
        return visit

    def fetch_now(self, spellings: Sequence[str | None], usable: Page | None = None, *, in_full: bool = False) -> Visit:
        """With retries. It returns once that is done."""
        return self.dispatcher.run(self.fetch_with_retries(spellings, usable, in_full=in_full))

    def ask(self, path: str) -> Reply | None:
        """Puts a question of junk detection to the site."""
        may_ask = self.may_fetch(path) and self.dispatcher.pace.has_turns_left
        visit = self.dispatcher.run(self.fetch([path], None, self.request)) if may_ask else None
        if visit is None or visit.failure:
            return None
        if visit.redirects_to:
            return Reply(redirects_to=self.scope.path_of(visit.redirects_to))
        return Reply(visit.page if visit.outcome is Outcome.PAGE else None)

    def probe(self, path: str) -> Steps[Visit]:
        return send(self.request._replace(url=self._url_of(path), render=False, purpose=Purpose.PROBE))

    def _url_of(self, path: str) -> str:
        return self.scope.site + path if path.startswith("/") else path

    def _conditions(self, path: str, usable: Page) -> dict[str, str]:
        if self.options.render or is_kept_out(usable, self.options) or is_due_in_full(path, usable, time.time()):
            return {}
        return conditional_headers(usable)

    def _send(self, request: Request) -> Steps[Visit]:
        """Some sites show a page only with the session id that a redirect hands out, or with escapes of their own."""
        url = request.url
        visit = yield from send(request)
        for _ in range(_MAX_REDIRECTS_TO_ITSELF):
            if not visit.location or not self._is_same_page(request.url, visit.location):
                break
            url = visit.location
            visit = yield from send(request._replace(url=url))
        return visit._replace(spelling=self.scope.without_ids(split(url)[1])) if has_unusual_escape(url) else visit

    def _is_same_page(self, url: str, location: str) -> bool:
        site, target = split(normalised(location))
        return location != url and site + self.scope.without_ids(target) == normalised(url) and self.may_fetch(target)

    def _with_cookie_jar(self, request: Request) -> Steps[Visit]:
        """For a page behind a redirect loop that sets a cookie. Unless the loop ends on it, its first answer counts."""
        jar: dict[str, str] = {}
        url = request.url
        times_asked = Counter([url])
        first = last = yield from self._send(request)
        while last.redirects_to and times_asked.total() <= MAX_REDIRECTS:
            path = self.scope.path_of(last.redirects_to)
            if path is None or not self.may_fetch(path) or times_asked[self.scope.site + path] >= 2:
                break
            for cookie in last.cookies:
                jar[cookie.partition("=")[0].strip()] = cookie.partition(";")[0].strip()
            url = self.scope.site + path
            times_asked[url] += 1
            last = yield from self._send(request._replace(url=url, headers=self._cookie_header(jar.values())))
        is_the_page = url == request.url and last.outcome is not Outcome.REDIRECT
        if last is not first and (is_the_page or last.failure):
            return last._replace(cookies=tuple(jar.values()))
        return first

    def _cookie_header(self, cookies: Iterable[str]) -> dict[str, str]:
        from_jar = "; ".join(cookie for cookie in cookies if cookie and cookie.isprintable())
        own = self.dispatcher.sender.settings.credentials.get("Cookie", "")
        return {"Cookie": merge_cookies(own, from_jar)} if from_jar else {}
