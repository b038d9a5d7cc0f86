"""What pandas writes is read back equal or refused, whole or in blocks of any size."""

import warnings
from unittest import mock

import numpy as np
import pandas as pd
from hypothesis import given, settings
from hypothesis import strategies as st

import keras_geo as kg
from keras_geo.files import _text

WRITERS = {
    "csv": lambda table, path: table.to_csv(path, index=False),
    "tsv": lambda table, path: table.to_csv(path, index=False, sep="\t"),
    "de.csv": lambda table, path: table.to_csv(path, index=False, sep=";", decimal=","),
    "xlsx": lambda table, path: table.to_excel(path, index=False),
    "parquet": lambda table, path: table.to_parquet(path, index=False),
}
WORDS = st.text("abΔé字 ,;|\"'\t\n#.-01", min_size=1, max_size=6).map(str.strip).filter(bool)
VALUES = st.sampled_from(
    [
        st.floats(-1e6, 1e6) | st.just(np.nan),
        st.integers(-5_000, 5_000),
        st.integers(1_000, 9_999).map(lambda n: n / 1_000),
        st.sampled_from([np.nan, np.nan, 0.5]),
        st.booleans(),
    ]
)


@st.composite
def tables(draw):
    """Returns a table, and the names of its features. Ids and notes are optional."""
    count = draw(st.integers(1, 5))

    def column(values, **options):
        return draw(st.lists(values, min_size=count, max_size=count, **options))

    names = [f"v{k}{word}v" for k, word in enumerate(draw(st.lists(WORDS, min_size=1, max_size=4)))]
    columns = {name: column(draw(VALUES)) for name in names}
    if draw(st.booleans()):
        ids = WORDS | st.sampled_from(["007", "1.50", "NA", "Max", "two words"])
        columns = {"id": column(ids, unique=True), **columns}
    # Alone, a column called "a,b" with decimal commas would be a sound table of two columns.
    if draw(st.booleans()) or (len(columns) == 1 and not names[0].isalnum()):
        columns["note"] = column(WORDS.map("see {}".format))
    return pd.DataFrame(columns), names


def written(table, ending, factory):
    path = factory.mktemp("table") / f"a.{ending}"
    WRITERS[ending](table, path)
    return path


@settings(max_examples=200)
@given(tables(), st.sampled_from(list(WRITERS)))
def test_a_table_reads_back_equal_or_is_refused(tmp_path_factory, drawn, ending):
    table, names = drawn
    try:
        data = kg.read_data(written(table, ending, tmp_path_factory))
    except ValueError:
        # A typed file leaves no doubt, unless it holds no value at all.
        assert ending != "parquet" or table[names].isna().all(axis=None)
        return
    X = data.X
    if "Left out as notes" in repr(data):
        # A phrase with no values beside it is a note.
        alone = table.drop(columns="id").isna().all(axis=1)
        table = table[~alone | table["id"].isin(X.index)]
    if ending == "xlsx":
        # A worksheet has no empty rows at its end.
        table = table.loc[: table.last_valid_index()]
    assert list(X) == names
    np.testing.assert_allclose(X, table[names].astype(float), rtol=1e-6, atol=1e-37)
    assert "id" not in table or list(X.index) == list(table["id"])


@settings(max_examples=40)
@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from(["csv", "tsv", "de.csv"]),
    st.integers(1, 700),
    st.booleans(),
)
def test_streaming_agrees_with_reading_at_any_block_size(
    tmp_path_factory, seed, ending, size, has_ids
):
    random = np.random.default_rng(seed)
    count = random.integers(90, 160)
    table = pd.DataFrame(random.normal(size=(count, 2)).round(3) * 2, columns=["a", "b"])
    table[random.random((count, 2)) < 0.3] = np.nan
    if has_ids:
        special = random.choice(["Total", "Max", "0{}", "a longer note", "s{}"], count)
        ids = np.where(random.random(count) < np.linspace(0, 0.9, count) ** 4, special, "s{}")
        table.insert(0, "id", [own.format(row) for row, own in enumerate(ids)])
    path = written(table, ending, tmp_path_factory)
    whole = kg.read_data(path).X
    with (
        mock.patch.object(_text, "BLOCK_CELLS", size),
        warnings.catch_warnings(action="ignore"),
    ):
        pd.testing.assert_frame_equal(pd.concat(kg.stream_data(path, ["a", "b"])), whole)
