"""Reads CSV, TSV and workbooks, whose header and numbers have to be found among the cells."""

from __future__ import annotations

import csv
import gzip
import io
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import numpy as np

from keras_geo._data import key
from keras_geo.files._names import is_id
from keras_geo.files._numbers import as_text, find_mark, read_numbers
from keras_geo.files._sheets import BLOCK_CELLS, Sheet

_HEAD_ROWS = 60
_SNIFFED_BYTES = 20_000


def text_sheets(path: Path, kept: Sequence[str], decimal: str | None) -> Iterator[Sheet]:
    """Reads CSV or TSV, gzipped or not. The text of the `kept` columns and rows is kept."""
    import charset_normalizer
    import clevercsv

    with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as file:
        head = b"".join([*file.readlines(BLOCK_CELLS), *islice(file, 4)])
        # UTF-16 must be cut at an even length, and a line's last byte can be spared.
        head = head[: len(head) & ~1] if head.endswith(b"\n") else head
        guess = charset_normalizer.from_bytes(
            head, cp_isolation=["utf_8", "utf_16", "cp1252"]
        ).best()
        if guess is None:
            raise ValueError(f"{path} is not text in UTF-8 or UTF-16. Save it as CSV in UTF-8.")
        lines = str(guess).replace("\0", " ").splitlines()
        length = max(map(len, lines), default=1)
        sample = "\n".join(lines[:_HEAD_ROWS][-max(3, _SNIFFED_BYTES // max(length, 1)) :])
        dialect = clevercsv.Detector().detect(sample, delimiters=[",", ";", "\t", "|"])
        delimiter = getattr(dialect, "delimiter", None) or ","
        file.seek(0)
        stream = io.TextIOWrapper(file, guess.encoding, newline="")
        rows = csv.reader(
            chain([stream.readline().lstrip("\ufeff")], stream),
            delimiter=delimiter,
            skipinitialspace=True,
        )
        try:
            yield from _blocks(path, rows, kept, decimal, dot_is_usual=delimiter != ";")
        except (UnicodeDecodeError, csv.Error) as error:
            raise ValueError(
                f"{path} cannot be read after line {rows.line_num}: {error}. Check its quotes, "
                "and save it as CSV in UTF-8."
            ) from None


def excel_sheets(path: Path, kept: Sequence[str], decimal: str | None) -> Iterator[Sheet]:
    """Reads a workbook's table: the one sheet that is large, and has the `kept` columns."""
    import python_calamine

    try:
        book = python_calamine.CalamineWorkbook.from_path(path)
        sheets = [book.get_sheet_by_name(name) for name in book.sheet_names]
    except python_calamine.CalamineError as error:
        raise ValueError(f"{path} is no readable workbook: {error}. Save it again.") from None
    largest = max(sheet.height * sheet.width for sheet in sheets)
    tables = [sheet for sheet in sheets if sheet.height * sheet.width >= largest / 4]
    for name in kept if len(tables) > 1 else ():
        heads = [
            {key(as_text(c)) for row in t.to_python(nrows=_HEAD_ROWS) for c in row} for t in tables
        ]
        tables = [t for t, head in zip(tables, heads, strict=True) if key(name) in head] or tables
    if len(tables) > 1 and largest:
        raise ValueError(
            f"{path} has tables on the sheets {[table.name for table in tables]}. "
            "Save the one to use as a file of its own."
        )
    yield from _blocks(path, tables[0].to_python(skip_empty_area=False), kept, decimal)


def _blocks(
    path: Path,
    rows: Iterable[list[Any]],
    kept: Sequence[str],
    mark: str | None,
    *,
    dot_is_usual: bool = True,
) -> Iterator[Sheet]:
    filled: Iterator[tuple[int, list[Any]]]
    filled = ((line, row) for line, row in enumerate(rows, 1) if any(map(as_text, row)))
    head = list(islice(filled, _HEAD_ROWS))
    start, names = _header(path, [row for _, row in head])
    filled = chain(head[start + 1 :], filled)
    # Columns that are empty at the left are a margin.
    margin = min(next(i for i, c in enumerate(row) if as_text(c)) for _, row in head[start:])
    wanted = {key(name) for name in kept}
    keep = [
        i for i, name in enumerate(names[margin:]) if not i or is_id(name) or key(name) in wanted
    ]
    while block := list(islice(filled, max(_HEAD_ROWS, BLOCK_CELLS // len(names)))):
        cells = np.array([_fitted(path, *pair, len(names))[margin:] for pair in block], object)
        found = mark or find_mark(cells, dot_is_usual=dot_is_usual)
        if isinstance(found, tuple):
            raise ValueError(
                f"In {path}, row {block[found[0]][0]}, column {names[margin + found[1]]!r}, holds "
                f"{cells[found]!r}, whose mark may be for decimals or for thousands. "
                "Say which of '.' and ',' is the decimal mark, with the `decimal` option."
            )
        mark = found or ("." if "." in "".join(map(str, cells[0])) else None)
        values, words = read_numbers(cells, mark or ".")
        marked = [row for row, cell in enumerate(words[:, 0]) if cell and key(cell) in wanted]
        for place in ((slice(None), keep), marked):
            spelled = np.frompyfunc(as_text, 1, 1)(cells[place])
            words[place] = np.where(np.isnan(values[place]), words[place], spelled)
        yield Sheet(names[margin:], values, words, np.array([line for line, _ in block]))


def _header(path: Path, rows: list[list[Any]]) -> tuple[int, list[str]]:
    """Finds the header below any title: the first row that is about as full as the table."""
    if len(rows) < 2:
        raise ValueError(f"{path} has no rows under a header. Pass a table with both.")
    counts = [sum(cell != "" and not str(cell).isspace() for cell in row) for row in rows]
    usual = np.quantile(counts[len(counts) // 2 :], 0.75, method="higher")
    start = next(
        i for i, count in enumerate(counts) if count > usual * 0.75 or count >= max(usual - 1, 2)
    )
    names = [as_text(cell) for cell in rows[start]]
    below = rows[start + 1 :]
    # R leaves out the header of its row names.
    if (
        below
        and all(len(row) == len(names) + 1 for row in below)
        and any(as_text(r[-1]) for r in below)
    ):
        names.insert(0, "")
    return start, names


def _fitted(path: Path, line: int, row: list[Any], width: int) -> list[Any]:
    """Returns a row at the header's width. A row of one cell is a note, and may be short."""
    if len(row) != width and (any(map(as_text, row[width:])) or 1 < len(row) < width):
        raise ValueError(
            f"Row {line} of {path} has {len(row)} cells, and the header has {width}. Look for a "
            "stray or missing separator there, or for a file that was cut short."
        )
    return row[:width] + [""] * (width - len(row))
