"""What is known of each row besides its features: its id, its target and its group."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from keras_geo._data import key, locate, preview
from keras_geo.files._columns import counts_rows, find_id, is_unnamed
from keras_geo.files._labels import find_id_column, join_labels, read_target
from keras_geo.files._names import is_subject, not_found
from keras_geo.files._sheets import Sheet


class Samples:
    """The rows of a data file, joined by id to those of any file of labels.

    Args:
        sheet: The data.
        path: Its file.
        id: The name of the ids in either file, or None to find them.
        taken: The columns of the data that have other roles.
        labels: The second file's rows, or None.
        labels_path: That file.

    Attributes:
        place: The data's column of ids, or None.
        ids: Its text.
        name: What the ids are called.
        notes: Sentences on the target and the groups, once they have been read.
    """

    def __init__(
        self,
        sheet: Sheet,
        path: Any,
        id: str | None,
        taken: set[int],
        labels: Sheet | None,
        labels_path: Any,
    ) -> None:
        self._tables = [(sheet, path)]
        self.notes: list[str] = []
        column = -1 if labels is None or id is None else int(locate([id], labels.names)[0])
        if sheet.flipped:
            self.place: int | None = 0
        elif id is None or (column >= 0 > locate([id], sheet.names)[0]):
            self.place = find_id(sheet, taken)
        else:
            self.place = place_of("id", id, sheet, path)
        self.ids = None if self.place is None else sheet.text(self.place)
        self.name = None if self.place is None else sheet.names[self.place]
        if labels is None:
            return
        if (
            self.place is None
            or self.ids is None
            or (
                column < 0
                and is_unnamed(sheet.names[self.place])
                and counts_rows(sheet, self.place)
            )
        ):
            raise ValueError(
                f"{path} has no column of ids. Labels are joined by id, never by position: add "
                "one, or name it with the `id` option."
            )
        if column < 0:
            column = find_id_column(self.ids, sheet.names, labels, labels_path)
        self.name = labels.names[column] if sheet.flipped else self.name
        self._tables.insert(0, (join_labels(self.ids, labels, column, labels_path), labels_path))

    def target(self, name: str, task: str) -> tuple[NDArray[np.bool_], NDArray]:
        """Returns which rows have a target, and theirs."""
        table, column, path = self._find("target", name)
        rows = np.array(table.text(column)) != ""
        if not rows.any():
            raise ValueError(
                f"No row has a value for {name!r} in {path}. Check the target and the ids."
            )
        y = read_target(table.take(rows), column, task, path)
        self.notes.append(f"Target {table.names[column]!r}: {_describe(y)}.")
        if not rows.all():
            left = np.array(self.ids or [f"row {line}" for line in table.lines])[~rows].tolist()
            self.notes.append(f"Left out for having no target: {preview(left)}.")
        return rows, y

    def groups(
        self, name: str | None, rows: NDArray[np.bool_], barred: list[str]
    ) -> NDArray | None:
        """Returns the groups of `rows`: by default, a subject or an id that repeats.

        Args:
            name: The column of groups, or None to find one.
            rows: Those that have a target.
            barred: Columns that are never found: the target, and any that were dropped.
        """
        if name is None:
            columns = [
                (table, column, path)
                for table, path in self._tables
                for column, own in enumerate(table.names)
                if is_subject(own)
            ]
            data, path = self._tables[-1]
            columns += [] if self.place is None else [(data, self.place, path)]
            keys = set(map(key, barred))
            columns = [own for own in columns if key(own[0].names[own[1]]) not in keys]
        else:
            columns = [self._find("groups", name)]
        for table, column, path in columns:
            texts = np.array(table.text(column))[rows].tolist()
            if "" in texts and (
                name is not None or (is_subject(table.names[column]) and any(texts))
            ):
                raise ValueError(
                    f"In {path}, {table.take(rows).cell(texts.index(''), column)}. Give it a "
                    "group: a merged cell fills only its first row."
                )
            groups = [key(text) or f"row {row}" for row, text in enumerate(texts)]
            if name is not None or 1 < len(set(groups)) < len(groups):
                called, count = table.names[column] or "id", len(set(groups))
                self.notes.append(f"Rows with the same {called!r} stay together: {count:,} groups.")
                return np.array(groups)
        return None

    def _find(self, option: str, name: str) -> tuple[Sheet, int, Any]:
        holders = (pair for pair in self._tables if locate([name], pair[0].names)[0] >= 0)
        table, path = next(holders, self._tables[0])
        return table, place_of(option, name, table, path), path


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
