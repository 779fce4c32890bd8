"""A page's encoding, found as browsers find it."""

import codecs
import re

import webencodings

_BOMS = ((codecs.BOM_UTF8, "utf-8"), (codecs.BOM_UTF16_LE, "utf-16-le"), (codecs.BOM_UTF16_BE, "utf-16-be"))
_IN_HEADER = re.compile(r"""charset\s*=\s*["']?([^\s"';,]+)""", re.I)
_IN_MARKUP = re.compile(
    rb"""<!--.*?(?:-->|\Z)|<meta[\s/][^<>]*?charset\s*=\s*["']?\s*([\w:.-]+)|\A<\?xml[^>]*?encoding\s*=\s*["']([\w:.-]+)""",
    re.I | re.S,
)
# Browsers read these labels as the larger character sets that grew out of them.
_SUPERSETS = {"shift_jis": "cp932", "euc-kr": "cp949", "gbk": "gb18030", "big5": "big5hkscs"}


def to_utf8(body: bytes, content_type: str) -> tuple[bytes, str]:
    """The body as valid UTF-8, and the codec for the queries of its links."""
    for bom, codec in _BOMS:
        if body.startswith(bom):
            return body[len(bom) :].decode(codec, "replace").encode(), "utf-8"
    named = _from_header(content_type) or _from_markup(body)
    if named in (None, "utf-8"):
        try:
            if not body.isascii():
                body.decode()
            return body, "utf-8"
        except UnicodeDecodeError:
            pass
    codec = named or "cp1252"
    return body.decode(codec, "replace").encode(errors="replace"), "utf-8" if codec.startswith("utf") else codec


def _from_header(content_type: str) -> str | None:
    found = _IN_HEADER.search(content_type)
    return _codec(found[1]) if found else None


def _from_markup(body: bytes) -> str | None:
    for found in _IN_MARKUP.finditer(body, 0, 16_384):
        if (label := found[1] or found[2]) and (codec := _codec(label.decode())):
            return "utf-8" if codec.startswith("utf") else codec  # markup that reads as ASCII is not UTF-16
    return None


def _codec(label: str) -> str | None:
    encoding = webencodings.lookup(label)
    if encoding is None or encoding.name in ("x-user-defined", "replacement"):
        return None
    return _SUPERSETS.get(encoding.name, encoding.codec_info.name)
