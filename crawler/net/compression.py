"""Undoes a body's content coding. Unlike urllib3's decoder, this one notices a stream that ends early."""

import zlib
from collections.abc import Iterator

from crawler.net.failures import FailureKind, FetchError, TooLarge

_ZLIB_CODINGS = ("gzip", "x-gzip", "deflate")
_NOT_ASKED_FOR = ("br", "zstd", "compress", "x-compress", "dcb", "dcz")
_MAX_CODINGS = 5
_GZIP_START = 0x1F
_GZIP = zlib.MAX_WBITS + 16
_GZIP_OR_ZLIB = zlib.MAX_WBITS + 32
_BARE_DEFLATE = -zlib.MAX_WBITS
_MAX_CHUNK = 1 << 18


def decoded(chunks: Iterator[bytes], content_encoding: str, limit: int) -> Iterator[bytes]:
    """Like a browser, this passes over a word that is no coding, such as "utf-8".

    Raises FetchError, or TooLarge once the body passes `limit` bytes at any stage.
    """
    codings = [coding.strip() for coding in content_encoding.lower().split(",")]
    if len(codings) > _MAX_CODINGS:
        raise FetchError(f"the body has more than {_MAX_CODINGS} content codings", FailureKind.UNREADABLE)
    for coding in reversed(codings):
        if coding in _NOT_ASKED_FOR:
            raise FetchError(f"the body is compressed with {coding}, which was not asked for", FailureKind.UNREADABLE)
        if coding in _ZLIB_CODINGS:
            chunks = _inflated(_limited(chunks, limit))
    try:
        yield from _limited(chunks, limit)
    except zlib.error:
        raise FetchError("the compressed body is damaged") from None


def _limited(chunks: Iterator[bytes], limit: int) -> Iterator[bytes]:
    size = 0
    for chunk in chunks:
        size += len(chunk)
        if size > limit:
            raise TooLarge
        yield chunk


def _inflated(chunks: Iterator[bytes]) -> Iterator[bytes]:
    inflater = None
    for data in chunks:
        while data:
            if inflater is None:
                inflater = zlib.decompressobj(_format_of(data[0]))
            elif inflater.eof:
                if data[0] != _GZIP_START:  # padding, not another member
                    return
                inflater = zlib.decompressobj(_GZIP)
            yield inflater.decompress(data, _MAX_CHUNK)
            data = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if inflater:
        yield inflater.flush()
        if not inflater.eof:
            raise FetchError("the body was cut off")


def _format_of(first_byte: int) -> int:
    """Some servers send deflate without its zlib header."""
    has_header = first_byte == _GZIP_START or first_byte & 0x0F == zlib.DEFLATED
    return _GZIP_OR_ZLIB if has_header else _BARE_DEFLATE
