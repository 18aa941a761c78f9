"""Gathers the evidence on whether a script's computation is needed, and whether it grows."""

from __future__ import annotations

import contextlib
import os
import sys
from collections import defaultdict
from typing import Any, Iterator, NamedTuple

import torch
from torch import Tensor

from trainbench.profiler.operators.calls import tensors_in
from trainbench.profiler.operators.dataflow import Dataflow
from trainbench.profiler.operators.gradients import Gradients
from trainbench.profiler.operators.growth import Growth
from trainbench.profiler.operators.origins import CALLS_A_MODULE, Origin, running_node
from trainbench.profiler.operators.padding import Padding
from trainbench.profiler.operators.values import Values
from trainbench.profiler.operators.waste import Site, Waste
from trainbench.runtime.channel import Message
from trainbench.runtime.models import names_of_weights

LOOP_CALLS = 16
SMALL_CALL = 300e-6
MAX_MODULES = 2000  # They are summed by role later, so a deep model needs all of its layers.
SKIPS_ROWS = ("aten::nll_loss_forward", "aten::nll_loss2d_forward")  # These skip negative labels.


class OperatorCall(NamedTuple):
    site: Site
    origin: Origin
    seconds: float
    flops: int
    inputs: list[Tensor]
    outputs: list[Tensor]  # A view has none.


def fed_to_the_model() -> list[Tensor]:
    frame: Any = sys._getframe()
    fed: list[Tensor] = []
    while frame is not None:
        if frame.f_code is CALLS_A_MODULE:
            fed = tensors_in([*frame.f_locals["args"], *frame.f_locals["kwargs"].values()]) or fed
        frame = frame.f_back
    return fed


def weights_message(sizes: dict[int, int], names: dict[int, str]) -> Message:
    """Names the weights by the module that holds them all, or else by up to three models."""
    parts = [name.split(".") for key, name in names.items() if key in sizes] or [["weights"]]
    shared = ".".join(os.path.commonprefix(parts))
    name = shared or ", ".join(list(dict.fromkeys(part[0] for part in parts))[:3])
    return {"name": name, "values": sum(sizes.values())}


class WasteAnalysis:
    def __init__(self, trained: set[int]) -> None:
        self.anomaly_mode = False
        self._readable = True
        self._waste = Waste()
        self._dataflow = Dataflow(self._waste)
        self._gradients = Gradients(self._waste, trained)
        self._values = Values(self._waste)
        self._padding = Padding()
        self._growth = Growth(self._waste)
        self._step: dict[tuple[Site, str], list[float]] = defaultdict(lambda: [0, 0])
        self._modules: dict[tuple[str, str], list[float]] = defaultdict(lambda: [0, 0])
        self._modules_by_site: dict[tuple[Site, object], dict[str, float]] = defaultdict(
            lambda: defaultdict(float)
        )
        self._weights: dict[int, str] = {}
        self._steps = 0
        self._fed = False

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Some kinds of tensor cannot be read, and that must not end the script."""
        try:
            yield
        except (AttributeError, RuntimeError, TypeError, ValueError):
            self._readable = False

    def ran(self, call: OperatorCall) -> None:
        site, origin, seconds = call.site, call.origin, call.seconds
        self._waste.seconds[site] += seconds
        totals = self._step[site, origin.module]
        totals[0] += 1
        totals[1] += seconds
        shape = tuple(call.inputs[0].shape) if call.inputs else ()
        self._modules_by_site[site, shape][origin.module] += seconds
        if self._readable and site.phase != "optimizer":
            with self._reading():
                self._follow(call)

    def _follow(self, call: OperatorCall) -> None:
        site, origin, seconds, flops, inputs, outputs = call
        grad = torch.is_grad_enabled()
        if site.phase == "backward":
            self._gradients.ran(running_node(), site, seconds)
        if not outputs:
            return
        self._growth.ran(site, inputs, outputs, grad)
        self._values.made(site, seconds, inputs, outputs[0])
        if site.phase != "backward":
            kind = "matmul" if flops else "model" if origin.module else ""
            self._dataflow.made(site, seconds, inputs, outputs, kind)
        if site.name in SKIPS_ROWS and len(inputs) > 1:
            self._dataflow.ignored(inputs[0], float(inputs[1].lt(0).float().mean()))
        if site.phase != "forward":
            return
        if site.name == "aten::embedding" and len(inputs) > 1:
            self._padding.embedded(inputs[0], inputs[1], origin.location)
        elif flops and not self._fed:
            self._fed = True
            for batch in fed_to_the_model()[:1]:
                self._padding.fed(batch, origin.location)

    def backward_begins(self, given: Any, accumulates: bool) -> None:
        self.anomaly_mode |= torch.is_anomaly_enabled()
        with self._reading():
            self._dataflow.differentiated(tensors_in(given))
            if accumulates and self._readable:
                self._gradients.backward_begins(tensors_in(given))

    def backward_ends(self) -> None:
        with self._reading():
            self._gradients.backward_ends()

    def optimizer_steps(self, optimizer: torch.optim.Optimizer) -> None:
        with self._reading():
            self._gradients.optimizer_steps(optimizer)

    def end_step(self, held_bytes: float) -> None:
        for (site, module), (calls, seconds) in self._step.items():
            if calls >= LOOP_CALLS and seconds < SMALL_CALL * calls:
                self._waste.add("looped", site, seconds)
            if module:
                self._modules[module, site.phase][0] += calls
                self._modules[module, site.phase][1] += seconds
        self._step.clear()
        self._steps, self._fed = self._steps + 1, False
        with self._reading():
            for part in (self._dataflow, self._gradients, self._values):
                part.end_step()
            self._growth.end_step(held_bytes)
            if not self._weights and (self._gradients.unheld or self._gradients.cleared):
                self._weights = names_of_weights()

    def add_to(self, profile: Message, classes: dict[str, str]) -> None:
        self._dataflow.finish()
        needs = {**self._growth.message(), **self._padding.message()}
        for name in ("unheld", "cleared"):
            if sizes := getattr(self._gradients, name):
                needs[name] = weights_message(sizes, self._weights)
        needs["repeats_within_a_step"] = 2 * self._values.repeats_in_step > self._values.repeats
        if self._readable:
            profile["needs"] = needs
        for row in profile["operators"]:
            site = Site(row["phase"], row["name"], row["location"])
            by_module = self._modules_by_site.get((site, tuple(next(iter(row["shapes"]), ()))), {})
            if by_module and 2 * max(by_module.values()) > sum(by_module.values()):
                row["module"] = max(by_module, key=by_module.__getitem__)
            if self._readable and (shares := self._waste.shares(site)):
                row["waste"] = shares
        steps = max(1, self._steps)
        profile["modules"] = [
            {
                "name": name,
                "class": classes.get(name, ""),
                "phase": phase,
                "calls": calls / steps,
                "seconds": seconds / steps,
            }
            for (name, phase), (calls, seconds) in self._heaviest_modules()
        ]

    def _heaviest_modules(self) -> list[tuple[tuple[str, str], list[float]]]:
        totals: dict[str, float] = defaultdict(float)
        for (name, _), (_, seconds) in self._modules.items():
            totals[name] += seconds
        kept = set(sorted(totals, key=lambda name: -totals[name])[:MAX_MODULES])
        return [entry for entry in self._modules.items() if entry[0][0] in kept]
