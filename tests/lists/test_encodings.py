import json
from urllib.parse import quote

import pytest
from sitemaps.samples import TABLE, TABLE_READ, VIDEO, S, Warnings, assert_refused, built, index, save
from sites import pages
from tools import cases, cli, listed, urls_in

RUSSIAN = f"{S}/a\n{S}/сад\n".encode("cp1251")
RUSSIAN_READ = [[f"{S}/a"], [f"{S}/%D1%81%D0%B0%D0%B4"]]


def test_windows_1252_is_read_with_a_warning():
    warnings = Warnings()
    assert built(TABLE.replace("\n", "\r").encode("cp1252"), warnings) == TABLE_READ
    (warning,) = warnings.heard
    assert f"line 2: this is not UTF-8, so it is read as Windows-1252: '{S}/é'" in warning


def test_the_command_names_its_guess_and_takes_the_encoding():
    save("list", f"{S}/a\n{S}/каталог\n".encode("cp1251"))
    said = " ".join(cli("build", "list", code=2).stderr.split())
    assert "line 2: this is not UTF-8. It may be cp1251" in said
    assert "with --encoding NAME" in said
    save("list", RUSSIAN)
    assert cli("build", "list", "-q", "--encoding", "windows-1251").stderr == ""
    assert [[url] for url in urls_in()] == RUSSIAN_READ


@cases("header", {"text": "", "a table": "url,title\n"})
def test_decomposed_accents_are_kept_with_one_warning(header):
    warnings = Warnings()
    content = f"{header}{S}/\u00e9\n{S}/e\u0301\n{S}/a\u0300\n"
    assert built(content, warnings) == [[f"{S}/%C3%A9"], [f"{S}/e%CC%81"], [f"{S}/a%CC%80"]]
    (warning,) = warnings.heard
    assert f"line {3 if header else 2}: the URL has a letter and its accent as two characters" in warning


WORDS = {"cp1251": "каталог", "cp1250": "łóżko", "cp1253": "προϊόντα", "shift_jis": "商品一覧", "gbk": "关于我们"}


@pytest.mark.parametrize(("encoding", "word"), WORDS.items(), ids=WORDS)
def test_another_code_page_has_to_be_named_only_if_a_url_depends_on_it(encoding, word):
    content = "".join(f"{S}/{path}\n" for path in [*range(200), word]).encode(encoding)
    assert_refused(content, "line 201: this is not UTF-8.*--encoding")
    assert built(content, encoding=encoding)[-1] == [f"{S}/{quote(word)}"]
    warnings = Warnings()
    assert built(f"title,url\n{word},{S}/a\n".encode(encoding), warnings) == [[f"{S}/a"]]
    assert warnings.heard == []


@cases(
    "fields",
    {
        "an image": {"images": [f"{S}/каталог.png"]},
        "an alternate": {"lang": "en", "alternate": {"ru": {"url": f"{S}/каталог"}}},
        "a video's title": {"videos": [VIDEO | {"title": "Каталог товаров"}]},
    },
)
def test_nothing_else_is_published_on_a_guess(fields):
    assert_refused(json.dumps({"url": f"{S}/a"} | fields, ensure_ascii=False).encode("cp1251"), "may be cp1251")


@cases("origin", {"URLs": S, "paths": ""})
def test_a_source_in_a_code_page_is_refused_with_advice_for_a_crawl(serve, origin):
    save("list", f"{origin}/a\n{origin}/каталог\n".encode("cp1251"))
    with pytest.raises(ValueError, match=r"line 2: .*Save it as UTF-8, or turn it into a sitemap with crawler build"):
        listed(serve(pages("/")), from_sitemap="list")


def test_a_part_in_a_code_page_gives_only_its_other_urls(serve):
    site = serve(pages("/", "/a"))
    save("part.txt", f"{site.url}каталог\n{site.url}a\n".encode("cp1251"))
    assert_refused(index("part.txt"), "part.txt, a part of list: line 1: .* UTF-8")
    assert "Cannot read the part part.txt" in cli("crawl", site.url, "--from-sitemap", "list").stderr
    assert set(urls_in(origin=site.origin)) == {"/", "/a"}


def test_naming_utf_8_allows_a_mark():
    assert built(json.dumps([f"{S}/a"]).encode("utf-8-sig"), encoding="utf-8") == [[f"{S}/a"]]


BAD_ENCODINGS = {
    "unknown": ("klingon", "not a text encoding"),
    "not for text": ("base64", "not a text encoding"),
    "empty": ("", "not a text encoding"),
    "not the file's": ("utf-8", "cannot be read as utf-8"),
}


@pytest.mark.parametrize(("encoding", "message"), BAD_ENCODINGS.values(), ids=BAD_ENCODINGS)
def test_a_bad_encoding_is_refused(encoding, message):
    assert_refused(RUSSIAN, message, encoding)


MIXED = {
    "UTF-8 first": f"{S}/é\n".encode() + f"{S}/é".encode("cp1252"),
    "UTF-8 last, with carriage returns": f"{S}/é\r".encode("cp1252") + f"{S}/é".encode(),
    "both in a line": f"url,title\n{S}/é,".encode() + "école\n".encode("cp1252"),
    "a code page past the sample": f"url,title\n{S}/a,{'é' * 600_000}\n".encode() + f"{S}/é,\n".encode("cp1252"),
}


@pytest.mark.parametrize("content", MIXED.values(), ids=MIXED)
def test_mixed_encodings_are_refused(content):
    assert_refused(content, "mix of encodings")


def test_utf_8_in_a_named_code_page_earns_a_warning():
    warnings = Warnings()
    built(f"url,title\n{S}/é,".encode() + "école\n".encode("cp1252"), warnings, "cp1252")
    assert warnings.heard == [f"list, line 2: '{S}/Ã©' looks like UTF-8, but is read as cp1252."]


@pytest.mark.parametrize("end", ["\n", "\r"])
def test_lines_of_ascii_do_not_sway_the_guess(end):
    lines = [*(f"{S}/product/{number}" for number in range(9000)), f"{S}/каталог"]
    assert_refused(end.join(lines).encode("cp1251"), "may be cp1251")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16", "utf-16-be"])
def test_the_end_mark_of_dos_does_not_sway_it(encoding):
    assert built(f"{S}/é\x1a".encode(encoding)) == [[f"{S}/%C3%A9"]]
