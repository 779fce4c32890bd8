"""`crawler.crawl`."""

import inspect
from pathlib import Path

import pytest
from sites import web

import crawler


def test_crawl_is_silent_and_returns_the_counts(serve, capfd):
    site = serve(web(7))
    result = crawler.crawl(site.url, output=Path("a/map.xml"), depth=2)
    assert (result.state, result.fetched, result.listed, result.paths) == ("finished", 4, 4, [Path("a/map.xml")])
    assert capfd.readouterr() == ("", "")


def test_a_wrong_keyword_or_type_is_refused_before_any_request(serve):
    site = serve(web(2))
    with pytest.raises(TypeError, match="'dept'; the nearest is 'depth'"):
        crawler.crawl(site.url, dept=2)
    with pytest.raises(ValueError, match="true or false"):
        crawler.crawl(site.url, insecure="false")
    assert site.log == []


def test_a_config_file_is_read_only_when_named(serve):
    site = serve(web(7))
    Path("crawler.toml").write_text(f'url = "{site.url}"\ndepth = 1\nquiet = true\n')
    assert crawler.crawl(config="crawler.toml").listed == 1
    assert crawler.crawl(config=Path("crawler.toml"), depth=2).listed == 4
    assert crawler.crawl(site.url).listed == 7


def test_the_signature_names_the_keywords():
    parameters = inspect.signature(crawler.crawl).parameters
    assert (parameters["db"].default, parameters["workers"].default) == ("crawl.db", 8)
