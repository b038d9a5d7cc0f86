"""Serving: export a classifier, and call it as a server would, on raw rows.

This runs the SavedModel's signature. The TensorFlow Serving commands that it prints have not
been run.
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
tensorflow_model_server --rest_api_port=8501 --model_name=wine \\
    --model_base_path={version.parent.resolve()}
curl -d @request.json http://localhost:8501/v1/models/wine:predict""")
