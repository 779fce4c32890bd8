"""Entries as they will be written, set aside by section until all are known."""

import tempfile
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import chain
from typing import IO

import msgspec

_BATCH_BYTES = 1 << 15
_IN_MEMORY_BYTES = 4 << 20


class Line(msgspec.Struct, array_like=True, omit_defaults=True, gc=False):
    url: str
    text: bytes
    lastmod: str | None = None
    is_news: bool = False
    section: str = ""  # by --section or --news
    candidate: str = ""  # the section that its language or folder would make


_DECODER = msgspec.msgpack.Decoder(list[Line])


class _Section:
    def __init__(self) -> None:
        self.batches: list[tuple[int, int]] = []  # the offset and length of each
        self.open: list[Line] = []
        self.open_bytes = 0


class LineSpool:
    """All sections share one temporary file, in batches."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._size = 0
        self._sections: dict[str, _Section] = defaultdict(_Section)

    @property
    def sections(self) -> list[str]:
        return sorted(self._sections)

    def add(self, name: str, line: Line) -> None:
        section = self._sections[name]
        section.open.append(line)
        section.open_bytes += len(line.text)
        if section.open_bytes >= _BATCH_BYTES:
            self._close_batch(section)

    def lines(self, name: str) -> Iterator[Line]:
        """In the order in which they were added."""
        return chain.from_iterable(self.batches(name))

    def batches(self, name: str) -> Iterator[list[Line]]:
        """The same lines, a few at a time."""
        section = self._sections.get(name, _Section())
        for offset, length in section.batches:
            self._file.seek(offset)
            yield _DECODER.decode(self._file.read(length))
        if section.open:
            yield section.open

    def _close_batch(self, section: _Section) -> None:
        batch = msgspec.msgpack.encode(section.open)
        try:
            self._file.seek(self._size)
            self._file.write(batch)
            self._file.flush()
        except OSError as error:
            raise OSError(error.errno, f"{error.strerror}, in the temporary folder") from error
        section.batches.append((self._size, len(batch)))
        self._size += len(batch)
        section.open = []
        section.open_bytes = 0


@contextmanager
def line_spool() -> Iterator[LineSpool]:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as file:
        yield LineSpool(file)
