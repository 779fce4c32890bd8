"""Which column of a table, or key of a JSON row, gives each field. Its name and what it holds decide together."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from enum import Enum, auto
from functools import lru_cache
from typing import Any, NamedTuple

NO_COLUMN_OF_PAGES = (
    "no column seems to hold the URLs of pages, as against images or downloads. If one does, name it loc"
)


class CellKind(Enum):
    NOTHING = auto()
    URL = auto()
    PATH = auto()
    FILES = auto()  # only a whole column is FILES or DOCUMENTS, as one ending proves nothing
    DOCUMENTS = auto()
    STATUS = auto()
    DATE = auto()
    OTHER = auto()


_OF_FILES = (CellKind.FILES, CellKind.DOCUMENTS)
_ADDRESSES = (CellKind.URL, CellKind.PATH, *_OF_FILES)
_NO_VALUE = re.compile(r"|-|#?n/a|na|null|none|nan|\\n|\(not set\)|\(other\)|0000-00-00( 00:00:00)?", re.I)
# Loose, so that a column of dates that cannot be read is still chosen, and then refused.
_SHAPES = re.compile(
    r"""(?P<URL>https?://)
    | (?P<PATH>\.?/ | [\w-]+(?:\.[\w-]+)+/)
    | (?P<STATUS>[1-5]\d\d(?:\.0)?(?:$|\s[A-Z(]))
    | (?P<DATE>\d\d?[-/.]\w+[-/.]\d | \d{5} | .{0,30}\b(?:19|20)\d\d)""",
    re.I | re.X,
)
_ENDING = re.compile(r"(?:https?://[^/]*)?+[^?#]*/[^/?#:]+\.(\w+)(?:$|[?#,|\s])")  # a wiki's File:Rose.jpg has none
_FILE_ENDINGS = re.compile(
    "jpe?g|png|gif|webp|avif|svg|ico|bmp|tiff?|heic|mp[34]|m4[av]|wav|flac|ogg|webm|mov|avi|woff2?|[ot]tf"
    "|zip|rar|7z|t?gz|tar|exe|msi|dmg|apk|iso|epub"
)
_DOCUMENT_ENDINGS = re.compile("pdf|(doc|xls|ppt)x?|od[tsp]")
# Patterns for names, most usual first.
_URL_NAMES = ("url", "loc", "address", "urls", "pageurl|permalink|uri", "link", "location", "page|toppages")
_OLD_NAME = "(url|redirect)?(old|source|from|previous|original|legacy|current|alte?)(url|uri|path|address|link|page)?s?"
_NEW_NAME = "(url|redirects?)?(new|target|to|destination|neue?)(url|uri|path|address|link|page)?s?|redirect(url)?"
_DATE_NAMES = ("lastmod", "modified", "lastmodified")
_POSSIBLE_DATE_NAMES = (
    "(?!.*by$)(?!.*freq).*(modifi|lastmod|update|lastchange|geandert|anderung|actualiza|aggiorna|miseajour).*",
    "date(gmt|utc)?",
)
_STATUS_NAMES = (
    "(page|target|destination)?((http|response)?statuscode|http(status|code|response(code)?)|responsecode)",
    "(code|codigo|codice)(de|di)?(http|statut|reponse|respuesta|estado|stato|status)",
)
_POSSIBLE_STATUS_NAME = "status|statut|http|code"
_OTHER_NAMES = {
    "priority": ("priority",),
    "changefreq": ("changefreq(uency)?", "(update)?frequency"),
    "lang": ("lang", "hreflang"),
    "listed": ("listed",),
    "alternate": ("alternates?",),
    "videos": ("videos?",),
    "news": ("news",),
    "state": ("status|state",),
    "post_status": ("(wp)?poststatus",),
    "kind": ("(wp)?posttype", "(link|resource|asset|file|url)?(type|typ|tipo)|kind"),
    "indexable": ("(is)?indexable(page|status)?|indexabili(ty|te|dad|dade)|indexierbarkeit|indicizzabilita",),
    "media_type": ("(content|mime|media)type|mime|inhaltstyp|(type|tipo)(de|di)(contenu(to)?|contenido)", "content"),
}
_TYPE_FIELDS = ("listed", "media_type", "kind")
_IMAGES = re.compile(r"images?(urls?|loc)?\d*")
_OF_ANOTHER_URL = re.compile(
    "image|img|photo|picture|thumb|logo|avatar|video|audio|download|attachment|enclosure|author|external"
    "|previous|old|refer|^source|^from|canonic|redirect|alternate"
)
_IGNORED_IN_NAME = re.compile(r"\(.*\)|[^a-z0-9]")


class Columns(NamedTuple):
    """The index of each field's column. Only images may have several."""

    names: tuple[str, ...]
    single: dict[str, int]
    images: list[int]
    is_url_guessed: bool  # from what the column holds alone
    choice: str | None  # in words, unless it is obvious


# Takes the name of each column, and what it holds.
ColumnChooser = Callable[[tuple[str, ...], tuple[CellKind, ...]], Columns]


class _Column(NamedTuple):
    place: int
    name: str  # normalised
    content: CellKind


def value_of(cell: Any) -> Any:
    """None if the cell is empty, or has some tool's word for that."""
    if not isinstance(cell, str):
        return cell
    text = cell.strip().removeprefix("'")  # a spreadsheet's mark for text
    return None if _NO_VALUE.fullmatch(text) else text


def content_of(cell: Any) -> CellKind:
    if isinstance(cell, (list, dict)):
        return CellKind.OTHER
    value = value_of(cell)
    if value is None:
        return CellKind.NOTHING
    shape = _SHAPES.match(str(value))
    return CellKind[shape.lastgroup] if shape and shape.lastgroup else CellKind.OTHER


def ending_of(cell: Any) -> str:
    found = _ENDING.match(cell.strip().lower()) if isinstance(cell, str) else None
    return found[1] if found else ""


def is_file(cell: Any) -> bool:
    return _FILE_ENDINGS.fullmatch(ending_of(cell)) is not None


def usual_content(cells: list[Any]) -> CellKind:
    counts = Counter(map(content_of, cells))
    del counts[CellKind.NOTHING]
    files = sum(map(is_file, cells))
    documents = sum(1 for cell in cells if _DOCUMENT_ENDINGS.fullmatch(ending_of(cell)))
    if files + documents > counts.total() / 2:
        return CellKind.FILES if files > counts.total() / 2 else CellKind.DOCUMENTS
    return max(counts, key=lambda content: (counts[content], content is not CellKind.OTHER), default=CellKind.NOTHING)


def keys_of_files(objects: list[dict[str, Any]]) -> dict[str, CellKind]:
    cells = defaultdict(list)
    for members in objects:
        for key, value in members.items():
            cells[key].append(value)
    contents = {key: usual_content(values) for key, values in cells.items()}
    return {key: content for key, content in contents.items() if content in _OF_FILES}


@lru_cache(maxsize=256)
def page_columns(names: tuple[str, ...], contents: tuple[CellKind, ...], has_dates: bool = True) -> Columns:
    columns = _columns(names, contents)
    chosen = {field: _first(_named(patterns, columns)) for field, patterns in _OTHER_NAMES.items()}
    url = _url_column(_without_files(columns, has_types=any(chosen[field] for field in _TYPE_FIELDS)))
    date = _date_column(columns) if has_dates else None
    status = _first(_named(_STATUS_NAMES, columns), _holding(CellKind.STATUS, _named([_POSSIBLE_STATUS_NAME], columns)))
    chosen |= {"url": url, "modified": date, "status": status}
    if _holding(CellKind.URL, _named(["source|from"], columns)):  # a crawler's links, whose type is no shop's category
        chosen["media_type"] = chosen["media_type"] or chosen["kind"]
    single = {field: column.place for field, column in chosen.items() if column}
    images = [column.place for column in columns if _IMAGES.fullmatch(column.name)]
    is_url_guessed = url is not None and not _named(_URL_NAMES, [url])
    return Columns(names, single, images, is_url_guessed, _describe_choice(names, url, date))


@lru_cache(maxsize=256)
def old_url_columns(names: tuple[str, ...], contents: tuple[CellKind, ...]) -> Columns:
    """Of a table of redirects, only the column that is named as the old one, or stands beside one named as the new."""
    addresses = [each for each in _columns(names, contents) if each.content in _ADDRESSES]
    new = _named([_NEW_NAME], addresses)
    others = [column for column in addresses if column not in new and not _OF_ANOTHER_URL.search(column.name)]
    old = _first(_named([_OLD_NAME], addresses), others if new else [])
    if old is None:
        return page_columns(names, contents, has_dates=False)
    return Columns(names, {"url": old.place}, [], True, _describe_choice(names, old, None))


def _columns(names: tuple[str, ...], contents: tuple[CellKind, ...]) -> list[_Column]:
    return [_Column(place, _normalised(name), contents[place]) for place, name in enumerate(names)]


def has_url_name(names: Sequence[str]) -> bool:
    if CellKind.PATH in map(content_of, names):  # such as /page
        return False
    return any(re.fullmatch(pattern, _normalised(name)) for name in names for pattern in _URL_NAMES)


def _normalised(name: str) -> str:
    without_accents = unicodedata.normalize("NFKD", name.lower())
    return _IGNORED_IN_NAME.sub("", without_accents)


def _without_files(columns: list[_Column], has_types: bool) -> list[_Column]:
    """A column of files needs a name for pages. Documents may be listed, and types pick out the pages row by row."""
    named = _named((*_URL_NAMES, "destination|target|to"), columns)
    kept = []
    for column in columns:
        if column.content not in _OF_FILES:
            kept.append(column)
        elif column in named and (has_types or column.content is CellKind.DOCUMENTS or column.name == "loc"):
            kept.append(column._replace(content=CellKind.URL))
    return kept


def _url_column(columns: list[_Column]) -> _Column | None:
    """A column of paths is not passed over for another, since that would list the wrong URLs with no error."""
    named = _named(_URL_NAMES, columns)
    unnamed = [column for column in columns if not _OF_ANOTHER_URL.search(column.name)]
    return _first(
        _holding(CellKind.URL, named),
        _holding(CellKind.PATH, named),
        _named(("url", "loc"), columns),
        _holding(CellKind.URL, unnamed),
        named,
        _holding(CellKind.PATH, unnamed),
    )


def _date_column(columns: list[_Column]) -> _Column | None:
    """WordPress gives each time twice and without a zone, as `modified` and `modified_gmt`. UTC is taken."""
    dated = {column.name for column in _holding(CellKind.DATE, columns)}
    columns = [column for column in columns if dated.isdisjoint((f"{column.name}gmt", f"{column.name}utc"))]
    certain = _named(_DATE_NAMES, columns)
    possible = _named(_POSSIBLE_DATE_NAMES, columns)
    return _first(
        _holding(CellKind.DATE, certain),
        _holding(CellKind.NOTHING, certain),
        _holding(CellKind.DATE, possible),
        certain,
        _holding(CellKind.NOTHING, possible),
    )


def _named(patterns: Iterable[str], columns: list[_Column]) -> list[_Column]:
    return [column for pattern in patterns for column in columns if re.fullmatch(pattern, column.name)]


def _holding(content: CellKind, columns: list[_Column]) -> list[_Column]:
    return [column for column in columns if column.content is content]


def _first(*candidates: list[_Column]) -> _Column | None:
    return next((column for columns in candidates for column in columns), None)


def _describe_choice(names: tuple[str, ...], url: _Column | None, date: _Column | None) -> str | None:
    if url is None or (url.name in ("url", "loc") and (date is None or date.name in _DATE_NAMES)):
        return None
    dates = f", and the dates from {names[date.place]!r:.100}" if date else ""
    return f"the URLs are taken from {names[url.place]!r:.100}{dates}"
