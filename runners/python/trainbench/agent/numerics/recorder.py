"""Follows what a script learns, in steps that may be timed meanwhile."""

from __future__ import annotations

import contextlib
from typing import Iterator

import torch

from trainbench.agent.numerics.trace import TrainingTrace, WeightOwner
from trainbench.runtime.channel import Message


class NumericsRecorder:
    def __init__(self, perturbation: Message) -> None:
        self._training = TrainingTrace(perturbation.get("rounding", 0), perturbation.get("seed", 0))
        self._readable = True

    def updated(self, optimizer: WeightOwner) -> None:
        with self._reading():
            self._training.updated(optimizer)

    def end_step(self, losses: list[torch.Tensor]) -> bool:
        """Returns whether it weighed the model, which takes too long to count as part of a step."""
        with self._reading():
            return self._training.end_step(losses)
        return True

    def read(self) -> None:
        """Fetches what has been noted on the device. That waits for it, so no clock may run."""
        with self._reading():
            self._training.read()

    def message(self) -> Message:
        self.read()
        with self._reading():
            if self._readable and self._training.has_anything():
                return {"training": self._training.message()}
        return {}

    @contextlib.contextmanager
    def _reading(self) -> Iterator[None]:
        """Some kinds of weight cannot be read, and that must not end the script."""
        try:
            yield
        except (RuntimeError, TypeError, ValueError):
            self._readable = False
