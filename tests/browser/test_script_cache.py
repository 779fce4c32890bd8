"""Which answers pages share, and for how long."""

import asyncio
from email.utils import formatdate

import pytest
from tools import cases
from urllib3 import HTTPHeaderDict

from crawler.browser import script_cache
from crawler.browser.script_cache import ScriptCache, fresh_seconds
from crawler.browser.subresources import Subresource
from crawler.net.failures import FetchError
from crawler.net.settings import HttpRequest

NOW = 1_800_000_000
HOUR = {"Cache-Control": "max-age=3600"}


def date(offset):
    return formatdate(NOW + offset, usegmt=True)


@cases(
    ("headers", "seconds"),
    {
        "nothing said": ({"ETag": '"1"'}, 0),
        "max-age": ({"cache-control": 'Public, MAX-AGE="60"'}, 60),
        "max-age before Expires": (HOUR | {"Expires": date(-5)}, 3600),
        "a bad max-age": ({"Cache-Control": "max-age=-1", "Last-Modified": date(-1000)}, 0),
        "an endless max-age": ({"Cache-Control": "max-age=" + "9" * 5000}, 1e18),
        "less its Age": (HOUR | {"Age": "600"}, 3000),
        "less the time since its Date": (HOUR | {"Date": date(-4000)}, 0),
        "Expires, by the server's clock": ({"Date": date(500), "Expires": date(560)}, 60),
        "a bad Expires": ({"Expires": "0", "Last-Modified": date(-1000)}, 0),
        "a tenth of its unmodified time": ({"Last-Modified": date(-1000)}, 100),
        "no guess if it must be revalidated": ({"Last-Modified": date(-1000), "Cache-Control": "must-revalidate"}, 0),
        "no-store": ({"Cache-Control": "max-age=60, no-store"}, 0),
        "no-cache": ({"Cache-Control": "max-age=60, no-cache"}, 0),
        "private": ({"Cache-Control": "private, max-age=60"}, 0),
        "Pragma": (HOUR | {"Pragma": "no-cache"}, 0),
        "a cookie": (HOUR | {"Set-Cookie": "a=1"}, 0),
        "varies by anything": (HOUR | {"Vary": "Origin, *"}, 0),
    },
)
def test_freshness(headers, seconds):
    assert fresh_seconds(200, HTTPHeaderDict(headers), NOW) == pytest.approx(seconds)


@pytest.mark.parametrize("status", [206, 302, 404, 429, 503])
def test_only_a_whole_script_is_shared(status):
    assert fresh_seconds(status, HTTPHeaderDict(HOUR), NOW) == 0


class Origin:
    """Notes what a cache asks it for."""

    def __init__(self, headers=HOUR, body=b"code", patience=60):
        self.answer = Subresource(200, list(headers.items()), body)
        self.cache = ScriptCache(patience)
        self.asked = []

    async def get(self, url="a", site="site", **headers):
        async def fetch(_):
            self.asked.append(url)
            await asyncio.sleep(0)
            return self.answer

        return await self.cache.get(HttpRequest(url, site, headers), fetch)

    def get_now(self, *arguments, **headers):
        return asyncio.run(self.get(*arguments, **headers))


@cases(("headers", "downloads"), {"shared": (HOUR, 1), "not shared": ({}, 3)})
def test_requests_at_once(headers, downloads):
    origin = Origin(headers)

    async def ask():
        return await asyncio.gather(origin.get(), origin.get(), origin.get())

    assert [answer.body for answer in asyncio.run(ask())] == [b"code"] * 3
    assert len(origin.asked) == downloads


async def fail(_):
    await asyncio.sleep(0)
    raise FetchError("refused")


async def stall(_):
    await asyncio.Event().wait()


@cases(("download", "patience"), {"failed": (fail, 60), "stalled": (stall, 0.01)})
def test_another_pages_bad_download_is_not_shared(download, patience):
    origin = Origin(patience=patience)

    async def ask():
        first = asyncio.gather(origin.cache.get(HttpRequest("a", "site", {}), download), return_exceptions=True)
        await asyncio.sleep(0)
        answer = await origin.get()
        first.cancel()
        return answer

    assert asyncio.run(ask()).body == b"code"


def test_an_answer_expires(days_later):
    origin = Origin()
    origin.get_now()
    days_later(1 / 48)
    assert dict(origin.get_now().headers)["Cache-Control"].startswith("max-age=17")
    assert len(origin.asked) == 1
    days_later(1)
    origin.get_now()
    assert len(origin.asked) == 2


def test_an_answer_is_for_one_variant_and_one_site():
    origin = Origin(HOUR | {"Vary": "Accept-Encoding, cookie"})
    origin.get_now(Cookie="a=1", Referer="/1")
    answer = origin.get_now(Cookie="a=1", Referer="/2")
    assert len(origin.asked) == 1
    assert dict(answer.headers)["Cache-Control"] == "no-store"
    origin.get_now()
    origin.get_now(site="other")
    assert len(origin.asked) == 3


def test_the_answer_used_longest_ago_makes_room(monkeypatch):
    monkeypatch.setattr(script_cache, "MAX_BYTES", 250_000)
    origin = Origin(body=bytes(100_000))
    for url in "abacab":
        origin.get_now(url)
    assert origin.asked == list("abcb")
