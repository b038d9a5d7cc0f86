"""A new file meets the features of an old model."""

import warnings

import numpy as np
import pandas as pd
import pytest

import keras_geo as kg
from keras_geo._data import match_columns

AXIS = 1001.01532 + 1.929 * np.arange(40)
NAMES = [f"{position:.5f}" for position in AXIS]
GENES = [f"g{i}" for i in range(100)]


def spectra(axis):
    return np.sin(np.outer([0.05, 0.1, 0.2], axis))


def stream(write, axis, names, wanted=NAMES):
    table = pd.DataFrame(spectra(axis), pd.Index(list("abc"), name="id"), names)
    return pd.concat(kg.stream_data(write(table.to_csv()), wanted))


@pytest.mark.parametrize("form", ["{:.4f}", "{:.1f}", "{:.0f}", "{:.9e}", "{:,.5f}", "X{:.5f}nm"])
def test_positions_match_within_rounding(form, write):
    with warnings.catch_warnings(action="error"):
        X = stream(write, AXIS, [form.format(position) for position in AXIS])
    np.testing.assert_allclose(X, spectra(AXIS), atol=1e-6)


def test_a_frame_matches_within_rounding_and_a_shift_is_no_rounding():
    options = {"what": "the features", "remedy": ""}
    assert match_columns(NAMES[:2], ["1002.9443", "1001.0153"], **options).tolist() == [1, 0]
    whole = [str(position) for position in range(1100, 1140, 2)]
    with pytest.raises(ValueError, match="lacks 20"):
        match_columns(whole, [f"{name}.4" for name in whole], **options)


@pytest.mark.parametrize("axis", [AXIS + 0.4, AXIS[::-1] - 0.9, np.arange(990, 1090, 0.7)])
def test_another_axis_is_interpolated_and_that_is_said(axis, write):
    with pytest.warns(UserWarning, match="of the model's 40 positions are interpolated"):
        X = stream(write, axis, [f"{position:.5f}" for position in axis])
    np.testing.assert_allclose(X, spectra(AXIS), atol=0.006)


def test_nothing_is_interpolated_across_a_gap_or_past_the_ends(write):
    axis = np.delete(AXIS, [20, 21]) + 0.4
    with pytest.warns(UserWarning) as caught:  # noqa: PT030
        X = stream(write, axis, axis.round(5))
    assert X.columns[X.isna().any()].tolist() == NAMES[20:22]
    assert f"missing values: {NAMES[20]!r}, {NAMES[21]!r}" in " ".join(
        str(w.message) for w in caught
    )
    for axis, message in ((AXIS[:30], "lacks 10 of"), (np.arange(990, 1090, 9), "too coarse")):
        with pytest.raises(ValueError, match=message):
            stream(write, axis, axis.round(5))
    with pytest.raises(ValueError, match="lacks 40"):
        stream(write, AXIS, [f"{name} cm-1" for name in NAMES], [f"{name} nm" for name in NAMES])


@pytest.mark.parametrize("mark", [" ", "\u202f", ",", "."])
def test_headers_with_thousands_marks_give_a_line(mark, write):
    names = [f"{position:,}".replace(",", mark) for position in range(980, 1020, 2)]
    table = pd.DataFrame(spectra(np.arange(20)), columns=names)
    geometry = kg.read_data(write(table.to_csv(sep="\t", index=False))).geometry
    assert geometry.coords[[0, -1], 0].tolist() == [980, 1018]


def test_the_models_names_settle_a_thousands_mark(write):
    axis = np.arange(1100, 1120, 2)
    X = stream(write, axis, [f"{position:,}" for position in axis], list(map(str, axis)))
    np.testing.assert_allclose(X, spectra(axis), atol=1e-6)


def test_a_few_absent_features_are_missing_values_and_many_are_refused(write):
    with pytest.warns(UserWarning, match="lacks 3 of .* missing values: 'g0', 'g1', 'g2'"):
        X = stream(write, np.arange(97), GENES[3:], GENES)
    np.testing.assert_allclose(X.iloc[:, 3:], spectra(np.arange(97)), atol=1e-6)
    assert X.iloc[:, :3].isna().all(axis=None)
    with pytest.raises(ValueError, match=r"lacks 6 of .* fit a model to those that both"):
        stream(write, np.arange(94), GENES[6:], GENES)


def test_counted_or_repeated_names_are_never_filled_in(write):
    with pytest.raises(ValueError, match="lacks 1 of"):
        stream(write, np.arange(50), range(1, 51), [str(i) for i in range(50)])
    with pytest.raises(ValueError, match="several features called 'g0'"):
        stream(write, np.arange(100), GENES, [*GENES, "g0#2"])


def test_a_file_with_no_header_may_lack_the_class_that_came_first(write):
    wanted = ["x1", "x2", "x3"]
    for text in ("1,0.5,0.2,0.7\n2,0.1,0.9,0.3\n", "0.5,0.2,0.7\n0.1,0.9,0.3\n", "0.5,0.2,0.7\n"):
        with pytest.warns(UserWarning, match="no header"):
            X = pd.concat(kg.stream_data(write(text), wanted))
        np.testing.assert_allclose(X.iloc[0], [0.5, 0.2, 0.7])
