"""The rules behind volatile ids, soft 404s, spellings and logout links."""

import re

from tools import cases

from crawler.junk.learned_ids import is_alike_but_for_noise, is_own_address, values_like
from crawler.junk.limits import logs_out
from crawler.junk.questions import Allowance
from crawler.junk.soft_404 import are_several_pages, made_up_beside
from crawler.junk.spellings import plain_spelling, preference
from storage.packing import pack_ids
from storage.records import Blocks


@cases(
    ("target", "expected"),
    {
        "a name": ("/a/b", "/a/qzjxkvwpfhgbd"),
        "a folder, never beneath it": ("/a/b/", "/a/qzjxkvwpfhgbd/"),
        "a file type": ("/b.html", "/qzjxkvwpfhgbd.html"),
        "an id before the slug": ("/p/12/shoe", "/p/987654321/qzjxkvwpfhgbd"),
        "an escape is no id": ("/caf%C3%A9/b", "/caf%C3%A9/qzjxkvwpfhgbd"),
        "an id in the query": ("/p?id=12&view=full", "/p?id=987654321&view=full"),
    },
)
def test_made_up_urls(target, expected):
    assert made_up_beside(target) == expected


def test_spellings_of_one_page_are_not_several_pages():
    assert not are_several_pages(["/a", "/A/", "/a/index.html", "/a?x=1"])
    assert are_several_pages(["/a", "/b"])
    assert are_several_pages(["/a?id=1", "/a?id=2"])
    assert plain_spelling("//Caf%C3%89/?x") == plain_spelling("/caf%C3%A9")


def test_the_preferred_spelling():
    inbound = {"/a?x": 9, "/a/index.html": 8, "/A/": 2, "/a/": 1, "/A": 1, "/a": 1}
    ranked = sorted(inbound, key=lambda path: preference(path, inbound[path]))
    assert ranked == ["/A/", "/a", "/A", "/a/", "/a/index.html", "/a?x"]
    assert preference("/a?x", is_start=True) < preference("/a", 9)


def test_only_values_of_the_shape_that_was_tested_are_an_id():
    tokens = values_like(["0123456789ab", "ba9876543210"])
    assert re.fullmatch(tokens, "f" * 13)
    assert not re.fullmatch(tokens, "2")
    assert not re.fullmatch(tokens, "JOB-12345678")
    addresses = values_like(["%2Fa", "/b/c", "https%3A%2F%2Fx"])
    assert re.fullmatch(addresses, "%2Flogin%3Fnext%3D%252F")
    assert not re.fullmatch(addresses, "25")


def test_a_value_that_is_the_pages_own_address():
    assert is_own_address("%2Fa%3Fb%3D1", "http://x", "/a?b=1")
    assert is_own_address("http%3A%2F%2Fx%2Fa", "http://x", "/a?b=1")
    assert is_own_address("topic.php%3Ft%3D1", "http://x", "/forum/topic.php?t=1")
    assert not is_own_address("%2Fb", "http://x", "/a")


@cases(
    ("page", "first", "second", "expected"),
    {
        "a clock": ([1, 2, 7], [1, 2, 8], [1, 2, 9], True),
        "a clock and one more block": ([1, 2, 3, 7], [1, 2, 8], [1, 2, 9], False),
        "a steady block is missing": ([1, 7], [1, 2, 8], [1, 2, 9], False),
        "more noise than page": ([1, 4, 5], [1, 6, 7], [1, 8, 9], False),
    },
)
def test_pages_are_alike_but_for_noise(page, first, second, expected):
    assert is_alike_but_for_noise(*(Blocks(pack_ids(hashes)) for hashes in (page, first, second))) is expected


@cases(
    ("target", "keep", "expected"),
    {
        "a value": ("/login.php?do=logout&n=1", (), True),
        "a script": ("/user_LogOff.aspx", (), True),
        "a special page": ("/index.php?title=Special:UserLogout", (), True),
        "French": ("/d%C3%A9connexion/", (), True),
        "an article": ("/why-we-never-log-out-users", (), False),
        "a word within a word": ("/blogoutreach", (), False),
        "--keep for everything": ("/logout", (".",), True),
        "--keep with the word": ("/help/logout", ("/help/logout",), False),
        "--keep with the whole URL": ("/help/logout", ("^https://example.com/help/logout",), False),
    },
)
def test_logout_links(target, keep, expected):
    assert logs_out("https://example.com", target, keep) is expected


def test_the_allowance_grows_with_the_site():
    fetched = [0]
    allowance = Allowance(lambda: fetched[0])
    allowance.note_miss()
    assert not allowance.is_spent
    allowance.note_miss()
    assert allowance.is_spent
    fetched[0] = 100
    assert not allowance.is_spent
