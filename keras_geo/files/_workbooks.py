"""Reads the table in an Excel or OpenDocument workbook."""

from __future__ import annotations

import contextlib
import posixpath
import re
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import key, locate, preview
from keras_geo.files._cells import SheetMaker
from keras_geo.files._header import find_header
from keras_geo.files._numbers import UNCALCULATED
from keras_geo.files._rows import data_rows
from keras_geo.files._sheets import HEAD_ROWS, Request, Source, as_text, damage_explained

# A cell with a formula and no value, as programs that do not calculate write it.
_UNCALCULATED = re.compile(
    rb'<c r="([A-Z]+)(\d+)"(?![^>]* t="str")[^>]*><f[^>]*?(?:/>|>[^<]*</f>)(?:<v ?/>|<v></v>)?</c>'
)


def workbook_source(request: Request) -> Source:
    import python_calamine

    path = request.path
    try:
        with python_calamine.CalamineWorkbook.from_path(path) as book:
            sheet = _choose(book, request)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
            names = book.sheet_names
    except python_calamine.CalamineError as error:
        raise ValueError(f"{path} is no readable workbook: {error}. Save it again.") from None
    for row in rows:
        if python_calamine.CellError in map(type, row):
            row[:] = [c.value if isinstance(c, python_calamine.CellError) else c for c in row]
    cells = _with_formulas(np.array(rows or [[""]], object), path, sheet.name)
    header = find_header(_head(cells), request)
    header.notes[:0] = [f"Read the sheet {sheet.name!r}."] * (len(names) > 1)
    maker = SheetMaker(request, header.names[header.margin :], ";")
    body = cells[header.start :, header.margin :]
    blocks = (
        [maker.from_objects(body, np.arange(header.start, len(cells)) + 1)] if len(body) else []
    )
    return Source(data_rows(iter(blocks), header.notes), header.notes, numbered=header.numbered)


def _head(rows: Any) -> list[list[str]]:
    return [
        list(map(as_text, row))
        for row in rows[: max(8, min(3 * HEAD_ROWS, 200_000 // len(rows[0])))]
    ]


def _choose(book: Any, request: Request) -> Any:
    """Returns the sheet that was named, or that has the columns asked for, or the one large one."""
    import python_calamine

    if request.sheet is not None:
        place = locate([request.sheet], book.sheet_names)[0]
        if place < 0:
            raise ValueError(
                f"{request.path} has no sheet {request.sheet!r}. Choose one of "
                f"{preview(book.sheet_names, 20)}."
            )
        return book.get_sheet_by_index(place, load_merged_cells=False)
    shown = python_calamine.SheetVisibleEnum.Visible
    hidden = {sheet.name for sheet in book.sheets_metadata if sheet.visible != shown}
    sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names]
    sheets = [sheet for sheet in sheets if sheet.height > 1] or sheets[:1]
    wanted = {key(name) for name in (*request.asked, *request.expected)}
    counts = [len(wanted & _names(sheet, request)) if len(sheets) > 1 else 0 for sheet in sheets]
    sheets = [sheet for sheet, count in zip(sheets, counts, strict=True) if count == max(counts)]
    sheets = [sheet for sheet in sheets if sheet.name not in hidden] or sheets
    if not any(counts):
        largest = max(sheet.height * sheet.width for sheet in sheets)
        sheets = [sheet for sheet in sheets if sheet.height * sheet.width >= largest / 4]
    if len(sheets) > 1:
        raise ValueError(
            f"{request.path} has tables on the sheets {[sheet.name for sheet in sheets]}. Name "
            "one with the `sheet` option, or save it as a file of its own."
        )
    return sheets[0]


def _names(sheet: Any, request: Request) -> set[str]:
    """Returns the keys of what would be a sheet's columns."""
    if request.transpose:
        return {key(as_text(row[0])) for row in sheet.to_python()}
    with contextlib.suppress(ValueError):
        head = _head(sheet.to_python(nrows=3 * HEAD_ROWS))
        return set(map(key, find_header(head, request._replace(header=True)).names))
    return set()


def _with_formulas(cells: NDArray[np.object_], path: Path, name: str) -> NDArray[np.object_]:
    """Puts a word in each cell whose formula has no stored value, which would look empty."""
    with damage_explained(path, "xlsx"):
        places = list(_uncalculated(path, name))
    if places:
        growth = np.maximum(np.max(places, axis=0) + 1 - cells.shape, 0)
        cells = np.pad(cells, [(0, more) for more in growth], constant_values="")
        cells[tuple(np.transpose(places))] = UNCALCULATED
    return cells


def _uncalculated(path: Path, name: str) -> Iterator[tuple[int, int]]:
    if not zipfile.is_zipfile(path):
        return
    with zipfile.ZipFile(path) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            return
        sheets = ElementTree.fromstring(archive.read("xl/workbook.xml")).iterfind(".//{*}sheet")
        own = next(sheet.attrib for sheet in sheets if sheet.get("name") == name)
        link = next(value for attribute, value in own.items() if attribute.endswith("}id"))
        links = ElementTree.fromstring(archive.read("xl/_rels/workbook.xml.rels"))
        target = next(part.attrib["Target"] for part in links if part.get("Id") == link)
        text = archive.read(posixpath.join("/xl", target).lstrip("/"))
    for letters, row in _UNCALCULATED.findall(text) if b"<f" in text else ():
        column = sum((letter - 64) * 26**power for power, letter in enumerate(letters[::-1]))
        yield int(row) - 1, column - 1
