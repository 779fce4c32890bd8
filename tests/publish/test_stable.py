"""Parts from one publication to the next."""

import random
from pathlib import Path

import pytest
from sitemaps.samples import NEWS, S
from tools import cases, root_of, seeds, write_to_the_output

from crawler.dates import to_seconds
from crawler.publish.files import Folder
from crawler.publish.parts import date_in_index
from crawler.publish.writer import Site
from crawler.sitemaps import xml
from crawler.sitemaps.entry import CheckedEntry
from storage.records import Layout, PartRecord


class Publisher:
    def __init__(self, **options):
        self.options = options
        self.layouts = [Layout()]

    def publish(self, paths, **fields):
        """The paths in each part."""
        site = Site(S, layout=self.layouts[-1], remember=self.layouts.append)
        entries = [CheckedEntry(S + path, **fields) for path in sorted(paths)]
        *parts, index = write_to_the_output(entries, site, **self.options).paths
        assert {path.name for path in Path().glob("sitemap*")} == {path.name for path in [*parts, index]}
        return {part.name: [loc.text.removeprefix(S) for loc in root_of(part).iter("{*}loc")] for part in parts}


def dates():
    return {part.findtext("{*}loc").rpartition("/")[2]: part.findtext("{*}lastmod") for part in root_of("sitemap.xml")}


@seeds(6, quick=1)
def test_over_many_nights_no_url_moves_but_by_a_split(seed, monkeypatch):
    dice = random.Random(seed)
    monkeypatch.setattr(xml, "MAX_BYTES", 900)
    limit = dice.randint(3, 12)
    publisher = Publisher(urls_per_file=limit, section=("a=/a/", "b=/b/"))

    def new_paths(count):
        return {f"/{dice.choice('abcd')}/{dice.randrange(1000)}{'x' * dice.randrange(40)}" for _ in range(count)}

    paths = new_paths(60)
    before = publisher.publish(paths)
    for _ in range(40):
        dates_before = dates()
        added = new_paths(dice.choice([0, 1, 1, 5, 30])) - paths
        removed = set(dice.sample(sorted(paths), dice.choice([0, 0, 1, len(paths) // 3])))
        paths = paths - removed | added
        now = publisher.publish(paths)
        assert sorted(path for part in now.values() for path in part) == sorted(paths)
        assert all(0 < len(part) <= limit and Path(name).stat().st_size <= 900 for name, part in now.items())
        for name in before.keys() & now.keys():
            is_the_same = now[name] == before[name]
            assert dates()[name] == dates_before[name] if is_the_same else dates()[name] > (dates_before[name] or "")
        for name, part in before.items():
            if moved := set(part) - removed - set(now.get(name, ())):
                assert added
                assert not moved & {path for old in before.keys() & now.keys() for path in now[old]}
        if len(added) == 1 and not removed:
            assert sum(part != before.get(name) for name, part in now.items()) <= 2
        before = now


def test_a_full_part_is_halved_and_an_empty_one_goes():
    publisher = Publisher(urls_per_file=3)
    publisher.publish(["/a", "/c", "/d", "/m", "/n", "/o", "/x"])
    assert publisher.publish(["/a", "/b", "/c", "/d", "/x"]) == {
        "sitemap-1.xml": ["/a", "/b"],
        "sitemap-3.xml": ["/x"],
        "sitemap-4.xml": ["/c", "/d"],
    }
    assert publisher.publish(["/x"]) == {"sitemap-3.xml": ["/x"]}


def test_a_section_that_shares_a_folders_name_keeps_its_parts():
    publisher = Publisher(urls_per_file=10, section=("docs=/api/",), split_by="folder")
    paths = [f"/{folder}/{number:02}" for folder in ("api", "docs") for number in range(25)]
    first = publisher.publish(paths)
    assert publisher.publish(paths) == first


def test_an_added_file_of_the_same_name_elsewhere_keeps_no_part_of_ours():
    publisher = Publisher(urls_per_file=1, add_sitemap=(f"{S}/forum/sitemap-2.xml",))
    publisher.publish(["/a", "/b"])
    assert list(publisher.publish(["/a"])) == ["sitemap-1.xml"]


def test_another_way_of_cutting_starts_anew():
    publisher = Publisher(urls_per_file=2)
    publisher.publish(["/a", "/c", "/x"])
    publisher.publish(["/a", "/b", "/c", "/x"])
    publisher.options["urls_per_file"] = 3
    assert publisher.publish(["/a", "/b", "/c", "/x"]) == {"sitemap-1.xml": ["/a", "/b", "/c"], "sitemap-2.xml": ["/x"]}


def test_a_part_is_split_for_its_news(monkeypatch):
    monkeypatch.setattr(xml, "MAX_NEWS", 3)
    publisher = Publisher(section=("all=.",))
    publisher.publish(["/a", "/b"], news=NEWS)
    assert [len(part) for part in publisher.publish(["/a", "/b", "/c", "/d"], news=NEWS).values()] == [2, 2]


def test_the_parts_of_a_killed_publication_are_removed_in_time(monkeypatch):
    publisher = Publisher(section=("a=/a", "b=/b"))
    publisher.publish(["/a"])

    def killed_after_the_index(folder, names, put=Folder.put):
        put(folder, names)
        if "sitemap.xml" in names:
            raise KeyboardInterrupt

    with monkeypatch.context() as patched, pytest.raises(KeyboardInterrupt):
        patched.setattr(Folder, "put", killed_after_the_index)
        publisher.publish(["/b"])
    assert list(publisher.publish(["/c"])) == ["sitemap-1.xml"]


NOON = "2025-06-10T12:00:00Z"


@cases(
    ("date", "is_changed", "crawl_ended", "expected"),
    {
        "the same bytes": ("2020-01-01", False, "2025-06-10T11:00:00Z", "2020-01-01"),
        "the same bytes, never dated": (None, False, None, None),
        "other bytes": ("2020-01-01", True, "2025-06-10T11:00:00Z", "2025-06-10T11:00:00Z"),
        "again after the same crawl": ("2025-06-10T11:00:00Z", True, "2025-06-10T11:00:00Z", NOON),
        "again in the same second": (NOON, True, NOON, "2025-06-10T12:00:01Z"),
        "a date in the future": ("2030-01-01", False, None, NOON),
    },
)
def test_a_parts_date(date, is_changed, crawl_ended, expected):
    before = PartRecord("name", "", 1, "", 7, date)
    ended = crawl_ended and to_seconds(crawl_ended)
    assert date_in_index(7 + is_changed, before, ended, to_seconds(NOON)) == expected
