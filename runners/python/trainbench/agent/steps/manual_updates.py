"""Tells a script that trains without an optimizer from one that is yet to make its own."""

from __future__ import annotations

from typing import Any

import torch

from trainbench.agent.numerics.trace import ManualWeights, norm_of


class ManualUpdates:
    def __init__(self) -> None:
        self._weight: torch.Tensor | None = None
        self._norm = 0.0

    def seen_after(self, losses: Any) -> bool:
        """Whether a weight of the first backward pass has changed since."""
        if self._weight is None:
            self._weight = next(iter(ManualWeights(losses).param_groups[0]["params"]), None)
            self._norm = 0 if self._weight is None else norm_of(self._weight)
        return self._weight is not None and norm_of(self._weight) != self._norm
