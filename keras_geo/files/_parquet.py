"""Reads Parquet files."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from keras_geo.files._cells import SheetMaker
from keras_geo.files._names import is_unnamed
from keras_geo.files._sheets import BLOCK_CELLS, Request, Sheet, Source, as_text, damage_explained


def parquet_source(request: Request) -> Source:
    """The index that pandas stored comes first, and describes the rows."""
    from pyarrow import parquet

    with damage_explained(request.path, "Parquet"):
        file = parquet.ParquetFile(request.path)
        stored = file.schema_arrow.names
        index = (file.schema_arrow.pandas_metadata or {}).get("index_columns", ())
    levels = [i for i, name in enumerate(stored) if name in index or name.startswith("__index_")]
    order = levels + [i for i in range(len(stored)) if i not in levels]
    names = ["" if is_unnamed(stored[i]) else as_text(stored[i]) for i in order]
    # Ids that count up are stored as a range, which stays behind when rows are selected.
    ranges = [own for own in index if isinstance(own, dict) and own["name"]]
    ids = [range(own["start"], own["stop"], own["step"]) for own in ranges]
    ids = [own for own in ids if len(own) == file.metadata.num_rows]
    names[:0] = [as_text(ranges[0]["name"])] if ids else []
    sheets = _sheets(file, order, ids, SheetMaker(request, names), request)
    return Source(sheets, [], len(levels) + len(ids))


def _sheets(
    file: Any, order: list[int], ids: list[range], maker: SheetMaker, request: Request
) -> Iterator[Sheet]:
    start, batches = 0, file.iter_batches(max(256, BLOCK_CELLS // max(len(order), 1)))
    with file:
        while order:
            with damage_explained(request.path, "Parquet"):
                if (batch := next(batches, None)) is None:
                    return
                frame = batch.select(order).to_pandas(
                    ignore_metadata=True, integer_object_nulls=True
                )
            for own in ids:
                frame.insert(0, None, np.array(own[start : start + len(frame)]))
            yield maker.from_frame(frame, start)
            start += len(frame)
