import pytest
from sitemaps.samples import TABLE, TABLE_READ, S, assert_refused, built

TABLES = {
    "spreadsheet": (
        'sep=;\r\nPages;;\r\n\r\n"Title";PRIORITY;Last Modified;Address\r\n"a;\r\nb";0,8;31.01.2020; '
        f"{S}/é\r\n;;;\r\n;;n/a;{S}/b\r\n"
    ),
    "title like a header": f"URLs\n\n{TABLE}",
    "listed column": f'url,modified,priority,listed\n{S}/é,"Jan 31, 2020","0,8",TRUE\n{S}/c,,,FALSE\n{S}/b,,,true',
    "title like JSON": f"[Export]\nPage\n{TABLE}".replace("lastmod", "post_modified_gmt"),
    "comment and repeated header": f"{TABLE}# again\n{TABLE}",
}


@pytest.mark.parametrize("content", TABLES.values(), ids=TABLES)
def test_tables_as_people_save_them(content):
    assert built(content) == TABLE_READ


STARTS = {
    "nothing": "",
    "header": "URL\n",
    "comment": "# all pages\n\n",
    "title and header": "My pages\n\nurl\n",
    "title": "My pages\n\n",
}


@pytest.mark.parametrize("start", STARTS.values(), ids=STARTS)
def test_a_plain_list_keeps_its_commas(start):
    assert built(f'{start}{S}/a,b;c\n  \n"{S}/d"\n') == [[f"{S}/a,b;c"], [f"{S}/d"]]


@pytest.mark.parametrize("origin", [S, ""], ids=["URLs", "paths"])
def test_a_row_is_a_comment_only_if_it_has_no_url_in_the_right_column(origin):
    table = f"rank,url,image\n#1,{origin}/a,\n# more to come,,{origin}/logo.png\n2,{origin}/b,\n"
    assert built(table, base_url=S) == [[f"{S}/a"], [f"{S}/b"]]


BAD_LISTS = {
    "ambiguous date": (TABLE + f"{S}/c,01/02/2020,\n", "line 4: the date '01/02/2020' can be read in two ways"),
    "unquoted comma": (TABLE + f"{S}/c,,0,8\n", "line 4.* more cells"),
    "no URL": (TABLE + ",2020-01-01,\n", "line 4.*url"),
    "open quote": (TABLE + f'"{S}/c,,\n{S}/d,,\n', "line 4.* several lines"),
    "open quote in an unused column": (f'url,title\n{S}/a,"A\n{S}/b,B\n', "line 2.* several lines"),
    "one that a later quote closes": (f'url,title\n{S}/a,"A\n{S}/b,"B"\n', "line 2.* several lines"),
    "JSON in a fence": (f'```json\n["{S}/a"]\n```\n', "line 1.* Markdown code fence"),
    "a fence below a sentence": (f"Here they are:\n\n```\n{S}/a\n```\n", "line 3.* Markdown code fence"),
    "no scheme": (f"{S}/a\nexample.com/b\n", "line 2.*absolute"),
    "unnamed date": (f"{S}/a,2020-01-31\n", "line 1.* several columns"),
    "unnamed title": (f"{S}/a,Home page\n", "line 1.* several columns"),
    "comment after the URL": (f"{S}/a # home\n", "line 1.* several columns"),
    "unnamed date after a query": (f"{S}/a?x=1;31.01.2020\n", "line 1.* several columns"),
    "unnamed frequency": (f"{S}/a,daily\n", "line 1.* several columns"),
    "unnamed status": ("".join(f"{S}/{n},200\n" for n in range(3)), "line 1.* several columns"),
    "another delimiter": (f"url,lastmod\n{S}/a;2020-01-31\n", "line 2.* not separated"),
    "path under a header": ("url\n/a\n", "line 2.*absolute"),
}


@pytest.mark.parametrize(("content", "message"), BAD_LISTS.values(), ids=BAD_LISTS)
def test_a_bad_row_is_named_and_nothing_is_written(content, message):
    assert_refused(content, message)


@pytest.mark.parametrize("cells", ['"The "best" one","two\nlines"', 'A,"two\nlines" ', 'A,"code:\n```\nx\n```"'])
def test_a_cell_of_several_lines_that_swallows_no_row_is_read(cells):
    assert built(f"url,title,body\n{S}/a,{cells}\n{S}/b,B,b\n") == [[f"{S}/a"], [f"{S}/b"]]
