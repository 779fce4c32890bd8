import pytest
from sitemaps.samples import NEWS, S
from tools import root_of

from crawler import Entry, News, write_sitemap
from crawler.publish.parts import Line, Part, fill
from crawler.sitemaps import xml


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


ROOM = {
    "the last byte": (Part(urls=1, size=xml.MAX_BYTES - 10), True),
    "one byte more": (Part(urls=1, size=xml.MAX_BYTES - 9), False),
    "enough URLs": (Part(urls=5), False),
    "full of news, but this is none": (Part(urls=1, news=xml.MAX_NEWS), True),
}


@pytest.mark.parametrize(("part", "has_room"), ROOM.values(), ids=ROOM)
def test_room_in_a_part(part, has_room):
    assert part.has_room_for(Line(S, b"x" * 10), max_urls=5) == has_room


def test_anything_fits_an_empty_part(monkeypatch):
    monkeypatch.setattr(xml, "MAX_BYTES", 5)
    assert [part.urls for part in fill([Line(S, b"x" * 10)] * 2, max_urls=5)] == [1, 1]
