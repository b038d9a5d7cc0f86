"""From real data to a served model, on scikit-learn's 8 x 8 handwritten digits.

The pixels get a geometry twice: once we say that they form a grid, and once Mapper learns
one from the columns. Run it as `python tutorials/digits.py [FOLDER]`.
"""

import subprocess
import sys
from pathlib import Path

import keras
import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import keras_geo as kg

# What a server does. It needs TensorFlow alone, and takes raw pixels.
SERVE = """
import sys
import numpy as np, tensorflow as tf
model, test = tf.saved_model.load(sys.argv[1]), np.load(sys.argv[2])
outputs = model.signatures["serving_default"](features=tf.constant(test["X"]))
accuracy = np.mean(np.argmax(outputs["probabilities"], axis=1) == test["y"])
print(f"  served in a new process: test accuracy {accuracy:.1%} on {len(test['y'])} images")
"""

folder = Path(sys.argv[1] if len(sys.argv) > 1 else "output")
keras.utils.set_random_seed(0)
X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X.astype("float32"), y, random_state=0)

# A learned geometry must see the training rows only.
for name, geometry in {"grid": kg.Grid(8, 8), "mapper": kg.from_mapper(X_train)}.items():
    print(f"{name}: {geometry}", flush=True)
    train, test = (rows.reshape(-1, *geometry.input_shape) for rows in (X_train, X_test))

    # The model learns its own scaling, which is exported with it.
    model = kg.build_model(geometry, depth=2, num_classes=10)
    model.fit(train, y_train, epochs=15, verbose=0)
    version = kg.export(model, folder / f"digits_{name}")
    print(f"  trained {model.count_params():,} weights, exported to {version}", flush=True)

    np.savez(folder / "digits_test.npz", X=test, y=y_test)
    subprocess.run([sys.executable, "-c", SERVE, version, folder / "digits_test.npz"], check=True)
