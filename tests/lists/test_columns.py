import json

import pytest
from sitemaps.samples import S, Warnings, assert_refused, built
from tools import cases, cli, urls_in

from crawler.lists.columns import content_of, page_columns
from crawler.lists.rows import entry_of_row

DAY = "2020-01-31"


def columns_of(row):
    return page_columns(tuple(row), tuple(map(content_of, row.values())))


@cases(
    ("row", "single"),
    {
        "any case and spacing": ({"Page URL": S, "Last-Modified (UTC)": DAY}, {"url": 0, "modified": 1}),
        "the most usual name wins": ({"link": S, "date": DAY, "url": S, "lastmod": DAY}, {"url": 2, "modified": 3}),
        "not dates": ({"updated_by": "ann", "update frequency": "daily"}, {"changefreq": 1}),
        "a flag is no date": ({"needs_update": "yes", "update_count": 3, "date": DAY}, {"modified": 2}),
        "not even under a date's name": ({"modified": True, "updated_at": "31 Jan 2020"}, {"modified": 1}),
        "but a bad date is to be refused": ({"lastmod": "soon"}, {"modified": 0}),
        "a country is no URL": ({"Location": "France", "Previous URL": S, "Current URL": S}, {"url": 2}),
        "nor is a street": ({"address": "1 High St", "logo": S, "website": S}, {"url": 2}),
        "paths are not passed over": ({"page": "/a", "source": S}, {"url": 0}),
        "a status by what it holds": ({"status": "draft", "code": 404}, {"status": 1, "state": 0}),
        "a status that names its page": ({"Referring page HTTP code": 200, "Target HTTP code": 404}, {"status": 1}),
        "a link's end": ({"Source": S, "Destination": S, "Status Code": 404}, {"url": 1, "status": 2}),
        "other people's URLs": ({"author_url": S, "External URL": S}, {}),
        "UTC before local time": ({"modified": DAY, "modified_gmt": DAY}, {"modified": 1}),
        "unless it is unset": ({"modified": DAY, "modified_gmt": "0000-00-00 00:00:00"}, {"modified": 0}),
        "a date in German": ({"Zuletzt geändert": DAY}, {"modified": 0}),
        "other numbers": ({"status": 1, "Response Time": 404, "Product code": 301}, {"state": 0}),
    },
)
def test_columns_are_chosen_by_name_and_content(row, single):
    assert columns_of(row).single == single


CELLS = {
    "percentage": ("priority", "80 %", 0.8),
    "decimal comma": ("priority", "0,8", "0.8"),
    "marked as text": ("modified", "'2020-01-31", "2020-01-31"),
    "no value": ("modified", "NA", None),
    "Nauruan": ("lang", "na", "na"),
}


@pytest.mark.parametrize(("field", "cell", "value"), CELLS.values(), ids=CELLS)
def test_cells(field, cell, value):
    assert entry_of_row(columns_of({field: cell}), [cell], "line 2") == {field: value}


def test_images_in_one_cell_or_several():
    built(f'url,image1,image2\n{S}/,"{S}/a,1.png, {S}/b c.png",{S}/d.png')
    assert [image[0].text for image in urls_in()[f"{S}/"][1:]] == [f"{S}/a,1.png", f"{S}/b%20c.png", f"{S}/d.png"]


SPIDER = f"""
{S}/a,text/html; charset=UTF-8,200,Indexable
{S}/guide.pdf,application/pdf,200,Indexable
{S}/gone,text/html,404,Non-Indexable
{S}/silent,,0,Non-Indexable
{S}/old,text/html,301,Non-Indexable
{S}/app.js,application/javascript,200,Indexable
{S}/cart,text/html,200,Non-Indexable
"""


@cases(
    "header",
    {
        "English": '"Internal - All"\n"Address","Content Type","Status Code","Indexability"',
        "French": "Adresse,Type de contenu,Code HTTP,Indexabilité",
        "German": "Adresse,Inhaltstyp,Status-Code,Indexierbarkeit",
    },
)
def test_a_spiders_rows_that_are_no_pages_are_skipped_and_counted(header):
    warnings = Warnings()
    assert built(header + SPIDER, warnings) == [[f"{S}/a"], [f"{S}/guide.pdf"]]
    assert warnings.heard == [
        "Skipped 5 rows of list: 2 dead, 1 neither a page nor a document, 1 not indexable, 1 redirected."
    ]


@cases(
    "content",
    {
        "a header in French": f'Pages les plus populaires,Clics,CTR\n{S}/a,9,"1,5 %"\n',
        "in Japanese, below a title": f"レポート;;\n\n上位のページ;クリック数;CTR\n{S}/a;9;1%\n  \n",
        "of one column": f"Häufigste Seiten\n{S}/a\n",
        "keywords with no page": f"#\tKeyword\tLocation\tCurrent URL\n1\ttea\tFrance\t\n2\tpot\tSpain\t{S}/a\n",
        "a content system's own states": f"url,status,content type\n{S}/a,publish,article\n{S}/b,Draft,article\n",
        "types in words": f"URL,Indexable Status,Content Type\n{S}/a,Indexable,HTML\n{S}/b,Not Indexable,HTML\n"
        f"{S}/c,Indexable,CSS\n",
        "JSON": json.dumps([{"href": f"{S}/a", "statusCode": 200}, {"href": f"{S}/b", "statusCode": 0}]),
        "a listed page with a failure": f"url,status,listed\n{S}/a,503,true\n{S}/b,200,false\n",
    },
)
def test_exports_of_other_tools(content):
    assert built(content) == [[f"{S}/a"]]


