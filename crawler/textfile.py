"""Text from a file that a person saved."""

from pathlib import Path


def read_text(path: Path) -> str:
    """A small file of settings. Raises OSError, or UnicodeError if it is not Unicode."""
    data = path.read_bytes()
    return data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
