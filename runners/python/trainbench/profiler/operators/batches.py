"""Finds out whether a script's batches repeat, and whether their images were enlarged."""

from __future__ import annotations

from types import FrameType
from typing import Any, Iterable, Mapping

import torch
from torch import Tensor

HASHED = 12
VALUES_HASHED = 1 << 16


def inputs_in(batch: Any) -> list[Tensor]:
    """Leaves out the labels, which may differ while the images repeat."""
    if type(batch) is Tensor:
        return [batch] if batch.layout == torch.strided and batch.dim() > 1 else []
    parts = list(batch.values()) if isinstance(batch, Mapping) else batch
    if not isinstance(parts, (list, tuple)):
        return []
    return [tensor for part in parts[:8] for tensor in inputs_in(part)]


def digest(tensors: list[Tensor]) -> str:
    flat = (tensor.detach().flatten() for tensor in tensors)
    sample = tuple(tuple(values[:: len(values) // VALUES_HASHED + 1].tolist()) for values in flat)
    return f"{hash(sample) % 2**64:016x}"


def image_size(shape: Iterable[int]) -> list[int]:
    """Returns the height and width, whether channels come first, last or not at all."""
    sides = [side for side in list(shape)[1:] if side > 4]
    return sides if len(sides) == 2 else []


def stored_size(dataset: Any) -> list[int]:
    """Returns the image size of a dataset that holds one array, as most small ones do."""
    while hasattr(dataset, "dataset"):  # A subset wraps the real dataset.
        dataset = dataset.dataset
    for value in getattr(dataset, "__dict__", {}).values():
        array = value[0] if isinstance(value, tuple) and value else value
        shape = getattr(array, "shape", None)
        if isinstance(shape, tuple) and len(shape) in (3, 4) and image_size(shape):
            return image_size(shape)
    return []


class Batches:
    def __init__(self) -> None:
        self.resized: list[int] = []
        self._loaded: list[str] = []
        self._epoch: object = None
        self._inputs: list[str] = []
        self._listed: list[str] = []

    def loaded(self, iterator: Any, batch: Any) -> None:
        """A DataLoader's iterator is one epoch."""
        tensors = inputs_in(batch)
        self._epoch = self._epoch or id(iterator)
        in_order = iterator._num_yielded > len(self._loaded)  # an id may be used again
        if not tensors or len(self._loaded) >= HASHED:
            return
        if self._epoch != id(iterator) or not in_order:
            self._epoch = object()
            return
        self._loaded.append(digest(tensors))
        stored = stored_size(iterator._dataset)
        if stored and tensors[0].dim() == 4 and image_size(tensors[0].shape):
            self.resized = stored + image_size(tensors[0].shape)

    def fed(self, tensor: Tensor, frames: Iterable[FrameType]) -> None:
        """The model's input repeats in any script with a short epoch or one fixed batch. That is
        a fault only if a list of batches, which is an epoch, holds the same few many times."""
        if len(self._inputs) >= HASHED or not inputs_in(tensor):
            return
        self._inputs.append(digest([tensor]))
        distinct = len(set(self._inputs))
        if distinct == len(self._inputs) or self._listed:
            return
        for frame in frames:
            for value in [*frame.f_locals.values(), *frame.f_globals.values()]:
                items = map(inputs_in, value[:HASHED]) if type(value) in (list, tuple) else ()
                hashes = [digest(item) for item in items if item]
                if len(set(hashes)) == distinct < len(hashes):
                    self._listed = hashes

    def model_inputs(self) -> list[str]:
        return self._inputs

    def of_one_epoch(self) -> list[str]:
        return self._listed or self._loaded
