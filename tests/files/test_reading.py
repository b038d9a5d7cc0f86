"""A file as people save it reads as the clean one does, or the error names the cell."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import keras_geo as kg
from keras_geo.files import _text

CLEAN = """sample,kind,a,b é,c
007,ill,1.5,10,-3
008,well,0.25,2000.5,4
009,ill,3.75,,5e-3
010,well,1,40,6
"""
VALUES = np.array([[1.5, 10, -3], [0.25, 2000.5, 4], [3.75, np.nan, 0.005], [1, 40, 6]], "float32")
IDS, KINDS = ["007", "008", "009", "010"], ["ill", "well", "ill", "well"]
FRAME = pd.DataFrame(VALUES, pd.Index(IDS, name="sample"), ["a", "b é", "c"]).assign(kind=KINDS)
FORMS = {
    "clean": CLEAN.encode(),
    "bom and crlf": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "utf-16 tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "windows": CLEAN.encode("cp1252"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode(),
    "mixed marks": CLEAN.replace(",", ";").replace("2000.5", "2000,5").encode(),
    "thousands": CLEAN.replace("2000.5", '"2,000.5"').encode(),
    "title": f"Trial 4, second run\n\n{CLEAN}".encode(),
    "padded title": f"Trial 4,,,,\n,,,,\n{CLEAN},,,,\n\n".encode(),
    "spaces": CLEAN.replace(",", " , ").encode(),
    "other case": CLEAN.replace("kind", "Kind ").replace("010,well", "010,Well").encode(),
    "missing marks": CLEAN.replace(",,", ",N/A,").encode(),
    "trailing separators": CLEAN.replace("\n", ",\n").encode(),
    "margin": "".join(f",{line}" for line in CLEAN.splitlines(True)).encode(),
    "r row names": CLEAN.removeprefix("sample,").encode(),
    "footer": f"{CLEAN}Total,,6.5,2050.5,7\nMeasured in May\n".encode(),
    "no label": f"{CLEAN}011,,1,2,3\n".encode(),
    "index": FRAME.reset_index().to_csv().encode(),
}


def assert_clean(data):
    np.testing.assert_array_equal(data.X, VALUES)
    assert (list(data.X.columns), list(data.X.index), list(data.y)) == (
        ["a", "b é", "c"],
        IDS,
        KINDS,
    )


@pytest.mark.parametrize("form", FORMS)
def test_text_forms(form, write):
    path = write(FORMS[form])
    assert_clean(kg.read_data(path, target="kind"))
    streamed = pd.concat(kg.stream_data(path, ["C", "a"]))
    np.testing.assert_array_equal(streamed.loc[IDS], VALUES[:, [2, 0]])


@pytest.mark.parametrize("ending", ["tsv.gz", "xlsx", "parquet", "npz", "h5ad"])
def test_other_formats(ending, tmp_path):
    path = tmp_path / f"data.{ending}"
    if ending == "tsv.gz":
        path.write_bytes(gzip.compress(CLEAN.replace(",", "\t").encode()))
    elif ending == "xlsx":
        with pd.ExcelWriter(path) as book:
            pd.DataFrame({"note": ["read me"]}).to_excel(book, sheet_name="about", index=False)
            FRAME.to_excel(book, sheet_name="data", startrow=2, startcol=1)
    elif ending == "parquet":
        FRAME.to_parquet(path)
    elif ending == "npz":
        np.savez(
            path,
            X=VALUES,
            kind=KINDS,
            sample=IDS,
            fold=[0, 2, 1, 0],
            feature_names=["a", "b é", "c"],
        )
    else:
        anndata = pytest.importorskip("anndata")
        about = pd.DataFrame(
            {"kind": pd.Categorical(KINDS), "age": [3, 9, 4, 1]}, pd.Index(IDS, object)
        )
        genes = pd.DataFrame(index=pd.Index(["a", "b é", "c"], object))
        anndata.AnnData(sparse.csr_matrix(VALUES), about, genes).write_h5ad(path)
    assert_clean(kg.read_data(path, target="kind"))


def test_arrays_keep_their_axes_and_coordinates(tmp_path):
    X = np.arange(4 * 3 * 5).reshape(4, 3, 5)
    np.savez(tmp_path / "a.npz", X=X, y=[0, 1, 1, 0], class_names=["p", "q"], coords=np.eye(3))
    data = kg.read_data(tmp_path / "a.npz", target="y")
    np.testing.assert_array_equal(data.X, X)
    assert (list(data.y), data.geometry) == (list("pqqp"), kg.Points(np.eye(3)) * kg.Line(5))
    np.save(tmp_path / "b.npy", X[:, 0])
    assert list(kg.read_data(tmp_path / "b.npy", target="x4").y) == [4, 19, 34, 49]


COUNTS = "gene,symbol,s1,s2,s3,s4\ng1,A,1,2,3,4\ng2,B,0,0,0,0\ng1,C,5,6,7,9\n"
SHEET = "title,name,sex,cage\nx,S3 ,f,2\ny,s1,m,1\nz,s9,f,3\nw,s4,m,2\n"


def test_genes_as_rows_are_joined_to_their_labels_by_id(write):
    counts, sheet = write(COUNTS), write(SHEET, "sheet.csv")
    data = kg.read_data(counts, target="sex", labels=sheet, transpose=True, groups="cage")
    assert data.X.to_dict("list") == {"g1": [1, 3, 4], "g2": [0, 0, 0], "g1#2": [5, 7, 9]}
    assert (list(data.y), list(data.groups), data.id) == (list("mfm"), list("122"), "name")
    assert "no target: 's2'" in repr(data)
    assert "never vary, and so are ignored: 1" in repr(data)
    with pytest.raises(ValueError, match="transpose"):
        kg.read_data(counts, target="sex", labels=sheet)
    with pytest.raises(ValueError, match=r"rows 3 and 6 both have the id 's1'"):
        kg.read_data(
            counts, target="sex", labels=write(SHEET + "v,s1,f,1\n", "b.csv"), transpose=True
        )
    with pytest.raises(ValueError, match="never by position"):
        kg.read_data(write(CLEAN), target="sex", labels=sheet)


def test_the_names_of_transposed_features_are_found(write):
    data = kg.read_data(
        write(",s1,s2,gene\n0,1,2,a\n1,1,4,b\n2,2,6,c\nTotal,4,12,\n"), transpose=True
    )
    assert data.X.to_dict("index") == {
        "s1": {"a": 1, "b": 1, "c": 2},
        "s2": {"a": 2, "b": 4, "c": 6},
    }


def test_repeated_names_are_matched_only_in_their_order(write):
    names = ["g1", "g2", "g1#2"]
    assert next(kg.stream_data(write(COUNTS), names, transpose=True))["g1#2"].tolist() == [
        5,
        6,
        7,
        9,
    ]
    with pytest.raises(ValueError, match="several features called 'g1'"):
        next(kg.stream_data(write("g2,g1,g1\n1,2,3\n"), names))


def test_ids_and_row_numbers_are_no_features_and_repeated_ids_are_groups(write):
    rows = "".join(f"{100 + i // 2},{i + 1},{i * i},{i % 2},site {i % 3}\n" for i in range(8))
    data = kg.read_data(write("Patient ID,line,x,y,place\n" + rows), target="y")
    assert list(data.X.columns) == ["x"]
    assert data.set_aside == {"Patient ID": "the ids", "line": "row numbers", "place": "text"}
    assert len(set(data.groups)) == 4


@pytest.mark.parametrize(
    ("names", "is_line"),
    [
        ([f"{400 + 1.7 * i:.0f}" for i in range(30)], True),
        ([f"X{900 - 2.5 * i}nm" for i in range(30)], True),
        ([str(i) for i in range(30)], False),
        ([str(i**3 + 100) for i in range(30)], False),
    ],
)
def test_only_wavelengths_give_a_line(names, is_line, write):
    geometry = kg.read_data(write(",".join(names) + "\n" + "1.5," * 29 + "2\n")).geometry
    assert (geometry is not None) == is_line
    assert not is_line or geometry.coords[0, 0] in (400, 900)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        (CLEAN.replace("3.75", "see note"), {}, "row 4, column 'a', holds 'see note'"),
        (CLEAN.replace("3.75", "3_75"), {}, "holds '3_75'"),
        (CLEAN.replace("3.75", "inf"), {}, "row 4, column 'a'"),
        (CLEAN.replace(",-3", ",<LOD"), {"target": "c"}, "row 2, column 'c', holds '<LOD'"),
        (CLEAN.replace(",40,6", ",40"), {}, "Row 5 .* has 4 cells"),
        (CLEAN.replace("1.5", "1,5"), {}, "Row 2 .* has 6 cells"),
        ("y;x\n1;1,234\n2;5\n", {"target": "y"}, "row 2, column 'x', holds '1,234'.*decimal"),
        ("y,x\nAA,1\nAa,2\nAa,5\nAA,3\n", {"target": "y"}, "holds 'Aa', and others hold 'AA'"),
        (CLEAN, {"target": "kinds"}, "Did you mean 'kind'"),
        (CLEAN, {"drop": ["z"]}, "'z' is not a column"),
        ("", {}, "no rows"),
        (bytes(range(256)) * 9, {}, "data.csv"),
    ],
    ids=lambda value: value if isinstance(value, str) and "\n" not in value else "",
)
def test_what_is_ambiguous_is_named(content, options, message, write):
    with pytest.raises(ValueError, match=message):
        kg.read_data(write(content), **{"target": "kind", **options})


def test_the_options_that_the_messages_offer_work(write):
    path = write("y;x\nAA;1,234\nAa;5\nAa;5\nAA;5\n")
    for mark, value in ((",", 1.234), (".", 1234)):
        data = kg.read_data(path, target="y", decimal=mark, task="classification")
        assert (data.X["x"].iloc[0], set(data.y)) == (pytest.approx(value), {"AA", "Aa"})


def test_a_long_file_comes_in_blocks_and_a_late_word_is_caught(write, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK_CELLS", 200)
    path = write("a,b\n" + "".join(f"{i}.5,1\n" for i in range(350)) + "oops,1\n")
    blocks = kg.stream_data(path, ["a"])
    assert [len(next(blocks)) for _ in range(3)] == [100] * 3
    with pytest.raises(ValueError, match="row 352"):
        next(blocks)
    with pytest.raises(ValueError, match=r"lacks 1 of the model's 2 features: 'z'"):
        next(kg.stream_data(path, ["a", "z"]))


def test_row_counters_never_join_two_files(write):
    table = pd.DataFrame({"participant_id": [11, 12, 13], "x": [0.5, 1.5, 2.5], "y": list("aab")})
    data = write(table.drop(columns="y").to_csv())
    labels = write(table.drop(columns="x")[::-1].reset_index(drop=True).to_csv(), "labels.csv")
    found = kg.read_data(data, target="y", labels=labels)
    assert (list(found.y), list(found.X.columns)) == (list("aab"), ["x"])
    with pytest.raises(ValueError, match="never by position"):
        kg.read_data(write(table[["x"]].to_csv()), target="y", labels=labels)


def test_words_that_look_special_are_kept_where_they_are_data(write):
    rows = "total,Na,0.5,1\npartial,K,1.5,2\npartial,Na,2.5,3\ntotal,K,3.5,4\n"
    data = kg.read_data(write(f"operation,ion,Index,NO\n{rows}Average,,2,2.5\n"), target="ion")
    assert (list(data.y), list(data.X.columns)) == (["Na", "K", "Na", "K"], ["Index", "NO"])
    assert "notes or totals: 'Average'" in repr(data)
    streamed = next(kg.stream_data(write("id,a\ns1,1\ns2,NA\ns3,2\n"), ["a"]))
    assert list(streamed.index) == ["s1", "s2", "s3"]


def test_a_patient_with_several_samples_is_one_group_in_any_spelling(write):
    data = kg.read_data(write("sample_id,Patient,x\na,P1,1\nb,p1 ,2\nc,P2,4\n"))
    assert (list(data.X.index), list(data.groups)) == (list("abc"), ["p1", "p1", "p2"])


def test_a_slipped_mark_and_a_choice_of_sheets_are_not_guessed(write, tmp_path):
    with pytest.raises(ValueError, match=r"row 3, column 'b', holds '1\.250'"):
        kg.read_data(write("a;b\n1,5;1,25\n2,5;1.250\n3,5;1,5\n"))
    with pd.ExcelWriter(tmp_path / "book.xlsx") as book:
        for name in ("old", "final"):
            FRAME.to_excel(book, sheet_name=name)
    with pytest.raises(ValueError, match=r"\['old', 'final'\]"):
        kg.read_data(tmp_path / "book.xlsx", target="kind")


def test_an_array_of_another_shape_is_refused(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((2, 3, 4)))
    with pytest.raises(ValueError, match=r"shape \(3, 4\)"):
        next(kg.stream_data(tmp_path / "a.npy", [f"x{i}" for i in range(12)], shape=(4, 3)))
    with pytest.raises(ValueError, match="12 numbered columns"):
        next(kg.stream_data(tmp_path / "a.npy", ["x0", "x1"]))


def test_streaming_keeps_the_rows_that_reading_does_wherever_a_block_ends(write, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK_CELLS", 200)
    lines = [f"s{i},{i}.5" for i in range(299)]
    lines[99], lines[150], lines[199] = "Max,1.5", "NA,NA", "s199,"
    path = write("\n".join(["id,a", *lines, "Total,9.5", "checked,"]))
    with pytest.warns(UserWarning, match="notes or totals: 'Total', 'checked'"):
        streamed = pd.concat(kg.stream_data(path, ["a"]))
    assert len(streamed) == 299
    pd.testing.assert_frame_equal(streamed, kg.read_data(path).X)


def test_a_row_with_no_values_keeps_its_place_in_an_array(tmp_path):
    np.save(tmp_path / "a.npy", X := np.array([[1, 2], [np.nan] * 2, [3, 4], [np.nan] * 2]))
    np.testing.assert_array_equal(pd.concat(kg.stream_data(tmp_path / "a.npy", ["x0", "x1"])), X)


def test_a_target_or_a_dropped_column_is_no_group_and_a_blank_one_is_refused(write):
    path = write("animal,a,b\ncat,1.5,2\ncat,2.5,0\ndog,3.5,9\ndog,0.5,4\n")
    assert kg.read_data(path, target="a").groups.tolist() == ["cat", "cat", "dog", "dog"]
    assert kg.read_data(path, target="animal").groups is None
    assert kg.read_data(path, target="a", drop="animal").groups is None
    with pytest.raises(ValueError, match=r"row 3, column 'animal'.*merged"):
        kg.read_data(write("animal,a,b\ncat,1.5,2\n,2.5,0\ndog,3.5,9\n,0.5,4\n"), target="a")


def test_lab_values_beside_a_spectrum_and_a_stored_index_are_no_features(tmp_path):
    names = [*map(str, range(900, 960, 2)), "fat", "water"]
    table = pd.DataFrame(np.random.default_rng(0).random((8, 32)), columns=names)
    table.set_axis(pd.Index(np.arange(8) ** 2, name="accession")).to_parquet(tmp_path / "a.parquet")
    data = kg.read_data(tmp_path / "a.parquet", target="fat")
    assert (list(data.X), data.geometry) == (names[:30], kg.Line(30))
    assert set(data.set_aside) == {"accession", "water"}
