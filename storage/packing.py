"""A page's lists, each packed into one column."""

import hashlib
import json
import struct
import zlib
from collections.abc import Container, Iterable, Sequence
from enum import IntEnum
from itertools import starmap
from typing import NamedTuple

from storage.records import Page, Target

ID_BYTES = 4

_CLAIM = struct.Struct("<IIBHI")


class Role(IntEnum):
    TEXT = 0
    HEADING = 1
    MEDIA = 2
    FIGURE = 3  # a short block with a number on a list, such as the count of its results
    CLOCK = 4  # a short block with a time that was the present, which may be by chance


class Claim(NamedTuple):
    """A block that may be a page's own."""

    whole: int  # its hash
    rest: int  # that of the words which do not repeat the URL; 0 if there are none
    role: int
    words: int = 0
    shape: int = 0  # its hash without its digits, if it has any

    @property
    def has_echo(self) -> bool:
        return self.rest != self.whole


def pack_ids(ids: Sequence[int]) -> bytes:
    return struct.pack(f"<{len(ids)}I", *ids)


def unpack_ids(packed: bytes) -> tuple[int, ...]:
    return struct.unpack(f"<{len(packed) // ID_BYTES}I", packed)


def pack_cards(links: Iterable[int], cards: Container[int]) -> bytes:
    """One bit for each link: whether it is a card."""
    bits = "".join("01"[link in cards] for link in links)[::-1].lstrip("0")
    return int(bits or "0", 2).to_bytes((len(bits) + 7) // 8, "little")


def card_ids(page: Page) -> list[int]:
    """Where its cards lead, in the page's order."""
    bits = f"{int.from_bytes(page.content.blocks.cards, 'little'):b}"[::-1] if page.content else ""
    return [link for link, bit in zip(unpack_ids(page.links.followed), bits, strict=False) if bit == "1"]


def pack_claims(claims: Iterable[Claim]) -> bytes:
    return b"".join(starmap(_CLAIM.pack, claims))


def unpack_claims(packed: bytes | None) -> list[Claim]:
    return list(map(Claim._make, _CLAIM.iter_unpack(packed or b"")))


def pack_alternates(alternates: Sequence[tuple[str, Target]]) -> str | None:
    """Pairs of a language tag and its target."""
    return json.dumps(alternates, separators=(",", ":")) if alternates else None


def unpack_alternates(packed: str | None) -> list[tuple[str, Target]]:
    return [(tag, target) for tag, target in json.loads(packed)] if packed else []


def alternate_ids(packed: str | None) -> list[int]:
    return [target for _, target in unpack_alternates(packed) if isinstance(target, int)]


def followed_ids(page: Page) -> set[int]:
    ids = {*unpack_ids(page.links.followed), *alternate_ids(page.links.alternates)}
    if isinstance(page.target, int):
        ids.add(page.target)
    return ids


def pack_images(images: Sequence[str]) -> bytes | None:
    return zlib.compress("\n".join(images).encode(), 1) if images else None


def unpack_images(packed: bytes | None) -> list[str]:
    return zlib.decompress(packed).decode().split("\n") if packed else []


def checksum(data: bytes) -> int:
    """Stored in state files, so it must never change."""
    return int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest()[:6])
