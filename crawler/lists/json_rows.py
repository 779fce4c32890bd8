"""The rows of JSON Lines, of an array of any size, or of an object that wraps one, such as {"urls": [...]}."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import IO, Any

import ijson  # type: ignore[import-untyped]

from crawler.lists.columns import NO_COLUMN_OF_PAGES, OF_FILES, CellKind, usual_content
from crawler.lists.rows import BadRow, Row, Skip, columns_of_object, entry_of_row

_Events = Iterator[tuple[str, Any]]

HAS_A_COMMENT = "there is a comment, which JSON does not allow. Remove it"

_CHUNK = 1 << 16
_MAX_VALUE_LENGTH = 16 << 20
_HEAD_ROWS = 200
_LIST_KEYS = {"urls", "urllist", "entries", "pages", "items", "data", "rows", "results"}
_STARTS = ("start_array", "start_map")
_HUGE_NUMBER = re.compile("[0-9](?<![0-9]{2})[0-9]{4000}")
_LONE_SURROGATE = re.compile(
    r"""\\(?<!\\\\)                                           # an escape, not an escaped backslash
    (ud[89ab]..(?!\\ud[c-f]) | (?<!\\ud[89ab]..\\)ud[c-f]..)  # of a first half or a second half alone""",
    re.I | re.X,
)


def json_rows(text: IO[str], prefers_old: bool) -> Iterator[Row]:
    values = _values(text)
    head = list(itertools.islice(values, _HEAD_ROWS))
    keys_of_files = _keys_of_files([value for _, value in head if isinstance(value, dict)])
    for position, value in itertools.chain(head, values):
        yield _row(position, value, keys_of_files, prefers_old)


def _keys_of_files(objects: list[dict[str, Any]]) -> dict[str, CellKind]:
    cells = defaultdict(list)
    for members in objects:
        for key, value in members.items():
            cells[key].append(value)
    contents = {key: usual_content(values) for key, values in cells.items()}
    return {key: content for key, content in contents.items() if content in OF_FILES}


def _row(position: str, value: Any, keys_of_files: dict[str, CellKind], prefers_old: bool) -> Row:
    if not isinstance(value, dict):
        return Row(position, Skip.NO_URL if value is None else value)
    columns = columns_of_object(value, keys_of_files, prefers_old)
    if "url" not in columns.single and keys_of_files.keys() & value:
        raise BadRow(position, NO_COLUMN_OF_PAGES)
    try:
        return Row(position, entry_of_row(columns, list(value.values())), columns.choice)
    except ValueError as error:
        raise BadRow(position, str(error)) from None


def _values(text: IO[str]) -> Iterator[tuple[str, Any]]:
    """Each row's position and value."""
    count = 0
    try:
        for count, value in enumerate(_rows_in(_events(text)), 1):
            yield f"item {count}", value
    except ijson.JSONError as error:
        raise BadRow(f"item {count + 1}", _explain(error)) from None
    except ArithmeticError:
        raise BadRow(f"item {count + 1}", "the JSON is malformed: a number is too large") from None
    except RecursionError:
        raise BadRow(f"item {count + 1}", "the JSON is malformed: it is nested too deeply") from None


def _explain(error: Exception) -> str:
    """ijson's message is the cause, then a line of the text around the place, then an arrow."""
    message = error.args[0]
    if isinstance(message, bytes):  # the text was cut inside a character
        message = message.decode(errors="replace")
    cause, _, drawing = str(message).partition("\n")
    if "comment found" in cause:
        return HAS_A_COMMENT
    near = drawing.partition("\n")[0].strip()
    return f"the JSON is malformed: {cause.rstrip('.')}" + (f", near {near!r}" if near else "")


def _events(text: IO[str]) -> _Events:
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    try:
        for chunk in _safe_chunks(text):
            parser.send(chunk.encode())
            yield from events
            events.clear()
        parser.close()
    except ijson.JSONError:
        yield from events  # the rows before the error tell where it is
        raise
    yield from events


def _safe_chunks(text: IO[str]) -> Iterator[str]:
    """Stops at what ijson cannot take: a huge number crashes it, and it reads half a character as a question mark."""
    for chunk in _chunks(text):
        if unsafe := _LONE_SURROGATE.search(chunk) or _HUGE_NUMBER.search(chunk):
            yield chunk[: unsafe.start()] or " "  # an empty chunk would be the end
            is_half = unsafe.re is _LONE_SURROGATE
            raise ijson.JSONError(f"{unsafe[0]} is half a character" if is_half else "a number is too large")
        yield chunk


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
    members = {}
    may_wrap = True
    has_wrapped = False
    for key in _keys(events):
        event, value = next(events)
        if event not in _STARTS:
            members[key] = _value(event, value, events)
        elif has_wrapped:
            raise ijson.JSONError(f"{key!r} follows the list, and may hold more rows")
        elif may_wrap and event == "start_array" and key.lower() in _LIST_KEYS:
            yield from _items(events)
            has_wrapped = True
        else:
            members[key] = _value(event, value, events)
            may_wrap = False
    if not has_wrapped:
        yield members


def _keys(events: _Events) -> Iterator[str]:
    for event, key in events:
        if event == "end_map":
            return
        yield key


def _items(events: _Events) -> Iterator[Any]:
    for event, value in events:
        if event == "end_array":
            return
        yield _value(event, value, events)


def _value(event: str, value: Any, events: _Events) -> Any:
    """The whole value that begins with this event."""
    if event == "start_map":
        return {key: _value(*next(events), events) for key in _keys(events)}
    if event == "start_array":
        return list(_items(events))
    if isinstance(value, Decimal):  # with ijson's use_float, a 64-bit id would be an error
        return float(value)
    return value
