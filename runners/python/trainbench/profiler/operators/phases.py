"""Infers which phase of a step the script is in.

A DataLoader, a backward pass and an optimizer announce themselves. Forward and evaluation begin
with their first FLOPs, and whatever is left is "other".
"""

from __future__ import annotations

import sys
from typing import Callable

import torch

from trainbench.runtime.sources import location, user_frames


def is_in_backward() -> bool:
    return torch._C._current_graph_task_id() != -1


class Phases:
    def __init__(
        self,
        now: Callable[[], float],
        ended: Callable[[str, float, float], None],
        wait_for_device: Callable[[], None],
    ) -> None:
        self.current = "other"
        self.locations: dict[str, str] = {}
        self._now = now
        self._ended = ended
        self._wait_for_device = wait_for_device
        self._since = self._last_flops = now()

    def switch(self, phase: str) -> None:
        began = self._now()
        self._wait_for_device()
        now = self._now()
        if self.current == "evaluation":  # What follows, such as a checkpoint, is not part of it.
            end = max(self._since, self._last_flops) + now - began
            self._ended("evaluation", self._since, end)
            self.current, self._since = "other", end
        self._ended(self.current, self._since, now)
        self.current, self._since = phase, now
        if phase not in self.locations and phase != "other":
            frames = user_frames(sys._getframe())
            callers = (frame for frame in frames if frame.f_code.co_name != "forward")
            self.locations[phase] = location(next(callers, None))

    def before_operator(self, evaluates: bool, computes: bool, learns: bool) -> None:
        """`evaluates` says that it uses a trained weight with gradients off. `learns` says that it
        has FLOPs which a backward pass can follow, even in an optimizer's closure."""
        before_forward = ("other", "evaluation", "optimizer") if learns else ("other",)
        if evaluates and self.current in ("other", "forward"):
            self.switch("evaluation")
        elif computes and self.current in before_forward:
            self.switch("forward")

    def after_flops(self) -> None:
        self._last_flops = self._now()
