"""Retries, the rate limit and redirects, with no site."""

import time
from contextlib import closing
from types import SimpleNamespace

from tools import cases

from crawler.config.options import Options
from crawler.net.download import retry_after
from crawler.net.failures import FailureKind, TemporaryFailure
from crawler.net.rate import RateLimiter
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


def test_the_rate_halves_once_for_requests_sent_together_and_recovers_gradually():
    limiter = RateLimiter(None)
    sent_at = time.monotonic()
    for _ in range(8):
        limiter.slow_down(sent_at)
    assert "20 requests/s" in limiter.slowdown()
    limiter.speed_up()
    assert "20.8 requests/s" in limiter.slowdown()
    for _ in range(100):
        limiter.speed_up()
    assert limiter.slowdown() is None


@cases(
    ("failure", "tries", "checks"),
    {
        "no failure": (None, 1, []),
        "no answer": (TemporaryFailure(FailureKind.NO_ANSWER), 4, [2, 3]),
        "a challenge": (TemporaryFailure(FailureKind.FIREWALL_CHALLENGE), 1, []),
        "a bad certificate": (TemporaryFailure(FailureKind.UNTRUSTED_CERTIFICATE), 1, []),
        "too long a wait": (TemporaryFailure(FailureKind.ERROR_STATUS, retry_after=301), 1, []),
    },
)
def test_what_is_retried(failure, tries, checks):
    results = (SimpleNamespace(status=None, failure=failure, number=number) for number in range(1, 10))
    checked = []
    with closing(RequestSender(Options(retries=3))) as sender:
        last = sender.send_with_retries(lambda: next(results), lambda result: checked.append(result.number))
    assert (last.number, checked) == (tries, checks)


def test_redirects_are_followed_to_their_end_or_the_limit():
    def request(url):
        return SimpleNamespace(url=url, location=url + "x" if len(url) < 5 else None)

    assert follow_redirects("x", request).url == "xxxxx"
    assert follow_redirects("x", request, limit=2).url == "xxx"
    assert follow_redirects("x", request, lambda result: None).url == "x"
