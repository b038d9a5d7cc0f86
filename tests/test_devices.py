"""Training on several processes, and folds on a cluster, give the results of one."""

import importlib.util
import socket
from concurrent.futures import ThreadPoolExecutor

import joblib
import keras
import numpy as np
import pandas as pd
import pytest
from sklearn.model_selection import GridSearchCV

import keras_geo as kg
from tests.support import assert_all_close, cloud, needs_tensorflow, normal, run_python
from tests.tables import shifted

pytestmark = [pytest.mark.slow, needs_tensorflow]

JAX_WORKER = """
import sys, jax
port, number = sys.argv[1:]
jax.distributed.initialize(
    f"127.0.0.1:{port}", 2, int(number), cluster_detection_method="deactivate",
    coordinator_bind_address=f"127.0.0.1:{port}",
)
import keras, numpy as np, tensorflow as tf, keras_geo
keras.distribution.set_distribution(keras.distribution.DataParallel())
model, rows = keras.models.load_model("start.keras"), np.load("rows.npz")
batches = tf.data.Dataset.from_tensor_slices((rows["X"], rows["y"])).batch(8, drop_remainder=True)
model.fit(batches, epochs=2, shuffle=False, verbose=0)
model.save(f"trained{number}.keras")
"""


@pytest.mark.skipif(not importlib.util.find_spec("jax"), reason="needs JAX")
def test_two_jax_processes_give_the_weights_of_one_and_export_on_tensorflow(tmp_path):
    import tensorflow as tf

    X, y = normal(32, 12, 10), normal(32, seed=1)
    model = kg.build_model(cloud(12) * kg.Line(10), 2, seed=0)
    model.compile(keras.optimizers.SGD(0.01), "mse")
    model.save(tmp_path / "start.keras")
    np.savez(tmp_path / "rows.npz", X=X, y=y)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]

    def work(number):
        run_python(JAX_WORKER, port, number, cwd=tmp_path, KERAS_BACKEND="jax", JAX_PLATFORMS="cpu")

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(work, range(2)))
    model.fit(X, y, batch_size=8, epochs=2, shuffle=False, verbose=0)
    trained = keras.models.load_model(tmp_path / "trained0.keras")
    assert_all_close(trained.get_weights(), model.get_weights())
    saved = tf.saved_model.load(kg.export(trained, tmp_path / "served"))
    assert_all_close([saved.serve(X)["predictions"]], [model(X)])


def test_a_dask_cluster_runs_compare_and_a_grid_search():
    from distributed import Client

    X, y = shifted(gap=2)
    search = GridSearchCV(
        kg.GeoClassifier(random_state=0), {"width": [0.1, 0.2]}, cv=2, scoring="neg_log_loss"
    )

    def run(jobs):
        scores = search.set_params(n_jobs=jobs).fit(X, y).cv_results_["mean_test_score"]
        return kg.compare(X, y, cv=2, width=0.1, n_jobs=jobs).table, scores

    cluster = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with Client(**cluster) as client, joblib.parallel_config("dask"):
        table, scores = run(-1)
        assert all(client.run(lambda: "keras_geo" in __import__("sys").modules).values())
    expected = run(1)
    pd.testing.assert_frame_equal(table, expected[0])
    np.testing.assert_allclose(scores, expected[1], rtol=1e-4)
