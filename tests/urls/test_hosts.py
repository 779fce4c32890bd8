"""The rule on private addresses. Nothing here opens a connection."""

import pytest
from tools import cases

from crawler.config.given import from_arguments
from crawler.urls.hosts import NamedHosts, is_loopback, is_private
from crawler.urls.normalise import origin_of, resolve


@pytest.mark.parametrize(
    "host",
    [
        *("127.0.0.1", "127.9.9.9", "0.0.0.0", "10.1.2.3", "172.16.0.1", "192.168.1.1", "169.254.0.1", "100.64.0.1"),
        *("224.0.0.1", "::1", "::", "fe80::1%eth0", "fd00::1", "::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"),
        *("localhost", "localhost.", "app.localhost"),
    ],
)
def test_private_hosts(host):
    assert is_private(host)


@pytest.mark.parametrize("host", ["172.32.0.1", "2a00::1", "::ffff:172.32.0.1", "example.com", "localhost.example.com"])
def test_other_hosts(host):
    assert not is_private(host)


def test_a_private_network_is_no_loopback():
    assert [is_loopback(host) for host in ("::1", "localhost", "10.0.0.1")] == [True, True, False]


@pytest.mark.parametrize("written", ["2130706433", "0x7f.1", "0177.0.0.1", "127.1"])
def test_an_address_in_disguise_is_resolved_before_it_is_judged(written):
    assert origin_of(resolve(f"http://{written}/")) == "http://127.0.0.1"


INSIDE = "http://intranet.test"
OUTSIDE = "https://example.com"


@cases(
    ("start", "origin", "site", "is_allowed"),
    {
        "the start URL": (OUTSIDE, OUTSIDE, None, True),
        "another port": (INSIDE, f"{INSIDE}:8080", INSIDE, False),
        "another host": (INSIDE, "http://db.test", INSIDE, False),
        "a private start's twin": (INSIDE, "https://www.intranet.test", INSIDE, True),
        "the subdomain that it leads to": (INSIDE, "http://en.intranet.test", "http://en.intranet.test", True),
        "another subdomain": (INSIDE, "http://db.intranet.test", "http://en.intranet.test", False),
        "a public start's twin": (OUTSIDE, "https://www.example.com", "https://www.example.com", False),
        "a public start's subdomain": (OUTSIDE, "https://in.example.com", "https://in.example.com", False),
    },
)
def test_what_counts_as_named(start, origin, site, is_allowed):
    assert NamedHosts((start,)).allow(origin, site, lambda host: host == "intranet.test") is is_allowed


@cases(
    ("flag", "origin", "is_allowed"),
    {
        "a host": ("CDN.internal", "https://cdn.internal:8443", True),
        "its port": ("cdn.internal:8443", "https://cdn.internal:8443", True),
        "another port": ("cdn.internal:8443", "https://cdn.internal", False),
        "a port that goes without saying": ("cdn.internal:80", "http://cdn.internal", True),
        "IPv6": ("[0::1]", "http://[::1]:3000", True),
        "a longer name": ("internal", "http://cdn.internal", False),
    },
)
def test_allow_host(flag, origin, is_allowed):
    allowed = from_arguments({"allow_host": flag}).options().allow_host
    assert NamedHosts((), allowed).allow(origin, None, is_private) is is_allowed


@pytest.mark.parametrize("flag", ["http://cdn.internal/", "::1", "a:99999", "*", ""])
def test_what_is_no_host_is_refused(flag):
    with pytest.raises(ValueError, match="--allow-host takes a host name"):
        from_arguments({"allow_host": flag})
