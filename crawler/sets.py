"""Sets that stay small on a site of millions of URLs."""

from collections.abc import Iterable
from typing import TypeVar

_Key = TypeVar("_Key")
_Value = TypeVar("_Value")

_MAX_HASHES = 20_000_000


class IdSet:
    """It takes one bit for each URL of the site."""

    def __init__(self, ids: Iterable[int] = ()) -> None:
        self._bits = bytearray()
        self._size = 0
        self.update(ids)

    def __contains__(self, url_id: int | None) -> bool:
        if url_id is None:
            return False
        byte, bit = divmod(url_id, 8)
        return byte < len(self._bits) and bool(self._bits[byte] & (1 << bit))

    def __len__(self) -> int:
        return self._size

    def add(self, url_id: int) -> None:
        byte, bit = divmod(url_id, 8)
        if byte >= len(self._bits):
            self._bits.extend(bytes(byte + 1 - len(self._bits)))
        if not self._bits[byte] & (1 << bit):
            self._bits[byte] |= 1 << bit
            self._size += 1

    def discard(self, url_id: int) -> None:
        if url_id in self:
            self._bits[url_id // 8] ^= 1 << url_id % 8
            self._size -= 1

    def update(self, ids: Iterable[int]) -> None:
        for url_id in ids:
            self.add(url_id)


class HashSet:
    """It takes two bytes for each 32-bit hash. Once it is full it takes no more, which can only make a page look new.

    The upper half of a hash picks a string, and the lower half is a character in that, which is quick to search for.
    """

    def __init__(self) -> None:
        self._strings = [""] * (1 << 16)
        self._size = 0

    def __contains__(self, value: int) -> bool:
        return chr(value & 0xFFFF) in self._strings[value >> 16]

    def add_new(self, values: Iterable[int]) -> bool:
        """Returns whether any of them is new."""
        strings = self._strings
        size_before = self._size
        for value in values:
            character = chr(value & 0xFFFF)
            if character not in strings[value >> 16]:
                self._size += 1
                if self._size <= _MAX_HASHES:
                    strings[value >> 16] += character
        return self._size > size_before


def keep_latest(latest: dict[_Key, _Value], key: _Key, value: _Value, limit: int) -> _Value:
    """Stores the value and returns it. Past the limit, the one that was stored longest ago is dropped."""
    latest.pop(key, None)
    latest[key] = value
    if len(latest) > limit:
        del latest[next(iter(latest))]
    return value
