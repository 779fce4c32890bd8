import pytest
from hypothesis import given
from hypothesis import strategies as st
from sitemaps.samples import NEWS, S
from tools import root_of

from crawler import Entry, News, write_sitemap
from crawler.publish.parts import Line, Part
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
    "anything fits an empty part": (Part(size=xml.MAX_BYTES), True),
    "the last byte": (Part(urls=1, size=xml.MAX_BYTES - 10), True),
    "one byte more": (Part(urls=1, size=xml.MAX_BYTES - 9), False),
    "enough URLs": (Part(urls=5), False),
    "full of news, but this is none": (Part(urls=1, news=xml.MAX_NEWS), True),
}


@pytest.mark.parametrize(("part", "has_room"), ROOM.values(), ids=ROOM)
def test_room_in_a_part(part, has_room):
    assert part.fill([Line(S, b"x" * 10)], max_urls=5) == has_room


LINES = st.builds(
    Line, st.text("ab"), st.binary(max_size=9), st.sampled_from([None, "2020-01-31", "2021-01-31"]), st.booleans()
)


@given(st.lists(LINES, min_size=1), st.integers(1, 9), st.integers(0, 40), st.integers(0, 4))
def test_a_batch_fills_a_part_as_its_lines_do_one_by_one(lines, max_urls, bytes_left, news_left):
    at_once, one_by_one = (Part(size=xml.MAX_BYTES - bytes_left, news=xml.MAX_NEWS - news_left - 1) for _ in range(2))
    for line in lines:
        if not one_by_one.fill([line], max_urls):
            break
    assert at_once.fill(lines, max_urls) == one_by_one.urls
    assert at_once == one_by_one
