"""Features in named groups, which may overlap and nest."""

import gzip
import os
import zlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from keras_geo.geometry._cover import Cover, shared_features
from keras_geo.geometry._names import match_names
from keras_geo.geometry._wiring import Wiring

UNGROUPED = "(ungrouped)"


class Groups(Cover):
    """Features gathered in groups, and those in larger groups: probes, genes, pathways.

    Each mapping is a level. Groups that share a feature are neighbours. Whatever is in no
    group goes to one more node, called "(ungrouped)", so that no feature is lost. Unknown
    members are left out with a warning, and so are the groups that this leaves empty.

    Args:
        *mappings: From the finest level. The first lists features, and each later one the
            groups of the one before. Each is a dict from group to members, a dict or series
            from member to group, a data frame of (member, group) rows, or a GMT file's path.
        feature_names: The columns of the data, in order. Without it, integers are column
            numbers, and names are ordered by first mention.

    Example:
        >>> genes = {"g1": ["a", "b"], "g2": ["b", "c"]}
        >>> Groups(genes, feature_names=["a", "b", "c", "d"]).node_names
        ('g1', 'g2', '(ungrouped)')
    """

    def __init__(self, *mappings: Any, feature_names: Iterable[Any] | None = None) -> None:
        if not mappings:
            raise ValueError('`Groups` received no mapping. Pass one, such as {"g": ["a", "b"]}.')
        steps: list[Wiring] = []
        node_names: list[list[str]] = []
        for level, mapping in enumerate(mappings):
            members, groups = _read_pairs(mapping)
            known = node_names[-1] if level else feature_names
            match = match_names(members, known, what=f"Mapping {level + 1} of the groups")
            if not level:
                names = match.names
            step, labels = _group(match.columns, groups)
            steps.append(step)
            node_names.append(labels)
        memberships = steps[:1]
        for step in steps[1:]:
            joined = shared_features(memberships[-1].transpose(), step)
            memberships.append(Wiring(*joined.edges[:2], shape=joined.shape))
        super().__init__(memberships, steps[1:], names, node_names)


def _group(columns: sparse.csr_array, groups: list[Any]) -> tuple[Wiring, list[str]]:
    """Wires members to groups, given the members that each mention matched and its group."""
    owners = match_names([str(group) for group in groups], None, what="The mapping")
    matrix = (columns.T @ owners.columns).tocsc()
    filled = np.flatnonzero(np.diff(matrix.indptr))
    labels = np.array(owners.names)[filled].tolist()
    matrix, left = matrix[:, filled], matrix.sum(axis=1) == 0
    if left.any():
        matrix = sparse.hstack([matrix, sparse.csc_array(left[:, None].astype(float))])
        labels.append(UNGROUPED)
    return Wiring.from_mask(matrix), labels


def _read_pairs(mapping: Any) -> tuple[list[Any], list[Any]]:
    """Returns the member and the group of each mention."""
    if isinstance(mapping, str | os.PathLike):
        pairs = _read_gmt(Path(mapping))
    elif hasattr(mapping, "columns") and len(mapping.columns) == 2:
        pairs = list(mapping.dropna().itertuples(index=False))
    elif hasattr(mapping, "items") and not hasattr(mapping, "columns"):
        items = list((mapping.dropna() if hasattr(mapping, "dropna") else mapping).items())
        single = [isinstance(value, str) or not isinstance(value, Iterable) for _, value in items]
        if any(single) and not all(single):
            key, value = items[single.index(True)]
            raise ValueError(f"Group {key!r} holds {value!r}. Give every group a list of members.")
        pairs = items if all(single) else [(m, key) for key, members in items for m in members]
    else:
        raise TypeError(
            f"A mapping is of type {type(mapping).__name__}. Pass a dict from group to members, "
            "a data frame with the two columns (member, group), or the path of a GMT file."
        )
    if not pairs:
        raise ValueError(f"The mapping {mapping!r} has no members. List at least one.")
    return [member for member, _ in pairs], [group for _, group in pairs]


def _read_gmt(path: Path) -> list[tuple[Any, Any]]:
    opener: Any = gzip.open if path.suffix.lower() == ".gz" else open
    # Descriptions are not used, so a stray byte in one does no harm.
    with opener(path, "rt", encoding="utf-8-sig", errors="replace") as file:
        try:
            lines = file.read().split("\n")
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(f"{path} is damaged ({error}). Download it again.") from None
    pairs = []
    for number, line in enumerate(lines, start=1):
        cells = [cell.strip().strip('"') for cell in line.split("\t")]
        if any(cells) and len(cells) < 2:
            raise ValueError(
                f"Line {number} of {path} has no tabs: {line[:60]!r}. A GMT line holds a name, a "
                "description and the members, with tabs between them."
            )
        pairs += [(member, cells[0]) for member in cells[2:] if member]
    return pairs
