"""Reads a series matrix from the Gene Expression Omnibus (GEO)."""

from collections.abc import Iterator
from itertools import chain, takewhile

import numpy as np
import pandas as pd

from keras_geo._data import locate
from keras_geo.files._cells import SheetMaker
from keras_geo.files._names import numbered
from keras_geo.files._sheets import Request, Source, join, whole_sheet
from keras_geo.files._text import text_source
from keras_geo.files._transposing import transposed

STARTS = ("!Series_", "!Sample_", "!series_matrix_table_begin")


def series_matrix(request: Request, lines: Iterator[str]) -> Source:
    """The `!Sample_` lines become columns that describe the samples, beside the table's values."""
    preamble = list(takewhile(lambda line: "!series_matrix_table_begin" not in line, lines))
    rows = [[cell.strip().strip('"') for cell in line.split("\t")] for line in preamble]
    rows = [row for row in rows if row[0].startswith("!Sample_")]
    table = takewhile(lambda line: "!series_matrix_table_end" not in line, lines)
    head = [line for _, line in zip(range(2), table, strict=False)]
    ids = [cell.strip().strip('"') for cell in "".join(head[:1]).split("\t")[1:]]
    if not any(ids):
        raise ValueError(
            f"{request.path} starts like a GEO series matrix, but has no table. Download it again."
        )
    about = _describe(rows, ids, request)
    labels = SheetMaker(request._replace(spell_all=True), list(about)).from_frame(about, 0)
    if len(head) == 1:
        note = "This series matrix has no values: pass it as `labels`, beside the series' counts."
        return Source(iter([labels]), [note], described=len(labels.names))
    own = request._replace(transpose=True, header=True, id=None)
    source = transposed(text_source(own, chain(head, table), len(preamble) + 1), own)
    sheet = whole_sheet(source, request.path)
    values = sheet._replace(
        names=sheet.names[1:], values=sheet.values[:, 1:], codes=sheet.codes[:, 1:]
    )
    labels = labels.take(sheet.lines - 2)._replace(lines=sheet.lines, flipped=True)
    return Source(iter([join([labels, values], axis=1)]), source.notes, len(labels.names))


def _describe(rows: list[list[str]], ids: list[str], request: Request) -> pd.DataFrame:
    """Gives `!Sample_title` the name "title", and characteristics such as "sex: F" their own."""
    names, columns = [""], [ids]
    traits: dict[str, list[str]] = {}
    for name, *cells in rows:
        cells = (cells + [""] * len(ids))[: len(ids)]
        spellings = [name.removeprefix("!Sample_"), name, name[1:]]
        asked = np.flatnonzero(locate(spellings, list(request.asked)) >= 0)
        pairs = [cell.partition(":") for cell in cells]
        is_traits = "characteristics" in name and all(pair[1] or not pair[0] for pair in pairs)
        if asked.size or not is_traits:
            names.append(spellings[asked[0] if asked.size else 0])
            columns.append(cells)
        for sample, (trait, _, value) in enumerate(pairs if is_traits else ()):
            if trait:
                traits.setdefault(trait.strip(), [""] * len(ids))[sample] = value.strip()
    # A characteristic called "status" or "type" keeps its name, and GEO's own field is numbered.
    names = numbered([*traits, *names[1:]])
    return pd.DataFrame(dict(zip(["", *names], [ids, *traits.values(), *columns[1:]], strict=True)))
