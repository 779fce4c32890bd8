import json

import pytest
from sitemaps.samples import TABLE_READ, VIDEO, S, assert_refused, built
from tools import root_of

from crawler.errors import UsageError

ROWS = [
    {"Loc": f"{S}/é", "lastmod": "2020-01-31", "priority": 0.8, "title": "x"},
    {"url": f"{S}/c", "listed": False},
    f"{S}/b",
]
LINES = [json.dumps(row) for row in ROWS]
FORMS = {
    "array": json.dumps(ROWS, indent=2),
    "wrapped": json.dumps({"count": 3, "urls": ROWS, "next": None}),
    "pages of an API": json.dumps({"data": ROWS[:1]}) + json.dumps({"data": ROWS[1:]}),
    "lines": "\n\n".join(LINES),
    "lines with commas": ",\n".join(LINES) + ",\n",
    "concatenated": "".join(LINES),
    "indented values with commas": ",\n".join(json.dumps(row, indent=2) for row in ROWS),
    "a line, then an array": f"{LINES[0]}\n{json.dumps(ROWS[1:])}",
    "trailing comma": f"[{','.join(LINES)},\n]",
    "odd values in other keys": json.dumps([ROWS[0] | {"a": float("nan"), "b": 2**70, "c": "\udc00"}, *ROWS[1:]]),
    "a row that holds a list": json.dumps(ROWS[0] | {"meta": {}, "items": [1]}) + LINES[2],
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_json_as_people_save_it(content):
    assert built(content) == TABLE_READ


@pytest.mark.parametrize("form", ["{}", "[{}]"], ids=["line", "array"])
def test_nan_is_no_value(form):
    assert built(form.format(json.dumps({"url": f"{S}/", "priority": float("nan")}))) == [[f"{S}/"]]


def test_half_an_emoji_is_dropped_from_a_title():
    built(json.dumps([{"url": f"{S}/", "videos": [VIDEO | {"title": "😀 \ud83d… \\ud83d"}]}]))
    assert root_of("sitemap.xml").findtext(".//{*}title") == "😀 … \\ud83d"


def test_json_lines_of_strings_are_unescaped():
    assert built(json.dumps(f"{S}/é") + "\n") == [[f"{S}/%C3%A9"]]


def test_a_long_json_array_is_streamed_and_its_items_are_counted():
    with pytest.raises(UsageError, match="item 9001"):
        built(json.dumps([*(f"{S}/{n}" for n in range(9000)), "wrong"], indent=0))


BAD_LISTS = {
    "bad item": (f'["{S}/a",\n "b"]', "item 2"),
    "junk in an array": (f'["{S}/a",\n "{S}/b" oops]', "item 3.*JSON"),
    "open object": (f'{{"url": "{S}/a"}}\n{{"url": "{S}/b"\n{{"url": "{S}/c"}}', "line 2.*JSON"),
    "bad listed": (f'{{"url": "{S}/a"}}\n{{"url": "{S}/a", "listed": "maybe"}}', "line 2.*listed"),
    "cut off in an array": (f'["{S}/a",', "item 2.*JSON"),
    "cut off in a string": (f'{{"url": "{S}/a"}}\n"{S}/b', "line 2.*JSON"),
    "two lists": (json.dumps({"urls": [f"{S}/a"], "pages": [f"{S}/b"]}), "'pages' follows the list"),
    "half an emoji in a URL": (json.dumps([f"{S}/\ud83d"]), "item 1.*absolute"),
    "huge number": ('[{"a": 1e99999999999999999999}]', "item 1.*too large"),
    "deep": ("[" * 5000, "item 1.*too deeply"),
}


@pytest.mark.parametrize(("content", "message"), BAD_LISTS.values(), ids=BAD_LISTS)
def test_a_bad_row_is_named_and_nothing_is_written(content, message):
    assert_refused(content, message)
