"""Tells a wall from the site: a firewall, a waiting room or an ended session, which gives every URL one answer.

An answer is held back from the state until a request that was sent after it has had another. So the first answers of
a wall are not stored either, in whatever order the workers finish.
"""

import math
import time
from collections import deque
from collections.abc import Container, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, takewhile
from typing import NamedTuple

from crawler.content.blocks import NO_TEXT
from crawler.errors import CrawlPaused
from crawler.fetch import outage
from crawler.fetch.dispatcher import sleep
from crawler.fetch.fetcher import MAX_OUTAGES, Fetcher, Task, is_a_working_page
from crawler.fetch.visit import Visit, blocked
from crawler.junk.questions import Allowance
from crawler.net.pace import Cause, Slowdown
from crawler.urls.parameters import path_part
from storage import queries
from storage.packing import unpack_ids
from storage.records import DENIED_STATUSES, GONE_STATUSES, Facts, Outcome, Page
from storage.state import State

_FIRST_STREAK = 10  # answers in a row, before the first question about them
_LONGEST_STREAK = 320  # as they are held in memory
_SHORT_WALL = 3  # paths in a row, though others have answered since
_MAX_KNOWN = 10_000
_NOTICE_TYPES = ("text/plain", "application/json")


class Signature(NamedTuple):
    """What the answers of one wall have in common."""

    description: str
    text: int = NO_TEXT
    target: str | None = None  # of a redirect


def signature_of(visit: Visit) -> Signature | None:
    """None if no wall answers so, or if it is a failure, which is not believed anyway."""
    if visit.failure or visit.status in GONE_STATUSES:
        return None
    if visit.redirects_to:
        target = path_part(visit.redirects_to)
        return Signature(f"a redirect to {target[:200]}", target=target)
    if visit.outcome is Outcome.HTTP_ERROR:
        return Signature(f"HTTP {visit.status}")
    if visit.outcome is Outcome.NOT_HTML and visit.detail in _NOTICE_TYPES:
        return Signature(f"a body of {visit.detail}")
    if visit.outcome is Outcome.PAGE and visit.page:
        return _page_signature(visit.page.facts, visit.page.fingerprint)
    return None


def _stored_signature(page: Page | None) -> Signature | None:
    if page is None or page.content is None or page.answer.outcome is not Outcome.PAGE:
        return None
    return _page_signature(page.facts, page.content.fingerprint)


def _page_signature(facts: Facts, fingerprint: int) -> Signature | None:
    if fingerprint == NO_TEXT and not facts.script_only:
        return None
    return Signature(f'a page titled "{facts.title}"' if facts.title else "one page", facts.gist or fingerprint)


class Answered(NamedTuple):
    task: Task
    visit: Visit

    @property
    def signature(self) -> Signature | None:
        is_unchanged = self.visit.outcome is Outcome.NOT_MODIFIED
        return _stored_signature(self.task.previous) if is_unchanged else signature_of(self.visit)


class _Witness(NamedTuple):
    """A page that has worked. If it changes to the answer of a streak, that is a wall."""

    path: str
    signature: Signature | None


def _stored_witnesses(state: State, fetcher: Fetcher) -> Iterator[_Witness]:
    for url, page in queries.some_working_pages(state.db, state.crawl.first_run, state.crawl.start_paths):
        if page and fetcher.may_fetch(url.path) and not page.uses_jar:
            yield _Witness(url.published_path, _stored_signature(page))


def is_moved_by_a_wall(state: State, fetcher: Fetcher, paths: Container[str], visits: Iterable[Visit]) -> bool:
    """For a start that no longer ends where it did: whether a stored page is now sent the same way."""
    suspects = set(filter(None, map(signature_of, visits)))
    witnesses = _stored_witnesses(state, fetcher)
    witness = next((one for one in witnesses if one.signature not in suspects and one.path not in paths), None)
    return witness is not None and signature_of(fetcher.fetch_now([witness.path])) in suspects


