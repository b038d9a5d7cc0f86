"""A model's derived features and connections, as frames named by node and column."""

import math
from typing import Any

import keras
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from keras_geo.evaluate._subject import Subject, default_names
from keras_geo.layers import GeoConv, MaskedDense, Pooling
from keras_geo.layers.lattice import Summary
from keras_geo.preprocessing import Evaluator

Tensor = Any

_MAX_WEIGHTS = 50_000_000


def activations(model: Any, X: Any, layer: str | None = None) -> pd.DataFrame:
    """Returns a layer's outputs: a row for each sample, and a column for each node and channel.

    A node is named as its column or its set is, or on a line or a grid by the first and the last
    column that it pools. With several channels, "_0", "_1" and so on follow.

    Args:
        model: A model from `build_model`, or a fitted estimator.
        X: Raw rows. A frame's index is kept.
        layer: A name from `model.summary()`. By default it is the last local layer, or for an
            estimator the one behind `transform`.

    Example:
        >>> import keras_geo as kg
        >>> model = kg.build_model("line(4)", 2, channels=1, pool_size=2)
        >>> list(activations(model, np.ones((3, 4))))
        ['x0..x1', 'x2..x3']
    """
    subject = Subject(model, "activations")
    if layer is None and subject.estimator is not None:
        output = subject.estimator.node_model_.output
    else:
        name = _find(subject, layer, -1).name
        # Batch normalisation comes between a layer and its activation.
        after = {own.name: own for own in subject.model.layers}.get(f"{name}_activation")
        output = (after or subject.model.get_layer(name)).output
    [values] = Evaluator(subject.model.input, [output])(subject.read(X))
    names, channels = node_names(subject, output), math.prod(output.shape[2:])
    if channels > 1:
        names = np.array([f"{name}_{channel}" for name in names for channel in range(channels)])
    return pd.DataFrame(values, X.index if isinstance(X, pd.DataFrame) else None, names)


def weights(model: Any, layer: str | None = None) -> pd.DataFrame:
    """Returns a layer's connections, with the columns `input`, `output` and `weight`.

    Where nodes have several channels, `input_channel` and `output_channel` follow. A shared
    weight is listed at every edge that uses it. Weights apply to the layer's own input, which
    is standardised.

    Args:
        model: A model from `build_model`, or a fitted estimator.
        layer: A name from `model.summary()`, of a local or a Dense layer. By default it is the
            first local layer, which reads the columns.
    """
    subject = Subject(model, "weights")
    found = _find(subject, layer, 0)
    if not isinstance(found, MaskedDense | GeoConv | keras.layers.Dense):
        raise ValueError(f"{layer!r} has no connections. Name a local or a Dense layer.")
    kernel = np.array(found.kernel)
    if isinstance(found, keras.layers.Dense):
        inputs, outputs = np.indices(kernel.shape).reshape(2, -1)
        values = kernel.reshape(-1, 1, 1)
    else:
        if (count := found.wiring.num_edges * kernel[0].size) > _MAX_WEIGHTS:
            raise ValueError(
                f"Layer {found.name!r} has {count:,} connections, and the limit is "
                f"{_MAX_WEIGHTS:,}. Read its `kernel` and `wiring.edges` instead."
            )
        inputs, outputs, rows, shares = found.connections()
        values = kernel[rows] * shares[:, None, None].astype(kernel.dtype)
    size, columns = values[0].size, {}
    for side, nodes, x in (("input", inputs, found.input), ("output", outputs, found.output)):
        codes, names = pd.factorize(node_names(subject, x))
        columns[side] = pd.Categorical.from_codes(codes[nodes].repeat(size), names)
    frame = pd.DataFrame({**columns, "weight": values.ravel()})
    if size > 1:
        channels = np.tile(np.indices(values.shape[1:], np.int32).reshape(2, -1), len(values))
        frame = frame.assign(input_channel=channels[0], output_channel=channels[1])
    return frame


def node_names(subject: Subject, x: Tensor) -> NDArray:
    """Returns a name for each place on axis 1 of one of the model's tensors."""
    first, last = _spans(subject, x)
    if x.shape[1] == len(subject.names) != len(first):
        return subject.names
    if x.shape[1] != len(first):
        first = last = _numbered(x)
    return np.array(
        [a if a == b else f"{a}..{b}" for a, b in zip(first, last, strict=True)], object
    )


def _spans(subject: Subject, x: Tensor) -> tuple[NDArray, NDArray]:
    """Returns the names of the first and the last feature in each node of the last wired layer."""
    layer, geometry = x._keras_history.operation, subject.geometry
    if isinstance(layer, keras.layers.InputLayer):
        names = subject.names
        if subject.layout.channels > 1:
            names = np.array(geometry.feature_names or default_names(geometry.input_shape), object)
        return names, names
    if isinstance(layer, keras.layers.Dense | Summary):
        return _numbered(x), _numbered(x)
    sources = keras.tree.flatten(layer.input)
    if isinstance(layer, keras.layers.Concatenate) and len(x.shape) == 2:
        names = np.concatenate([node_names(subject, source) for source in sources])
        return names, names
    first, last = _spans(subject, sources[0])
    if not hasattr(layer, "wiring"):
        return first, last
    wiring, count = layer.wiring, x.shape[1]
    if wiring == geometry.membership and (own := getattr(geometry, "node_names", None)):
        return np.array(own, object), np.array(own, object)
    if isinstance(layer, Pooling) and (own := _coarser_names(geometry, count)):
        return np.array(own, object), np.array(own, object)
    if len(first) == wiring.shape[0] == count and not isinstance(layer, Pooling):
        return first, last
    is_run = geometry.is_ordered or wiring.num_edges == count
    if isinstance(layer, Pooling) and len(first) == wiring.shape[0] and is_run:
        inputs, ends = wiring.edges.inputs, np.cumsum(wiring.degrees)
        return first[inputs[ends - wiring.degrees]], last[inputs[ends - 1]]
    return _numbered(x), _numbered(x)


def _coarser_names(level: Any, count: int) -> tuple[str, ...] | None:
    """Returns the names at the level that has `count` nodes, if the geometry names its nodes."""
    while getattr(level, "node_names", None) and (coarse := level.coarsen()[0]) is not level:
        if (level := coarse).num_nodes == count:
            return getattr(level, "node_names", None)
    return None


def _numbered(x: Tensor) -> NDArray:
    name = x._keras_history.operation.name
    return np.array([f"{name}_node{node}" for node in range(x.shape[1])], object)


def _find(subject: Subject, name: str | None, default: int) -> keras.Layer:
    """Returns the named layer, or the local one at the `default` index, or else a Dense one."""
    layers = subject.model.layers
    if name is not None:
        if name not in (names := [layer.name for layer in layers]):
            raise ValueError(f"The model has no layer {name!r}. Choose one of {', '.join(names)}.")
        return subject.model.get_layer(name)
    local = [
        layer
        for layer in layers
        if isinstance(layer, MaskedDense | GeoConv) and layer.name not in ("head", "linear_path")
    ]
    return (local or [layer for layer in layers if isinstance(layer, keras.layers.Dense)])[default]
