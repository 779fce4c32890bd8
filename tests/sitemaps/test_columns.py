import pytest
from sitemaps.samples import S, built
from tools import urls_in

from crawler.sitemaps.columns import columns_of, entry_of

HEADERS = {
    "any case and spacing": (("Page URL", "Last-Modified (UTC)"), {"url": 0, "modified": 1}),
    "the most usual name wins": (("link", "date", "url", "lastmod"), {"url": 2, "modified": 3}),
    "not dates": (("updated_by", "update frequency"), {"changefreq": 1}),
}


@pytest.mark.parametrize(("names", "single"), HEADERS.values(), ids=HEADERS)
def test_columns_are_found_by_name(names, single):
    assert columns_of(names).single == single


CELLS = {
    "percentage": ("priority", "80 %", 0.8),
    "decimal comma": ("priority", "0,8", "0.8"),
    "marked as text": ("modified", "'2020-01-31", "2020-01-31"),
    "no value": ("modified", "NA", None),
    "Nauruan": ("lang", "na", "na"),
}


@pytest.mark.parametrize(("field", "cell", "value"), CELLS.values(), ids=CELLS)
def test_cells(field, cell, value):
    assert entry_of((field,), [cell]) == {field: value}


def test_images_in_one_cell_or_several():
    built(f'url,image1,image2\n{S}/,"{S}/a,1.png, {S}/b c.png",{S}/d.png')
    assert [image[0].text for image in urls_in()[f"{S}/"][1:]] == [f"{S}/a,1.png", f"{S}/b%20c.png", f"{S}/d.png"]
