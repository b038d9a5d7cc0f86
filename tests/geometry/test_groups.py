import numpy as np
import pandas as pd
import pytest

import keras_geo as kg
from tests.support import dense, pathways

NAMES = ["d", "c", "b", "a"]
GROUPS = {"x": ["a", "b"], "y": ["b", "c"]}


def test_members_are_matched_by_name_and_the_rest_are_kept():
    groups = kg.Groups(GROUPS, feature_names=NAMES)
    assert groups.node_names == ("x", "y", "(ungrouped)")
    assert dense(groups.membership).T.tolist() == [[0, 0, 1, 1], [0, 1, 1, 0], [1, 0, 0, 0]]
    assert dense(groups.neighbors()).tolist() == [[1, 1, 0], [1, 1, 0], [0, 0, 1]]


def test_the_next_mapping_is_the_next_level():
    coarse, pooling = pathways().coarsen()
    assert coarse.node_names == ("a", "b", "c", "(ungrouped)")
    children = [np.flatnonzero(parent).tolist() for parent in dense(pooling).T]
    assert children == [[0, 1, 2], [2, 3], [4], [5, 6]]
    assert np.flatnonzero(dense(coarse.membership)[:, 1]).tolist() == [4, 5, 6, 7, 8]


@pytest.mark.parametrize(
    "text",
    [
        "x\tabout x\ta\tb\ny\t\tb\tc\n",
        "\ufeffx\tna\ta\tb\t\t\r\n\r\ny\tna\t b \tc\tc\r\n\t\t\r\n",
        '"x"\t"one, two"\t"a"\t"b"\n"y"\t""\t"b"\t"c"',
    ],
    ids=["clean", "saved on Windows", "quoted"],
)
def test_a_gmt_file_equals_its_dict(text, tmp_path):
    (tmp_path / "sets.gmt").write_bytes(text.encode())
    expected = kg.Groups(GROUPS, feature_names=NAMES)
    assert kg.Groups(tmp_path / "sets.gmt", feature_names=NAMES) == expected


def test_frames_and_series_equal_their_dicts():
    pairs = pd.DataFrame({"member": list("abbc"), "group": list("xxyy")})
    expected = kg.Groups(GROUPS, feature_names=NAMES)
    assert kg.Groups(pairs, feature_names=pd.Index(NAMES)) == expected
    assert kg.Groups(pairs.set_index("member").group, feature_names=NAMES) == expected


def test_a_repeated_column_name_joins_the_group_each_time():
    groups = kg.Groups({"x": ["a"]}, feature_names=["a", "b", "a"])
    assert dense(groups.membership)[:, 0].tolist() == [1, 0, 1]


def test_unknown_members_warn_and_no_match_at_all_fails():
    with pytest.warns(UserWarning, match="'q'"):
        assert kg.Groups({"x": ["a", "q"], "y": ["q"]}, feature_names=["a"]).node_names == ("x",)
    with pytest.raises(ValueError, match="same kind of name"):
        kg.Groups(GROUPS, feature_names=["ENSG1", "ENSG2"])


def test_column_numbers_may_be_floats():
    groups = kg.Groups({"a": np.array([3.0, 1.0]), "b": np.array([0.0, 2.0])})
    assert groups == kg.Groups({"a": [3, 1], "b": [0, 2]})
    named = kg.Groups({"a": [402.0], "b": [400.0, 401.5]}, feature_names=[400.0, 401.5, 402.0])
    assert named.membership.edges.inputs.tolist() == [2, 0, 1]
