"""Arrays by id that are mostly zero."""

import mmap
import struct
from collections.abc import Iterable
from typing import Literal


def zeros(type_code: Literal["B", "i"], size: int) -> memoryview:
    """The system gives it memory only where it is written to."""
    return memoryview(mmap.mmap(-1, size * struct.calcsize(type_code), access=mmap.ACCESS_COPY)).cast(type_code)


class IdMap:
    """Each id below `size` maps to itself, until it is given another."""

    def __init__(self, size: int) -> None:
        self._others = zeros("i", size)

    def __len__(self) -> int:
        return len(self._others)

    def __getitem__(self, url_id: int) -> int:
        return self._others[url_id] or url_id

    def __setitem__(self, url_id: int, other: int) -> None:
        self._others[url_id] = other

    def of_each(self, ids: Iterable[int]) -> set[int]:
        found = set(ids)
        if mapped := list(filter(self._others.__getitem__, found)):
            found.difference_update(mapped)
            found.update(map(self._others.__getitem__, mapped))
        return found
