"""What a URL can answer, and why one can be left out."""

from enum import StrEnum


class Reason(StrEnum):
    QUEUED = "queued"
    REDIRECT = "redirect"
    CANONICAL = "canonical"
    DUPLICATE = "duplicate"
    NOINDEX = "noindex"
    NOFOLLOW = "nofollow"
    UNLINKED = "unlinked"
    ROBOTS = "robots"
    EXCLUDED = "excluded"
    DEPTH = "depth"
    TRAP = "trap"
    NOT_HTML = "not-html"
    TOO_LARGE = "too-large"
    BLOCKED = "blocked"
    HTTP_ERROR = "http-error"
    NETWORK_ERROR = "network-error"
    MAX_PAGES = "max-pages"
    URL_LENGTH = "url-length"


# The outcome of a visit is one of these, or the reason that it rules the URL out.
PAGE, DOCUMENT, NOT_MODIFIED = "page", "document", "not-modified"

FAILURES = frozenset({Reason.BLOCKED, Reason.HTTP_ERROR, Reason.NETWORK_ERROR})

# The flag that lets in what a reason keeps out.
REMEDIES = {
    Reason.NOINDEX: "--ignore-noindex",
    Reason.NOFOLLOW: "--follow-nofollow",
    Reason.ROBOTS: "--ignore-robots",
    Reason.TOO_LARGE: "a higher --max-page-size",
    Reason.MAX_PAGES: "a higher --max-pages",
}
