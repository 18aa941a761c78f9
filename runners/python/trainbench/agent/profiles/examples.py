"""Counts a step's samples and tokens, from what the model is fed before each backward pass."""

from __future__ import annotations

import statistics
import warnings
from typing import Any, Mapping

import torch

from trainbench.profiler.operators.observer import FEW_STEPS
from trainbench.runtime import dynamo
from trainbench.runtime.channel import Message


def shape_of(fed: Any) -> tuple[int, ...]:
    """A list of images, as a detector takes, is a batch too."""
    if isinstance(fed, torch.Tensor):
        return () if fed.is_nested else tuple(fed.shape)
    if isinstance(fed, torch.nn.utils.rnn.PackedSequence):
        return ()
    parts = list(fed.values()) if isinstance(fed, Mapping) else fed
    if not isinstance(parts, (list, tuple)):
        return ()
    if isinstance(fed, list) and len(fed) > 2 and {len(shape_of(part)) for part in fed} == {3}:
        return (len(fed),)
    return next(filter(None, map(shape_of, parts)), ())


def is_part_of_a_model(module: torch.nn.Module, args: tuple[Any, ...]) -> bool:
    """A dataset's transforms are modules too, and see one example at a time."""
    holds_weights = next(torch.nn.Module.parameters(module), None) is not None
    return holds_weights or any(getattr(fed, "requires_grad", False) for fed in args)


def typical_count(values: list[int]) -> float:
    """Among a few steps, an epoch's short last batch would weigh far more than it does in a job."""
    usual = statistics.mode(values)
    stands_for_all = len(values) <= FEW_STEPS and 2 * values.count(usual) > len(values)
    return usual if usual and stands_for_all else statistics.fmean(values)


class ExampleCounter:
    def __init__(self) -> None:
        self._steps: list[dict[str, int]] = []
        self._step = {"samples": 0, "tokens": 0}
        self._fed: tuple[int, ...] = ()
        self._samples = self._tokens = 0
        warnings.filterwarnings("ignore", ".*when there are global hooks on modules")
        look = dynamo.untraced(lambda module, args: self._look(module, args))
        self.stop = torch.nn.modules.module.register_module_forward_pre_hook(look).remove

    def _look(self, module: torch.nn.Module, args: tuple[Any, ...]) -> None:
        if not torch.is_grad_enabled():
            return
        if not self._fed and (shape := shape_of(args)) and is_part_of_a_model(module, args):
            self._fed, self._samples = shape, shape[0]
        if isinstance(module, torch.nn.Embedding) and len(shape_of(args)) > 1:
            self._tokens = max(self._tokens, args[0].numel())
        elif vars(module).get("batch_first") is False and len(shape_of(args)) == 3:
            batch = shape_of(args)[1]
            self._samples = batch if batch in self._fed[:2] else self._samples

    def fed(self, batch: Any) -> None:
        self._step["samples"] = (shape_of(batch) or (0,))[0]

    def before_backward(self) -> None:
        self._step["samples"] += self._samples
        self._step["tokens"] += self._tokens

    def after_backward(self) -> None:
        self._fed, self._samples, self._tokens = (), 0, 0

    def forget_step(self) -> None:
        """This also runs when a second optimizer steps, since a GAN's halves share one batch."""
        self._step = dict.fromkeys(self._step, 0)

    def end_step(self) -> None:
        self._steps.append(dict(self._step))

    def message(self) -> Message:
        by_step = {name: [step[name] for step in self._steps] for name in self._step}
        return {name: typical_count(values) for name, values in by_step.items() if any(values)}
