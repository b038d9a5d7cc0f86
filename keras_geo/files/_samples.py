"""What is known of each row besides its features: its id, its targets and its group."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import compress, product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import key, locate, preview
from keras_geo.files._columns import holds_ids
from keras_geo.files._labels import find_id_column, join_labels, read_target
from keras_geo.files._names import counts_up, is_id, is_subject, is_unnamed, not_found
from keras_geo.files._sheets import Sheet

# With fewer values, an id is as likely to be a batch or a treatment as a subject.
_LEAST_GROUPS = 5
_CODE = re.compile(r"[A-Za-z]+[_-]?\d+")


class Column(NamedTuple):
    sheet: Sheet
    place: int
    path: Any

    @property
    def name(self) -> str:
        return self.sheet.names[self.place]

    def text(self, rows: NDArray[np.bool_]) -> list[str]:
        return list(compress(self.sheet.text(self.place), rows))


class Samples:
    """The rows of a data file, joined by id to those of any file of labels.

    Args:
        sheet: The data.
        path: Its file.
        place: Its column of ids, or None.

    Attributes:
        ids: The text of that column.
        name: What the ids are called.
        notes: Sentences on the labels, the targets and the groups, once they have been read.
    """

    def __init__(self, sheet: Sheet, path: Any, place: int | None) -> None:
        self._tables = [(sheet, path)]
        self._id = None if place is None else Column(sheet, place, path)
        self.ids = None if place is None else sheet.text(place, literal=True)
        self.name = None if place is None else sheet.names[place]
        self.notes: list[str] = []

    def join(self, labels: Sheet, labels_path: Any, id: str | None) -> None:
        """Adds the columns of a second file, in which the ids may be called `id`."""
        sheet, path = self._tables[0]
        column = -1 if id is None else int(locate([id], labels.names)[0])
        counts_rows = (
            self._id and is_unnamed(self._id.name) and counts_up(sheet.values[:, self._id.place])
        )
        if self.ids is None or (column < 0 and counts_rows):
            raise ValueError(
                f"{path} has no column of ids. Labels are joined by id, never by position: add "
                "one, or name it with the `id` option."
            )
        if column < 0:
            column = find_id_column(self.ids, sheet.names, labels, labels_path)
        self.name = labels.names[column] if sheet.flipped else self.name
        joined, unused = join_labels(self.ids, labels, column, labels_path)
        self._tables.insert(0, (joined, labels_path))
        if unused:
            self.notes.append(f"Labels that have no row of data: {preview(unused)}.")

    def find(self, option: str, name: str) -> Column:
        holders = (pair for pair in self._tables if locate([name], pair[0].names)[0] >= 0)
        table, path = next(holders, self._tables[0])
        return Column(table, place_of(option, name, table, path), path)

    def targets(self, names: Sequence[str], task: str) -> dict[str, tuple[NDArray, NDArray]]:
        """Returns, for each target by its name in the file, which rows have it, and its values."""
        found = {}
        for column in (self.find("target", name) for name in names):
            rows, y = read_target(*column[:2], task, column.path, self.notes)
            if column.name in found:
                raise ValueError(f"The target {column.name!r} is given twice. Give it once.")
            if not rows.any():
                raise ValueError(
                    f"No row has a value for {column.name!r} in {column.path}. Check the target "
                    "and the ids."
                )
            found[column.name] = rows, y
            self.notes.append(f"Target {column.name!r}: {_describe(y)}.")
            if not rows.all():
                lines = self._tables[-1][0].lines
                left = [
                    (self.ids and self.ids[r]) or f"row {lines[r]}" for r in np.flatnonzero(~rows)
                ]
                what = f"no {column.name!r}" if len(names) > 1 else "no target"
                self.notes.append(f"Left out for having {what}: {preview(left)}.")
        return found

    def groups(self, name: str | None, rows: NDArray, barred: Collection[str]) -> NDArray | None:
        """Returns the groups of `rows`: by default, those of a subject or an id that repeats.

        Args:
            name: The column of groups, or None to find one.
            rows: Those that have a target.
            barred: Columns that are never found: the targets, and any that were dropped.
        """
        column = self._find_groups(rows, barred) if name is None else self.find("groups", name)
        if column is None:
            return None
        texts = column.text(rows)
        if "" in texts and (name is not None or is_subject(column.name)):
            raise ValueError(
                f"In {column.path}, {column.sheet.take(rows).cell(texts.index(''), column.place)}. "
                "Give it a group: a merged cell fills only its first row."
            )
        groups = _keys(texts)
        called, count = column.name or "id", len(set(groups))
        self.notes.append(f"Rows with the same {called!r} stay together: {count:,} groups.")
        return np.array(groups)

    def check_leaks(
        self, targets: Iterable[tuple[NDArray, NDArray]], barred: Collection[str]
    ) -> None:
        """Asks about a column of repeated codes, such as "P07", that fixes a row's target.

        Whatever it is called, it would put one subject on both sides of a fold.
        """
        keys = set(map(key, barred))
        columns = [
            Column(table, place, path)
            for table, path in self._tables
            for place in np.flatnonzero(table.take([0]).is_word()[0]).tolist()
            if key(table.names[place]) not in keys
            and _CODE.fullmatch(table.take([0]).text(place)[0])
        ]
        for (rows, y), column in product(targets, columns):
            count = len(set(texts := column.text(rows)))
            # Codes that are about as few as the classes are only other names for them.
            least = max(2 * _LEAST_GROUPS, 2 * len(set(y.tolist())) * (y.dtype.kind != "f"))
            if (
                least <= count <= len(y) / 2
                and len(set(zip(texts, y.tolist(), strict=True))) == count
            ):
                raise _question([column.name], column.path)

    def _find_groups(self, rows: NDArray, barred: Collection[str]) -> Column | None:
        """Returns the subject or id that repeats, and asks if that does not settle it."""
        columns = [
            Column(table, place, path)
            for table, path in self._tables
            for place, name in enumerate(table.names)
            if is_id(name) and holds_ids(table, place)
        ]
        keys, repeating = set(map(key, barred)), []
        if self._id is not None and not holds_ids(*self._id[:2]):
            columns.append(self._id)
        for column in columns:
            groups = _keys(texts := column.text(rows))
            is_merged = is_subject(column.name) and "" in texts and any(texts)
            if key(column.name) not in keys and (1 < len(set(groups)) < len(groups) or is_merged):
                repeating.append((column, groups))
        if not repeating:
            return None
        subjects = [pair for pair in repeating if is_subject(pair[0].name)]
        best, groups = min(subjects or repeating, key=lambda pair: len(set(pair[1])))
        count = len(set(groups))
        # The coarsest column settles it if each of the others lies within its groups.
        nested = all(
            len(set(zip(own, groups, strict=True))) == len(set(own))
            for _, own in subjects or repeating
        )
        is_own = self._id is not None and best.name == self._id.name
        if nested and (subjects or is_own or count >= _LEAST_GROUPS):
            return best
        names = list(dict.fromkeys(column.name for column, _ in subjects or repeating))
        raise _question(names, best.path)


def _question(names: list[str], path: object) -> ValueError:
    return ValueError(
        f"In {path}, the values of {preview(names)} repeat. If equal values mark one subject, name "
        "that column as `groups`, or scores will flatter the model. If not, `drop` it."
    )


def _keys(texts: list[str]) -> list[str]:
    return [key(text) or f"row {row}" for row, text in enumerate(texts)]


def place_of(option: str, name: str, sheet: Sheet, path: object) -> int:
    place = int(locate([name], sheet.names)[0])
    if place < 0:
        raise not_found(option, name, sheet.names, path)
    if sheet.names.count(sheet.names[place]) > 1:
        raise ValueError(f"{path} has several columns called {name!r}. Give each its own name.")
    return place


def _describe(y: NDArray) -> str:
    classes, counts = np.unique(y, return_counts=True)
    if y.dtype.kind != "U" and len(classes) > 10:
        return f"numbers from {y.min():g} to {y.max():g}"
    listed = ", ".join(
        f"{name} ({count})" for name, count in zip(classes[:10], counts, strict=False)
    )
    return listed + f" and {len(classes) - 10} more" * (len(classes) > 10)
