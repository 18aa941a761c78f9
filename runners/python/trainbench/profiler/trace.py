"""Records steps with PyTorch's profiler, for bench to read as it would a user's trace."""

from __future__ import annotations

import os
import tempfile
from typing import Any

import torch

from trainbench.runtime.channel import Message
from trainbench.runtime.device import synchronise

WARM_UP_STEPS = 3  # torch.compile records its CUDA graphs in the second and third


class TraceRecorder:
    """The profiler is slow to start, and a loader would catch up meanwhile. So it starts now, and
    keeps nothing until it is told to."""

    def __init__(self, device: torch.device, keep: bool = False) -> None:
        self._device = device
        self._keeping = keep
        profiler: Any = torch.profiler
        actions, kinds = profiler.ProfilerAction, profiler.ProfilerActivity
        self._profiler = profiler.profile(
            activities=[kinds.CPU, getattr(kinds, device.type.upper(), None) or kinds.PrivateUse1],
            record_shapes=True,
            schedule=lambda _: actions.RECORD if self._keeping else actions.WARMUP,
        )
        self._profiler.start()

    def begin_step(self, keep: bool) -> None:
        if keep and not self._keeping:
            synchronise(self._device)  # Earlier steps' kernels must not count as these steps'.
        self._keeping = keep
        self._profiler.step()

    def finish(self) -> Message:
        """The file has no name left, so nothing stays behind however this process ends."""
        self._profiler.stop()
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "trace.json")
            self._profiler.export_chrome_trace(path)
            return {"trace": f"/proc/{os.getpid()}/fd/{os.open(path, os.O_RDONLY)}"}
