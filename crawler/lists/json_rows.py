"""The rows of JSON Lines, of an array of any size, or of an object that wraps one, such as {"urls": [...]}."""

import itertools
import re
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import ijson  # type: ignore[import-untyped]

from crawler.lists.columns import NO_COLUMN_OF_PAGES, ColumnChooser, content_of, has_url_name, keys_of_files
from crawler.lists.rows import BadRow, Row, Skip, entry_of_row
from crawler.urls.normalise import is_url

_Events = Iterator[tuple[str, Any]]

HAS_A_COMMENT = "there is a comment, which JSON does not allow. Remove it"

_CHUNK = 1 << 16
_MAX_VALUE_LENGTH = 16 << 20
_HEAD_ROWS = 200
_LIST_KEYS = {"urls", "urllist", "entries", "pages", "items", "data", "rows", "results"}
_HUGE_NUMBER = re.compile("[0-9](?<![0-9]{2})[0-9]{4000}")
_LONE_SURROGATE = re.compile(
    r"""\\(?<!\\\\)                                           # an escape, not an escaped backslash
    (ud[89ab]..(?!\\ud[c-f]) | (?<!\\ud[89ab]..\\)ud[c-f]..)  # of a first half or a second half alone""",
    re.I | re.X,
)


def json_rows(text: IO[str], choose_columns: ColumnChooser) -> Iterator[Row]:
    """Each object is a table of one row, but only the first rows together can show that a key holds files."""
    values = _values(text)
    head = list(itertools.islice(values, _HEAD_ROWS))
    of_files = keys_of_files([value for _, value in head if isinstance(value, dict)])
    for position, value in itertools.chain(head, values):
        if not isinstance(value, dict):
            yield Row(position, Skip.NO_URL if value is None else value)
            continue
        contents = tuple(of_files.get(key) or content_of(member) for key, member in value.items())
        columns = choose_columns(tuple(value), contents)
        if "url" not in columns.single and of_files.keys() & value:
            raise BadRow(position, NO_COLUMN_OF_PAGES)
        yield Row(position, entry_of_row(columns, list(value.values()), position), columns.choice)


def _values(text: IO[str]) -> Iterator[tuple[str, Any]]:
    """Each row's position and value."""
    events = ijson.basic_parse(ijson.from_iter(_safe_chunks(text)), multiple_values=True)
    count = 0
    try:
        for count, value in enumerate(_rows_in(events), 1):
            yield f"item {count}", value
    except (ijson.JSONError, ArithmeticError, RecursionError) as error:
        raise BadRow(f"item {count + 1}", _explain(error)) from None


def _explain(error: Exception) -> str:
    """ijson's message is the cause, then a line of the text around the place, then an arrow."""
    if isinstance(error, ArithmeticError):
        return "the JSON is malformed: a number is too large"
    if isinstance(error, RecursionError):
        return "the JSON is malformed: it is nested too deeply"
    message = error.args[0]
    if isinstance(message, bytes):  # the text was cut inside a character
        message = message.decode(errors="replace")
    cause, _, drawing = str(message).partition("\n")
    if "comment found" in cause:
        return HAS_A_COMMENT
    near = drawing.partition("\n")[0].strip()
    return f"the JSON is malformed: {cause.rstrip('.')}" + (f", near {near!r}" if near else "")


def _safe_chunks(text: IO[str]) -> Iterator[bytes]:
    """Stops at what ijson cannot take: a huge number crashes it, and it reads half a character as a question mark."""
    for chunk in _chunks(text):
        if unsafe := _LONE_SURROGATE.search(chunk) or _HUGE_NUMBER.search(chunk):
            yield chunk[: unsafe.start()].encode() or b" "  # an empty chunk would be the end
            is_half = unsafe.re is _LONE_SURROGATE
            raise ijson.JSONError(f"{unsafe[0]} is half a character" if is_half else "a number is too large")
        yield chunk.encode()


def _chunks(text: IO[str]) -> Iterator[str]:
    """Each ends with a quote or a comma, so that no number or escape is cut in two."""
    rest = ""
    while len(block := text.read(_CHUNK)) == _CHUNK:
        rest += block
        if end := max(rest.rfind('"'), rest.rfind(",")) + 1:
            yield rest[:end]
            rest = rest[end:]
        if len(rest) > _MAX_VALUE_LENGTH:
            raise ijson.JSONError("a value is too long")
    yield rest + block + "\n"  # or ijson would drop a last string that is never closed, with no error


def _rows_in(events: _Events) -> Iterator[Any]:
    for event, value in events:
        if event == "start_array":
            yield from _items(events)
        elif event == "start_map":
            yield from _rows_in_object(events)
        else:
            yield _value(event, value, events)


def _rows_in_object(events: _Events) -> Iterator[Any]:
    """The items of a wrapper, whose other members are scalars; or else the object itself."""
    members: dict[str, Any] = {}
    may_wrap = True
    has_wrapped = False
    for _, key in _until("end_map", events):
        event, value = next(events)
        if event not in ("start_array", "start_map"):
            members[key] = _value(event, value, events)
        elif has_wrapped:
            raise ijson.JSONError(f"{key!r} follows the list, and may hold more rows")
        elif may_wrap and event == "start_array" and key.lower() in _LIST_KEYS:
            members[key] = []
            for item in _items(events):
                has_wrapped = True
                yield item
        else:
            members[key] = _value(event, value, events)
            may_wrap = False
    if has_wrapped and is_url(str(members.get("url"))):  # it may be an API's address, or a page's
        yield Skip.WRAPPER
    if not has_wrapped and not (may_wrap and _is_an_empty_wrapper(members)):
        yield members


def _is_an_empty_wrapper(members: dict[str, Any]) -> bool:
    """An entry may have an empty list under a wrapper's key too, but it also has a URL."""
    return [] in members.values() and not has_url_name([key for key in members if isinstance(members[key], str)])


def _until(end: str, events: _Events) -> _Events:
    """The events up to the end of the present array or object."""
    return iter(events.__next__, (end, None))


def _items(events: _Events) -> Iterator[Any]:
    return (_value(event, value, events) for event, value in _until("end_array", events))


def _value(event: str, value: Any, events: _Events) -> Any:
    """The whole value that begins with this event."""
    if event == "start_map":
        return {key: _value(*next(events), events) for _, key in _until("end_map", events)}
    if event == "start_array":
        return list(_items(events))
    if isinstance(value, Decimal):  # with ijson's use_float, a 64-bit id would be an error
        return float(value)
    return value
