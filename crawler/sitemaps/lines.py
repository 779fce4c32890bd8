"""Entries as they will be written, set aside by section until all are known."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import msgspec

_BATCH_BYTES = 1 << 15
_IN_MEMORY_BYTES = 4 << 20


class Line(msgspec.Struct, array_like=True, gc=False):
    url: str
    text: bytes
    lastmod: str | None = None
    is_news: bool = False
    candidate: str = ""  # the section that its language or folder would make


_DECODER = msgspec.msgpack.Decoder(list[Line])


class LineSpool:
    """All sections share one temporary file, in batches."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = 0
        self._batches: dict[str, list[tuple[int, int]]] = defaultdict(list)  # the offset and length of each
        self._open: dict[str, list[Line]] = defaultdict(list)
        self._open_bytes: dict[str, int] = defaultdict(int)

    @property
    def sections(self) -> list[str]:
        return sorted(self._open)

    def add(self, section: str, line: Line) -> None:
        self._open[section].append(line)
        self._open_bytes[section] += len(line.text)
        if self._open_bytes[section] >= _BATCH_BYTES:
            self._close_batch(section)

    def lines(self, section: str) -> Iterator[Line]:
        """In the order in which they were added."""
        for offset, length in self._batches[section]:
            self._file.seek(offset)
            yield from _DECODER.decode(self._file.read(length))
        yield from self._open.get(section, ())

    def _close_batch(self, section: str) -> None:
        batch = msgspec.msgpack.encode(self._open[section])
        try:
            self._file.seek(self._size)
            self._file.write(batch)
            self._file.flush()
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}, in the temporary folder") from error
        self._batches[section].append((self._size, len(batch)))
        self._size += len(batch)
        self._open[section] = []
        self._open_bytes[section] = 0


@contextmanager
def line_spool() -> Iterator[LineSpool]:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
        yield LineSpool(file)
