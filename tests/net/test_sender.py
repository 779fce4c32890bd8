"""Which failures are tried again, and after how long."""

import time
from contextlib import closing

import pytest
from sites import moved, plain
from tools import cases

from crawler.config.options import Options
from crawler.net.download import retry_after
from crawler.net.failures import FailureKind, TemporaryFailure, TooLarge
from crawler.net.sender import RequestSender, next_wait, retry_waits
from crawler.net.throttle import Purpose


@cases(
    ("value", "expected"),
    {
        "a date, by the server's clock": ("Wed, 01 Jan 2020 00:02:00 GMT", 120),
        "seconds": ("1.5", 1.5),
        "negative": ("-1", None),
        "words": ("later", None),
        "missing": (None, None),
    },
)
def test_retry_after(value, expected):
    assert retry_after(value, "Wed, 01 Jan 2020 00:00:00 GMT", time.time()) == expected


@cases(
    ("failure", "tries"),
    {
        "no failure": (None, 1),
        "no answer": (TemporaryFailure(FailureKind.NO_ANSWER), 4),
        "a timeout": (TemporaryFailure(FailureKind.TIMED_OUT), 4),
        "a challenge": (TemporaryFailure(FailureKind.FIREWALL_CHALLENGE), 1),
        "a bad certificate": (TemporaryFailure(FailureKind.UNTRUSTED_CERTIFICATE), 1),
        "too long a wait": (TemporaryFailure(FailureKind.ERROR_STATUS, retry_after=301), 1),
    },
)
def test_what_is_retried(failure, tries):
    waits = retry_waits(3)
    assert 1 + len(list(iter(lambda: next_wait(failure, waits), None))) == tries


def test_each_wait_is_about_twice_the_one_before_up_to_half_a_minute(monkeypatch):
    monkeypatch.undo()
    least = [0.4, 0.8, 1.6, 3.2, 6.4, 12.8, 25.6, 30]
    assert all(low <= wait <= low + 0.3 for low, wait in zip(least, retry_waits(8), strict=True))


def test_a_request_that_raises_gives_up_its_turn(serve):
    def too_large(_):
        raise TooLarge

    site = serve({"/": plain("text")})
    with closing(RequestSender(Options(workers=1), [site.url])) as sender:
        with pytest.raises(TooLarge):
            sender.get(site.url, site.origin, too_large)
        assert sender.pace.seconds_until_turn(Purpose.FIRST_TRY) == 0


def test_redirects_are_followed_to_their_end_or_the_limit(serve):
    site = serve({"/1": moved("/2"), "/2": moved("/3"), "/3": plain("text")})
    with closing(RequestSender(Options(), [site.url])) as sender:
        assert sender.get(site.url + "1", site.origin, lambda response: response.url).body == site.url + "3"
        assert sender.get(site.url + "1", site.origin, lambda _: None, max_redirects=1).location == site.url + "3"
