"""A list's rows: from the cells of a table, or the members of a JSON object, to an entry or a reason to skip it."""

import re
from collections.abc import Mapping
from enum import StrEnum
from typing import Any, NamedTuple

from crawler import media_types
from crawler.lists.columns import NO_VALUE, CellKind, Columns, columns_of, content_of, ending_of, is_file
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
_FIELDS_THAT_SKIP = ("listed", "status", "state", "post_status", "indexable", "media_type", "kind")
_NEGATION = re.compile(r"no|nicht|não", re.I)
_MEDIA_TYPE = re.compile(r"(?:text|application|image|audio|video|font|binary)/[\w.+-]+(?=$|[;,])", re.I)


class Skip(StrEnum):
    """Why a row has no place in a sitemap, by its own account."""

    NOT_LISTED = "not listed"
    DEAD = "dead"
    REDIRECT = "redirected"
    UNPUBLISHED = "not published"
    NOT_A_PAGE = "neither a page nor a document"
    NOT_INDEXABLE = "not indexable"
    NO_URL = "without a URL"


class Row(NamedTuple):
    position: str  # such as "line 3" or "item 3"
    entry: EntryLike | Skip  # unchecked
    choice: str | None = None  # how the list was read, if that is not obvious


class BadRow(Exception):
    def __init__(self, position: str, problem: str) -> None:
        super().__init__(f"{position}: {problem}")


def entry_of_row(columns: Columns, cells: list[Any]) -> EntryLike | Skip:
    """An unchecked entry, unless the row says that it has no place in a sitemap. Raises ValueError."""
    fields = _fields_of(columns, cells)
    signs = {name: fields.pop(name, None) for name in _FIELDS_THAT_SKIP}
    if skip := _why_to_skip(signs, fields.get("url")):
        return skip
    if columns.is_url_guessed and fields.get("url") is None:  # such as a keyword that no page ranks for
        return Skip.NO_URL
    if isinstance(fields.get("priority"), str):
        fields["priority"] = _priority(fields["priority"])
    if isinstance(fields.get("alternate"), Mapping):
        alternates = {tag: _alternate(value) for tag, value in fields["alternate"].items()}
        fields["alternate"] = WholeGroup(alternates) if _OF_AN_EXPORT.issubset(columns.names) else alternates
    return fields


def columns_of_object(members: dict[str, Any], known: Mapping[str, CellKind], prefers_old: bool = False) -> Columns:
    """`known` is what some keys hold in the list as a whole."""
    contents = (known.get(key) or content_of(value) for key, value in members.items())
    return columns_of(tuple(members), tuple(contents), prefers_old)


def _alternate(value: Any) -> Any:
    if not isinstance(value, dict):
        return value
    entry = entry_of_row(columns_of_object(value, {}), list(value.values()))
    return None if isinstance(entry, Skip) else entry


def why_to_skip_post(status: str, post_type: str) -> Skip | None:
    """Takes WordPress's own words for a post's status and type."""
    if _INTERNAL_POST_TYPES.fullmatch(post_type):
        return Skip.NOT_A_PAGE
    return Skip.UNPUBLISHED if status.lower() in _UNPUBLISHED_POST else None


def _why_to_skip(signs: dict[str, Any], url: Any) -> Skip | None:
    """`listed` has the last word, as a crawl lists a page through a temporary failure."""
    if signs["listed"] is not None:
        return None if _is_listed(signs["listed"]) else Skip.NOT_LISTED
    status = signs["status"]
    if status is not None and not _WORKING_STATUS.match(str(status)):
        return Skip.REDIRECT if str(status).startswith("30") else Skip.DEAD
    if skip := why_to_skip_post(str(signs["post_status"]), str(signs["kind"])):
        return skip
    if str(signs["state"]).lower() in _UNPUBLISHED:
        return Skip.UNPUBLISHED
    if not _may_be_a_page(signs["media_type"]) or _is_of_a_file(signs["kind"], str(url)):
        return Skip.NOT_A_PAGE
    indexable = signs["indexable"]
    if indexable is not None and (str(indexable).lower() in _FALSE or _NEGATION.match(str(indexable))):
        return Skip.NOT_INDEXABLE
    return None


def _may_be_a_page(media_type: Any) -> bool:
    """A content system's own types, such as "article", say nothing against it."""
    if media_type is None:
        return True
    text = str(media_type).lower()
    if found := _MEDIA_TYPE.match(text):
        return media_types.is_html(found[0]) or media_types.is_document(found[0])
    return text not in _ASSET_TYPES


def _is_of_a_file(kind: Any, url: str) -> bool:
    """A shop's type may be Font, and a blog's Image or CSS, so the URL's ending has to agree with such a word."""
    text = str(kind).lower()
    if text in _FILE_TYPES:
        return is_file(url) or ending_of(url) in ("js", "mjs", "css")
    return not _may_be_a_page(kind)


def _fields_of(columns: Columns, cells: list[Any]) -> dict[str, Any]:
    fields = {field: _value(field, cells[index]) for field, index in columns.single.items() if index < len(cells)}
    for index in columns.images:
        if index < len(cells):
            fields.setdefault("images", []).extend(_images(_value("images", cells[index])))
    return fields


def _value(field: str, cell: Any) -> Any:
    if not isinstance(cell, str):
        return cell
    text = cell.strip().removeprefix("'")  # a spreadsheet's mark for text
    if field == "lang" and text.lower() == "na":  # Nauruan
        return text
    return None if text.lower() in NO_VALUE else text


def _is_listed(value: Any) -> bool:
    if str(value).lower() in _TRUE:
        return True
    if str(value).lower() in _FALSE:
        return False
    raise ValueError(f"listed is {value!r}, not true or false")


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
