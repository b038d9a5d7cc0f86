"""Tables, names, samples, statistics, targets and splits. Nothing here needs Keras."""

from keras_geo._data._copies import find_copies, merge_copies
from keras_geo._data._counts import (
    are_rare_counts,
    is_mostly_zero,
    log_unit,
    nonzero_sizes,
    probe,
    suits_log,
)
from keras_geo._data._names import as_names, column_names, key, locate, match_columns, preview
from keras_geo._data._rows import RowPlan, plan_rows
from keras_geo._data._sampling import is_batched, sample_batches, sample_indices, sample_rows
from keras_geo._data._splits import (
    Splits,
    enough_splits,
    inner_splits,
    keep_apart,
    make_splits,
    read_groups,
)
from keras_geo._data._statistics import Statistics, check_precision, fill_means, measure
from keras_geo._data._tables import Indices, Rows, Table, as_dense, blocks, read_table, sparse_frame
from keras_geo._data._targets import (
    encode_classes,
    holds_classes,
    read_quantities,
    read_targets,
    read_weights,
)
from keras_geo._data._unlabeled import read_unlabeled, with_unlabeled
from keras_geo._data._writing import as_cell, write_tables

__all__ = [
    "Indices",
    "RowPlan",
    "Rows",
    "Splits",
    "Statistics",
    "Table",
    "are_rare_counts",
    "as_cell",
    "as_dense",
    "as_names",
    "blocks",
    "check_precision",
    "column_names",
    "encode_classes",
    "enough_splits",
    "fill_means",
    "find_copies",
    "holds_classes",
    "inner_splits",
    "is_batched",
    "is_mostly_zero",
    "keep_apart",
    "key",
    "locate",
    "log_unit",
    "make_splits",
    "match_columns",
    "measure",
    "merge_copies",
    "nonzero_sizes",
    "plan_rows",
    "preview",
    "probe",
    "read_groups",
    "read_quantities",
    "read_table",
    "read_targets",
    "read_unlabeled",
    "read_weights",
    "sample_batches",
    "sample_indices",
    "sample_rows",
    "sparse_frame",
    "suits_log",
    "with_unlabeled",
    "write_tables",
]
