"""Measures how much of a batch of sequences is padding."""

from __future__ import annotations

import torch
from torch import Tensor

from trainbench.runtime.channel import Message

SHORTEST = 16
MIN_VOCABULARY = 4  # a table of segment types holds runs too
MAX_LOOKS = 20


def _runs(is_filler: Tensor) -> Tensor:
    """Returns each sequence's padding at its end or its start, whichever the batch has more of."""
    ends = [side.cumprod(1).sum(1) for side in (is_filler.long(), is_filler.long().flip(1))]
    return max(ends, key=lambda runs: int(runs.sum()))


def _runs_of_tokens(tokens: Tensor) -> Tensor:
    fillers = {int(tokens[:, end].mode().values) for end in (0, -1)}
    return max((_runs(tokens == filler) for filler in fillers), key=lambda runs: int(runs.sum()))


class Padding:
    def __init__(self) -> None:
        self._looks: list[tuple[int, int, int, int]] = []
        self._location = ""
        self._table = MIN_VOCABULARY

    def embedded(self, table: Tensor, indices: Tensor, location: str) -> None:
        """Of several tables, the largest holds the words."""
        if indices.dim() != 2 or len(table) < self._table:
            return
        if len(table) > self._table:
            self._table, self._looks = len(table), []
        if len(self._looks) < MAX_LOOKS:
            tokens = indices.cpu()
            forms = [t for t in (tokens, tokens.T) if t.shape[1] >= SHORTEST]
            self._add([(_runs_of_tokens(t), t.shape[1]) for t in forms], location)

    def fed(self, batch: Tensor, location: str) -> None:
        """Sequences of vectors are padded with zeros, along whichever axis is time."""
        if batch.dim() != 3 or self._table > MIN_VOCABULARY or len(self._looks) >= MAX_LOOKS:
            return
        zero = torch.eq(batch.detach(), 0).cpu()
        forms = [t for t in (zero.all(2), zero.all(2).T, zero.all(1)) if t.shape[1] >= SHORTEST]
        self._add([(_runs(t), t.shape[1]) for t in forms], location)

    def _add(self, readings: list[tuple[Tensor, int]], location: str) -> None:
        # Read along the wrong axis, padding shows as whole sequences of nothing.
        readings = [(runs, length) for runs, length in readings if len(runs) > 0]
        readings = [(runs, length) for runs, length in readings if int(runs.max()) < length]
        if readings:
            runs, length = max(readings, key=lambda reading: int(reading[0].sum()))
            self._looks.append((len(runs), length, int(runs.sum()), int(runs.min())))
            self._location = location

    def message(self) -> Message:
        if not self._looks:
            return {}
        places = sum(rows * length for rows, length, _, _ in self._looks)
        padding = {
            "length": max(length for _, length, _, _ in self._looks),
            "share": sum(filler for _, _, filler, _ in self._looks) / places,
            "beyond_longest": sum(rows * least for rows, _, _, least in self._looks) / places,
            "location": self._location,
        }
        return {"padding": padding}
