"""Text from a file that a person saved."""

from pathlib import Path
from typing import IO

UNICODE = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")

_BLOCK_BYTES = 256  # a multiple of 4, so that UTF-16 and UTF-32 stay aligned in a sample
_SAMPLE_BYTES = 1 << 20
_DOS_END_OF_FILE = b"\x1a"


def detect_encoding(data: bytes, candidates: tuple[str, ...] = UNICODE) -> str:
    """The candidate that fits `data` best. If none does it is UTF-8, so that decoding says what is wrong."""
    import chardet  # slow to load, and most commands read no such file

    # To chardet, a short text with a control code is binary, and one that begins "BMW" is a bitmap.
    sample = data.replace(_DOS_END_OF_FILE, b" ").lower()
    result = chardet.detect(
        sample,
        max_bytes=_SAMPLE_BYTES,
        include_encodings=candidates,
        no_match_encoding="utf-8",
        compat_names=False,
    )
    return result["encoding"] or "utf-8"


def read_sample(file: IO[bytes]) -> bytes:
    """The start of a file of any size, and the later blocks that say something about its encoding."""
    file.seek(0)
    sample = bytearray(file.read(_BLOCK_BYTES))
    while len(sample) < _SAMPLE_BYTES and (block := file.read(_BLOCK_BYTES)):
        if not block.isascii():
            sample += block
    file.seek(0)
    return bytes(sample)


def read_text(path: Path) -> str:
    """A small file of settings. Raises OSError, or UnicodeError if it is not Unicode."""
    data = path.read_bytes()
    return data.decode(detect_encoding(data))
