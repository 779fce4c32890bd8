from tools import cases

from crawler.urls import forms, shapes
from crawler.urls.scope import root_folder


@cases(
    ("target", "expected"),
    {
        "three times": ("/a/a/a/", []),
        "four times": ("/x/a/a/a/a", ["a"]),
        "a pair, not quite four times": ("/a/b/a/b/a/b/a", []),
        "a pair, four times": ("/a/b/a/b/a/b/a/b/", ["a", "b"]),
    },
)
def test_repeated_segments(target, expected):
    assert shapes.repeated_segments(target) == expected


@cases(
    ("target", "expected"),
    {
        "the root": ("/", []),
        "a file in the root": ("/a", []),
        "a folder": ("/a/b/", ["/", "/a", "/a/"]),
        "its index file": ("/a/b/index.html", ["/", "/a", "/a/"]),
        "another file in it": ("/a/b/c?x=/y/", ["/", "/a", "/a/", "/a/b"]),
    },
)
def test_paths_above(target, expected):
    assert shapes.paths_above(target) == expected


@cases(
    ("target", "expected"),
    {
        "numbers": ("/2020/a-1", r"/\d+/a-\d+$"),
        "an escape": ("/a%20b", "/a%20b$"),
        "parameters": ("/a?day=1&b=2", r"/a\?day="),
        "a bare query": ("/a?123", r"/a\?"),
    },
)
def test_shape_of(target, expected):
    assert forms.shape_of(target) == expected


@cases(
    ("path", "final_path", "expected"),
    {
        "a folder without its slash": ("/docs", "/docs/", "/docs/"),
        "a file": ("/docs/a", "/docs/a", "/docs/"),
        "a folder that loses its slash": ("/docs/", "/docs", "/docs/"),
        "a folder that moved": ("/docs/", "/manual/en/a", "/manual/en/"),
    },
)
def test_the_root_folder_for_no_parent(path, final_path, expected):
    assert root_folder(path, final_path) == expected
