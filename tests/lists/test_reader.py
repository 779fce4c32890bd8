import gzip
from pathlib import Path

import pytest
from sitemaps.samples import TABLE, TABLE_READ, Warnings, assert_refused, built
from sites import html, web
from tools import cli, listed

import crawler
from crawler.lists import archives

UNICODE_LISTS = {
    "UTF-8": TABLE,
    "UTF-8 with a mark": TABLE.encode("utf-8-sig"),
    "UTF-16 with tabs": TABLE.replace(",", "\t").encode("utf-16"),
    "UTF-16 without a mark": TABLE.encode("utf-16-le"),
    "UTF-32": TABLE.encode("utf-32"),
    "gzip": gzip.compress(TABLE.encode()),
    "gzip twice": gzip.compress(gzip.compress(TABLE.encode())),
}


@pytest.mark.parametrize("content", UNICODE_LISTS.values(), ids=UNICODE_LISTS)
def test_unicode_is_read_without_a_warning(content):
    warnings = Warnings()
    assert built(content, warnings) == TABLE_READ
    assert warnings.heard == []


@pytest.mark.parametrize("name", ["video", "news", "alternate"])
def test_a_column_that_text_cannot_fill_is_passed_over(name):
    assert built(f"url,{name}\nhttp://a.test/a,http://a.test/b\n") == built("http://a.test/a\n")


def test_a_null_in_a_json_list_is_counted():
    warnings = Warnings()
    built('["http://a.test/a", null]', warnings)
    assert "1 without a URL" in warnings.heard[0]


def test_news_does_not_split_a_text_sitemap():
    news = {"name": "N", "language": "en", "publication_date": "2025-01-01", "title": "T"}
    crawler.write_sitemap(({"url": f"http://a.test/{number}", "news": news} for number in range(1001)), "sitemap.txt")
    assert len(Path("sitemap.txt").read_text().splitlines()) == 1001


BAD_LISTS = {
    "empty": ("", "no entries"),
    "HTML": ("<html><a href=/a>", "line 1.*not a sitemap"),
    "damaged gzip": (gzip.compress(TABLE.encode())[:-9], "damaged gzip"),
}


@pytest.mark.parametrize(("content", "message"), BAD_LISTS.values(), ids=BAD_LISTS)
def test_a_bad_row_is_named_and_nothing_is_written(content, message):
    assert_refused(content, message)


def test_a_gzip_list_is_measured_before_its_rows_are_read(monkeypatch):
    monkeypatch.setattr(archives, "MAX_READ_BYTES", 1 << 20)
    assert_refused(gzip.compress(b"no URL\n" * 200_000), "more than 1 MB uncompressed")


@pytest.mark.parametrize("form", ["csv", "jsonl"])
def test_an_export_builds_the_crawls_sitemap(serve, form):
    listed(serve(web(8) | {"/2": html(status=404), "/3": html(headers={"Last-Modified": "1 Jan 2020 10:00 GMT"})}))
    rows = cli("export", "--format", form).stdout
    assert cli("build", "-", "-o", "-", input=rows).stdout == Path("sitemap.xml").read_text()
