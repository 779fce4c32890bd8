"""The dispatcher, with workers that only note what they are sent."""

from contextlib import closing

import pytest

from crawler.config.options import Options
from crawler.fetch.dispatcher import Dispatcher, send
from crawler.fetch.visit import Downloaded, Request, Visit
from crawler.fetch.workers import Inbox, Lost
from crawler.net.failures import FailureKind, TemporaryFailure
from crawler.net.sender import RequestSender
from storage.records import Outcome

PAGE = Visit(Outcome.PAGE, 200)
REFUSAL = Visit(Outcome.HTTP_ERROR, 429, failure=TemporaryFailure(FailureKind.ERROR_STATUS, retry_after=60))


class Rig:
    def __init__(self, sender):
        self.inbox, self.sent, self.visits = Inbox(), {}, []
        self.dispatcher = Dispatcher(sender, self, self.inbox)

    def ready(self, queued):
        return [self]

    def send(self, batch):
        self.sent |= batch

    def ask(self, *urls):
        for url in urls:
            self.dispatcher.start(send(Request(url, None, 1, False)), self.visits.append)

    def sent_after(self, *messages):
        for message in messages:
            self.inbox.put(message)
        self.dispatcher.advance(0)
        return [request.url for request in self.sent.values()]


@pytest.fixture
def rig():
    with closing(RequestSender(Options(workers=2), [])) as sender:
        yield Rig(sender)


def test_a_turn_ends_when_the_page_has_come_though_it_is_not_read_yet(rig):
    rig.ask("a", "b", "c")
    assert rig.sent_after() == ["a", "b"]
    assert rig.sent_after({0: Downloaded(200, 1)}) == ["a", "b", "c"]
    assert rig.visits == []


def test_a_refusal_that_has_yet_to_be_read_holds_back_a_request_that_has_room(rig):
    rig.ask("a")
    rig.sent_after()
    rig.ask("b")
    assert rig.sent_after({0: REFUSAL}) == ["a"]


def test_a_lost_workers_request_goes_again_and_its_late_visit_is_dropped(rig):
    rig.ask("a")
    rig.sent_after()
    assert rig.sent_after(Lost(rig), {0: REFUSAL}) == ["a", "a"]
    rig.sent_after({1: PAGE})
    assert [visit.status for visit in rig.visits] == [200]


def test_a_request_that_outlives_too_many_workers_fails(rig):
    rig.ask("a")
    rig.sent_after()
    rig.sent_after(Lost(rig))
    rig.sent_after(Lost(rig))
    assert rig.sent_after(Lost(rig)) == ["a", "a", "a"]
    assert [visit.failure.kind for visit in rig.visits] == [FailureKind.WORKERS_DIED]


def test_requests_that_have_lost_two_workers_go_one_at_a_time(rig):
    rig.ask("a", "b", "c")
    rig.sent_after()
    rig.sent_after(Lost(rig))
    assert rig.sent_after(Lost(rig))[4:] == ["a"]
    assert rig.sent_after(Lost(rig))[4:] == ["a", "b"]
    assert rig.sent_after({5: PAGE})[4:] == ["a", "b", "c"]
    assert [visit.status for visit in rig.visits] == [None, 200]
