"""Building from sitemaps and feeds."""

import gzip
import io
import json
import os

from sitemaps.samples import A, B, S, Warnings, assert_refused, built, index, link, save, urlset
from tools import cases, cli, urls_in

from crawler.lists.sources import SourceReader
from crawler.sitemaps.reader import MAX_INDEX_LEVELS

DATED = [[f"{S}/a?b&c", "2020-01-31T10:00:00Z"]]
ITEM = f"<item><link>{S}/a?b&c</link><pubDate>Fri, 31 Jan 2020 10:00:00 GMT</pubDate></item>"
RSS = f"<?xml version='1.0'?>\n<rss version='2.0'><channel><link>{S}/</link><title>&nbsp;</title>{ITEM}</channel></rss>"
ATOM = f"""<feed xmlns="http://www.w3.org/2005/Atom"><link href="{S}/"/><entry><link rel="edit" href="{S}/edit"/>
<link href="{S}/a?b&amp;c"/><published>2019-01-01T00:00:00Z</published>
<updated>2020-01-31T10:00:00Z</updated></entry></feed>"""


@cases(
    "content",
    {
        "RSS": RSS,
        "RSS with only a guid": RSS.replace("link>", "guid>"),
        "Atom in UTF-16 and gzip": gzip.compress(ATOM.encode("utf-16")),
        "Atom": ATOM,
        "Atom with another format first": ATOM.replace('rel="edit"', 'type="application/json"'),
        "Atom with a base": ATOM.replace(f'href="{S}/a', 'href="a').replace("<feed ", f'<feed xml:base="{S}/" '),
        "a sitemap after a server's notice": "Notice: x\n"
        + urlset(f"<loc>{S}/a?b&c</loc><lastmod>{DATED[0][1]}</lastmod>"),
    },
)
def test_feeds_and_sitemaps(content):
    assert built(content) == DATED


def test_a_wordpress_export_gives_only_its_published_pages():
    kinds = ["post publish", "recipe publish", "post draft", "page private", "post pending", "attachment inherit"]
    kinds += ["nav_menu_item publish", "wp_global_styles publish", "acf-field publish"]
    items = "".join(
        f"<item><link>{S}/{kind}</link><wp:post_type><![CDATA[{kind}]]></wp:post_type><wp:status>{status}</wp:status></item>"
        for kind, status in map(str.split, kinds)
    )
    warnings = Warnings()
    export = f'<rss version="2.0" xmlns:wp="http://wordpress.org/export/1.2/"><channel>{items}</channel></rss>'
    assert built(export, warnings) == [[f"{S}/post"], [f"{S}/recipe"]]
    assert warnings.heard == ["Skipped 7 rows of list: 4 neither a page nor a document, 3 not published."]


@cases("junk", {"a tag": "\n</xml>", "a script": "<script>a < b</script>", "text": "Cached in 2 s", "nulls": "\0\0"})
def test_junk_after_the_root_is_a_warning(junk):
    warnings = Warnings()
    assert built(urlset(A, B) + junk, warnings) == [[f"{S}/a"], [f"{S}/b"]]
    assert len(warnings.heard) == 1


@cases("content", {"cut off": urlset(A, B).removesuffix("</urlset>"), "a bad tag": urlset(A, "<loc></lo>", B)})
def test_a_sitemap_that_is_broken_inside_its_root_is_refused(content):
    assert_refused(content, "malformed")


def test_indexes_nest_and_may_name_each_other():
    save("inner.xml", index("a.xml", "inner.xml"))
    save("a.xml", urlset(A))
    assert built(index("inner.xml", "a.xml")) == [[f"{S}/a"]]


def test_the_limit_on_nesting():
    for level in range(1, MAX_INDEX_LEVELS + 1):
        save(f"{level}.xml", index(f"{level + 1}.xml"))
    save(f"{MAX_INDEX_LEVELS + 1}.xml", urlset(A))
    assert_refused(index("1.xml"), "nested more than 5")
    assert built(index("2.xml")) == [[f"{S}/a"]]


@cases("parts", {"the index's own name": ["de/list"], "two queries": ["a.xml?page=1", "a.xml?page=2"]})
def test_one_local_file_does_not_pass_for_two(parts):
    save("a.xml", urlset(A))
    assert_refused(index(*parts), "give the index by its URL")


def test_a_list_may_mention_a_root_element():
    assert built(f"url,title\n{S}/a,The <feed> and <urlset> elements\n") == [[f"{S}/a"]]


def test_a_missing_part_is_refused():
    assert_refused(index("gone.xml"), "gone.xml, a part of list: No such file")
    for command in (["redirects"], ["audit", "--sitemap-file"]):
        said = " ".join(cli(*command, "list", code=2).stderr.split())
        assert "The parts of an index on disk are read from its folder, not fetched" in said


def test_an_alternate_gets_an_entry_only_from_a_persons_list():
    save("map.xml", urlset(A + link("en", "/a") + link("de", "/de")))
    row = {"url": f"{S}/b", "lang": "en", "alternate": {"en": f"{S}/b", "fr": f"{S}/fr"}}
    save("export.jsonl", json.dumps(row | {"listed": True, "reason": None}))
    own = json.dumps({"url": f"{S}/c", "lang": "en", "alternate": {"nl": f"{S}/nl"}})
    cli("build", "map.xml", "export.jsonl", "-", input=own)
    found = {path: [each.get("hreflang") for each in url.iter("{*}link")] for path, url in urls_in(origin=S).items()}
    assert found == {"/a": ["en", "de"], "/b": ["en", "fr"], "/c": ["en", "nl"], "/nl": ["en", "nl"]}


def test_a_pipe_is_copied_though_it_claims_to_be_seekable():
    class WindowsPipe(io.BufferedReader):
        def seekable(self):
            return True

        def tell(self):
            return 0

    reading_end, writing_end = os.pipe()
    os.write(writing_end, f"{S}/a".encode())
    os.close(writing_end)
    reader = SourceReader(lambda name: WindowsPipe(io.FileIO(reading_end)), Warnings(), print)
    assert [entry for _, _, entry in reader.read("-")] == [f"{S}/a"]
