"""What fuzzing has found, and a check that its harness still runs."""

import io
import json
import zipfile
from pathlib import Path

import pytest

import keras_geo as kg
from tests.fuzz import parsers

STORED = Path(__file__).parents[1] / "stored" / "format1"


def rewritten(data, name, edit):
    buffer = io.BytesIO()
    with zipfile.ZipFile(io.BytesIO(data)) as old, zipfile.ZipFile(buffer, "w") as new:
        for member in old.namelist():
            new.writestr(member, edit(old.read(member)) if member == name else old.read(member))
    return buffer.getvalue()


def test_a_graph_with_more_hops_than_a_float_holds_is_refused():
    def edit(text):
        config = json.loads(text)
        config["geometry"]["hops"] = 10**400
        return json.dumps(config)

    data = (STORED / "geometries" / "star.kgeo").read_bytes()
    with pytest.raises(ValueError, match="too many hops"):
        parsers.archive(rewritten(data, "keras_geo.json", edit))


def without_layers(text):
    config = json.loads(text)
    config["config"]["layers"] = []
    return json.dumps(config)


@pytest.mark.parametrize(
    ("member", "edit"),
    [
        ("model.weights.h5", lambda data: data[:50]),
        ("config.json", without_layers),
    ],
    ids=["weights cut short", "no layers"],
)
def test_a_damaged_model_in_a_sound_archive_is_refused(member, edit, tmp_path):
    data = (STORED / "regressor.kgeo").read_bytes()
    damaged = rewritten(data, "model.keras", lambda model: rewritten(model, member, edit))
    (tmp_path / "a.kgeo").write_bytes(damaged)
    with pytest.raises(ValueError, match="is damaged"):
        kg.load(tmp_path / "a.kgeo")


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("parse", parsers.SEEDS, ids=lambda parse: parse.__name__)
def test_some_seeds_parse_and_the_others_are_refused(parse):
    parsed = 0
    for seed in parsers.SEEDS[parse]:
        try:
            parse(seed)
        except ValueError:
            continue
        parsed += 1
    assert parsed
