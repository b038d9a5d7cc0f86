"""Serving: export a classifier, and call it as a server would, on raw rows.

This runs the SavedModel's signature, and prints the commands that serve it over HTTP.
"""

import json
from pathlib import Path

import tensorflow as tf
from sklearn.datasets import load_wine

import keras_geo as kg

wine = load_wine(as_frame=True)
X, y = wine.data, wine.target_names[wine.target]
version = kg.export(kg.GeoClassifier(random_state=0).fit(X, y), "wine")

# The export lists the columns in the order in which it takes them.
names = json.loads((version / "assets.extra" / "features.json").read_text())
rows = X[names].iloc[[0, -1]].to_numpy("float32")

saved = tf.saved_model.load(version)
outputs = saved.signatures["serving_default"](features=rows)
print(outputs["labels"].numpy(), outputs["probabilities"].numpy().round(2), sep="\n")

Path("request.json").write_text(json.dumps({"instances": rows.tolist()}))
print(f"""
keras-geo serve {version.parent.resolve()} --port 8501
curl -d @request.json http://127.0.0.1:8501/v1/models/wine:predict""")
