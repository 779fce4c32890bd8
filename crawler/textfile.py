"""Text from a file that a person saved."""

import codecs
import io
from pathlib import Path
from typing import IO

_SAMPLE_BYTES = 1 << 17
_DOS_END_OF_FILE = b"\x1a"  # chardet would take a short file with one for binary data


def detect_encoding(file: IO[bytes]) -> str:
    """A guess from the lines that are not ASCII, as the others mislead chardet. Leaves the file at its start."""
    import chardet  # slow to load, and most commands read no such file

    sample = b""
    while len(sample) < _SAMPLE_BYTES and (block := file.read(_SAMPLE_BYTES)):
        if _is_beyond_ascii(block):
            sample += b"".join(line for line in block.splitlines(keepends=True) if _is_beyond_ascii(line))
    file.seek(0)
    return chardet.detect(sample.replace(_DOS_END_OF_FILE, b" "), compat_names=False)["encoding"] or "utf-8"


def _is_beyond_ascii(data: bytes) -> bool:
    return not data.isascii() or b"\0" in data


def is_code_page(encoding: str) -> bool:
    return not codecs.lookup(encoding).name.startswith("utf")


def read_text(path: Path) -> str:
    """A small file of settings. Raises OSError, or UnicodeError if it is not Unicode."""
    data = path.read_bytes()
    encoding = detect_encoding(io.BytesIO(data))
    return data.decode("utf-8" if is_code_page(encoding) else encoding)
