"""The quick reading of our own parts."""

from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sitemaps.samples import S
from tools import cases

from crawler.config.options import OutputOptions
from crawler.sitemaps import intact
from crawler.sitemaps.document import Document
from crawler.sitemaps.entry import CheckedEntry
from crawler.sitemaps.writer import Site, write_entries


def first_part(paths, **options):
    """Its file and checksum."""
    layouts = []
    entries = [CheckedEntry(f"{S}/{path}", images=[f"{S}/image"]) for path in paths]
    write_entries(entries, OutputOptions(section=("all=.",), **options), Site(remember=layouts.append))
    part = layouts[-1].parts[0]
    return Path(part.name), part.checksum


@settings(max_examples=30)
@given(st.lists(st.lists(st.sampled_from([*"a&<>'\"é", "amp;", "lt;"])).map("".join), min_size=1), st.booleans())
def test_it_gives_what_the_parser_gives(paths, gzip):
    path, checksum = first_part(paths, gzip=gzip)
    assert intact.is_intact(path, checksum)
    with path.open("rb") as file:
        assert [loc for locs in intact.locs_in(path) for loc in locs] == [item.loc for item in Document(file)]


def test_a_part_of_many_chunks():
    path, checksum = first_part(range(10_000))
    assert intact.is_intact(path, checksum)
    assert [loc for locs in intact.locs_in(path) for loc in locs] == [f"{S}/{number}" for number in range(10_000)]


@cases(
    ("old", "new"),
    {
        "another URL": (b"/one", b"/two"),
        "another root": (b"<urlset", b"<other"),
        "cut off": (b"</urlset>\n", b""),
        "more after its end": (b"</urlset>\n", b"</urlset>\n</urlset>\n"),
    },
)
def test_an_edited_part_is_not_intact(old, new):
    path, checksum = first_part(["one"])
    path.write_bytes(path.read_bytes().replace(old, new))
    assert not intact.is_intact(path, checksum)


@pytest.mark.parametrize("damage", [Path.unlink, lambda path: path.write_bytes(path.read_bytes()[:-20])])
def test_nor_is_one_that_cannot_be_read(damage):
    path, checksum = first_part(["one"], gzip=True)
    damage(path)
    assert not intact.is_intact(path, checksum)
