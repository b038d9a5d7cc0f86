"""Where a file has two readings, the reader asks. Otherwise nothing is lost or changed."""

import csv
import decimal
import io

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import keras_geo as kg
from keras_geo.files import _text


def rows(template, count):
    """Fills in `i`, the row's number; `g`, which three rows share; and a measurement `x`."""
    return "".join(template.format(i=i, g=i // 3, x=i * i % 17 + 0.5) + "\n" for i in range(count))


@pytest.mark.parametrize(
    "name", ["case_id", "plant_id", "subj", "TreeID", "Patient No", "leaf id", "groups"]
)
@pytest.mark.parametrize("value", ["{g}", "P{g}"])
def test_a_repeating_subject_groups_the_rows(name, value, write):
    data = kg.read_data(write(f"sample,{name},x\n" + rows(f"s{{i}},{value},{{x}}", 18)))
    assert list(data.X) == ["x"]
    assert pd.factorize(data.groups)[0].tolist() == [i // 3 for i in range(18)]


def test_ids_that_repeat_across_each_other_or_seldom_differ_are_asked_about(write):
    body = "".join(f"s{i},{i // 5},{i % 5},{i}.5\n" for i in range(25))
    path = write("sample,leaf_id,visit_id,x\n" + body)
    with pytest.raises(ValueError, match=r"'leaf_id', 'visit_id' repeat.*`groups`"):
        kg.read_data(path)
    for options in ({"groups": "leaf_id"}, {"drop": "visit_id"}):
        assert kg.read_data(path, **options).groups.tolist() == [str(i // 5) for i in range(25)]
    data, labels = write("id,x\n" + rows("s{i},{x}", 6)), "id,run_id,y\n" + rows("s{i},{g},{x}", 6)
    options = {"target": "y", "labels": write(labels, "labels.csv")}
    with pytest.raises(ValueError, match="'run_id' repeat"):
        kg.read_data(data, **options)
    assert kg.read_data(data, drop="run_id", **options).groups is None


def test_codes_that_fix_the_target_are_asked_about_whatever_their_name(write):
    path = write("sample,ewe,y,x\n" + rows("s{i},E{g},{g}.5,{x}", 36))
    with pytest.raises(ValueError, match=r"'ewe' repeat.*`groups`"):
        kg.read_data(path, target="y")
    assert kg.read_data(path, target="x").groups is None
    assert len(set(kg.read_data(path, target="y", groups="ewe").groups)) == 12


def test_a_rare_class_in_another_case_is_not_merged(write):
    path = write("y,x\n" + rows("AA,{x}", 60) + rows("Aa,{x}", 6))
    with pytest.raises(ValueError, match=r"row 62, column 'y', holds 'Aa'.*`task`"):
        kg.read_data(path, target="y")
    assert list(kg.read_data(path, target="y", task="classification").y).count("Aa") == 6
    slip = kg.read_data(write("y,x\n" + rows("ill,{x}", 5) + "Ill,1\n"), target="y")
    assert "one 'Ill' is read as 'ill'" in repr(slip)


@pytest.mark.parametrize("word", ["NA", "null"])
def test_a_class_may_be_called_like_a_missing_value(word, write):
    path = write(f"y,x\nEU,1\n{word},2\n,3\nEU,4\n{word},5\n")
    assert list(kg.read_data(path, target="y", task="classification").y) == ["EU", word] * 2
    assert f"{word!r} marks 2 missing values. If it is a class" in repr(
        kg.read_data(path, target="y")
    )
    codes = write(f"y,x\n0,1\n{word},2\n1,3\n")
    assert list(kg.read_data(codes, target="y", task="classification").y) == ["0", "1"]


@pytest.mark.parametrize("notes", [['"approx'], ['"', '"'], ['"a', "b", 'c"']])
@pytest.mark.parametrize("template", ["s{i}\t{note}\t{i}.5\n", "s{i}\t{i}.5\t{note}\n"])
def test_a_stray_quote_swallows_no_rows(notes, template, write):
    notes = ["ok"] * 98 + notes + ["ok"] * 100
    text = "id\ta\tb\n" + "".join(template.format(i=i, note=note) for i, note in enumerate(notes))
    with pytest.raises(ValueError, match=r"Row 100 of .* opens a quote"):
        kg.read_data(write(text))


@settings(max_examples=400)
@given(st.lists(st.sampled_from(["a", ",", ",", "\n", '"', '"b,"', '""']), max_size=9).map("".join))
def test_quotes_are_dropped_in_bulk_only_where_csv_agrees(text):
    found = _text._unquoted(text + "\n", ",")
    expected = "\n".join(map("\x1f".join, csv.reader(io.StringIO(text + "\n"))))
    assert found == expected or (found is None and '"' in text)


def test_quotes_that_are_meant_are_read(write):
    data = kg.read_data(write('id,note,x\n"a\nb",5" pipe,1\n"c,""d""",,2\n"e",ok,3\n'))
    assert data.X["x"].to_dict() == {"a\nb": 1, 'c,"d"': 2, "e": 3}


@pytest.mark.parametrize("separator", ["\t", ",", "  "])
@pytest.mark.parametrize("classes", [["1", "2"], ["-1.0e+00", "1.0e+00"], ["ill", "well"]])
@pytest.mark.parametrize("end", [[], [""]])
def test_a_table_with_no_header_keeps_its_first_row(separator, classes, end, write):
    X = np.random.default_rng(0).normal(size=(6, 12)).round(4)
    lines = [separator.join([classes[i % 2], *map(str, row), *end]) for i, row in enumerate(X)]
    data = kg.read_data(write("\n".join(lines), "a.txt"), target="x0")
    np.testing.assert_allclose(data.X, X, rtol=1e-6)
    assert (len(set(data.y)), data.geometry, "no header" in repr(data)) == (2, None, True)


def test_an_outlier_in_the_first_row_is_not_taken_for_a_header(write):
    with pytest.raises(ValueError, match="names or data"):
        kg.read_data(write("90.5,70.25,80.5\n0.5,0.2,0.7\n0.1,0.9,0.3\n"))


def test_a_first_row_that_could_be_names_or_data_is_asked_about(write):
    path = write("7,3,9\n4,8,5\n6,2,2\n")
    with pytest.raises(ValueError, match=r"'7', '3', '9'.*`header`"):
        kg.read_data(path)
    assert kg.read_data(path, header=False).X.shape == (3, 3)
    assert list(kg.read_data(path, target="x0").y) == [7, 4, 6]
    assert list(kg.read_data(path, header=True).X) == ["7", "3", "9"]
    with pytest.raises(ValueError, match="called x0 to x2"):
        kg.read_data(path, header=False, target="class")


@pytest.mark.parametrize("names", [range(4), range(400, 420, 2), [5290, 207, 7157, 1956]])
def test_numbers_that_are_unlike_the_rows_are_a_header(names, write):
    table = pd.DataFrame(np.random.default_rng(0).normal(size=(5, len(names))), columns=names)
    for index in (True, False):
        assert kg.read_data(write(table.to_csv(index=index))).X.shape == table.shape


@pytest.mark.parametrize(
    "extra",
    [",,mg/L,%\n", "unit,,,kg\n", "string,discrete,continuous,continuous\nmeta,class,,\n"],
)
def test_rows_of_units_and_types_are_left_out_and_named(extra, write):
    data = kg.read_data(write(f"id,y,a,b\n{extra}" + rows("s{i},{g},{x},{g}", 6)), target="y")
    assert (data.X.shape, list(data.y)) == ((6, 2), [0, 0, 0, 1, 1, 1])
    assert "rows of types or units" in repr(data)


def test_a_first_row_of_failed_measurements_is_no_row_of_units(write):
    with pytest.raises(ValueError, match="row 2, column 'a', holds '<LOD'"):
        kg.read_data(write("id,a,b\ns,<LOD,<LOD\n" + rows("s{i},{x},{g}", 6)))


def test_details_above_a_narrow_table_are_no_header(write):
    for title in ("Exported,today\n", "Exported,today,\n", "# one, two, three, four\n"):
        data = kg.read_data(write(f"{title}id,a,b\n" + rows("s{i},{x},{g}", 6)))
        assert (list(data.X), len(data.X), "above the table" in repr(data)) == (["a", "b"], 6, True)


def test_an_empty_row_keeps_its_place_only_where_there_are_no_ids(write):
    with pytest.warns(UserWarning, match="no values: 3"):
        X = pd.concat(kg.stream_data(write("a,b,c\n1,0,0\n,,\n\n3,0,0\n"), list("abc")))
    np.testing.assert_array_equal(X["a"], [1, np.nan, 3])
    with pytest.warns(UserWarning, match="no values: 4"):
        X = pd.concat(kg.stream_data(write("id,a\nS 1,1\n,\nS 2,\nMax,3\n,\n"), ["a"]))
    assert list(X.index) == ["S 1", "S 2", "Max"]


@pytest.mark.parametrize(
    ("content", "names", "ids"),
    [
        ("s1,s2\n1,2\n1,4\n", ["x0", "x1"], ["s1", "s2"]),
        ("s1,s2\n1,2\n3,4\n", ["x0", "x1"], ["s1", "s2"]),
        ("ctrl,treated\n0.7,2\n0.2,4\n0.9,1\n", ["x0", "x1", "x2"], ["ctrl", "treated"]),
        ("gene,s1\n7157,2\n207,4\n", ["7157", "207"], ["s1"]),
        ("λ,a\n" + rows("40{i},{x}", 9), [f"40{i}" for i in range(9)], ["a"]),
    ],
)
def test_transposing_loses_no_sample(content, names, ids, write):
    X = kg.read_data(write(content), transpose=True).X
    assert (list(X), list(X.index)) == (names, ids)


def test_a_transposed_table_may_hold_its_labels_as_rows(write):
    path = write("gene,s1,s2,s3\nclass,a,b,a\npatient,P1,P1,P2\ncode,07,7,07\nA,1,2,4\n")
    data = kg.read_data(path, transpose=True, target="class", drop="code")
    assert (list(data.X), list(data.y), list(data.groups)) == (
        ["A"],
        list("aba"),
        ["p1", "p1", "p2"],
    )
    codes = kg.read_data(path, transpose=True, target="code", task="classification").y
    assert list(codes) == ["07", "7", "07"]


def test_a_first_column_that_could_be_names_or_a_sample_is_asked_about(write):
    path = write("ncbi,ctrl,treated\n7157,2,5\n207,4,5\n")
    with pytest.raises(ValueError, match=r"row 2, column 'ncbi'.*`id`"):
        kg.read_data(path, transpose=True)
    X = kg.read_data(path, transpose=True, id="ncbi", drop="ctrl").X
    assert X.to_dict("index") == {"treated": {"7157": 5, "207": 5}}


@pytest.mark.parametrize(
    "content",
    [
        "a;b\n1,5;1.250\n2,5;2.375\n",
        "a\tb\n1,5\t1.250\n2,5\t2.375\n",
        'a,b\n1.5,"1,250"\n2.5,"2,375"\n',
        "a\tb\n7\t1.250\n9\t204\n",
    ],
)
def test_a_mark_that_reads_both_ways_is_asked_about(content, write):
    with pytest.raises(ValueError, match=r"row 2, column 'b', holds '1[.,]250'.*`decimal`"):
        kg.read_data(write(content))


def test_a_late_decimal_comma_casts_doubt_on_earlier_rows(write, monkeypatch):
    monkeypatch.setattr(_text, "BLOCK_CELLS", 20)
    with pytest.raises(ValueError, match=r"row 2, column 'a', holds '1\.250'"):
        kg.read_data(write("a\tb\n" + "1.250\t1\n" * 400 + "2.375\t0,5\n"))


def test_a_given_mark_is_never_overridden_and_typed_numbers_are_never_parsed(write, tmp_path):
    with pytest.raises(ValueError, match=r"row 2, column 'b', holds '0\.5'"):
        kg.read_data(write("a;b\n1,5;0.5\n2,5;0.25\n"), decimal=",")
    values = [decimal.Decimal("1.250"), decimal.Decimal("2.375")]
    parquet.write_table(pa.table({"a": values}), tmp_path / "a.parquet")
    pd.DataFrame({"a": [1.25, 2.375], "b": ["0,5", "1"]}).to_excel(tmp_path / "a.xlsx")
    for name in ("a.parquet", "a.xlsx"):
        assert kg.read_data(tmp_path / name, decimal=",").X["a"].tolist() == [1.25, 2.375]


def test_text_is_read_as_written(write, tmp_path):
    assert list(kg.read_data(write("ΔT,b\n1,2\n")).X) == ["ΔT", "b"]
    late = "id,x\n" + rows("sample_" * 20 + "{i},{x}", 8_000) + "café,1\n"
    assert kg.read_data(write(late.encode("cp1252"))).X.index[-1] == "café"
    np.savez(tmp_path / "a.npz", X=np.eye(2), y=[b"cat", b"dog"], feature_names=[b"p", b"q"])
    data = kg.read_data(tmp_path / "a.npz", target="y")
    assert (list(data.X), list(data.y)) == (["p", "q"], ["cat", "dog"])


@pytest.mark.parametrize("name", ["id", "prediction"])
def test_large_ids_stay_distinct(name, tmp_path):
    ids = [2**60, 2**60 + 1, None]
    parquet.write_table(pa.table({"x": [1.5, 2, 3], name: ids}), tmp_path / "a.parquet")
    streamed = next(kg.stream_data(tmp_path / "a.parquet", ["x"], id=name))
    for X in (streamed, kg.read_data(tmp_path / "a.parquet", id=name).X):
        assert list(X.index) == [str(2**60), str(2**60 + 1), ""]


def test_several_lab_results_beside_a_spectrum_are_no_features(write):
    names = ["fat", "water", "protein", "ash", "starch", *map(str, range(900, 960, 2))]
    table = pd.DataFrame(np.random.default_rng(0).random((8, 35)), columns=names)
    data = kg.read_data(write(table.to_csv(index=False)), target="fat")
    assert (list(data.X), list(data.set_aside)) == (names[5:], names[1:5])


def test_a_parquet_index_is_no_feature_and_a_lost_one_takes_none_with_it(tmp_path):
    frame = pd.DataFrame({"a": [1.5, 2, 4], "b": [True, False, True]}, [7, 3, 5])
    table, path = pa.Table.from_pandas(frame), tmp_path / "a.parquet"
    for stored in (table.replace_schema_metadata(), table.select(["a", "b"])):
        parquet.write_table(stored, path)
        assert kg.read_data(path).X.to_dict("list") == {"a": [1.5, 2, 4], "b": [1, 0, 1]}
    frame.set_axis(pd.RangeIndex(10, 13, name="tube")).to_parquet(path)
    assert list(kg.read_data(path, id="tube").X.index) == ["10", "11", "12"]


@pytest.mark.parametrize("word", ["<LOD", "n.d.", "< 0.{i}"])
def test_a_measurement_that_mostly_failed_is_asked_about(word, write):
    with pytest.raises(ValueError, match=r"row 2, column 'b'.*`drop`"):
        kg.read_data(write("a,b\n" + rows(f"{{x}},{word}", 8) + "1,0.3\n"))


def test_booleans_are_features_or_classes(tmp_path):
    table = pd.DataFrame({"a": [True, False, True], "y": [False, True, True], "x": [0.5, 2, 1]})
    for ending, save in (("csv", table.to_csv), ("xlsx", table.to_excel), ("pq", table.to_parquet)):
        save(tmp_path / f"a.{ending}", index=False)
        data = kg.read_data(tmp_path / f"a.{ending}", target="y")
        assert (data.X["a"].tolist(), list(data.y)) == ([1, 0, 1], ["False", "True", "True"])


def workbook(path, hidden=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, table in sheets.items():
        sheet = book.create_sheet(name)
        sheet.sheet_state = "hidden" if name in hidden else "visible"
        for row in table:
            sheet.append(row)
    book.save(path)
    return path


def test_the_sheet_is_the_visible_one_or_the_one_with_the_target(tmp_path):
    small, large = (
        [["id", "y", "a"], *([f"s{i}", i % 2, i / 3] for i in range(n))] for n in (8, 50)
    )
    path = workbook(tmp_path / "a.xlsx", ["old"], old=large, new=small)
    for options in ({}, {"target": "y"}):
        data = kg.read_data(path, **options)
        assert (len(data.X), "Read the sheet 'new'" in repr(data)) == (8, True)
    assert len(kg.read_data(path, sheet="Old").X) == 50
    workbook(path, raw=[["id", "b", "c"], *large[1:]], new=small)
    assert len(kg.read_data(path, target="y").X) == 8
    assert list(kg.read_data(path, target="y", labels=path).X) == ["b", "c"]
    workbook(path, old=large, new=small)
    with pytest.raises(ValueError, match=r"\['old', 'new'\].*`sheet`"):
        kg.read_data(path, target="y")


@pytest.mark.parametrize(("cell", "shown"), [("#DIV/0!", "#DIV/0!"), ("=A2*2", "a formula")])
@pytest.mark.parametrize(
    "options", [{}, {"target": "b"}, {"target": "b", "task": "classification"}]
)
def test_an_error_cell_is_refused(cell, shown, options, tmp_path):
    for column in ([1, cell, 2], [None, cell, cell]):
        table = [["a", "b"], *([0.5, value] for value in column)]
        with pytest.raises(ValueError, match=f"row 3, column 'b', holds '{shown}"):
            kg.read_data(workbook(tmp_path / "a.xlsx", notes=[["Read me"]], data=table), **options)


def test_several_targets_may_each_have_gaps_and_none_is_a_feature(write):
    path = write("id,fat,kind,n,x\na,1.5,,2,7\nb,,raw,,8\nc,,,,9\nd,2.5,raw,3,5\n")
    data = kg.read_data(path, target=["Fat", "kind", "n"])
    assert (list(data.X), list(data.X.index), list(data.y.index)) == (["x"], *[list("abd")] * 2)
    assert {name: column.dropna().to_dict() for name, column in data.y.items()} == {
        "fat": {"a": 1.5, "d": 2.5},
        "kind": {"b": "raw", "d": "raw"},
        "n": {"a": 2, "d": 3},
    }
    with pytest.raises(ValueError, match="given twice"):
        kg.read_data(path, target=["fat", "FAT"])
