import codecs

from hypothesis import given
from hypothesis import strategies as st
from tools import cases

from crawler.media_types import declared_media_type, decode_html, sniff_media_type


@cases(
    ("header", "expected"),
    {"with a charset": ("Text/HTML;charset=x", "text/html"), "missing": ("", None), "unknown": ("*/*", None)},
)
def test_the_declared_type(header, expected):
    assert declared_media_type(header) == expected


@cases(
    ("start", "expected"),
    {
        "HTML": (b"\n<!DOCTYPE html>", "text/html"),
        "HTML after a byte-order mark": ("<p>".encode("utf-8-sig"), "text/html"),
        "PDF": (b"%PDF-1.7", "application/pdf"),
        "other XML": (b"<?xml version='1.0'?><rss>", None),
        "an image": (b"\x89PNG", None),
    },
)
def test_the_sniffed_type(start, expected):
    assert sniff_media_type(start) == expected


@given(st.lists(st.sampled_from([b"a", "é".encode(), b"\xe9", b"\xed\xa0\x80", "\ufffd".encode(), codecs.BOM_UTF8])))
def test_a_body_in_utf_8_loses_its_byte_order_mark_and_its_illegal_bytes(pieces):
    body = b"".join(pieces)
    expected = body.removeprefix(codecs.BOM_UTF8).decode(errors="replace").encode()
    assert decode_html(body, "text/html; charset=utf-8").utf8 == expected
