"""The options model: types, ranking and the stored form."""

import re
from datetime import timedelta
from pathlib import Path
from types import MappingProxyType

import pytest
from tools import cases

from crawler.config.given import from_arguments
from crawler.config.options import OPTIONS, Effect, Options
from crawler.config.stored import credential_names, describe_changes, effect_of_change, from_stored, to_stored
from crawler.config.values import Switch
from crawler.errors import UsageError


def options(**arguments):
    return from_arguments(arguments).options()


@cases(
    ("name", "argument", "expected"),
    {
        "a number as text": ("depth", "03", 3),
        "a fraction as text": ("rate", ".5", 0.5),
        "a whole number for a fraction": ("timeout", 5, 5.0),
        "a time with units": ("time_limit", "1h30m", 5400),
        "a time in seconds": ("recheck_after", 90, 90),
        "one pattern": ("include", "/a", ("/a",)),
        "several patterns": ("exclude", ["/a", "/b", "/a"], ("/a", "/b")),
        "a set": ("strip_param", {"sort"}, ("sort",)),
        "a path": ("output", Path("a/b.xml"), "a/b.xml"),
        "paths": ("from_sitemap", (Path("a.xml"), "b.xml"), ("a.xml", "b.xml")),
        "sections by name": ("section", MappingProxyType({"blog": "/blog/"}), ("blog=/blog/",)),
        "a proxy without a scheme": ("proxy", "host:3128", "http://host:3128"),
        "a base URL": ("public_url", "HTTPS://Example.com/a/", "https://example.com/a"),
        "no cluster": ("cluster", "none", None),
        "None for the default": ("workers", None, 8),
    },
)
def test_values_are_normalised(name, argument, expected):
    assert getattr(options(**{name: argument}), name) == expected


@cases(
    ("name", "argument"),
    {
        "1 for on": ("gzip", 1),
        "a timedelta": ("recheck_after", timedelta(days=1)),
        "a compiled pattern": ("exclude", [re.compile("/a")]),
        "headers by name": ("header", {"x-key": "a"}),
        "an empty path": ("db", ""),
        "a switch for a number": ("depth", True),
        "a fraction for a whole number": ("workers", 2.5),
        "too large a number": ("workers", 5000),
        "not a number": ("rate", float("nan")),
        "a number for a pattern": ("include", 5),
        "a number among patterns": ("exclude", ["/a", 5]),
        "a table for patterns": ("exclude", {"a": "b"}),
        "a number for a path": ("output", 5),
        "a number for text": ("user_agent", 5),
        "bytes for text": ("proxy", b"host"),
        "a switch for a time": ("time_limit", True),
        "a negative time": ("recheck_after", -1),
        "a pair for auth": ("auth", ("ann", "pw")),
    },
)
def test_a_wrong_value_is_refused_by_its_flag(name, argument):
    with pytest.raises(UsageError, match=f"^{OPTIONS[name].flag} takes"):
        options(**{name: argument})


@pytest.mark.parametrize("name", [name for name, option in OPTIONS.items() if isinstance(option.type, Switch)])
def test_text_never_turns_a_switch_on(name):
    with pytest.raises(UsageError, match="true or false, not 'false'"):
        options(**{name: "false"})


def test_an_upper_source_wins_and_repeatable_options_add():
    lower = from_arguments({"depth": 2, "images": True, "exclude": "/a", "workers": 3}, ["http://a.test/"])
    given = from_arguments({"depth": 4, "images": False, "exclude": "/b"}).over(lower)
    assert given.options() == Options(depth=4, images=False, exclude=("/a", "/b"), workers=3)
    assert given.urls == ["http://a.test/"]


def test_the_stored_form_keeps_all_but_credentials_and_one_run_options():
    kept = {"depth": 3, "include": "/a", "output": "public/map.xml", "header": "Accept: x", "proxy": "http://host"}
    secret = {"auth": "ann:s3cret", "header": ["Accept: x", "Cookie: s3cret"], "proxy": "http://bob:s3cret@host"}
    given = options(**kept | secret, force=True, time_limit=5)
    stored = to_stored(given)
    assert "s3cret" not in repr(stored) + repr(given)
    assert credential_names(stored) == ["--auth", "--header Cookie", "--proxy"]
    assert from_stored(stored, Path("crawl.db")) == options(**kept)


def test_stored_paths_move_with_the_state_file():
    stored = to_stored(options(db="old/crawl.db", output="old/map.xml", from_sitemap="https://a.test/map.xml"))
    moved = from_stored(stored, Path("new/crawl.db"))
    assert (moved.output, moved.from_sitemap) == ("new/map.xml", ("https://a.test/map.xml",))


@cases(
    ("before", "now", "effect"),
    {
        "output": ({}, {"gzip": True}, Effect.NONE),
        "another password": ({"auth": "a:b"}, {"auth": "a:c"}, Effect.NONE),
        "a proxy's password": ({}, {"proxy": "a:b@host"}, Effect.NONE),
        "the order of a list": ({"strip_param": ["a", "b"]}, {"strip_param": ["b", "a"]}, Effect.NONE),
        "depth": ({}, {"depth": 2}, Effect.REWALK),
        "logging in": ({}, {"auth": "a:b"}, Effect.REFETCH),
        "another secret header": ({"header": "Cookie: a"}, {"header": "X-Key: a"}, Effect.REFETCH),
        "the greater of two": ({}, {"depth": 2, "render": True}, Effect.REFETCH),
    },
)
def test_the_effect_of_a_change(before, now, effect):
    assert effect_of_change(to_stored(options(**before)), to_stored(options(**now))) is effect


def test_an_option_newer_than_the_state_file_is_no_change():
    now = to_stored(Options())
    before = {name: value for name, value in now.items() if name not in ("render", "exclude")}
    assert (effect_of_change(before, now), describe_changes(before, now)) == (Effect.NONE, [])
    assert from_stored(before, Path("crawl.db")) == Options()


def test_a_header_can_be_given_its_earlier_value_again():
    stored = from_arguments({"header": "accept-language: fr"}).options(options(header="Accept-Language: de"))
    assert from_arguments({"header": "Accept-Language: de"}).options(stored).header == ("Accept-Language: de",)


def test_a_changed_time_is_shown_as_its_flag_takes_it():
    changes = describe_changes(to_stored(options(recheck_after="90s")), to_stored(options(recheck_after="30d")))
    assert changes == ["--recheck-after 2592000 (was 90)"]


def test_changes_are_described_by_their_flags():
    before = to_stored(options(depth=2, exclude="/a"))
    now = to_stored(options(images=True, rate=2, auth="a:b"))
    assert describe_changes(before, now) == [
        "--depth off (was 2)",
        "--exclude off (was /a)",
        "--images on (was off)",
        "--rate 2 (was off)",
        "credentials: --auth (was none)",
    ]
