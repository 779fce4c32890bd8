"""Retries, the rate limit and redirects, with no site."""

import time
from contextlib import closing
from types import SimpleNamespace

import pytest
from tools import cases

from crawler.config.options import Options
from crawler.net.download import retry_after
from crawler.net.failures import FailureKind, TemporaryFailure, TooLarge
from crawler.net.redirects import follow_redirects
from crawler.net.sender import RequestSender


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
    results = (SimpleNamespace(status=None, failure=failure, millis=1, number=number) for number in range(1, 10))
    with closing(RequestSender(Options(retries=3), [])) as sender:
        assert sender.send_with_retries(lambda: next(results)).number == tries


def test_a_request_that_raises_is_no_longer_in_flight():
    def too_large():
        raise TooLarge

    with closing(RequestSender(Options(), [])) as sender:
        with pytest.raises(TooLarge):
            sender.send(too_large)
        assert sender._concurrency.begin(is_timed=False).in_flight == 1


def test_redirects_are_followed_to_their_end_or_the_limit():
    def request(url):
        return SimpleNamespace(url=url, location=url + "x" if len(url) < 5 else None)

    assert follow_redirects("x", request).url == "xxxxx"
    assert follow_redirects("x", request, limit=2).url == "xxx"
    assert follow_redirects("x", request, lambda result: None).url == "x"
