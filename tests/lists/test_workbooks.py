import gzip
import io
import zipfile
from datetime import date, datetime

from openpyxl import Workbook
from sitemaps.samples import S, Warnings, assert_refused, built
from sites import pages, plain
from tools import cases, listed

from crawler.lists import archives


def workbook(*rows):
    book = Workbook()
    for row in rows:
        book.active.append(row)
    return book


def saved(book):
    file = io.BytesIO()
    book.save(file)
    return file.getvalue()


def archive(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as packed:
        for name, content in members.items():
            packed.writestr(name, content)
    return file.getvalue()


def open_document(manifest="", cell=f"{S}/a"):
    namespaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    value = f'<table:table-cell office:value-type="string"><text:p>{cell}</text:p></table:table-cell>'
    row = f"<table:table-row>{value}</table:table-row>"
    body = f'<office:spreadsheet><table:table table:name="Pages">{row}</table:table></office:spreadsheet>'
    return archive(
        {
            "mimetype": "application/vnd.oasis.opendocument.spreadsheet",
            "META-INF/manifest.xml": f"<manifest:manifest>{manifest}</manifest:manifest>",
            "content.xml": f"<office:document-content {namespaces}>{body}</office:document-content>",
        }
    )


def test_cells_are_read_by_their_values():
    book = workbook(
        [],
        [None, "All pages, 2020"],
        [None, "Title", "URL", "Last\nmodified", "Priority", "Status code"],
        [None, 'A "b"\tc\nd', f"{S}/сад,1", date(2020, 2, 1), 0.8, 200],
        [],
        [None, None, f"{S}/b", datetime(2020, 2, 1, 10, 30), 1, 200],
        [None, None, f"{S}/gone", None, None, 404],
    )
    book.active["D4"].number_format = "dd/mm/yy"
    book.active["E4"].number_format = "0%"
    book.active["C6"].hyperlink = f"{S}/b"
    assert built(saved(book)) == [
        [f"{S}/%D1%81%D0%B0%D0%B4,1", "2020-02-01", "0.8"],
        [f"{S}/b", "2020-02-01T10:30:00Z", "1.0"],
    ]


@cases(
    "content",
    {
        "no header": saved(workbook([], [f"{S}/a"], [])),
        "a title": saved(workbook(["My pages"], [], [f"{S}/a"])),
        "a header in French": saved(workbook(["Pages populaires", "Clics"], [f"{S}/a", 9])),
        "gzip": gzip.compress(saved(workbook([f"{S}/a"]))),
        "OpenDocument": open_document(),
    },
)
def test_workbooks_as_people_save_them(content):
    assert built(content) == [[f"{S}/a"]]


def test_the_first_sheet_that_shows_is_read_and_named():
    book = workbook([f"{S}/hidden"])
    book.create_sheet("Pages").append([f"{S}/a"])
    book.create_sheet("Old").append([f"{S}/old"])
    book.active = 1
    book.worksheets[0].sheet_state = "hidden"
    warnings = Warnings()
    assert built(saved(book), warnings) == [[f"{S}/a"]]
    assert warnings.heard == ["Only the first sheet of list is read: 'Pages'."]


def test_a_crawl_starts_from_a_workbook(serve):
    site = serve(pages("/", "/a") | {"/list": plain(saved(workbook(["Page path", "Views"], ["/a", 9])))})
    assert listed(site, from_sitemap=site.url + "list") == {"/", "/a"}


ENCRYPTION = "<manifest:file-entry><manifest:encryption-data></manifest:encryption-data></manifest:file-entry>"


@cases(
    ("content", "message"),
    {
        "a bad row": (saved(workbook(["url", "note"], [f"{S}/a", "1\n2"], [], ["Home"])), "line 4: 'Home' is not"),
        "two lines in a cell": (saved(workbook(["url"], [f"{S}/a\n{S}/b"])), "line 2"),
        "a day number": (saved(workbook(["url", "lastmod"], [f"{S}/a", 45688])), "line 2: '45688' is not a date"),
        "only links": (saved(workbook(["url"], [f'=HYPERLINK("{S}/a", "Home")'])), "'Sheet', shows no URL.*links"),
        "empty": (saved(workbook()), "shows no URL"),
        "cut off": (saved(workbook([f"{S}/a"]))[:-99], "is damaged"),
        "a changed byte": (open_document().replace(b"example", b"exampel"), "content.xml fails its checksum"),
        "a password": (open_document(ENCRYPTION), "has a password"),
        "another archive": (archive({"urls.csv": f"{S}/a"}), "another kind of archive, unpack it"),
        "another office file": (b"\xd0\xcf\x11\xe0" + bytes(999), "cannot be read as a workbook"),
    },
)
def test_the_cause_is_named(content, message):
    assert_refused(content, message)


def test_the_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(archives, "MAX_READ_BYTES", 1 << 20)
    assert_refused(open_document(cell="a" * 2_000_000), "more than 1 MB uncompressed")
