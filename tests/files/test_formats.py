"""The formats of genomics and of series, and those that are not read."""

import bz2
import gzip
import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import keras_geo as kg

COUNTS = np.array([[0, 3, 1], [5, 0, 0], [2, 2, 9], [0, 0, 4]])
GENES, SAMPLES = ["A", "B", "C", "D"], ["s1", "s2", "s3"]
TABLE = pd.DataFrame(COUNTS, GENES, SAMPLES)
SERIES = """!Series_title\t"A "quoted" study"
!Series_summary\t"Six "

!Sample_title\t"one"\t"two"\t"three"
!Sample_geo_accession\t"s1"\t"s2"\t"s3"
!Sample_characteristics_ch1\t"state: ill"\t"state: well"\t"patient: 9"
!Sample_characteristics_ch1\t"patient: 7"\t"patient: 7"\t"state: ill"
!Sample_channel_count\t"1"\t"1"\t"1"
!series_matrix_table_begin
"ID_REF"\t"s1"\t"s2"\t"s3"
{}!series_matrix_table_end
"""


def assert_counts(X, samples=SAMPLES):
    assert (list(X), list(X.index), X.to_numpy().T.tolist()) == (GENES, samples, COUNTS.tolist())


@pytest.mark.parametrize("transpose", [False, True])
def test_a_geo_series_matrix_has_its_own_labels(transpose, write):
    text = SERIES.format(TABLE.to_csv(sep="\t", header=False, quoting=2))
    path = write(gzip.compress(text.encode()), "GSE1_series_matrix.txt.gz")
    data = kg.read_data(path, target="state", transpose=transpose)
    assert_counts(data.X)
    assert (list(data.y), list(data.groups)) == (["ill", "well", "ill"], ["7", "7", "9"])
    for name in ("title", "!Sample_title"):
        assert list(kg.read_data(path, target=name).y) == ["one", "two", "three"]
    assert_counts(next(kg.stream_data(path, GENES)))


@pytest.mark.parametrize("transpose", [False, True])
def test_feature_counts_with_a_series_matrix_as_labels(transpose, write):
    about = pd.DataFrame(
        {"Chr": 1, "Start": "3;9", "End": 70, "Strand": "+;-", "Length": 68}, GENES
    )
    paths = [f"bam/{name}.bam" for name in SAMPLES]
    text = '# Program:featureCounts v2.0.1; Command:"featureCounts" "-a" "genes.gtf"\n'
    text += about.join(TABLE.set_axis(paths, axis=1)).to_csv(sep="\t", index_label="Geneid")
    path, labels = write(text, "counts.txt"), write(SERIES.format(""), "series.txt")
    assert_counts(kg.read_data(path, transpose=transpose).X, paths)
    assert list(kg.read_data(path, target="state", labels=labels).y) == ["ill", "well", "ill"]
    with pytest.raises(ValueError, match="pass it as `labels`"):
        kg.read_data(labels, target="state")


@pytest.mark.parametrize(
    "text",
    [
        '"s1" "s2" "s3"\n"A" 0 3 1\n"B" 5 0 0\n"C" 2 2 9\n"D" 0 0 4\n',
        "s1 s2 s3\nA 0 3 1\nB 5 0 0\nC 2 2 9\nD 0 0 4\n",
        TABLE.to_string(),
        "#1.2\n4\t3\n" + TABLE.assign(Description="na?").to_csv(sep="\t", index_label="NAME"),
        TABLE.assign(Total=COUNTS.sum(1)).to_csv() + "__no_feature,9,9,9,27\n",
    ],
    ids=["R", "R without quotes", "aligned", "GCT", "HTSeq and totals"],
)
def test_counts_as_programs_write_them(text, write):
    assert_counts(kg.read_data(write(bz2.compress(text.encode()), "a.txt.bz2"), transpose=True).X)


