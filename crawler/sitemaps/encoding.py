"""The encoding of a file that a person saved."""

import codecs
from typing import IO


def encoding_of(file: IO[bytes]) -> str:
    """Reads the file through, and leaves it at its start."""
    file.seek(0)
    start = file.read(200)
    file.seek(0)
    if start.startswith((codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE)):
        return "utf-32"
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if start.count(0) > len(start) / 3:
        return "utf-16-le" if start[1::2].count(0) > start[::2].count(0) else "utf-16-be"
    has_utf8 = has_other = False
    while lines := file.readlines(1 << 16):
        for line in (line for line in lines if not line.isascii()):
            try:
                has_utf8 |= bool(line.decode())
            except UnicodeDecodeError:
                has_other = True
    file.seek(0)
    return "cp1252" if has_other and not has_utf8 else "utf-8-sig"  # a mix of the two is an error, not a guess
