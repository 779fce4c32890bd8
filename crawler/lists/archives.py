"""Lists that are packed: in gzip, or in a workbook. Each is measured before a row is read, which takes far longer."""

import csv
import gzip
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO, cast

from crawler.errors import UsageError
from crawler.events import Observer
from crawler.sitemaps.document import GZIP_LAYERS, GZIP_START, MAX_READ_BYTES

_ZIP_START = b"PK\x03\x04"
_XLS_START = b"\xd0\xcf\x11\xe0"  # no archive, though it may end with one that holds its theme
# zipfile raises RuntimeError for an encrypted member, and for an unknown kind of compression.
_UNREADABLE = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)


def without_gzip(file: IO[bytes], name: str) -> IO[bytes]:
    """The content of a seekable file, or the file itself if it is not gzip. Raises UsageError."""
    for _ in range(GZIP_LAYERS):
        if not _starts_with(file, GZIP_START):
            break
        file = cast(IO[bytes], gzip.GzipFile(fileobj=file, mode="rb"))
        try:
            size = file.seek(MAX_READ_BYTES + 1)
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise UsageError(f"{name} is a damaged gzip file.") from None
        if size > MAX_READ_BYTES:
            raise UsageError(f"{name} is more than {MAX_READ_BYTES >> 20} MB uncompressed. Unpack it, or split it.")
        file.seek(0)
    return file


def is_workbook(file: IO[bytes]) -> bool:
    return _starts_with(file, _ZIP_START, _XLS_START)


def _starts_with(file: IO[bytes], *signatures: bytes) -> bool:
    start = file.read(4)
    file.seek(0)
    return start.startswith(signatures)


def sheet_lines(file: IO[bytes], name: str, observer: Observer) -> Iterator[str]:
    """The first visible sheet as a table, with one line for each row so that the two have the same number."""
    from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum  # seldom needed

    try:
        if _starts_with(file, _ZIP_START):
            _check_archive(file, name)
        with CalamineWorkbook.from_filelike(file) as workbook:
            shown = [sheet for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
            titles = [sheet.name for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]
            if not titles:
                raise CalamineError("it shows no sheet")
            if len(titles) > 1:
                observer.warn(f"Only the first sheet of {name} is read: {titles[0]!r:.100}.")
            sheet = workbook.get_sheet_by_name(titles[0], load_merged_cells=False)
    except UsageError:
        raise  # a ValueError too
    except (CalamineError, *_UNREADABLE) as error:
        raise UsageError(
            f"{name} cannot be read as a workbook ({error!s:.200}). If it has a password or is damaged, "
            "save the sheet as CSV; if it is another kind of archive, unpack it."
        ) from None
    if not any("/" in str(cell) for row in sheet.iter_rows() for cell in row):
        raise UsageError(
            f"The first sheet of {name}, {sheet.name!r:.100}, shows no URL. "
            "If they are behind links or come from formulas, put them in the cells as text."
        )
    return map(_line, sheet.iter_rows())


def _check_archive(file: IO[bytes], name: str) -> None:
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_READ_BYTES:
            raise UsageError(f"{name} is more than {MAX_READ_BYTES >> 20} MB uncompressed. Save the sheet as CSV.")
        if damaged := archive.testzip():  # which also holds each member to the size that it claims
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")
    file.seek(0)


def _line(row: Sequence[object]) -> str:
    """A date comes out as ISO 8601, and a percentage as its fraction."""
    cells = [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
    line = io.StringIO()
    csv.writer(line, delimiter="\t").writerow(cells if any(cells) else [])
    return line.getvalue()
