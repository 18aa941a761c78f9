"""Measures the peak of the tensor memory that observed operators allocate."""

from __future__ import annotations

from typing import Any

from torch import Tensor
from torch.multiprocessing.reductions import StorageWeakRef

SMALLEST_TRACKED = 4096
SLACK = 1.01  # looking for freed blocks after every allocation would take quadratic time


class MemoryMeter:
    def __init__(self) -> None:
        self._peak = 0
        self._blocks: list[tuple[Any, int]] = []
        self._at_most = 0

    def allocated(self, tensor: Tensor) -> int:
        storage = tensor.untyped_storage()
        size = storage.nbytes()
        if size >= SMALLEST_TRACKED:
            self._blocks.append((StorageWeakRef(storage), size))  # type: ignore[no-untyped-call]
            self._at_most += size
        if self._at_most > self._peak * SLACK:
            self._peak = max(self._peak, self.held())
        return size

    def take_peak(self) -> int:
        """Returns the peak since the last call."""
        peak, self._peak = self._peak, 0
        return peak

    def held(self) -> int:
        self._blocks = [block for block in self._blocks if not block[0].expired()]
        self._at_most = sum(size for _, size in self._blocks)
        return self._at_most
