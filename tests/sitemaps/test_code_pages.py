import json

import pytest
from sitemaps.samples import TABLE, TABLE_READ, S, Warnings, assert_refused, built, save
from tools import cli, urls_in

RUSSIAN = f"{S}/a\n{S}/сад\n".encode("cp1251")
RUSSIAN_READ = [[f"{S}/a"], [f"{S}/%D1%81%D0%B0%D0%B4"]]


def test_windows_1252_is_read_with_a_warning():
    warnings = Warnings()
    assert built(TABLE.replace("\n", "\r").encode("cp1252"), warnings) == TABLE_READ
    (warning,) = warnings.heard
    assert "read as Windows-1252: line 2 has 'é'" in warning


def test_the_command_warns_though_quiet_and_takes_the_encoding():
    save("list", RUSSIAN)
    said = cli("build", "list", "-q").stderr
    assert "'ñàä'" in said
    assert "--encoding" in said
    assert cli("build", "list", "-q", "--encoding", "windows-1251").stderr == ""
    assert [[url] for url in urls_in()] == RUSSIAN_READ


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
    "a code page past the sample": f"url,title\n{S}/a,{'é' * 600_000}\n".encode() + f"{S}/é,\n".encode("cp1252"),
}


@pytest.mark.parametrize("content", MIXED.values(), ids=MIXED)
def test_mixed_encodings_are_refused(content):
    assert_refused(content, "mix of encodings")


@pytest.mark.parametrize("encoding", [None, "cp1252"], ids=["guessed", "named"])
def test_a_line_of_mixed_encodings_earns_a_warning(encoding):
    warnings = Warnings()
    built(f"url,title\n{S}/é,".encode() + "école\n".encode("cp1252"), warnings, encoding)
    (warning,) = warnings.heard
    assert "line 2" in warning
    assert "Ã©" in warning