@dataclass
class _Streak:
    signature: Signature
    answers: list[Answered] = field(default_factory=list)
    last_at: float = 0
    is_over: bool = False  # a later request has had another answer
    witness: _Witness | None = None
    wall_since: float | None = None


class Walls:
    """It holds answers, and gives each back to be recorded or asked again."""

    def __init__(self, state: State, fetcher: Fetcher, outages: outage.OutageDetector, allowance: Allowance) -> None:
        self._state = state
        self._fetcher = fetcher
        self._outages = outages
        self._allowance = allowance
        self.held: set[int] = set()
        self.notice: Slowdown | None = None
        self.streaks: dict[Signature, _Streak] = {}  # the one that grew last comes last
        self.questions: deque[_Streak] = deque()
        self._released: deque[Answered] = deque()
        self._witnesses: deque[_Witness] = deque(maxlen=4)
        self._patience: dict[Signature, int] = {}  # for answers that have proved real
        self._lifted_at: dict[Signature | None, float] = {}  # for those that have not

    def add(self, answered: Answered) -> None:
        task, visit = answered
        self.held.add(task.url.id)
        signature = answered.signature
        if signature or visit.outcome in (Outcome.PAGE, Outcome.NOT_MODIFIED):
            self._end_streaks(visit.sent_at, but=signature)
        if is_a_working_page(visit, task.usable):
            if self._witnesses and self._witnesses[0].signature == signature:  # or a streak would push all others out
                self._witnesses.popleft()
            self._witnesses.appendleft(_Witness(visit.spelling or task.url.path, signature))
        if signature in (None, _stored_signature(task.previous)) or self._is_outdated(answered):
            self._released.append(answered)
        elif signature:
            self._hold(answered, signature)

    def note_idle(self) -> None:
        """No other answer is coming. The page with most links goes first, as what they lead to may show a wall."""
        lone = [streak for streak in self.streaks.values() if len(streak.answers) == 1]
        last = next(reversed(self.streaks.values()))
        streak = max(lone, key=lambda streak: _count_links(streak.answers[0].visit), default=last)
        del self.streaks[streak.signature]
        is_suspicious = len(streak.answers) > 1 or _cuts_off_most_links(streak.answers[0])
        if is_suspicious and not (streak.signature in self._patience and self._allowance.is_spent):
            self.questions.append(streak)
        else:
            self._released.extend(streak.answers)

    def lone_answers(self) -> list[Answered]:
        """The answers that are held, though no other URL has given the same."""
        return [streak.answers[0] for streak in self.streaks.values() if len(streak.answers) == 1]

    def ask(self) -> None:
        """Outside a transaction. While a wall stands it waits a moment, and in the end raises CrawlPaused."""
        streak = self.questions[0]
        witness = None if streak.is_over else streak.witness or self._witness_for(streak.signature)
        is_real = streak.wall_since is None
        if witness:
            asked_at = time.monotonic()
            answer = self._fetcher.fetch_now([witness.path])
            if signature_of(answer) == streak.signature:
                streak.witness = witness
                self._wait_out(streak)
                return
            if outage.may_be_an_outage(answer):
                self._witnesses.clear()
                is_real = False
            else:
                self._end_streaks(asked_at, but=streak.signature)
        self._conclude(is_real=is_real and self._still_answers_so(streak))

    def take_released(self) -> Iterator[tuple[Task, Visit | None]]:
        """Without a visit, the URL has to be asked for again."""
        while self._released:
            answered = self._released.popleft()
            task, visit = answered
            self.held.remove(task.url.id)
            if not self._is_outdated(answered):
                yield task, visit
            elif task.outages < MAX_OUTAGES:
                task.begin_anew()
                yield task, None
            else:
                yield task, blocked("it met a wall each time that it was asked for", visit.status)

    def _hold(self, answered: Answered, signature: Signature) -> None:
        streak = self.streaks.pop(signature, None) or _Streak(signature)
        streak.answers.append(answered)
        streak.last_at = max(streak.last_at, answered.visit.answered_at)
        if len(streak.answers) < self._patience.get(signature, _FIRST_STREAK):
            self.streaks[signature] = streak
        else:
            self.questions.append(streak)

    def _end_streaks(self, sent_at: float, but: Signature | None) -> None:
        others = (streak for streak in self.streaks.values() if streak.signature != but)
        for streak in list(takewhile(lambda streak: streak.last_at < sent_at, others)):
            del self.streaks[streak.signature]
            streak.is_over = True
            is_too_few = len({path_part(task.url.path) for task, _ in streak.answers}) < _SHORT_WALL
            if is_too_few or streak.signature in self._patience or self._allowance.is_spent:
                self._released.extend(streak.answers)
            else:  # it may have been a wall that is gone again
                self.questions.append(streak)

    def _witness_for(self, suspect: Signature) -> _Witness | None:
        """A page that gave another answer. A redirect's own target is no witness, as a wall lets that through."""
        witnesses = chain(self._witnesses, _stored_witnesses(self._state, self._fetcher))
        target = suspect.target and self._fetcher.scope.path_of(suspect.target)
        return next((one for one in witnesses if one.signature != suspect and path_part(one.path) != target), None)

    def _wait_out(self, streak: _Streak) -> None:
        assert streak.witness
        streak.wall_since = streak.wall_since or time.monotonic()
        waited = time.monotonic() - streak.wall_since
        seen = streak.signature.description
        if waited > outage.MAX_OUTAGE_SECONDS:
            count = len(streak.answers)
            urls = f"{count} URLs in a row" if count > 1 else streak.answers[0].task.url.path
            raise CrawlPaused(
                f"A firewall, a waiting room or an ended session answers in the site's place: {urls} "
                f"gave {seen}, and now so does {streak.witness.path}, which did not before. Let the "
                "crawler through, or log in again. If the whole site has really become that, start over with --fresh."
            )
        self.notice = Slowdown(Cause.OUTAGE, f"every URL gives {seen}; waiting for the site")
        self._fetcher.dispatcher.run(sleep(min(max(waited, outage.FIRST_PROBE_INTERVAL), outage.PROBE_INTERVAL)))

    def _still_answers_so(self, streak: _Streak) -> bool:
        """A wall may have been lifted before the witness was asked."""
        task, visit = streak.answers[-1]
        again = self._fetcher.fetch_now([visit.spelling or task.url.path], task.usable, in_full=True)
        return signature_of(again) == streak.signature

    def _conclude(self, *, is_real: bool) -> None:
        streak = self.questions.popleft()
        self.notice = None
        if is_real:
            self._allowance.note_miss()
            if len(self._patience) == _MAX_KNOWN:
                self._patience.clear()
            self._patience[streak.signature] = min(max(2 * len(streak.answers), _FIRST_STREAK), _LONGEST_STREAK)
        else:
            self._lifted_at[streak.signature] = time.monotonic()
        self._released.extend(streak.answers)

    def _is_outdated(self, answered: Answered) -> bool:
        """Whether it is the answer of a wall, or of a ban, that has been lifted since."""
        task, visit = answered
        may_be_a_ban = visit.status in DENIED_STATUSES and task.outages < MAX_OUTAGES
        if may_be_a_ban and self._outages.was_down_since(visit.sent_at):
            return True
        return bool(self._lifted_at) and visit.sent_at < self._lifted_at.get(answered.signature, -math.inf)


def _cuts_off_most_links(answered: Answered) -> bool:
    """A wall that cuts off the links leaves no URLs to form a streak. A page that was asked for again is believed."""
    task, visit = answered
    if task.previous is None or task.outages:
        return False
    return 2 * _count_links(visit) < len(unpack_ids(task.previous.links.followed))


def _count_links(visit: Visit) -> int:
    return len(visit.page.links.followed) if visit.page else 0
