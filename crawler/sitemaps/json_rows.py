"""The rows of JSON Lines, of an array of any size, or of an object that wraps one, such as {"urls": [...]}."""

import itertools
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from decimal import Decimal
from functools import partial
from typing import IO, Any

import ijson  # type: ignore[import-untyped]

from crawler.sitemaps.cells import columns_of_object, entry_of_row
from crawler.sitemaps.columns import NO_COLUMN_OF_PAGES, OF_FILES, Content, usual_content
from crawler.sitemaps.loose_json import SURROGATE_MARK, strict_json
from crawler.sitemaps.rows import BadRow, Row, Skip

_Events = Iterator[tuple[str, Any]]

HAS_A_COMMENT = "there is a comment, which JSON does not allow. Remove it"

_CHUNK = 1 << 16
_HEAD_ROWS = 200
_LINE_DECODER = json.JSONDecoder(parse_constant=lambda name: None if name == "NaN" else float(name))
_LIST_KEYS = {"urls", "urllist", "entries", "pages", "items", "data", "rows", "results"}


def json_rows(text: IO[str]) -> Iterator[Row]:
    values = _values(text)
    head = list(itertools.islice(values, _HEAD_ROWS))
    keys_of_files = _keys_of_files([value for _, value in head if isinstance(value, dict)])
    for position, value in itertools.chain(head, values):
        yield _row(position, value, keys_of_files)


def _keys_of_files(objects: list[dict[str, Any]]) -> dict[str, Content]:
    cells = defaultdict(list)
    for members in objects:
        for key, value in members.items():
            cells[key].append(value)
    contents = {key: usual_content(values) for key, values in cells.items()}
    return {key: content for key, content in contents.items() if content in OF_FILES}


def _values(text: IO[str]) -> Iterator[tuple[str, Any]]:
    """Rows are named by their line while each line is one row, and by their count from there on."""
    count = 0
    for number, line in enumerate(iter(partial(text.readline, _CHUNK), ""), 1):
        if line.isspace():
            continue
        try:
            value = _parse_line(line)
        except (ValueError, RecursionError):
            rest = itertools.chain([line], iter(partial(text.read, _CHUNK), ""))
            yield from _streamed_values(rest, count, number)
            return
        count += 1
        yield f"line {number}", value


def _parse_line(line: str) -> Any:
    """Raises ValueError unless the line is exactly one row."""
    value = _LINE_DECODER.decode(line.rstrip().removesuffix(","))
    if isinstance(value, list):
        raise ValueError("an array of rows")
    if isinstance(value, dict) and any(isinstance(value[key], list) and _is_list_key(key) for key in value):
        raise ValueError("perhaps a wrapper of rows")
    return value


def _is_list_key(key: str) -> bool:
    return key.lower() in _LIST_KEYS


def _row(position: str, value: Any, keys_of_files: dict[str, Content]) -> Row:
    if not isinstance(value, dict):
        return Row(position, Skip.NO_URL if value is None else value)
    columns = columns_of_object(value, keys_of_files)
    if "url" not in columns.single and keys_of_files.keys() & value:
        raise BadRow(position, NO_COLUMN_OF_PAGES)
    try:
        return Row(position, entry_of_row(columns, list(value.values())), columns.choice)
    except ValueError as error:
        raise BadRow(position, str(error)) from None


def _streamed_values(chunks: Iterable[str], count: int, line: int) -> Iterator[tuple[str, Any]]:
    """`count` rows of JSON Lines stand above `line`, where the chunks begin."""
    position = f"line {line}" if count else "item 1"
    try:
        for value in _rows_in(_events(chunks)):
            count += 1
            yield f"item {count}", value
            position = f"item {count + 1}"
    except ijson.JSONError as error:
        cause = _cause(error)
        raise BadRow(
            position, HAS_A_COMMENT if "comment found" in cause else f"the JSON is malformed: {cause}"
        ) from None
    except RecursionError:
        raise BadRow(position, "the JSON is malformed: it is nested too deeply") from None


def _cause(error: Exception) -> str:
    """yajl's message, without the drawing of the place that follows it."""
    message = error.args[0]
    if isinstance(message, bytes):  # the drawing was cut inside a character
        message = message.decode(errors="replace")
    return str(message).partition("\n")[0].rstrip(".")


def _events(chunks: Iterable[str]) -> _Events:
    events = ijson.sendable_list()
    parser = ijson.basic_parse_coro(events, multiple_values=True)
    try:
        for chunk in strict_json(chunks):
            parser.send(chunk.encode())
            yield from events
            events.clear()
        parser.close()
    except ijson.JSONError:
        yield from events  # the rows before the error tell where it is
        raise
    yield from events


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
    for key in _keys(events):
        event, value = next(events)
        if may_wrap and event == "start_array" and _is_list_key(key):
            yield from _items(events)
            _skip_scalars(events)
            return
        if event in ("start_array", "start_map"):
            may_wrap = False
        members[key] = _value(event, value, events)
    yield members


def _skip_scalars(events: _Events) -> None:
    for key in _keys(events):
        event, _ = next(events)
        if event in ("start_array", "start_map"):
            raise ijson.JSONError(f"{key!r} follows the list, and may hold more rows")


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
    if event == "string":
        return value.replace(SURROGATE_MARK, "\ud800")  # refused in a URL, and dropped from a title
    if event == "start_map":
        return {key: _value(*next(events), events) for key in _keys(events)}
    if event == "start_array":
        return list(_items(events))
    if isinstance(value, Decimal):  # with ijson's use_float, a 64-bit id would be an error
        return float(value)
    return value
