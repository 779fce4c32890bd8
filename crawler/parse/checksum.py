import hashlib


def checksum(data: bytes) -> int:
    """Stored in state files, so it must never change."""
    return int.from_bytes(hashlib.sha1(data, usedforsecurity=False).digest()[:6])
