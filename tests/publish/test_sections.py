import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from sitemaps.samples import S
from tools import cases, cli, urls_in

from crawler import Entry, write_sitemap
from crawler.publish import sections
from crawler.publish.sections import safe_name


def parts(entries, **options):
    *paths, _ = write_sitemap(entries, **options)
    return {path.name.removeprefix("sitemap-").removesuffix(".xml"): list(urls_in(path, S)) for path in paths}


def test_the_first_match_wins_and_a_name_may_have_several():
    urls = [S + path for path in ("/a", "/blog/shop/", "/shop/", "/news/")]
    found = parts(urls, section={"Blog": ["/blog/", "/news/"], "shop": "/shop/", "none": "/x"})
    assert found == {"1": ["/a"], "Blog-1": ["/blog/shop/", "/news/"], "shop-1": ["/shop/"]}


def test_by_folder():
    urls = [f"{S}/{folder}/{n}" for n in range(20) for folder in ("Caf%C3%A9", "docs", "small")][:-1]
    found = parts([*urls, f"{S}/docs", f"{S}/?a=/docs/"], split_by="folder", section={"Docs": "/docs/0"})
    assert {name: len(paths) for name, paths in found.items()} == {"1": 40, "Docs-1": 1, "cafe-1": 20}


def test_by_language():
    group = Entry(f"{S}/pt", lang="pt-BR", alternate={"x-default": f"{S}/", "de": f"{S}/de"})
    assert parts([group], split_by="language") == {"1": ["/"], "de-1": ["/de"], "pt-br-1": ["/pt"]}


@cases("ending", {"plain": ".xml", "gzip": ".xml.gz"})
def test_a_language_that_has_gone_loses_its_part_without_a_state(ending):
    entries = [Entry(f"{S}/{tag}", lang=tag) for tag in ("de", "fr")]
    write_sitemap(entries, f"sitemap{ending}", split_by="language")
    write_sitemap(entries[:1], f"sitemap{ending}", split_by="language")
    assert {path.name for path in Path().iterdir()} == {f"sitemap{ending}", f"sitemap-de-1{ending}"}


def test_another_tools_part_stays_though_its_name_could_be_a_sections():
    part = f"<sitemap><loc>{S}/sitemap-posts-1.xml</loc></sitemap>"
    Path("sitemap.xml").write_text(f"<sitemapindex>{part}</sitemapindex>")
    Path("sitemap-posts-1.xml").write_text(f"<urlset><url><loc>{S}/</loc></url></urlset>")
    write_sitemap([S], split_by="language")
    assert Path("sitemap-posts-1.xml").exists()


@cases("name", {"as a section's": "sitemap-archive-2024.xml", "as the rest's": "sitemap-2024.xml"})
@pytest.mark.parametrize("ending", ["", ".gz"])
def test_another_jobs_sitemap_stays_when_it_is_no_longer_added(name, ending):
    entries = [Entry(f"{S}/{tag}", lang=tag) for tag in ("de", "fr")]
    write_sitemap([S], name + ending)
    write_sitemap(entries, f"sitemap.xml{ending}", split_by="language", add_sitemap=f"{S}/{name}{ending}")
    write_sitemap(entries[:1], f"sitemap.xml{ending}", split_by="language")
    assert {path.name.removesuffix(ending) for path in Path().iterdir()} == {"sitemap.xml", "sitemap-de-1.xml", name}


def test_past_the_limit_the_smallest_sections_join_the_rest(monkeypatch):
    monkeypatch.setattr(sections, "MAX_SECTIONS", 2)
    entries = [Entry(f"{S}/{n}", lang=tag) for n, tag in enumerate(["de", "fr", "nl", "fr", "nl"])]
    assert list(parts(entries, split_by="language")) == ["1", "fr-1", "nl-1"]


@given(st.text(min_size=1) | st.sampled_from(["..", "%2e%2e%2f", "googlenews", "x" * 300, "-"]))
def test_a_sites_name_is_safe_as_a_files(text):
    assert re.fullmatch("(?!googlenews$)[a-z0-9][a-z0-9-]{0,49}", safe_name(text))


def test_names_in_other_scripts_stay_apart():
    assert safe_name("%E6%97%A5") != safe_name("%E6%9C%AC")


@cases(
    ("options", "message"),
    {
        "no pattern": ({"section": "blog"}, "NAME=RE"),
        "a path as a name": ({"section": "../a=b"}, "letters, digits and hyphens"),
        "a bad pattern": ({"section": "a=("}, "regular expression"),
        "the news part's name": ({"section": "GoogleNews=a"}, "kept for --news"),
        "one name in two cases": ({"section": ["a=a", "A=b"]}, "one file"),
        "too many": ({"section": [f"s{n}=a" for n in range(201)]}, "200 names"),
        "another split": ({"split_by": "country"}, "language, folder"),
        "a path to add": ({"add_sitemap": "forum.xml"}, "takes a URL"),
        "our own part to add": ({"add_sitemap": "http://www.example.com/sitemap-1.xml"}, "would write too"),
        "the index itself": ({"add_sitemap": f"{S}/sitemap.xml"}, "would write too"),
        "an option below the table": ({"section": {"images": True}}, "put it above"),
        "standard output": ({"output": "-", "split_by": "folder"}, "one file"),
        "a URL that is no bucket's": ({"output": "ftp://host/sitemap.xml"}, "such as s3://"),
    },
)
def test_what_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        write_sitemap([S], **options)
    assert list(Path().iterdir()) == []


def test_a_section_without_urls_is_a_warning():
    assert (
        "No URL is in --section blog" in cli("build", "-", "-q", "--section", "blog=^/blog/", input=f"{S}/blog/").stderr
    )
