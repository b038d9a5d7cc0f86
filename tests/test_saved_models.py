"""The exports in `saved_models/` still serve, and still give useful answers."""

from pathlib import Path

import numpy as np
import pytest

from tests.support import assert_all_close

tf = pytest.importorskip("tensorflow")


@pytest.mark.parametrize("name", ["digits_grid", "digits_mapper", "diabetes_graph"])
def test_serves_its_example(name):
    folder = Path(__file__).parents[1] / "saved_models" / name
    model, example = tf.saved_model.load(folder / "1"), np.load(folder / "example.npz")
    outputs = model.signatures["serving_default"](features=tf.constant(example["features"]))
    assert_all_close(outputs.values(), [example["outputs"]])
    if name.startswith("digits"):
        assert np.mean(np.argmax(outputs["probabilities"], axis=1) == example["y"]) > 0.85
    else:
        assert np.corrcoef(outputs["predictions"][:, 0], example["y"])[0, 1] > 0.5
