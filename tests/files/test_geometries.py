"""Files of coordinates, edges and gene sets."""

import gzip

import numpy as np
import pandas as pd
import pytest
from scipy import io, sparse

import keras_geo as kg

NAMES = ["a", "b", "c"]
EDGES = kg.Graph.from_edges([("a", "b", 2), ("b", "c", 1)], feature_names=NAMES)
SETS = kg.Groups({"p": ["a", "c"], "q": ["b"]}, feature_names=NAMES)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("g.csv", "from,to,weight\nA,b,2\nb,c,1\n", EDGES),
        ("g.tsv", "a\tb\t2\nb\tc\t1\n", EDGES),
        ("g.csv", "gene,set\na,p\nc,p\nb,q\n", SETS),
        ("g.csv", "set,gene\np,a\np,c\nq,b\n", SETS),
        ("g.gmt", "p\t\ta\tc\nq\t\tb\n", SETS),
        ("g.csv", "name,nm\nc,1\na,2\nb,9\n", kg.Line.from_positions([2, 9, 1])),
        (
            "g.csv",
            "name;x;y\nc;0,5;0\na;1;1\nb;7;0\n",
            kg.Points(pd.DataFrame([[1, 1], [7, 0], [0.5, 0]], NAMES)),
        ),
        (
            "g.csv",
            "name,Lon,Lat\na,170,5\nb,-170,0\nc,3,60\n",
            kg.Sphere(lat=pd.Series([5, 0, 60], NAMES), lon=[170, -170, 3]),
        ),
    ],
)
def test_geometry_files(name, content, expected, write):
    assert kg.read_geometry(write(content, name), NAMES) == expected


def test_a_feature_without_coordinates_is_named(write):
    with pytest.raises(ValueError, match="no coordinates for 'b'"):
        kg.read_geometry(write("name,x,y\na,0,1\nc,1,1\n"), NAMES)


def test_numbered_modules_are_sets(write):
    sets = kg.read_geometry(write("gene,module\na,1\nb,2\nc,1\nd,2\n"), list("abcd"))
    assert sets.node_names == ("1", "2")


PLAIN = kg.Graph.from_edges([("a", "b"), ("b", "c")], feature_names=NAMES)


@pytest.mark.parametrize(
    ("name", "content", "expected"),
    [
        ("g.sif", "a pp b\nb pd c\n", PLAIN),
        ("g.sif", "b\tbinds to\ta\tc\nb\tpp\ta\nlone\n", PLAIN),
        ("g.tsv", "a\tpp\tb\nb\tpp\tc\n", PLAIN),
        ("g.txt", "a b\nb c\n", PLAIN),
        ("g.txt", "# A small graph\n# with two edges in it\nA  B\nb  c\n", PLAIN),
        ("g.txt", "a b {}\nb c {}\n", PLAIN),
        ("g.csv", "Source,Target,Id\na,b,7\nb,c,9\n", PLAIN),
        ("g.edgelist", "a b 2.0\nb c 1.0\n", EDGES),
        ("g.csv", "Source,Target,Id,Weight\na,b,7,2\nb,c,9,1\na,c,4,0\n", EDGES),
        ("g.csv", "Id,Type,Source,Target,Weight\n0,Undirected,a,b,2\n1,Undirected,b,c,1\n", EDGES),
        ("g.csv", ",u,v,r\n0,a,b,2\n1,b,c,1\n", EDGES),
        ("g.txt", "protein1 protein2 combined_score\na b 800\nb a 800\nb c 400\nc b 400\n", EDGES),
        (
            "g.tsv",
            "#node1\tnode2\tnode1_string_id\tfusion\tcombined_score\n"
            "a\tb\t9606.P1\t0\t0.800\nb\tc\t9606.P2\t0.9\t0.400\n",
            EDGES,
        ),
        ("g.csv", ",a,b,c\na,0,2,0\nb,2,0,1\nc,0,1,0\n", EDGES),
        ("g.csv", "gene,C,A,B\nB,1,2,\nA,,,2\nC,,,1\n", EDGES),
        ("g.txt", '"a" "b" "c"\n"a" 0 2 0\n"b" 2 0 1\n"c" 0 1 0\n', EDGES),
        ("g.csv", "0,2,0\n2,0,1\n0,1,0\n", EDGES),
        ("g.csv", "a,p\nc,p\nb,q\n", SETS),
        ("g.txt", "a 2\nb 9\nc 1\n", kg.Line.from_positions([2, 9, 1])),
    ],
)
def test_networks_as_their_tools_write_them(name, content, expected, write):
    assert kg.read_geometry(write(content, name), NAMES) == expected


def test_a_matrix_without_names_is_in_the_features_order(tmp_path):
    matrix = np.array([[0, 2, 0], [2, 0, 1], [0, 1, 0]])
    np.save(tmp_path / "g.npy", matrix)
    io.mmwrite(tmp_path / "g.mtx", sparse.coo_array(matrix))
    assert {kg.read_geometry(tmp_path / name, NAMES) for name in ("g.npy", "g.mtx")} == {EDGES}


def test_numeric_names_are_no_strengths_or_coordinates(write):
    names = ["1", "2", "3"]
    expected = kg.Graph.from_edges([("1", "2", 2), ("2", "3", 1)], feature_names=names)
    for content in ("1 2 2\n2 3 1\n", ",1,2,3\n1,0,2,0\n2,2,0,1\n3,0,1,0\n"):
        assert kg.read_geometry(write(content), names) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("u,v,r,n\na,b,2,5\nb,c,1,7\n", "the edges have 'r', 'n'.*'weight'"),
        ("from,to,distance\na,b,2\nb,c,1\n", "larger for a closer pair"),
        ("from,to,weight\na,b,-2\nb,c,1\n", "row 2, column 'weight', holds '-2'"),
        ("from,to\na,\nb,z\n", "No edge .* joins two of the features"),
        ("a b {'weight': 2}\nb c {'weight': 1}\n", "write_weighted_edgelist"),
        (",a,b,c,d\na,0,1,2,4\nb,1,0,1,3\nc,2,1,0,2\nd,4,3,2,0\n", "looks like distances"),
    ],
)
def test_strengths_are_not_guessed(content, message, write):
    with pytest.raises(ValueError, match=message):
        kg.read_geometry(write(content), list("abcd"))


def test_gene_sets_match_in_any_case_and_reach_every_repeat(write):
    names = ["Actb", "Xist", "Actb#2", "Sry"]
    path = write(gzip.compress("p\tcafé\tACTB\tSRY\nq\t\tXIST\tSry\n".encode("cp1252")), "a.gmt.gz")
    table = write("gene,set\nACTB,p\nSRY,p\nXIST,q\nSry,q\n")
    for sets in (kg.read_geometry(path, names), kg.read_geometry(table, names)):
        assert sets.node_names == ("p", "q")
        assert sets.membership.to_scipy().toarray().T.tolist() == [[1, 0, 1, 1], [0, 1, 0, 1]]
