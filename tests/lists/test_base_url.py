import json
from pathlib import Path

from sitemaps.samples import VIDEO, S, assert_refused, built, urlset
from tools import cases, cli, root_of

ANALYTICS = """# ------
# Landing pages
# ------

Landing page,Sessions,Rate
,20,0.5,Grand total
/a,9,0.1
(not set),7,0.1
/page,4,0.3
"""


@cases(
    "content",
    {
        "text": "/a\n/page\n",
        "text with a URL": f"/a\n/page\n{S}/a\n",
        "under a header": "url\n/a\n/page\n",
        "under any header": "Seitenpfad\n/a\n/page\n",
        "from find": "./a\n./page\n",
        "analytics": ANALYTICS,
        "a cell like a header": "Path;Kind;Views\n/a;Link;9\n/page;Page;4\n",
        "below a title with a path": f"Filter,/blog/\n\nurl,views\n{S}/a,9\n/page,4\n",
        "JSON": '[{"path": "/a"}, "/page"]',
        "a sitemap": urlset("<loc>/a</loc>", "<loc>//example.com/page</loc>"),
    },
)
def test_paths_are_completed(content):
    assert_refused(content, "not an absolute URL, but a path. Name the site with --base-url URL")
    assert built(content, base_url=S) == [[f"{S}/a"], [f"{S}/page"]]


def test_the_base_is_a_folder():
    cli("build", "-", "-o", "urls.txt", "--base-url", f"{S}/docs", input="a.html\nb/c\n/d\n")
    assert Path("urls.txt").read_text().split() == [f"{S}/docs/a.html", f"{S}/docs/b/c", f"{S}/d"]


def test_every_field_with_urls_is_completed():
    video = VIDEO | {"title": "/r/roses", "thumbnail_loc": "/t.jpg"}
    row = {"url": "/a", "images": "/1.png, /2.png", "videos": [video], "lang": "en", "alternate": {"de": "/de"}}
    built(json.dumps(row), base_url=S)
    root = root_of("sitemap.xml")
    assert [loc.text.removeprefix(S) for loc in root.iter("{*}loc")] == ["/a", "/1.png", "/2.png", "/de"]
    assert root.findtext(".//{*}thumbnail_loc") == f"{S}/t.jpg"
    assert root.findtext(".//{*}title") == "/r/roses"


@cases("line", {"a word": "Total", "a host": "example.com/b", "a mistyped scheme": "https//example.com/b"})
def test_what_is_no_path_is_still_refused(line):
    assert_refused(f"/a\n{line}\n", "line 2: .* is not an absolute http", base_url=S)


@cases("base_url", {"no scheme": "example.com", "a query": f"{S}/?a", "empty": ""})
def test_a_bad_base_is_refused(base_url):
    assert_refused("/a\n", "--base-url takes a URL such as", base_url=base_url)
