"""An image's candidates, as browsers read them: an address may itself hold commas."""

import re

_CANDIDATE = re.compile(r"[\s,]*+(?P<address>\S*[^\s,])(?:,+|\s+(?P<size>[^,]*)|$)")
_SIZE = re.compile(r"(\d{1,6}(?:\.\d+)?)[wx]")
_MAX_CHARACTERS = 20_000


def widest(src: str, srcset: str) -> str:
    """`src` counts as 1x."""
    best = src if not src.startswith("data:") and src.strip() else ""
    best_size = 1.0 if best else 0.0
    at = 0
    while len(srcset) <= _MAX_CHARACTERS and (candidate := _CANDIDATE.match(srcset, at)):
        at = candidate.end()
        size = _SIZE.match(candidate["size"] or "1x")
        if size and float(size[1]) > best_size and not candidate["address"].startswith("data:"):
            best = candidate["address"]
            best_size = float(size[1])
    return best
