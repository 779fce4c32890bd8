"""hreflang values: ISO 639-1, an optional script, an optional ISO 3166-1 region; or x-default."""

import re
from functools import lru_cache

_TAG = re.compile(r"([a-z]{2})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}))?")
# The IANA registry has these, but ISO 3166-1 assigns them to no country.
_NOT_COUNTRIES = re.compile(r"AA|EU|EZ|UN|UK|ZZ|Q[M-Z]|X[A-JL-Z]")


@lru_cache(maxsize=1024)
def normalise_language(tag: str) -> str | None:
    """The tag in its usual case, such as `en-US` for `en_us`; None if search engines would not accept it."""
    import langcodes  # slow to load, and most sites have no alternates

    text = tag.strip().lower()
    if text.replace("_", "-") == "x-default":
        return "x-default"
    found = _TAG.fullmatch(text)
    if not found:
        return None
    language = found[1]
    script = (found[2] or "").title()
    region = (found[3] or "").upper()
    normalised = "-".join(subtag for subtag in (language, script, region) if subtag)
    if _NOT_COUNTRIES.fullmatch(region) or not langcodes.tag_is_valid(normalised):
        return None
    return normalised
