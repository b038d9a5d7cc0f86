"""The masked layer in PyTorch: a gather and an `index_add`, with a weight per scalar edge."""

import time

import torch

import keras_geo as kg
from benchmarks.masked.keras_peers import scalar_edges

DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class IndexAdd(torch.nn.Module):
    def __init__(self, ours):
        super().__init__()
        inputs, outputs = scalar_edges(ours.wiring, ours.channels)
        self.inputs, self.outputs = (torch.tensor(t).long().to(DEVICE) for t in (inputs, outputs))
        self.kernel = torch.nn.Parameter(torch.tensor(ours.kernel.numpy().ravel()))
        self.bias = torch.nn.Parameter(torch.tensor(ours.bias.numpy().ravel()))

    def forward(self, x):
        messages = x.index_select(1, self.inputs) * self.kernel
        return torch.relu(torch.zeros_like(x).index_add(1, self.outputs, messages) + self.bias)


def head(ours):
    kernel, bias = ours.layers[-1].get_weights()
    linear = torch.nn.Linear(*kernel.shape)
    linear.load_state_dict({"weight": torch.tensor(kernel.T), "bias": torch.tensor(bias)})
    return linear


def replace_layers(ours):
    """Returns our model's function in PyTorch."""
    masked = [IndexAdd(layer) for layer in ours.layers if isinstance(layer, kg.layers.MaskedDense)]
    return torch.nn.Sequential(torch.nn.Flatten(), *masked, head(ours)).to(DEVICE)


def server(model):
    return torch.no_grad()(lambda X: model(torch.from_numpy(X).to(DEVICE)).cpu().numpy())


def runs(model, X, y, batch):
    """Returns the `run` functions of a training loop and of a prediction loop."""
    X, y = torch.from_numpy(X), torch.from_numpy(y)
    optimizer = torch.optim.Adam(model.parameters(), fused=True)

    def fit(steps):
        start = time.perf_counter()
        for rows in torch.randperm(steps * batch).split(batch):
            optimizer.zero_grad()
            loss = torch.nn.functional.mse_loss(model(X[rows].to(DEVICE)), y[rows].to(DEVICE))
            loss.backward()
            optimizer.step()
        loss.item()  # A GPU is only now sure to have finished.
        return time.perf_counter() - start

    @torch.no_grad()
    def predict_all(steps):
        start = time.perf_counter()
        torch.cat([model(rows.to(DEVICE)) for rows in X[: steps * batch].split(batch)]).cpu()
        return time.perf_counter() - start

    return {"fit": fit, "predict": predict_all}
