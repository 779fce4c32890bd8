"""Marked text: a page's main part in UTF-8, with its structure told by Unicode's noncharacters, which no page uses."""

BREAK = "\ufdd0".encode()  # between blocks
# In pairs, around each:
LINK = "\ufdd1".encode()
MEDIA = "\ufdd2".encode()  # its addresses, with commas between them
TEASER = "\ufdd3".encode()


def take_out(marked: bytes, mark: bytes) -> tuple[bytes, list[bytes]]:
    """What stands outside the pairs of marks, and what stands between each."""
    pieces = marked.split(mark)
    return b"".join(pieces[::2]), pieces[1::2]


def without_spaces(text: bytes) -> bytes:
    return text.translate(None, b" \t\r\n")
