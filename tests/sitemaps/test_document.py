import gzip
import io
from pathlib import Path

import pytest
from sitemaps.samples import A, B, S, urlset

from crawler.sitemaps import document
from crawler.sitemaps.document import Document, SitemapError


def declaring(encoding, path="é"):
    return urlset(f"<loc>{S}/{path}</loc>").replace("UTF-8", encoding)


def locs_in(data, tolerant):
    return [item.loc for item in Document(io.BytesIO(data), tolerant=tolerant)]


ENCODED = {
    "Windows-1251": (declaring("windows-1251", "сад").encode("cp1251"), "сад"),
    "Windows-1252": (declaring("windows-1252", "€").encode("cp1252"), "€"),
    "Shift JIS": (declaring("Shift_JIS", "庭").encode("shift_jis"), "庭"),
    "a mark outranks the declaration": (declaring("ISO-8859-1").encode("utf-8-sig"), "é"),
    "UTF-16 that declares UTF-8": (declaring("UTF-8").encode("utf-16"), "é"),
    "UTF-16 without a mark": (declaring("UTF-16").encode("utf-16-be"), "é"),
    "text with a mark": (f"{S}/é\n".encode("utf-8-sig"), "é"),
    "gzip twice": (gzip.compress(gzip.compress(declaring("UTF-8").encode())), "é"),
}


@pytest.mark.parametrize("tolerant", [False, True], ids=["strict", "tolerant"])
@pytest.mark.parametrize(("data", "path"), ENCODED.values(), ids=ENCODED)
def test_encodings(data, path, tolerant):
    assert locs_in(data, tolerant) == [f"{S}/{path}"]


@pytest.mark.parametrize("encoding", ["utf-8", "windows-1251"])
def test_a_tolerant_reading_skips_junk_and_takes_bare_ampersands(encoding):
    data = ("Notice: oops\n" + declaring(encoding, "сад?a&b&amp;c")).encode(encoding)
    assert [(item.loc, item.line) for item in Document(io.BytesIO(data), tolerant=True)] == [(f"{S}/сад?a&b&c", 3)]


def test_a_tolerant_reading_takes_utf_8_that_declares_utf_16():
    assert locs_in(declaring("utf-16").encode(), tolerant=True) == [f"{S}/é"]


MISENCODED = {
    "an unknown name": (declaring("bogus").encode(), "Unsupported encoding: bogus"),
    "UTF-8 that declares ASCII": (declaring("us-ascii").encode(), "Invalid bytes"),
    "UTF-32": (declaring("UTF-32").encode("utf-32"), "it is in utf-32, so save it as UTF-8"),
    "a bare & in UTF-16": (declaring("UTF-16", "?a&b").encode("utf-16"), "it is in utf-16, so save it as UTF-8"),
    "text in UTF-16": (f"\r\n{S}/é\r\n".encode("utf-16"), "must be saved as UTF-8"),
}


@pytest.mark.parametrize("tolerant", [False, True], ids=["strict", "tolerant"])
@pytest.mark.parametrize(("data", "cause"), MISENCODED.values(), ids=MISENCODED)
def test_what_lxml_cannot_decode_is_refused_with_its_cause(data, cause, tolerant):
    with pytest.raises(SitemapError, match=cause):
        locs_in(data, tolerant)


def test_the_entries_above_a_syntax_error_are_read():
    items = iter(Document(io.BytesIO(urlset(A, B, "<loc><").encode())))
    assert [next(items).loc, next(items).loc] == [f"{S}/a", f"{S}/b"]
    with pytest.raises(SitemapError, match="malformed"):
        next(items)


def test_the_reader_expands_no_entity_and_has_a_cap(monkeypatch):
    Path("secret").write_text(f"{S}/secret")
    hostile = (
        f'<!DOCTYPE urlset [<!ENTITY x SYSTEM "{Path("secret").absolute().as_uri()}">]><urlset><url><loc>&x;</loc>'
        "</url></urlset>"
    )
    with pytest.raises(SitemapError, match="DOCTYPE"):
        list(Document(io.BytesIO(hostile.encode())))
    monkeypatch.setattr(document, "MAX_READ_BYTES", 1 << 20)
    with pytest.raises(SitemapError, match="more than 1 MB"):
        list(Document(io.BytesIO(gzip.compress(b"\n" * 5_000_000))))
