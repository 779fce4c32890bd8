from pathlib import Path

import pytest

from crawler.config.values import read_text

TEXTS = {
    "ASCII": "X-Token: abc\r\n",
    "accents": 'title = "café"\n',
    "digits": "1234567890,9876543210\n" * 20,
    "the signature of a bitmap": "BMW café\n",
    "DOS end mark": "X-City: Malmö\x1a",
    "accent after 200 KB": "# filler\n" * 30_000 + "é",
}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("text", TEXTS.values(), ids=TEXTS)
def test_unicode_is_read(text, encoding):
    Path("file").write_bytes(text.encode(encoding))
    assert read_text(Path("file")) == text


def test_an_empty_file_is_empty_text():
    Path("file").touch()
    assert read_text(Path("file")) == ""


@pytest.mark.parametrize("name", [name for name, text in TEXTS.items() if not text.isascii()])
def test_settings_in_a_code_page_are_refused(name):
    Path("file").write_bytes(TEXTS[name].encode("cp1252"))
    with pytest.raises(UnicodeError):
        read_text(Path("file"))
