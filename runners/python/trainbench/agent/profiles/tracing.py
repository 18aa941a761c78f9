"""Chooses which of a script's steps to trace, in a launch that nothing else observes."""

from __future__ import annotations

from time import perf_counter

import torch

from trainbench.agent.distributed.coordinator import has_others
from trainbench.profiler.trace import WARM_UP_STEPS, TraceRecorder
from trainbench.runtime.channel import Message

MAX_WARM_UP = (50, 10)  # These are steps and seconds. A loader's full queue hides a stall at first.
MAX_KEPT = (16, 4)
MIN_KEPT = 2


class ScriptTrace:
    def __init__(self, device: torch.device, available: int) -> None:
        self._to_warm = min(MAX_WARM_UP[0], available // 2)
        self._to_keep = min(MAX_KEPT[0], available - self._to_warm)
        self._keeping = self._to_warm == 0
        self._recorder = TraceRecorder(device, self._keeping)
        self._steps, self._since = 0, perf_counter()

    def end_step(self) -> Message | None:
        """Returns the reply once the trace is complete."""
        self._steps += 1
        # Ranks must end at the same step, and to agree on that would leave gaps in the trace.
        seconds = 0 if has_others() else perf_counter() - self._since
        if self._keeping:
            if self._steps == self._to_keep or (self._steps >= MIN_KEPT and seconds > MAX_KEPT[1]):
                return self._recorder.finish()
        elif self._steps == self._to_warm or (
            self._steps >= WARM_UP_STEPS and seconds > MAX_WARM_UP[1]
        ):
            self._keeping, self._steps, self._since = True, 0, perf_counter()
        self._recorder.begin_step(self._keeping)
        return None
