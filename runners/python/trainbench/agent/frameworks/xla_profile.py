"""Profiles a JAX script in two stages.

First each compiled call is waited for, so that its time lands on it and not on a later line. The
step's time then comes from further steps that nothing waits for.
"""

from __future__ import annotations

import statistics
from dataclasses import dataclass
from typing import Any

import jax

from trainbench.agent.clocks.host import HostClock
from trainbench.agent.clocks.xla import finish_work
from trainbench.agent.distributed.coordinator import any_rank
from trainbench.agent.frameworks.base import Framework
from trainbench.agent.frameworks.xla_compiler import Xla, flops_of, shapes_of, without_values
from trainbench.agent.profiles.sampled import SampledProfile
from trainbench.agent.steps.jitted import Call
from trainbench.runtime.channel import Message
from trainbench.runtime.sources import user_location

MAX_LOWERED = 16  # Lowering is slow, so any further shapes count as their function's last.
TIMED_STEPS = 25
TIMED_SECONDS = (1, 5)


@dataclass
class Row:
    call: Call
    location: str
    calls: int = 0
    flops: float | None = None


class JaxProfile:
    def __init__(self, framework: Framework, xla: Xla, request: Message, only_launch: bool) -> None:
        self.observing = True
        self._framework = framework
        self._only_launch = only_launch
        self._sampled = SampledProfile(framework.trains, request, only_launch, xla)
        self._rows: dict[tuple[str, object], Row] = {}
        self._steps = 0
        self._reply: Message = {}
        self._clock: HostClock | None = None

    def called(self, call: Call, result: Any) -> None:
        if not self.observing:
            return
        jax.block_until_ready(result)
        key: tuple[str, object] = (call.name, shapes_of(call))
        if key not in self._rows and len(self._rows) >= MAX_LOWERED:
            key = next((known for known in reversed(self._rows) if known[0] == call.name), key)
        if key not in self._rows:
            where = user_location()
            self._rows[key] = Row(without_values(call), where)
        self._rows[key].calls += 1

    def end_step(self) -> bool:
        if self._clock:
            enough = self._clock.end_step() >= TIMED_STEPS
            return any_rank(self._clock.elapsed() > TIMED_SECONDS[0 if enough else 1])
        finish_work()
        self._steps += 1
        complete = self._sampled.end_step()
        for row in self._rows.values():  # A library may not work once the script ends.
            if row.flops is None:
                row.flops = flops_of(row.call)
                self._sampled.leave_out_step()
        if not complete:
            return False
        if not self._only_launch:
            return True
        self.observing, self._reply = False, self._sampled.result(ended=False)
        self._clock = self._framework.start_clock()
        return False

    def leave_out_step(self) -> None:
        self._sampled.leave_out_step()

    def result(self, ended: bool) -> Message:
        times = self._clock.stop(at_end_of_step=not ended) if self._clock else []
        reply = self._reply or self._sampled.result(ended)
        profile = reply["profile"]
        # Steps that compile are not alike, so further ones would not stand for those profiled.
        if len(times) >= TIMED_STEPS and "compilations" not in profile.get("undisturbed", {}):
            self._shorten(reply, statistics.fmean(times))
        return self._with_counts(reply)

    def so_far(self) -> Message:
        self._steps += self.observing
        return self._reply or self._sampled.so_far()

    @staticmethod
    def _shorten(reply: Message, seconds: float) -> None:
        profile = reply["profile"]
        real, factor = profile["undisturbed"], seconds / profile["seconds"]
        rows = [*profile["phases"], *real["phases"], *real["lines"]]
        for part in (reply["sample"], profile, real, *rows):
            part["seconds"] *= factor

    def _with_counts(self, reply: Message) -> Message:
        operators: list[Message] = [
            {
                "phase": "jitted",
                "name": f"jit({row.call.name})",
                "location": row.location,
                "layer": True,
                "calls": row.calls / self._steps,
                "flops": (row.flops or 0) * row.calls / self._steps,
            }
            for row in list(self._rows.values())
        ]
        lines = reply["profile"].get("undisturbed", {}).get("lines", [])
        jitted = [line for line in lines if line["phase"] == "jitted"]
        for row in operators:
            where = row["location"]
            here = [other["flops"] or 1 for other in operators if other["location"] == where]
            taken = (line["seconds"] for line in jitted if line["location"] == where)
            row["seconds"] = sum(taken) * (row["flops"] or 1) / sum(here)
        reply["profile"]["operators"] = operators
        counts = {
            name: sum(row[metric] for row in operators)
            for name, metric in (("ops", "calls"), ("flops", "flops"))
        }
        return {**reply, "work": {**counts, "host_reads": 0}}
