"""The classifiers' training step in JAX, as one jitted function that holds the data's work too."""

from __future__ import annotations

import itertools
import os
from typing import Any

import numpy
import torch
from networks import Classifier
from recipe import SIDE, Recipe
from torch import Tensor, nn

from trainbench import Skipped

os.environ["PJRT_NPROC"] = os.environ["NPROC"] = str(torch.get_num_threads())
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"

import jax  # It reads those variables as it is imported.


class JaxClassifier:
    """Follows the PyTorch model layer by layer, in JAX's usual layout of channels last."""

    def __init__(self, model: Any, precision: str) -> None:
        self.model, self.precision = model, precision
        self.names = {id(module): name for name, module in model.named_modules()}

    def loss(self, weights: Any, statistics: Any, packed: Any, labels: Any) -> tuple[Any, Any]:
        statistics = dict(statistics)
        images = (packed.astype(self.precision) - 120) / 64
        features = self.layer(self.model.body, images, weights, statistics).max((1, 2))
        logits = features @ weights["head.weight"].T + weights.get("head.bias", 0)
        scale, smoothing = (0.2, 0.1) if self.model.fast else (1, 0)
        classes = logits.shape[1]
        wanted = jax.nn.one_hot(labels, classes) * (1 - smoothing) + smoothing / classes
        return -(wanted * jax.nn.log_softmax(scale * logits)).sum(1).mean(), statistics

    def layer(self, module: Any, x: Any, weights: Any, statistics: Any) -> Any:
        name = self.names[id(module)]
        if isinstance(module, nn.Conv2d):
            padding = [(int(side), int(side)) for side in module.padding]
            layouts = ("NHWC", "HWIO", "NHWC")
            weight = weights[name + ".weight"].astype(self.precision)
            return jax.lax.conv_general_dilated(
                x, weight, module.stride, padding, dimension_numbers=layouts
            )
        if isinstance(module, nn.BatchNorm2d):
            x = x.astype("float32")
            mean, variance = x.mean((0, 1, 2)), x.var((0, 1, 2))
            for kind, now in ((".running_mean", mean), (".running_var", variance)):
                statistics[name + kind] += 0.1 * (now - statistics[name + kind])
            scale = weights[name + ".weight"] * jax.lax.rsqrt(variance + module.eps)
            return ((x - mean) * scale + weights[name + ".bias"]).astype(self.precision)
        if isinstance(module, nn.ReLU):
            return jax.nn.relu(x)
        if isinstance(module, nn.MaxPool2d):
            window = (1, 2, 2, 1)
            return jax.lax.reduce_window(x, -float("inf"), jax.lax.max, window, window, "VALID")
        y = x
        for part in module:
            y = self.layer(part, y, weights, statistics)
        return y if type(module) is nn.Sequential else x + y


def batch_from(tables: Any, choices: Any) -> tuple[Any, Any]:
    chosen, move, hole = choices
    if "moves" in tables:
        places = jax.numpy.maximum(tables["moves"][move], tables["holes"][hole])
        packed = tables["pixels"][chosen[:, None], places]
    else:
        packed = tables["pixels"][chosen]
    return packed.reshape(-1, SIDE, SIDE, 3), tables["labels"][chosen]


class JaxTraining:
    def __init__(self, recipe: Recipe) -> None:
        network, where = recipe.model.network, recipe.choices.device
        if not isinstance(network, Classifier):
            raise Skipped("only the classifiers are written in JAX")
        try:
            device = jax.devices(where.type)[where.index or 0]
        except RuntimeError:
            raise Skipped("this JAX has no CUDA; pip install 'jax[cuda12]'") from None

        def array(tensor: Tensor) -> Any:
            return jax.device_put(tensor.detach().cpu().contiguous().numpy().copy(), device)

        named = dict(network.named_parameters())
        weights = {k: array(w.permute(2, 3, 1, 0) if w.dim() == 4 else w) for k, w in named.items()}
        statistics = {name: array(b) for name, b in network.named_buffers() if b.dim() == 1}
        momentum, decay = (recipe.optimizer.defaults[key] for key in ("momentum", "weight_decay"))
        speeds = jax.tree.map(lambda weight: 0 * weight, weights) if momentum else {}
        halves = recipe.model.batches.precision == torch.bfloat16
        classifier = JaxClassifier(network, "bfloat16" if halves else "float32")
        gradient_of = jax.value_and_grad(classifier.loss, has_aux=True)

        def update(state: Any, tables: Any, choices: Any, rate: float) -> tuple[Any, Any]:
            weights, statistics, speeds = state
            batch = batch_from(tables, choices)
            (loss, statistics), change = gradient_of(weights, statistics, *batch)
            if momentum:
                change = speeds = jax.tree.map(
                    lambda g, w, v: momentum * v + g + decay * w, change, weights, speeds
                )
            weights = jax.tree.map(lambda w, g: w - rate * g, weights, change)
            return (weights, statistics, speeds), loss

        self._names, self._rates = list(named), recipe.rates
        self._update, self._state = jax.jit(update, donate_argnums=0), (weights, statistics, speeds)
        self._tables = {name: array(table) for name, table in recipe.model.batches.named_buffers()}
        self._rows = itertools.cycle([array(row) for row in recipe.choices])

    def step(self) -> Any:
        row, rate = next(self._rows), next(self._rates)
        self._state, loss = self._update(self._state, self._tables, row, rate)
        return loss

    def wait(self) -> None:
        jax.block_until_ready(self._state)

    def weights(self) -> list[Tensor]:
        """Returns them in PyTorch's order and shapes."""
        found = [torch.tensor(numpy.asarray(self._state[0][name])) for name in self._names]
        return [w.permute(3, 2, 0, 1) if w.dim() == 4 else w for w in found]
