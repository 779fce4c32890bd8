"""The Python API, the writer, and the reader's agreement with it."""

import os
import re
from datetime import date, datetime, timedelta, timezone
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree
from strategies import entries
from tools import root_of, urls_in

from crawler import Entry, News, Video, sitemap, write_sitemap
from crawler.sitemaps import xml
from crawler.sitemaps.check import check_sitemap
from crawler.sitemaps.fields import check_entry
from crawler.sitemaps.items import texts_in
from crawler.sitemaps.reader import open_file, read_items

S = "https://example.com"
VIDEO = {"thumbnail_loc": f"{S}/t.jpg", "title": "T", "description": "D", "player_loc": f"{S}/play"}
NEWS = {"name": "The Post", "language": "en", "publication_date": "2024-01-01", "title": "T"}


def groups(root):
    return {
        url[0].text.removeprefix(S): {
            link.get("hreflang"): link.get("href").removeprefix(S) for link in url.iterfind("{*}link")
        }
        for url in root
    }


def test_entries_keep_their_order_and_repeats_merge():
    moment = datetime(2020, 1, 1, 1, tzinfo=timezone(timedelta(hours=2)))
    root = sitemap(
        [
            f"{S}/z?utm_source=a&b",
            Entry(S, modified=date(2019, 1, 1), priority=0),
            {"url": f"{S}/#top", "modified": moment},
        ]
    )
    assert [[child.text for child in url] for url in root] == [
        [f"{S}/z?utm_source=a&b"],
        [f"{S}/", "2019-12-31T23:00:00Z", "0.0"],
    ]
    assert root.nsmap == {None: xml.SITEMAP}


def test_groups_list_every_member_and_merge_when_linked_later():
    root = sitemap(
        [
            Entry(f"{S}/en", lang="en_us", modified="2020-01-01", alternate={"x-default": f"{S}/en", "nl": f"{S}/nl"}),
            Entry(f"{S}/zh", lang="zh-hant", alternate={"fr": Entry("https://example.fr/", modified="2021-01-01")}),
            Entry(f"{S}/nl", lang="nl", alternate={"zh-Hant": f"{S}/zh"}),
            Entry(f"{S}/alone", lang="en"),
        ]
    )
    group = {"en-US": "/en", "x-default": "/en", "nl": "/nl", "zh-Hant": "/zh", "fr": "https://example.fr/"}
    assert groups(root) == dict.fromkeys(["/en", "/nl", "/zh", "https://example.fr/"], group) | {"/alone": {}}
    assert [url.findtext("{*}lastmod") for url in root] == ["2020-01-01", "2020-01-01", None, "2021-01-01", None]


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"url": "/relative"}, "absolute"),
        ({"url": f"{S}/{'x' * 2040}"}, "characters"),
        ({"url": None}, "needs url"),
        ({"modified": 5}, "not a date"),
        ({"priority": float("nan")}, "priority"),
        ({"changefreq": "often"}, "changefreq"),
        ({"colour": "red"}, "no field 'colour'"),
        ({"lang": "en-UK"}, "language tag"),
        ({"alternate": {"nl": f"{S}/nl"}}, "lang"),
        ({"lang": "nl", "alternate": {"nl": f"{S}/nl"}}, "given to both"),
        ({"images": [f"{S}/{n}" for n in range(1001)]}, "1,000"),
        ({"videos": [VIDEO | {"player_loc": None}]}, "content_loc or player_loc"),
        ({"videos": [VIDEO | {"title": "x" * 101}]}, "title"),
        ({"news": NEWS | {"publication_date": None}}, "needs publication_date"),
    ],
)
def test_a_bad_entry_is_named_and_nothing_is_written(fields, cause):
    with pytest.raises(ValueError, match=f"entry 2.*{re.escape(cause)}"):
        write_sitemap([f"{S}/first", {"url": S} | fields])
    assert not list(Path().iterdir())


def test_an_empty_sitemap_is_never_written():
    with pytest.raises(ValueError, match="no entries"):
        write_sitemap(iter(()))


