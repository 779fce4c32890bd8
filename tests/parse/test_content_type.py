from tools import cases

from crawler.media_types import declared_media_type, sniff_media_type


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
