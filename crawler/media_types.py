"""The media types that a sitemap can list."""

_HTML_TYPES = ("text/html", "application/xhtml+xml")
_DOCUMENT_TYPES = (
    "application/pdf",
    "application/rtf",
    "text/rtf",
    "application/msword",
    "application/vnd.ms-excel",
    "application/vnd.ms-powerpoint",
    "application/vnd.ms-word",
    "application/vnd.openxmlformats-officedocument.",
    "application/vnd.oasis.opendocument.",
)


def is_html(media_type: str | None) -> bool:
    return media_type in _HTML_TYPES


def is_document(media_type: str | None) -> bool:
    return media_type is not None and media_type.startswith(_DOCUMENT_TYPES)
