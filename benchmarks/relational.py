"""`GeoConv` on irregular graphs, beside PyTorch Geometric's `RGCNConv` with a relation per tap."""

import numpy as np
import torch
from torch_geometric.nn import RGCNConv

import keras_geo as kg
from benchmarks import timing
from benchmarks.masked import torch_peer
from benchmarks.masked.workloads import DEPTH, hubs

STEPS = 32


class Relational(torch.nn.Module):
    """Our layer's function and weights, on a batch as PyTorch Geometric's one large graph."""

    def __init__(self, ours, batch):
        super().__init__()
        kernel, bias = map(torch.tensor, ours.get_weights())
        inputs, outputs, _, taps = ours.wiring.edges
        apart = taps > 0
        offsets = np.arange(batch)[:, None] * ours.wiring.shape[0]
        ends = np.stack([(offsets + own[apart]).ravel() for own in (inputs, outputs)])
        relations = np.tile(taps[apart] - 1, batch)
        order = np.argsort(relations, kind="stable")
        self.ends = torch.tensor(ends[:, order]).long()
        self.relations = torch.tensor(relations[order]).long()
        self.layer = RGCNConv(*kernel.shape[1:], len(kernel) - 1, is_sorted=True)
        self.layer.load_state_dict({"root": kernel[0], "weight": kernel[1:], "bias": bias})

    def forward(self, x):
        y = self.layer(x.reshape(-1, x.shape[-1]), self.ends, self.relations)
        return torch.relu(y).reshape(x.shape)


def cloud(nodes):
    return kg.Points(np.random.default_rng(0).random((nodes, 3)))


CASES = {
    "3,000 points; 8 ch., batch 32": (lambda: cloud(3_000), 8, 32),
    "600 points; 48 ch., batch 16": (lambda: cloud(600), 48, 16),
    "hubs 5,000; 4 ch., batch 64": (lambda: hubs(5_000), 4, 64),
}


def row(name, make, channels, batch):
    geometry, options = make(), {"pooling": None, "head": "flatten", "linear_path": False}
    ours = kg.build_model(
        geometry, DEPTH, input_channels=channels, channels=channels, share_weights=True, **options
    )
    layers = [Relational(own, batch) for own in ours.layers if isinstance(own, kg.layers.GeoConv)]
    peer = torch.nn.Sequential(*layers, torch.nn.Flatten(), torch_peer.head(ours))
    X = np.random.default_rng(0).standard_normal((STEPS * batch, *ours.input_shape[1:]), "float32")
    y = np.zeros((len(X), 1), "float32")
    np.testing.assert_allclose(torch_peer.server(peer)(X[:batch]), ours(X[:batch]), atol=1e-2)
    both = {
        "ours": timing.keras_runs(ours, X, y, batch),
        "peer": torch_peer.runs(peer, X, y, batch),
    }
    cells = [name]
    for interface in ("fit", "predict"):
        times = timing.race_runs(both, interface, STEPS)
        cells += [f"{times['ours']:.1f}", f"{times['peer'] / times['ours']:.1f}x"]
    return cells


def main():
    timing.print_machine()
    header = ["Graph", "fit, ms", "vs RGCNConv", "predict, ms", "vs RGCNConv"]
    timing.print_table(header, (row(name, *case) for name, case in CASES.items()))


if __name__ == "__main__":
    main()
