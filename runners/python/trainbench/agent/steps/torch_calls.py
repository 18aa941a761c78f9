"""Finds the steps of a PyTorch script that has no optimizer: a backward pass, a call of a model or
a loader's batch."""

from __future__ import annotations

import functools
import threading
import warnings
from typing import Any, Callable

import torch
from torch.nn.modules import module as modules
from torch.utils.data import get_worker_info
from torch.utils.data.dataloader import _BaseDataLoaderIter

from trainbench.agent.numerics.recorder import ManualWeights, norm_of
from trainbench.runtime import graphs
from trainbench.runtime.models import is_a_model, is_compiling
from trainbench.runtime.sources import user_location

Saw = Callable[[str, str, Any], None]  # It gets the kind, the name, and the batch or the loss.


class ManualUpdates:
    """Tells a script that trains without an optimizer from one that is yet to make its own."""

    def __init__(self) -> None:
        self._weight: torch.Tensor | None = None
        self._norm = 0.0

    def seen_after(self, losses: Any) -> bool:
        """Returns whether a weight of the first backward pass has changed since that pass."""
        if self._weight is None:
            self._weight = next(iter(ManualWeights(losses).param_groups[0]["params"]), None)
            self._norm = 0 if self._weight is None else norm_of(self._weight)
        return self._weight is not None and norm_of(self._weight) != self._norm


class Nesting(threading.local):
    """Counts nested calls, since only the outermost loader, model or backward pass ends a step."""

    depth = 0


def name_of(module: torch.nn.Module) -> str:
    children = module._modules if isinstance(module._modules, dict) else {}
    return type(children.get("_orig_mod", module)).__name__


class TorchCalls:
    def __init__(self, saw: Saw) -> None:
        self._listener = saw
        self._nesting = Nesting()
        self._listening = True
        self._handles: list[Any] = []
        self._models: dict[str, int] = {}  # Only the first model of each name counts.
        self._wanted: str | None = None

    def hook(self, kind: str, name: str | None) -> None:
        """An empty `kind` stands for all. `name` is known once an earlier launch has found it."""
        if kind in ("", "backward"):
            for function in ("backward", "grad"):
                self._wrap(torch.autograd, function, self._differentiated)
        if kind in ("", "loader"):
            self._wrap(_BaseDataLoaderIter, "__next__", self._loaded)
        if kind in ("", "model"):
            self._wanted = name
            # Hooks on a module itself would make some layers leave their fast path.
            warnings.filterwarnings("ignore", ".*when there are global hooks on modules")
            self._handles = [
                modules.register_module_forward_pre_hook(self._enters),
                modules.register_module_forward_hook(self._leaves, always_call=True),
            ]

    def stop(self) -> None:
        self._listening = False
        self._unhook_modules()

    def _saw(self, kind: str, name: str, fed: Any) -> None:
        """A captured call takes place each time that its graph is replayed, and not now."""

        def replayed() -> None:
            if self._listening and not self._nesting.depth:
                self._listener(kind, name, fed)

        if graphs.capturing():
            graphs.on_each_replay(replayed)
        else:
            self._listener(kind, name, fed)

    def _unhook_modules(self) -> None:
        while self._handles:
            self._handles.pop().remove()

    def _wrap(self, owner: Any, name: str, after: Callable[[Any, Any], None]) -> None:
        """This wrapper has to stay the outermost, so the observer wraps its `below_step_hook`."""

        @functools.wraps(getattr(owner, name))
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if not self._listening or is_compiling() or self._nesting.depth:
                return outer.below_step_hook(*args, **kwargs)
            self._nesting.depth += 1
            try:
                result = outer.below_step_hook(*args, **kwargs)
            finally:
                self._nesting.depth -= 1
            after([*args, *kwargs.values()][0], result)
            return result

        outer: Any = wrapper
        outer.below_step_hook = getattr(owner, name)
        setattr(owner, name, wrapper)

    def _differentiated(self, losses: Any, _: object) -> None:
        if not torch._C._are_functorch_transforms_active():
            self._saw("backward", user_location(), losses)

    def _loaded(self, batches: Any, batch: Any) -> None:
        if get_worker_info() is None:
            self._saw("loader", type(batches._dataset).__name__, batch)

    def _enters(self, *_: object) -> None:
        if not is_compiling():
            self._nesting.depth += 1

    def _leaves(self, module: torch.nn.Module, args: Any, _: object) -> None:
        if is_compiling():
            return
        self._nesting.depth = max(0, self._nesting.depth - 1)
        if self._nesting.depth or get_worker_info() is not None or not is_a_model(module):
            return
        name = name_of(module)
        if name == self._wanted:
            self._unhook_modules()
            self._follow(module, name)
        if self._models.setdefault(name, id(module)) == id(module):
            self._saw("model", name, args)

    def _follow(self, model: torch.nn.Module, name: str) -> None:
        """Global hooks slow every layer down, so from here on only this model is watched."""
        kind: Any = type(model)
        call = kind.__call__

        @functools.wraps(call)
        def call_and_report(module: torch.nn.Module, *args: Any, **kwargs: Any) -> Any:
            result = call(module, *args, **kwargs)
            if not is_compiling() and module is model:
                self._saw("model", name, (*args, *kwargs.values()))
            return result

        kind.__call__ = call_and_report
