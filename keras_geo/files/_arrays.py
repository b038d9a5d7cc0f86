"""Reads the files that hold a matrix: NumPy's, h5ad, Matrix Market, 10x folders and aeon's .ts."""

from __future__ import annotations

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import io, sparse

from keras_geo._checks import check_size
from keras_geo._data import key
from keras_geo.files._matrices import Matrix
from keras_geo.files._sheets import Request, damage_explained
from keras_geo.files._text import read_lines


def numpy_matrix(request: Request) -> Matrix:
    path = request.path
    with damage_explained(path, "arrays of numbers or text"):
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        arrays: dict[str, Any] = {"X": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
        if {"format", "shape", "data"} <= arrays.keys():
            arrays = {"X": sparse.csr_array(sparse.load_npz(path))}
            arrays["X"].check_format(full_check=True)
    tables = [name for name, array in arrays.items() if array.ndim > 1 and name != "coords"]
    if "X" not in arrays and len(tables := _largest(arrays, tables)) != 1:
        raise ValueError(f"{path} holds the arrays {list(arrays)}. Call that of the features `X`.")
    X = arrays.pop("X" if "X" in arrays else tables[0])
    names, coords = arrays.pop("feature_names", None), arrays.pop("coords", None)
    classes = arrays.pop("class_names", None)
    if classes is not None and "y" in arrays and np.isin(arrays["y"], range(len(classes))).all():
        arrays["y"] = classes[arrays["y"].astype(int)]
    if request.transpose and X.ndim == 2:
        X = X.T.tocsr() if sparse.issparse(X) else X.T
        if names is not None and len(names) == X.shape[0] != X.shape[1]:
            arrays, names = {"": names, **arrays}, None
        texts = [a for a in arrays.values() if a.shape == X.shape[1:] and a.dtype.kind in "US"]
        names = texts[0] if names is None and texts else names
    about = {name: array for name, array in arrays.items() if array.shape == X.shape[:1]}
    return Matrix(X, names, pd.DataFrame(about), coords)


def _largest(arrays: dict[str, Any], names: list[str]) -> list[str]:
    size = max((arrays[name].size for name in names), default=0)
    return [name for name in names if arrays[name].size == size]


def h5ad_matrix(request: Request) -> Matrix:
    """Reads `obs` and `var`, and leaves `X` on disk. Layers are never touched."""
    try:
        import h5py
        from anndata.io import read_elem, sparse_dataset
    except ImportError:
        raise ImportError(
            'An h5ad file needs anndata. Install the `h5ad` extra: `pip install ".[h5ad]"`.'
        ) from None
    with damage_explained(request.path, "an AnnData file with a matrix X"):
        file = h5py.File(request.path)
        X = file["X"] if isinstance(file["X"], h5py.Dataset) else sparse_dataset(file["X"])
        rows, columns = read_elem(file["obs"]), read_elem(file["var"])
        if request.transpose or getattr(X, "format", None) == "csc":
            X = read_elem(file["X"])
            X, rows, columns = (X.T, columns, rows) if request.transpose else (X, rows, columns)
            X = X.tocsr() if sparse.issparse(X) else X
        about = rows.reset_index(names=rows.index.name or "", allow_duplicates=True)
    return Matrix(X, columns.index, about)


def market_matrix(request: Request) -> Matrix:
    """Reads a Matrix Market file, or the one in a folder. With 10x's lists, its rows are genes."""
    path = request.path
    if path.is_dir():
        found = sorted(own for own in path.iterdir() if ".mtx" in own.suffixes[-2:])
        if len(found) != 1:
            raise ValueError(
                f"The folder {path} holds {len(found)} .mtx files. Pass one file, or a 10x folder "
                "with matrix.mtx, features.tsv and barcodes.tsv."
            )
        path = found[0]
    with damage_explained(path, "a Matrix Market file"):
        height, width, entries = io.mminfo(path)[:3]
    check_size(str(path), nodes=max(height, width), edges=entries)
    with damage_explained(path, "a Matrix Market file"):
        X = sparse.csr_array(io.mmread(path, spmatrix=False))
    genes, cells = _beside(path, "features", "genes"), _beside(path, "barcodes")
    if genes is None and cells is None and not request.path.is_dir():
        return Matrix(X.T.tocsr() if request.transpose else X)
    if genes is None or cells is None or (len(genes), len(cells)) != X.shape:
        raise ValueError(
            f"{path} has {height:,} rows and {width:,} columns. Beside it, features.tsv (or "
            "genes.tsv) needs a line for each row, and barcodes.tsv one for each column."
        )
    symbols = [row[min(1, len(row) - 1)] for row in genes]
    return Matrix(X.T.tocsr(), symbols, pd.DataFrame({"barcode": [row[0] for row in cells]}))


def _beside(path: Path, *kinds: str) -> list[list[str]] | None:
    """Returns the rows of a 10x list, whose name has the same prefix as the matrix's."""
    prefix, found, _ = path.name.rpartition("matrix.mtx")
    for name in (f"{prefix}{kind}.tsv{end}" for kind in kinds for end in ("", ".gz")):
        if found and (own := path.with_name(name)).is_file():
            return [line.rstrip("\n").split("\t") for line in read_lines(own) if line.strip()]
    return None


def ts_matrix(request: Request) -> Matrix:
    """Reads a .ts file. aeon's own reader would turn the classes into lower case."""
    path, options, rows, labels = request.path, {}, [], []
    for number, line in enumerate(map(str.strip, read_lines(path)), 1):
        if line.startswith("@"):
            name, *words = line.lower().split()
            options[name] = words[:1] == ["true"]
        elif line and "@data" in options and line[0] not in "#%":
            channels = line.split(":")
            if options.get("@classlabel") or options.get("@targetlabel"):
                labels.append(channels.pop().strip())
            try:
                rows.append(np.array([c.replace("?", "nan").split(",") for c in channels], float))
            except ValueError:
                rows.append(np.zeros(0))
            if not rows[-1].size or rows[-1].shape != rows[0].shape:
                raise ValueError(
                    f"Line {number} of {path} is no series of numbers as long as the first. "
                    "Resample the series to one length without timestamps, or pad them with '?'."
                )
    if not rows:
        raise ValueError(
            f"{path} has no series under a line '@data'. Pass a file in aeon's format."
        )
    X = np.stack(rows)
    names = [name for name in request.asked if key(name) in ("class", "label", "target")]
    about = pd.DataFrame({[*names, "y"][0]: labels} if labels else {})
    if X.shape[1] > 1:
        return Matrix(X, None, about)
    return Matrix(X[:, 0], None, about, np.arange(X.shape[2], dtype=float))
