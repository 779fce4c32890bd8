import json

import pytest
from sitemaps.samples import TABLE_READ, VIDEO, S, Warnings, assert_refused, built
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
    "concatenated": "".join(LINES),
    "a line, then an array": f"{LINES[0]}\n{json.dumps(ROWS[1:])}",
    "odd values in other keys": json.dumps([ROWS[0] | {"a": 1e300, "b": 2**70, "c": "4e1234567890123 "}, *ROWS[1:]]),
    "an empty last page": json.dumps({"page": 1, "data": ROWS}) + json.dumps({"page": 2, "data": []}),
    "a row that holds an empty list": json.dumps(ROWS[0] | {"items": []}) + LINES[2],
    "one whose URL has another name": json.dumps(ROWS[0]).replace('"Loc"', '"data": [], "link"') + LINES[2],
    "a row that holds a list": json.dumps(ROWS[0] | {"meta": {}, "items": [1]}) + LINES[2],
}


@pytest.mark.parametrize("content", FORMS.values(), ids=FORMS)
def test_json_as_people_save_it(content):
    assert built(content) == TABLE_READ


def test_the_url_of_an_object_that_wraps_a_list_is_not_dropped_in_silence():
    warnings = Warnings()
    assert built(json.dumps({"url": f"{S}/a", "pages": [f"{S}/b"]}), warnings) == [[f"{S}/b"]]
    assert warnings.heard == ["Skipped 1 row of list: 1 with a list of other rows in it."]


def test_an_emoji_is_read_wherever_a_chunk_ends():
    title = "😀" * 90 + " \\ud83d"
    built(json.dumps([{"url": f"{S}/{number}", "videos": [VIDEO | {"title": title}]} for number in range(500)]))
    assert {each.text for each in root_of("sitemap.xml").iter("{*}title")} == {title}


def test_json_lines_of_strings_are_unescaped():
    assert built(json.dumps(f"{S}/é") + "\n") == [[f"{S}/%C3%A9"]]


def test_a_long_json_array_is_streamed_and_its_items_are_counted():
    with pytest.raises(UsageError, match="item 9001"):
        built(json.dumps([*(f"{S}/{n}" for n in range(9000)), "wrong"], indent=0))


BAD_LISTS = {
    "bad item": (f'["{S}/a",\n "b"]', "item 2"),
    "junk in an array": (f'["{S}/a",\n "{S}/b" oops]', "item 3.*JSON"),
    "open object": (f'{{"url": "{S}/a"}}\n{{"url": "{S}/b"\n{{"url": "{S}/c"}}', "item 2.*JSON"),
    "bad listed": (f'{{"url": "{S}/a"}}\n{{"url": "{S}/a", "listed": "maybe"}}', "item 2.*listed"),
    "cut off in an array": (f'["{S}/a",', "item 2.*JSON"),
    "cut off in a string": (f'{{"url": "{S}/a"}}\n"{S}/b', "item 2.*JSON"),
    "two lists": (json.dumps({"urls": [f"{S}/a"], "pages": [f"{S}/b"]}), "'pages' follows the list"),
    "half an emoji in a URL": (json.dumps([f"{S}/\ud83d"]), r"item 1.*\\ud83d is half a character"),
    "the other half": (json.dumps([f"{S}/a", f"{S}/\udc00"]), "item 2.*half a character"),
    "trailing comma": (f'["{S}/a",\n]', 'item 2: the JSON is malformed: .*, near .*/a", ]'),
    "lines with commas": (",\n".join(LINES), "item 2: the JSON is malformed"),
    "NaN": (json.dumps({"url": f"{S}/", "priority": float("nan")}), "item 1: the JSON is malformed: .*, near .*NaN"),
    "many digits": (f'[{{"a": {"1" * 5000}}}]', "item 1.*too large"),
    "huge number": ('[{"a": 1e99999999999999999999}]', "item 1.*too large"),
    "deep": ("[" * 5000, "item 1.*too deeply"),
}


@pytest.mark.parametrize(("content", "message"), BAD_LISTS.values(), ids=BAD_LISTS)
def test_a_bad_row_is_named_and_nothing_is_written(content, message):
    assert_refused(content, message)
