"""A workbook's first sheet, as the lines of a table."""

import csv
import io
import zipfile
import zlib
from collections.abc import Iterator, Sequence
from typing import IO

from python_calamine import CalamineError, CalamineSheet, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from crawler.errors import UsageError
from crawler.events import Observer
from crawler.sitemaps.document import MAX_READ_BYTES

# zipfile raises RuntimeError for an encrypted member, and for an unknown kind of compression.
_UNREADABLE = (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_ZIP_START = b"PK"  # an .xls is no archive, though it may end with one that holds its theme


def sheet_lines(file: IO[bytes], name: str, observer: Observer) -> Iterator[str]:
    """One line for each row, so that the two have the same number. Raises UsageError."""
    try:
        _check_archive(file, name)
        sheet = _first_sheet(file, name, observer)
    except UsageError:
        raise  # a ValueError too
    except _UNREADABLE as error:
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
    if file.read(2) != _ZIP_START:
        return
    with zipfile.ZipFile(file) as archive:
        if sum(member.file_size for member in archive.infolist()) > MAX_READ_BYTES:
            raise UsageError(f"{name} is more than {MAX_READ_BYTES >> 20} MB uncompressed. Save the sheet as CSV.")
        if damaged := archive.testzip():  # which also holds each member to the size that it claims
            raise zipfile.BadZipFile(f"{damaged} fails its checksum")


def _first_sheet(file: IO[bytes], name: str, observer: Observer) -> CalamineSheet:
    """The first that a person sees."""
    file.seek(0)
    with CalamineWorkbook.from_filelike(file) as workbook:
        shown = [sheet for sheet in workbook.sheets_metadata if sheet.visible == SheetVisibleEnum.Visible]
        titles = [sheet.name for sheet in shown if sheet.typ == SheetTypeEnum.WorkSheet]
        if not titles:
            raise CalamineError("it shows no sheet")
        if len(titles) > 1:
            observer.warn(f"Only the first sheet of {name} is read: {titles[0]!r:.100}.")
        return workbook.get_sheet_by_name(titles[0])


def _line(row: Sequence[object]) -> str:
    """A date comes out as ISO 8601, and a percentage as its fraction."""
    cells = [str(cell).removesuffix(".0") if isinstance(cell, float) else str(cell) for cell in row]
    line = io.StringIO()
    csv.writer(line, delimiter="\t").writerow(cells if any(cells) else [])
    return line.getvalue()
