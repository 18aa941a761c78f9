"""Adds calls up as they end, so that memory does not grow with their number."""

from __future__ import annotations

from collections import defaultdict
from statistics import median_low
from typing import NamedTuple, Sequence

from trainbench.profiler.operators.flops import is_fused_layer
from trainbench.runtime.channel import Message

MAX_ROWS = 4000  # Further rows drop their shapes, since those may change without end.
MAX_FUNCTIONS = 40
UNUSUAL_WORK = 1.5  # This is a multiple of the median step's work.
METRICS = ("calls", "seconds", "copy_seconds", "flops", "bytes", "host_reads")


class Call(NamedTuple):
    phase: str
    name: str
    grad: bool
    fixed: bool
    location: str
    layer: bool
    type: str
    shapes: tuple[tuple[int, ...], ...]
    strides: tuple[tuple[int, ...], ...]
    output: tuple[int, ...]


class OperatorTotals:
    def __init__(self) -> None:
        self.steps = 0
        self.rows: dict[Call, list[float]] = {}
        self.runs: dict[Call, int] = {}
        self.phases: dict[str, float] = defaultdict(float)
        self.functions: dict[tuple[str, str, str], float] = defaultdict(float)
        self.copied: dict[str, float] = defaultdict(float)
        self.collecting = 0.0
        self.peak_bytes = 0.0

    def add(self, call: Call, metrics: Sequence[float], run: int = 0) -> None:
        if len(self.rows) >= MAX_ROWS and call not in self.rows:
            call = call._replace(shapes=(), strides=(), output=())
        row = self.rows.setdefault(call, [0.0] * len(METRICS))
        for index, metric in enumerate(metrics):
            row[index] += metric
        if run > self.runs.get(call, 1):
            self.runs[call] = run

    def merge(self, other: OperatorTotals) -> None:
        for call, metrics in list(other.rows.items()):
            self.add(call, metrics, other.runs.get(call, 0))
        for name in ("phases", "functions", "copied"):
            for key, value in list(getattr(other, name).items()):
                getattr(self, name)[key] += value
        self.collecting += other.collecting
        self.peak_bytes = max(self.peak_bytes, other.peak_bytes)
        self.steps += other.steps

    def work(self) -> Message:
        def a_step(metric: str) -> float:
            return sum(row[METRICS.index(metric)] for row in self.rows.values()) / self.steps

        fused = [row for call, row in self.rows.items() if is_fused_layer(call.name)]
        return {
            "ops": a_step("calls"),
            "flops": a_step("flops"),
            "fused_flops": sum(row[METRICS.index("flops")] for row in fused) / self.steps,
            "host_reads": a_step("host_reads"),
            "allocated_bytes": a_step("bytes"),
            "peak_bytes": self.peak_bytes,
        }

    def profile(self, locations: dict[str, str]) -> Message:
        hottest = sorted(self.functions.items(), key=lambda item: -item[1])[:MAX_FUNCTIONS]
        return {
            "seconds": sum(self.phases.values()) / self.steps,
            "collecting_seconds": self.collecting / self.steps,
            "phases": [
                {"name": name, "seconds": seconds / self.steps, "location": locations.get(name, "")}
                for name, seconds in self.phases.items()
            ],
            "operators": [
                {
                    **call._asdict(),
                    **{name: metric / self.steps for name, metric in zip(METRICS, row)},
                    "longest_run": self.runs.get(call, 0),
                }
                for call, row in self.rows.items()
            ],
            "functions": [
                {"phase": phase, "name": name, "location": where, "seconds": seconds / self.steps}
                for (phase, name, where), seconds in hottest
            ],
        }


def usual_steps(steps: list[OperatorTotals]) -> OperatorTotals:
    """Adds up a few steps, leaving out any that does far more than the others.

    An evaluation that happens to fall among five steps would count as a fifth of every step.
    """
    works = [step.work() for step in steps]
    limits = {name: UNUSUAL_WORK * median_low(w[name] for w in works) for name in ("ops", "flops")}
    usual = [s for s, w in zip(steps, works) if all(w[n] <= limit for n, limit in limits.items())]
    total = OperatorTotals()
    for step in usual or steps:
        total.merge(step)
    return total