def test_splitting_and_cleaning_up():
    entries = [Entry(f"{S}/{n}", modified=date(2020, 1, n + 1)) for n in range(5)]
    paths = write_sitemap(entries, "out/map.xml", gzip=True, urls_per_file=2, index_base_url=f"{S}/maps/")
    assert [path.name for path in paths] == ["map-1.xml.gz", "map-2.xml.gz", "map-3.xml.gz", "map.xml.gz"]
    assert [[child.text for child in part] for part in root_of(paths[-1])][1] == [
        f"{S}/maps/map-2.xml.gz",
        "2020-01-04",
    ]
    umask = os.umask(0)
    os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in paths} == {0o666 & ~umask}
    Path("out/map-9.xml.gz").touch()
    write_sitemap(entries, "out/map.xml.gz", urls_per_file=2, no_split=True)
    assert sorted(path.name for path in Path("out").iterdir()) == ["map-9.xml.gz", "map.xml.gz"]
    assert len(urls_in("out/map.xml.gz")) == 5


def test_splitting_counts_the_bytes_of_alternates():
    tags = [
        "ar",
        "bg",
        "cs",
        "da",
        "de",
        "el",
        "es",
        "et",
        "fi",
        "fr",
        "he",
        "hr",
        "hu",
        "it",
        "ja",
        "ko",
        "lt",
        "lv",
        "nl",
        "pl",
        "pt",
        "ro",
        "ru",
        "sv",
    ]
    folder = f"{S}/{'x' * 900}"
    paths = write_sitemap(
        Entry(f"{folder}/{n}", lang="en", alternate={tag: f"{folder}/{tag}/{n}" for tag in tags}) for n in range(90)
    )
    assert len(paths) == 3
    assert 52_428_800 - 30_000 < paths[0].stat().st_size <= 52_428_800


def test_splitting_at_50_000_urls_and_1_000_news_entries():
    assert [len(root_of(path)) for path in write_sitemap(f"{S}/{n}" for n in range(50_001))] == [50_000, 1, 2]
    assert [
        len(root_of(path)) for path in write_sitemap(Entry(f"{S}/{n}", news=News(**NEWS)) for n in range(1001))
    ] == [1000, 1, 2]


def test_the_text_format():
    assert write_sitemap([f"{S}/é?a&b", Entry(S, priority=1)], "urls.txt")[0].read_text() == f"{S}/%C3%A9?a&b\n{S}/\n"


def test_a_video_is_written_in_the_schemas_order():
    (video,) = sitemap([Entry(S, videos=[Video(live=False, tags=["a", "<b>"], duration=60, **VIDEO)])]).iter("{*}video")
    names = ["thumbnail_loc", "title", "description", "player_loc", "duration", "tag", "tag", "live"]
    assert [etree.QName(child).localname for child in video] == names
    assert [child.text for child in video[4:]] == ["60", "a", "<b>", "no"]


def to_entry(item):
    """The entry as it is written in the file, unchecked."""
    element = item.element
    texts = texts_in(element)
    links = element.iterfind("xhtml:link", xml.EXTENSIONS)
    news = element.find("news:news", xml.EXTENSIONS)
    return Entry(
        item.loc,
        modified=texts.get("lastmod"),
        priority=float(texts["priority"]) if "priority" in texts else None,
        changefreq=texts.get("changefreq"),
        alternate={link.get("hreflang", ""): link.get("href", "") for link in links} or None,
        images=[(loc.text or "").strip() for loc in element.iterfind("image:image/image:loc", xml.EXTENSIONS)],
        videos=[texts_in(video) for video in element.iterfind("video:video", xml.EXTENSIONS)],
        news=None if news is None else texts_in(news),
    )


@settings(max_examples=60)
@given(st.lists(entries, min_size=1, max_size=5, unique_by=lambda entry: entry.url), st.booleans(), st.integers(1, 5))
def test_what_is_written_is_read_back_unchanged_and_passes_check(entries, gzip, urls_per_file):
    expected = [check_entry(entry) for entry in entries]
    if len(entries) > 1:
        group = {"en": entries[0].url, "nl-BE": entries[1].url}
        entries = [*entries, Entry(group["en"], lang="en", alternate=group)]
        for fields_ in expected[:2]:
            fields_["alternate"] = list(group.items())
    path = str(write_sitemap(entries, gzip=gzip, urls_per_file=urls_per_file)[-1])
    assert [check_entry(to_entry(item)) for item in read_items(path, open_file, pytest.fail)] == expected
    problems = []
    check_sitemap(path, open_file, problems.append)
    assert problems == []
