"""Finds the parts of a backward pass whose gradients nothing uses, or that it has done before.

A gradient is used if its weight's optimizer steps before it is cleared. A weight that no optimizer
holds may be updated by hand: it then changes, and its gradient is cleared.
"""

from __future__ import annotations

import re
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any, Iterable

import torch
from torch import Tensor

from trainbench.profiler.operators.waste import Site, Waste

MAX_NODES = 50_000
MAX_PASSES = 64  # This many may wait to learn whether they were needed.
# Such a node computes its weight's gradient and its input's at about equal cost.
MATMUL = re.compile(r"(Convolution|Addmm|Mm|Bmm|Linear)Backward")


@dataclass
class Node:
    number: int
    matmul: bool
    children: list[int] = field(default_factory=list)
    weight: Tensor | None = None
    opaque: bool = False  # The user's own function or tensor may need any gradient.


@dataclass
class Pass:
    nodes: list[Node]  # Each node comes after its children.
    open: dict[int, Tensor]
    needless: set[int] = field(default_factory=set)
    calls: dict[int, list[tuple[Site, float]]] = field(default_factory=lambda: defaultdict(list))


def graph_of(losses: Iterable[Tensor]) -> list[Node]:
    nodes: list[Node] = []
    places: dict[Any, int] = {}
    waiting: list[Any] = [loss.grad_fn for loss in losses if loss.grad_fn]
    while waiting and len(nodes) < MAX_NODES:
        function = waiting[-1]
        children = [child for child, _ in function.next_functions if child]
        if unseen := [child for child in children if child not in places]:
            waiting += unseen
        elif waiting.pop() not in places:
            places[function] = len(nodes)
            node = Node(function._sequence_nr(), bool(MATMUL.match(function.name())))
            node.children = [places[child] for child in children]
            leaf = getattr(function, "variable", None)
            if type(leaf) is torch.nn.Parameter:
                node.weight = leaf
            else:
                node.opaque = leaf is not None or hasattr(function, "_forward_cls")
            nodes.append(node)
    return [] if waiting else nodes


def is_cleared(weight: Tensor) -> bool:
    grad = getattr(weight.grad, "_local_tensor", weight.grad)
    return grad is None or not (grad.is_sparse or grad.flatten()[:64].any() or grad.any())


class Gradients:
    def __init__(self, waste: Waste, trained: set[int]) -> None:
        self.unheld: dict[int, int] = {}  # These hold the sizes of weights with unused gradients.
        self.cleared: dict[int, int] = {}
        self._waste = waste
        self._trained = trained
        self._passes: list[Pass] = []
        self._current: Pass | None = None
        self._first_values: dict[int, list[float]] = {}
        self._earlier_nodes: set[int] = set()

    def backward_begins(self, losses: list[Tensor]) -> None:
        self._settle(stepping=set())
        nodes = graph_of(losses)
        self._current = Pass(nodes, {id(n.weight): n.weight for n in nodes if n.weight is not None})

    def ran(self, node: int, site: Site, seconds: float) -> None:
        if self._current and node >= 0:
            self._current.calls[node].append((site, seconds))

    def backward_ends(self) -> None:
        if not self._current:
            return
        done, self._current = self._current, None
        for node in {node.number for node in done.nodes if node.children} & self._earlier_nodes:
            for site, seconds in done.calls.get(node, ()):
                self._waste.add("retraced", site, seconds)
        self._earlier_nodes.update(done.calls)
        for key, weight in list(done.open.items()):
            if is_cleared(weight):  # `inputs` has left it out, or a hook has used it.
                del done.open[key]
            elif key not in self._trained:
                self._first_values[key] = self._values_of(weight)
        if len(self._passes) < MAX_PASSES:
            self._passes.append(done)

    def optimizer_steps(self, optimizer: torch.optim.Optimizer) -> None:
        self._settle({id(p) for group in optimizer.param_groups for p in group["params"]})

    def end_step(self) -> None:
        self._earlier_nodes.clear()

    @staticmethod
    def _values_of(weight: Tensor) -> list[float]:
        flat = weight.detach().flatten()
        return flat[:: len(flat) // 64 + 1].tolist()

    def _settle(self, stepping: set[int]) -> None:
        weights = {key: w for done in self._passes for key, w in done.open.items()}
        needed = {key: self._is_needed(key, w, stepping) for key, w in weights.items()}
        for done in self._passes:
            done.needless.update(key for key in done.open if needed[key] is False)
            done.open = {key: w for key, w in done.open.items() if needed[key] is None}
            if done.needless and not done.open:
                self._charge(done)
        self._passes = [done for done in self._passes if done.open]

    def _is_needed(self, key: int, weight: Tensor, stepping: set[int]) -> bool | None:
        """Returns None while it is too early to tell."""
        if key in self._trained:
            if is_cleared(weight):
                self.cleared[key] = weight.numel()
                return False
            return True if key in stepping else None
        if is_cleared(weight):
            if self._values_of(weight) != self._first_values.get(key):
                self.unheld.pop(key, None)
                return True
        elif stepping or len(self._passes) < 2:
            return None
        self.unheld[key] = weight.numel()
        return False

    def _charge(self, done: Pass) -> None:
        needed: list[bool] = []
        for node in done.nodes:
            below = [needed[child] for child in node.children]
            learns = node.weight is not None and id(node.weight) not in done.needless
            needed.append(node.opaque or learns or any(below))
            part = 1 if not needed[-1] else 0.5 * (node.matmul and not all(below))
            for site, seconds in done.calls.get(node.number, ()) if part and below else ():
                self._waste.add("needless", site, seconds * part)
