"""Looks at the values of slow calls, for results that it has seen before and for denormals."""

from __future__ import annotations

import re
from time import perf_counter

import torch
from torch import Tensor

from trainbench.profiler.operators.waste import Site, Waste

SLOW_CALL = 50e-6
VALUES_READ = 2048
# It looks at whole steps, for at least this many and then for as long as that is cheap.
MIN_STEPS, CHEAP_SECONDS, MAX_SECONDS = 4, 0.4, 5
MANY_DENORMALS = 0.01
UNWRITTEN = re.compile(r"aten::(new_)?empty.*|aten::resize_")


def sample_of(tensor: Tensor) -> Tensor:
    flat = tensor.detach().reshape(-1)
    return flat[:: len(flat) // VALUES_READ | 1]


def has_denormals(sample: Tensor) -> bool:
    if sample.dtype not in (torch.float32, torch.float64) or not sample.is_cpu:
        return False
    sizes = sample.abs()
    tiny = (sizes > 0) & (sizes < torch.finfo(sample.dtype).tiny)
    return int(tiny.sum()) > MANY_DENORMALS * len(sample)


class Values:
    def __init__(self, waste: Waste) -> None:
        self.repeats_in_step = 0.0  # These seconds repeat a result of the same step.
        self.repeats = 0.0
        self._waste = waste
        self._seen: dict[int, int] = {}
        self._step = 0
        self._spent = 0.0
        self._looking = True

    def made(self, site: Site, seconds: float, inputs: list[Tensor], output: Tensor) -> None:
        if not self._looking or self._spent > MAX_SECONDS:
            return
        counts = seconds if self._step > 0 else 0  # the first has no earlier step to repeat
        self._waste.sampled[site] += counts
        if seconds < SLOW_CALL or output.numel() < 2 or UNWRITTEN.fullmatch(site.name):
            return
        start = perf_counter()
        sample = sample_of(output)
        if has_denormals(sample) or any(has_denormals(sample_of(t)) for t in inputs[:3]):
            self._waste.add("denormal", site, counts)
        values = tuple(sample.tolist())
        if len(set(values)) > 1:  # any step may well fill a tensor with zeros
            shapes = tuple(tuple(tensor.shape) for tensor in inputs)
            key = hash((site.name, shapes, values, output.sum().item()))
            if key in self._seen:
                self._waste.add("repeated", site, counts)
                self.repeats += counts
                self.repeats_in_step += counts * (self._seen[key] == self._step)
            self._seen[key] = self._step
        self._spent += perf_counter() - start

    def end_step(self) -> None:
        self._step += 1
        self._looking = self._step < MIN_STEPS or self._spent < CHEAP_SECONDS