@cases(
    "content",
    {
        "a crawler's links": f"Type,Source,Destination\nHyperlink,{S}/,{S}/a\nImage,{S}/,{S}/b.png\n"
        f"Image,{S}/,{S}/c.png\nImage,{S}/,{S}/d.png\nJavaScript,{S}/,{S}/bundle?v=1\n",
        "words and endings": f"url,type\n{S}/a,page\n{S}/b.png,image\n{S}/c.js?v=1,script\n{S}/d.css,Stylesheet\n"
        f"{S}/e.mp4,video\n",
        "media types in JSON": json.dumps(
            [{"url": f"{S}/a", "type": "text/html"}, *({"url": f"{S}/{n}.png", "type": "image/png"} for n in range(4))]
        ),
        "WordPress's posts": f"guid,post_type,post_status\n{S}/a,recipe,publish\n{S}/b,nav_menu_item,publish\n"
        f"{S}/c,attachment,inherit\n{S}/d,revision,inherit\n{S}/e,post,pending\n",
    },
)
def test_rows_of_another_type_are_skipped_and_counted(content):
    warnings = Warnings()
    assert built(content, warnings) == [[f"{S}/a"]]
    assert warnings.heard[0].startswith("Skipped 4 rows of list: ")


@cases(
    ("columns", "rows"),
    {
        "endings": (["url", "views"], [["/wiki/Node.js", "1"], ["/wiki/D3.js", "1"], ["/wiki/File:Rose.jpg", "1"]]),
        "a few files": (["href", "views"], [["/blob/logo.png", "1"], ["/a", "1"], ["/b", "1"]]),
        "documents": (["link", "views"], [["/a.pdf", "1"], ["/b.pdf", "1"]]),
        "files that are asked for": (["loc", "views"], [["/a.png", "1"], ["/b.png", "1"]]),
        "a shop's types": (["url", "type"], [["/fonts/bodoni", "Font"], ["/prints/rose", "Image"], ["/a", "CSS"]]),
        "links around images": (["Target URL", "Type"], [["/a", "image"], ["/b", "text"]]),
        "a sale that is pending": (["url", "status"], [["/house", "pending"]]),
        "beside a column of files": (["page", "url"], [["/a", f"{S}/a.jpg?w=9"], ["/b", f"{S}/b.zip"]]),
    },
)
def test_pages_that_only_look_like_files_are_listed(columns, rows):
    rows = [[S + path, other] for path, other in rows]
    pages = [[url] for url, _ in rows]
    assert built("\n".join(map(",".join, [columns, *rows]))) == pages
    assert built(json.dumps([dict(zip(columns, row, strict=True)) for row in rows])) == pages


def test_a_title_is_no_header_for_a_url_that_holds_a_comma():
    assert built(f"Pages\n\n{S}/a,b\n{S}/c\n") == [[f"{S}/a,b"], [f"{S}/c"]]
    assert built(f"Pages, all\n\n{S}/a,b\n{S}/c\n") == [[f"{S}/a,b"], [f"{S}/c"]]


def test_the_choice_is_named():
    said = cli("build", "-", input=f"Location,Current URL,needs_update,date\nFrance,{S}/a,yes,{DAY}\n").stderr
    assert "the URLs are taken from 'Current URL', and the dates from 'date'" in said
    assert urls_in()[f"{S}/a"].findtext("{*}lastmod") == DAY


@cases(
    ("content", "message"),
    {
        "paths": ("/a\n/b\n", "line 1: '/a' .* --base-url"),
        "paths with dates": (f"/a,{DAY}\n", "line 1: there seem to be several columns"),
        "paths under any header": ("Page path,Views\n/a,5\n", "line 2: '/a' .* --base-url"),
        "paths beside images": (f"url,image\n/a,{S}/a.png\n", "line 2: '/a' .* --base-url"),
        "paths beside other URLs": (f"path,author_url\n/a,{S}/ann\n", "line 2: '/a' .* --base-url"),
        "paths in JSON": ('[{"path": "/a", "title": "A"}]', "item 1: '/a' .* --base-url"),
        "only images": (f"Handle,Image Src\nshirt,{S}/a.png\n", "line 1: no column seems to hold the URLs of pages"),
        "downloads by name": (f"Type,Name,Download 1 URL\nsimple,Guide,{S}/a.pdf\n", "line 1: no column seems"),
        "images by ending": (f"Type,Hero\nsimple,{S}/a.jpg\nsimple,{S}/b\nsimple,{S}/c.png", "line 1: no column seems"),
        "documents by ending": (f"SKU,Datasheet\n1,{S}/a.PDF\n", "line 1: no column seems"),
        "a cell like a header": ("/a,Post,9\n/b,Page,4\n/c,Post,1\n", "line 1: there seem to be several columns"),
        "images in JSON": (json.dumps([{"id": 1, "url": f"{S}/a.jpg"}]), "item 1: no column seems"),
        "hosts without a scheme": ("Seite;Klicks\nexample.com/a;5\n", "line 2: 'example.com/a' is not an absolute"),
        "a mistyped first URL": (f"htps:example.com\n{S}/a\n", "line 1.* absolute"),
        "a comment above JSON": (f'// pages, all of them\n["{S}/a", "{S}/b"]', "line 1: there is a comment"),
        "one above JSON Lines": (f'# pages\n{{"url": "{S}/a"}}', "line 1: there is a comment"),
        "one that opens an array": (f'[ /* pages */ "{S}/a"]', "line 1: there is a comment"),
        "one within": (f'["{S}/a", // home\n"{S}/b"]', "item 2: there is a comment"),
    },
)
def test_the_real_cause_is_named(content, message):
    assert_refused(content, message)
