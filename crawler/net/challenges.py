"""The marks by which a single answer is known to be a firewall's. Ordinary pages must never match one."""

import re
from typing import NamedTuple

from urllib3 import HTTPHeaderDict

MAX_BYTES = 1 << 16  # a challenge is a small page

_ANY = ".+"
_HEADERS = {
    "cf-mitigated": "challenge|captcha",  # Cloudflare
    "x-amzn-waf-action": "challenge|captcha",
    "x-vercel-mitigated": _ANY,
    "sg-captcha": _ANY,  # SiteGround
    "x-dd-b": _ANY,  # DataDome
}

_MARKUP = re.compile(rb"<(script|style|iframe|title)\b.*?(?:</\1>|\Z)|<[^>]*>?|\s+", re.I | re.S)


class _Mark(NamedTuple):
    word: bytes  # which is quick to look for
    pattern: bytes
    is_on_an_empty_page: bool = False


_BODIES = (
    _Mark(b"anubis_challenge", rb"""<\w[^<>]{0,200}\sid=["']?anubis_challenge\b"""),
    _Mark(b"/_fs-ch-", rb"<title>\s*Client Challenge\s*</title>"),  # Fastly
    _Mark(b"_Incapsula_Resource", rb"<meta\b[^<>]{0,200}noindex", is_on_an_empty_page=True),  # Imperva
)


def has_challenge_header(headers: HTTPHeaderDict) -> bool:
    return any(name in headers and re.fullmatch(value, headers[name], re.I) for name, value in _HEADERS.items())


def is_challenge_page(body: bytes) -> bool:
    return len(body) <= MAX_BYTES and any(_has_mark(body, mark) for mark in _BODIES)


def _has_mark(body: bytes, mark: _Mark) -> bool:
    if mark.word not in body or not re.search(mark.pattern, body, re.I):
        return False
    return not (mark.is_on_an_empty_page and _MARKUP.sub(b"", body))
