"""A list's rows: from the cells of a table, or the members of a JSON object, to an entry or a reason to skip it."""

import re
from enum import StrEnum
from typing import Any, NamedTuple

from crawler import media_types
from crawler.lists.columns import Columns, content_of, ending_of, is_file, page_columns, value_of
from crawler.sitemaps.entry import EntryLike, WholeGroup

_OF_AN_EXPORT = frozenset({"listed", "reason"})
_BETWEEN_URLS = re.compile(r"[\s,;|]+(?=https?://|/)")
_PERCENTAGE = re.compile(r"\d+(\.\d+)? ?%")
_TRUE = {"true", "yes", "y", "1", "wahr", "vrai"}
_FALSE = {"false", "no", "n", "0", "falsch", "faux"}
_WORKING_STATUS = re.compile(r"(2\d\d|304)\b|ok$", re.I)
_UNPUBLISHED = {"draft", "auto-draft", "unpublished", "future", "private", "trash"}
_UNPUBLISHED_POST = {*_UNPUBLISHED, "pending", "inherit"}  # elsewhere, it may be a sale that is pending
_ASSET_TYPES = {"css", "stylesheet", "javascript", "js", "script", "font", "image", "img", "bild", "imagen", "immagine"}
_FILE_TYPES = {*_ASSET_TYPES, "video", "audio", "media", "file", "download", "asset"}
# Those of WordPress and its commonest plugins. Any other may be a site's own kind of page.
_INTERNAL_POST_TYPES = re.compile(
    r"""attachment | nav_menu_item | custom_css | customize_changeset | oembed_cache | user_request
    | wp_(block|navigation|template|template_part|global_styles|font_family|font_face)
    | acf-.+ | wpcf7_contact_form | wpforms | flamingo_.+ | elementor_(library|snippet|font|icons) | et_pb_layout
    | product_variation | shop_(order.*|coupon|subscription) | scheduled-action""",
    re.X,
)
_FIELDS_THAT_SKIP = {"listed", "status", "state", "post_status", "indexable", "media_type", "kind"}
_NEGATIONS = ("no", "nicht", "não")
_MEDIA_TYPE = re.compile(r"(?:text|application|image|audio|video|font|binary)/[\w.+-]+(?=$|[;,])")


class Skip(StrEnum):
    """Why a row has no place in a sitemap, by its own account."""

    NOT_LISTED = "not listed"
    DEAD = "dead"
    REDIRECT = "redirected"
    UNPUBLISHED = "not published"
    NOT_A_PAGE = "neither a page nor a document"
    NOT_INDEXABLE = "not indexable"
    NO_URL = "without a URL"
    WRAPPER = "with a list of other rows in it"


class Row(NamedTuple):
    position: str  # such as "line 3" or "item 3"
    entry: EntryLike | Skip  # unchecked
    choice: str | None = None  # how the list was read, if that is not obvious


class BadRow(Exception):
    def __init__(self, position: str, problem: str) -> None:
        super().__init__(f"{position}: {problem}")


def entry_of_row(columns: Columns, cells: list[Any], position: str) -> EntryLike | Skip:
    """An unchecked entry, unless the row says that it has no place in a sitemap. Raises BadRow."""
    fields: dict[str, Any] = {}
    signs: dict[str, str] = {}
    for field, place in columns.single.items():
        is_nauruan = field == "lang" and str(cells[place]).strip().lower() == "na"  # and no word for nothing
        value = "na" if is_nauruan else value_of(cells[place])
        if field not in _FIELDS_THAT_SKIP:
            fields[field] = value
        elif value is not None:
            signs[field] = str(value)
    if signs and (skip := _why_to_skip(signs, str(fields.get("url")), position)):
        return skip
    if columns.is_url_guessed and fields["url"] is None:  # such as a keyword that no page ranks for
        return Skip.NO_URL
    if columns.images:
        fields["images"] = [image for place in columns.images for image in _images(value_of(cells[place]))]
    if isinstance(fields.get("priority"), str):
        fields["priority"] = _priority(fields["priority"])
    if isinstance(fields.get("alternate"), dict):
        alternates = {tag: _alternate(value, position) for tag, value in fields["alternate"].items()}
        fields["alternate"] = WholeGroup(alternates) if _OF_AN_EXPORT.issubset(columns.names) else alternates
    return fields


def _alternate(value: Any, position: str) -> Any:
    if not isinstance(value, dict):
        return value
    cells = list(value.values())
    entry = entry_of_row(page_columns(tuple(value), tuple(map(content_of, cells))), cells, position)
    return None if isinstance(entry, Skip) else entry


def why_to_skip_post(status: str, post_type: str) -> Skip | None:
    """Takes WordPress's own words for a post's status and type."""
    if _INTERNAL_POST_TYPES.fullmatch(post_type):
        return Skip.NOT_A_PAGE
    return Skip.UNPUBLISHED if status.lower() in _UNPUBLISHED_POST else None


def _why_to_skip(signs: dict[str, str], url: str, position: str) -> Skip | None:
    """`listed` has the last word, as a crawl lists a page through a temporary failure."""
    if listed := signs.get("listed"):
        if listed.lower() not in _TRUE and listed.lower() not in _FALSE:
            raise BadRow(position, f"listed is {listed!r}, not true or false")
        return Skip.NOT_LISTED if listed.lower() in _FALSE else None
    if not _WORKING_STATUS.match(signs.get("status", "200")):
        return Skip.REDIRECT if signs["status"].startswith("30") else Skip.DEAD
    kind = signs.get("kind", "")
    if skip := why_to_skip_post(signs.get("post_status", ""), kind):
        return skip
    if signs.get("state", "").lower() in _UNPUBLISHED:
        return Skip.UNPUBLISHED
    if _is_no_page(signs.get("media_type", "")) or _is_of_a_file(kind, url):
        return Skip.NOT_A_PAGE
    indexable = signs.get("indexable", "").lower()
    return Skip.NOT_INDEXABLE if indexable in _FALSE or indexable.startswith(_NEGATIONS) else None


def _is_no_page(media_type: str) -> bool:
    """A content system's own types, such as "article", say nothing against a page."""
    if found := _MEDIA_TYPE.match(media_type.lower()):
        return not media_types.is_html(found[0]) and not media_types.is_document(found[0])
    return media_type.lower() in _ASSET_TYPES


def _is_of_a_file(kind: str, url: str) -> bool:
    """A shop's type may be Font, and a blog's Image or CSS, so the URL's ending has to agree with such a word."""
    if kind.lower() in _FILE_TYPES:
        return is_file(url) or ending_of(url) in ("js", "mjs", "css")
    return _is_no_page(kind)


def _priority(text: str) -> str | float:
    text = text.replace(",", ".")
    if _PERCENTAGE.fullmatch(text):
        return float(text.removesuffix("%")) / 100
    return text


def _images(value: Any) -> list[Any]:
    if value is None:
        return []
    if isinstance(value, str):
        return _BETWEEN_URLS.split(value)
    return value if isinstance(value, list) else [value]
