from tools import cases

from crawler.report.charts import most_linked
from crawler.urls.forms import section_of, shared_folder


@cases(
    ("paths", "expected"),
    {
        "none": ([], "/"),
        "one": (["/a/b/c?x=/y/"], "/a/b/"),
        "one folder": (["/a/b/c", "/a/bb/"], "/a/"),
        "all over": (["/a/b", "/c"], "/"),
    },
)
def test_the_shared_folder(paths, expected):
    assert shared_folder(paths) == expected


@cases(("path", "expected"), {"in a folder": ("/a/b/c/d", "/a/b/"), "in the root": ("/a/b?x=/y/", "/a/")})
def test_a_pages_section(path, expected):
    assert section_of(path, "/a/") == expected


@cases(
    ("links", "expected"),
    {
        "no tie": ([5, 9, 0], [(1, 9, ""), (0, 5, "")]),
        "two that tie are both shown": ([9, 9, 3], [(0, 9, ""), (1, 9, ""), (2, 3, "")]),
        "a menu takes one place": ([500] * 12 + [40], [(0, 500, "and 11 more"), (12, 40, "")]),
        "a menu that a few pages lack": ([497, 500, 499, 480], [(1, 500, "and 2 more"), (3, 480, "")]),
    },
)
def test_the_most_linked_pages(links, expected):
    assert [(bar.label, bar.value, bar.note) for bar in most_linked(enumerate(links))] == expected
