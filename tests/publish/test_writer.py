import os
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sitemaps.samples import S
from strategies import entries
from tools import root_of, urls_in

from crawler import Entry, write_sitemap
from crawler.events import Observer
from crawler.lists.sources import SourceReader
from crawler.sitemaps.check import check_sitemap
from crawler.sitemaps.fields import check_entry
from crawler.sitemaps.reader import open_file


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


def test_the_text_format():
    assert write_sitemap([f"{S}/é?a&b", Entry(S, priority=1)], "urls.txt")[0].read_text() == f"{S}/%C3%A9?a&b\n{S}/\n"


def test_no_lastmod_holds_for_the_index_too():
    paths = write_sitemap([Entry(f"{S}/{n}", modified="2020-01-01") for n in "ab"], urls_per_file=1, no_lastmod=True)
    assert [path for path in paths if "lastmod" in path.read_text()] == []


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
    read_back = SourceReader(open_file, Observer(), pytest.fail).read(path)
    assert [check_entry(entry) for _, _, entry in read_back] == expected
    problems = []
    check_sitemap(path, open_file, problems.append)
    assert problems == []
