"""crawler.toml, read directly."""

import re
from pathlib import Path

import pytest
from tools import cases

from crawler.config import given as reading
from crawler.config.given import Given, from_arguments, read_config
from crawler.config.options import OPTIONS, Options
from crawler.errors import UsageError

JOB = 'url = "https://example.com/"\nmax-pages = 5\nexclude = "/café"\n'


def with_whole_config(given, path):
    return reading.with_whole_config(given, read_config(path).top)


def with_state_and_credentials(given, path, wanted):
    return reading.with_state_and_credentials(given, read_config(path, wanted).top)


def saved(content, name="crawler.toml"):
    path = Path(name)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


@cases(
    "content",
    {
        "UTF-8": JOB,
        "a byte-order mark and CRLF": JOB.replace("\n", "\r\n").encode("utf-8-sig"),
        "UTF-16": JOB.encode("utf-16"),
        "no final newline": JOB.strip(),
        "underscores and lists": 'url = ["https://example.com/"]\nmax_pages = 5\nexclude = ["/café"]\n',
    },
)
def test_a_file_as_people_save_it(content):
    given = with_whole_config(Given(), saved(content))
    assert (given.urls, given.options()) == (("https://example.com/",), Options(max_pages=5, exclude=("/café",)))


def test_a_switch_may_be_named_by_its_opposite():
    given = with_whole_config(Given(), saved("priority = false\nno-images = false\nno_gzip = true"))
    assert given.options() == Options(no_priority=True, images=True)


def test_paths_are_relative_to_the_file(monkeypatch):
    monkeypatch.setenv("HOME", "/home/ann")
    saved("Cookie: a=b\n", "site/headers")
    content = 'db = "state/c.db"\noutput = "-"\nca-bundle = "~/ca.pem"\nheader = "@headers"\nfrom-sitemap = "old.xml"'
    options = with_whole_config(Given(), saved(content, "site/job.toml")).for_site("https://a.test").options()
    assert options == Options(
        db="site/state/c.db",
        output="-",
        ca_bundle="/home/ann/ca.pem",
        header=("Cookie: a=b",),
        from_sitemap=("site/old.xml",),
    )


@cases(
    ("content", "message"),
    {
        "a misspelt key": ('exlude = "a"', "exlude is not an option. The nearest is exclude"),
        "a key in capitals": ('URL = "a"', "The nearest is url"),
        "a table": ("[crawl]\ndepth = 1", "crawl is not an option"),
        "text for a switch": ('insecure = "false"', "insecure takes true or false, not 'false'"),
        "text for a number": ('depth = "3"', "depth takes a whole number"),
        "a number for the URL": ("url = 5", "url takes a URL"),
        "a date for a time": ("recheck-after = 2020-01-01", "recheck-after takes a time"),
        "a bad pattern": ('include = "("', "include '(' is not a regular expression"),
        "a missing header file": ('header = "@absent"', "header names absent, which cannot be read"),
        "a NUL in a file's name": ('header = "@a\\u0000"', "header takes"),
        "a number for a switch": ("gzip = 1", "gzip takes true or false"),
        "fresh": ("fresh = true", "fresh is for one run only"),
        "force, though off": ("force = false", "force is for one run only"),
        "two forms of a key": ("max-pages = 1\nmax_pages = 2", "same option as max-pages"),
        "broken TOML": ("depth = 1\nrate = ", "line 2"),
        "a backslash in double quotes": ('exclude = "\\?a"', "'single quotes'"),
        "a legacy code page": (JOB.encode("cp1252"), "not UTF-8"),
    },
)
def test_a_bad_file_is_named_with_its_fault(content, message):
    with pytest.raises(UsageError, match=f"^crawler.toml.*{re.escape(message)}"):
        with_whole_config(Given(), saved(content))


@cases(
    "content",
    {
        "a password": 'auth = ["s3cret"]',
        "in a URL": 'public-url = ["http://ann:s3cret@a.test/"]',
        "one that spoils its URL": 'public-url = "http://ann:s3cret/#?@a.test/"',
    },
)
def test_a_refused_secret_is_not_shown(content):
    with pytest.raises(UsageError) as refusal:
        with_whole_config(Given(), saved(content))
    assert "s3cret" not in str(refusal.value)


def test_a_stored_crawl_takes_only_the_state_file_and_credentials():
    content = """
        url = "https://ann:pw@example.com/"
        db = "c.db"
        depth = 2
        proxy = "http://host"
        header = ["Accept-Language: nl", "Cookie: a=b"]
    """
    given = with_state_and_credentials(Given(), saved(content), OPTIONS)
    assert given.for_site("https://example.com").options() == Options(db="c.db", auth="ann:pw", header=("Cookie: a=b",))


def test_a_command_without_credentials_opens_no_header_file():
    given = with_state_and_credentials(Given(), saved('db = "c.db"\nheader = "@absent"\nauth = "a:b"'), ["db"])
    assert given.options() == Options(db="c.db")


@cases(
    ("site", "expected"),
    {
        "its own site": ("https://a.test", ("ann:pw", {"Accept: x", "Cookie: a=b"})),
        "a twin": ("https://www.a.test", ("ann:pw", {"Accept: x", "Cookie: a=b"})),
        "another site": ("https://b.test", (None, {"Accept: x"})),
    },
)
def test_credentials_are_for_the_files_own_site(site, expected):
    path = saved('url = "https://ann:pw@a.test/"\nheader = ["Accept: x", "Cookie: a=b"]')
    crawl = with_whole_config(from_arguments({}, [site]), path).for_site(site).options()
    resume = with_state_and_credentials(Given(), path, OPTIONS).for_site(site).options(Options(header=("Accept: x",)))
    assert (crawl.auth, set(crawl.header)) == (resume.auth, set(resume.header)) == expected


def test_a_flag_overrules_a_key_of_another_name_that_would_undo_it():
    path = saved('verbose = true\nheader = "Authorization: Basic x"')
    given = with_whole_config(from_arguments({"quiet": True, "auth": "a:b"}), path)
    assert given.for_site("https://a.test").options() == Options(quiet=True, auth="a:b")
