"""Arrays by id that are mostly zero."""

import mmap
import struct
from collections.abc import Iterable, Iterator
from itertools import compress, count
from typing import Literal

_FEW = 200_000


def zeros(type_code: Literal["B", "i"], size: int) -> memoryview:
    """The system gives it memory only where it is written to."""
    return memoryview(mmap.mmap(-1, size * struct.calcsize(type_code), access=mmap.ACCESS_COPY)).cast(type_code)


def ids_in(values: memoryview) -> Iterator[int]:
    """Those whose value is not zero."""
    return compress(count(), values)


class IdMap:
    """Each id below `size` maps to itself, until it is given another."""

    def __init__(self, size: int) -> None:
        self._others = zeros("i", size)
        self._mapped: set[int] | None = set()  # quicker to search than the array, but kept only while they are few

    def __len__(self) -> int:
        return len(self._others)

    def __getitem__(self, url_id: int) -> int:
        return self._others[url_id] or url_id

    def __setitem__(self, url_id: int, other: int) -> None:
        self._others[url_id] = other
        if self._mapped is not None and len(self._mapped) < _FEW:
            self._mapped.add(url_id)
        else:
            self._mapped = None

    def of_each(self, ids: Iterable[int]) -> set[int]:
        found = set(ids)
        mapped = set(filter(self._others.__getitem__, found)) if self._mapped is None else found & self._mapped
        if mapped:
            found.difference_update(mapped)
            found.update(map(self._others.__getitem__, mapped))
        return found