@pytest.mark.parametrize(
    ("genes", "end", "prefix"), [("features", ".gz", ""), ("genes", "", "GSM1_")]
)
def test_a_10x_folder(genes, end, prefix, tmp_path, write):
    opener = gzip.open if end else open
    with opener(tmp_path / f"{prefix}matrix.mtx{end}", "wb") as file:
        io.mmwrite(file, sparse.coo_array(COUNTS))
    with pytest.raises(ValueError, match=r"barcodes\.tsv"):
        kg.read_data(tmp_path)
    for name, lines in (
        (genes, [f"ENSG{g}\t{g}\tGene Expression" for g in GENES]),
        ("barcodes", SAMPLES),
    ):
        with opener(tmp_path / f"{prefix}{name}.tsv{end}", "wt") as file:
            file.write("\n".join(lines) + "\n")
    labels = write("cell,kind\ns3,T\ns1,B\ns2,T\ns4,B\n")
    for path in (tmp_path, tmp_path / f"{prefix}matrix.mtx{end}"):
        data = kg.read_data(path, target="kind", labels=labels)
        assert_counts(data.X)
        assert (list(data.y), "no row of data: 's4'" in repr(data)) == (list("BTT"), True)


@pytest.mark.parametrize("form", ["coo", "csc", "dia", "mtx"])
def test_a_sparse_matrix_in_any_form(form, tmp_path):
    path = tmp_path / ("a.mtx" if form == "mtx" else "a.npz")
    if form == "mtx":
        io.mmwrite(path, sparse.coo_array(COUNTS))
    else:
        sparse.save_npz(path, sparse.coo_matrix(COUNTS).asformat(form))
    np.testing.assert_array_equal(kg.read_data(path).X, COUNTS)
    np.testing.assert_array_equal(kg.read_data(path, transpose=True).X, COUNTS.T)


def test_series_keep_their_channels_and_the_case_of_their_classes(write):
    head = "# A study\n@problemName Toy\n@timeStamps false\n@classLabel true Up Down\n@data\n"
    data = kg.read_data(write(head + "1,2,?:Up\n4,5,6:Down\n", "a.ts"), target="class")
    np.testing.assert_array_equal(data.X, [[1, 2, np.nan], [4, 5, 6]])
    assert (list(data.y), data.geometry) == (["Up", "Down"], kg.Line(3))
    text = "@targetLabel true\n@data\n1,2,3:4,5,6:0.5\n3,2,1:6,5,4:1.5\n"
    data = kg.read_data(write(text, "a.ts"), target="y")
    assert (data.X[1].tolist(), list(data.y)) == ([[3, 2, 1], [6, 5, 4]], [0.5, 1.5])
    with pytest.raises(ValueError, match=r"Line 7 .* one length"):
        kg.read_data(write(head + "1,2,3:Up\n4,5:Down\n", "a.ts"))


def test_streaming_an_h5ad_file_loads_no_layer(tmp_path):
    anndata = pytest.importorskip("anndata")
    X = np.ones((200, 100), "float32")
    layers = {f"layer{k}": X + k for k in range(100)}
    anndata.AnnData(X, layers=layers).write_h5ad(tmp_path / "a.h5ad")
    tracemalloc.start()
    count = sum(map(len, kg.stream_data(tmp_path / "a.h5ad", ["3", "7"])))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert count == 200
    assert peak < 30 * X.nbytes


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("a.mat", "MATLAB.*CSV"),
        ("a.RDS", "R data.*write.csv"),
        ("a.h5", "HDF5.*h5ad"),
        ("a.soft.gz", "series matrix"),
        ("a.spc", "spectrum.*CSV"),
        ("a.csv.gz", "damaged"),
        *((f"a.{end}", "Save it again") for end in ("npz", "mtx", "parquet", "xlsx", "h5ad")),
    ],
)
def test_a_format_that_is_not_read_is_named(name, message, write):
    with pytest.raises(ValueError, match=message):
        kg.read_data(write("a,b\n1,2\n", name))
