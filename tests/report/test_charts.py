from tools import cases

from crawler.report.charts import section_of, shared_folder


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
