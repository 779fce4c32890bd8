from pathlib import Path

import pytest
from sitemaps.samples import save

from crawler.errors import UsageError
from crawler.sitemaps.files import check_writable, replacing


def test_a_failed_write_leaves_the_old_file_and_no_draft():
    save("out", "old")
    with pytest.raises(KeyError), replacing(Path("out")) as file:
        file.write(b"new")
        raise KeyError
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"out": "old"}


def test_a_folder_cannot_be_written():
    with pytest.raises(UsageError, match="it is a folder"):
        check_writable(Path())
