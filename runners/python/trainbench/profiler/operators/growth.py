"""Finds operators, and memory held by tensors, that grow from step to step."""

from __future__ import annotations

import heapq
from collections import Counter, defaultdict
from typing import Any

from torch import Tensor

from trainbench.profiler.operators.containers import ContainerWatch, GrowingContainer
from trainbench.profiler.operators.origins import next_node
from trainbench.profiler.operators.waste import Site, Waste
from trainbench.profiler.trends import MIN_STEPS, rise_of_count, rise_of_floor
from trainbench.runtime.channel import Message

MAX_STEPS = 200
MAX_SITES = 5
MAX_NODES = 2000


def reaches_back(node: Any, to: int) -> bool:
    """Returns whether a graph holds a node made before number `to`, trying the oldest first."""
    waiting, seen = [(node._sequence_nr(), id(node), node)], {node}
    while waiting and len(seen) < MAX_NODES:
        number, _, node = heapq.heappop(waiting)
        if number < to:
            return True
        for child, _ in node.next_functions:
            if child and child not in seen:
                seen.add(child)
                heapq.heappush(waiting, (child._sequence_nr(), id(child), child))
    return False


class Growth:
    def __init__(self, waste: Waste) -> None:
        self._waste = waste
        self._series: dict[tuple[str, Site], list[float]] = defaultdict(list)
        self._step: dict[tuple[str, Site], float] = defaultdict(float)
        self._held: list[float] = []
        self._first_node = self._first_node_before = next_node()
        self._carried: dict[str, Any] = {}  # These lines use a node of an earlier step.
        self._chains: Counter[str] = Counter()
        self._containers: ContainerWatch | None = None
        self._growing: GrowingContainer | None = None

    def ran(self, site: Site, inputs: list[Tensor], outputs: list[Tensor], grad: bool) -> None:
        self._step["calls", site] += 1
        self._step["bytes", site] += sum(t.numel() * t.element_size() for t in inputs + outputs)
        for tensor in inputs if grad and site.phase != "backward" else ():
            # Asking a view for its node may make one, in the midst of autograd's own work.
            base = tensor._base if tensor._is_view() else tensor
            node: Any = base.grad_fn if base is not None else None
            if node and node._sequence_nr() < self._first_node:
                self._carried[site.location] = node

    def end_step(self, held_bytes: float) -> None:
        if len(self._held) < MAX_STEPS:
            self._held.append(held_bytes)
            for key, value in self._step.items():
                self._series[key].append(value)
        self._step.clear()
        # A GAN carries a graph over from one optimizer's step, and that alone is no chain.
        for where, node in self._carried.items():
            self._chains[where] += reaches_back(node, self._first_node_before)
        self._carried.clear()
        self._first_node_before, self._first_node = self._first_node, next_node()
        steps = len(self._held)
        if steps == 1:
            self._containers = ContainerWatch()
        elif self._containers and steps in (MIN_STEPS, 5 * MIN_STEPS):
            self._growing = self._containers.that_grew(steps)

    def message(self) -> Message:
        growing = []
        for (metric, site), series in self._series.items():
            if len(series) >= 0.8 * len(self._held) and (rise := rise_of_count(series)):
                last = max(series)
                grown = self._waste.seconds[site] * (1 - series[0] / last)
                entry = {"figure": metric, "first": series[0], "last": last, "a_step": rise}
                growing.append((grown, metric == "calls", {**site._asdict(), **entry}))
                if metric == "bytes":
                    self._waste.add("grown", site, grown)
        growing.sort(key=lambda entry: (-round(entry[0], 4), -entry[1]))
        return {"growth": [entry for _, _, entry in growing[:MAX_SITES]], "memory": self._memory()}

    def _memory(self) -> Message:
        memory: Message = {"tensor_bytes_a_step": rise_of_floor(self._held)}
        chains = [where for where, n in self._chains.most_common(1) if n >= len(self._held) / 2]
        container = self._growing
        if chains and not (container and container.keeps_graph):
            memory.update(keeps_graph=True, location=chains[0])
        elif container:
            name, where, keeps_graph = container
            memory.update(keeps_graph=keeps_graph, location=where, holder=name)
        return memory
