"""Your own geometry: from a list of edges, from groups, or as a small class."""

import numpy as np

import keras_geo as kg

# Most geometries are a graph or groups, and need no code.
joints = ["head", "neck", "left hand", "right hand", "hips", "left foot", "right foot"]
bones = [("neck", joint) for joint in ("head", "left hand", "right hand", "hips")]
skeleton = kg.Graph.from_edges(
    [*bones, ("hips", "left foot"), ("hips", "right foot")], feature_names=joints
)
print(skeleton * kg.Line(50))  # each joint, at 50 times


class Cube(kg.Geometry):
    """Strings of bits, which are neighbours if they differ in one. Pooling forgets the last."""

    def __init__(self, bits):
        self._bits = bits

    @property
    def shape(self):
        return (2**self._bits,)

    def neighbors(self):
        flips = np.append(0, 2 ** np.arange(self._bits))
        outputs, taps = np.divmod(np.arange(self.num_nodes * len(flips)), len(flips))
        # Edges with the same tap may share a weight: here, those that flip the same bit.
        return kg.Wiring(outputs ^ flips[taps], outputs, shape=self.shape * 2, taps=taps)

    def coarsen(self):
        return Cube(max(self._bits - 1, 0)), kg.Wiring.from_parents(np.arange(self.num_nodes) // 2)

    def _key(self):
        return Cube, self._bits

    def __repr__(self):
        return f"Cube({self._bits})"


kg.plot.geometry(Cube(4)).savefig("own_geometry.png")
model = kg.build_model(Cube(6), depth=3, share_weights=True)
print(model.output_shape, model.count_params())
