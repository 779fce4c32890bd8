"""Text from a file that a person saved."""

import io
from pathlib import Path
from typing import IO

UNICODE = ("utf-32", "utf-32-le", "utf-32-be", "utf-16", "utf-16-le", "utf-16-be", "ascii", "utf-8-sig", "utf-8")

_BLOCK_BYTES = 256  # a multiple of 4, so that UTF-16 and UTF-32 stay aligned in a sample
_SAMPLE_BYTES = 1 << 20

# ASCII is shown to chardet as letters. It expects prose, and would take a table of digits in UTF-16 for Chinese in the
# other byte order, a title that begins "BMW" for a bitmap, and a short file with DOS's end mark for binary data.
_ASCII = bytes(range(0x21, 0x7F)) + b"\x1a"
_AS_LETTERS = bytes.maketrans(_ASCII, b"a" * len(_ASCII))


def detect_encoding(file: IO[bytes], candidates: tuple[str, ...] = UNICODE) -> str:
    """The candidate that fits best, or else the last. Only decoding shows whether the whole file agrees."""
    import chardet  # slow to load, and most commands read no such file

    result = chardet.detect(
        _sample(file).translate(_AS_LETTERS),
        max_bytes=_SAMPLE_BYTES,
        include_encodings=candidates,
        no_match_encoding=candidates[-1],
        compat_names=False,
    )
    return result["encoding"] or candidates[-1]


def _sample(file: IO[bytes]) -> bytes:
    """The blocks that are not plain ASCII, however late in the file they come. Leaves the file at its start."""
    sample = bytearray()
    while len(sample) < _SAMPLE_BYTES and (block := file.read(_BLOCK_BYTES)):
        if not block.isascii() or b"\0" in block:
            sample += block
    file.seek(0)
    return bytes(sample)


def read_text(path: Path) -> str:
    """A small file of settings. Raises OSError, or UnicodeError if it is not Unicode."""
    data = path.read_bytes()
    return data.decode(detect_encoding(io.BytesIO(data)))
