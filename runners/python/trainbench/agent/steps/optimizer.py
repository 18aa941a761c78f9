"""Ends a step whenever an optimizer has stepped, through PyTorch's global hooks."""

from __future__ import annotations

import functools
import sys
from types import FrameType
from typing import Any, Callable

import torch
from torch.optim import Optimizer
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from trainbench.profiler.operators.observer import Observer
from trainbench.profiler.operators.phases import is_in_backward
from trainbench.runtime import dynamo, graphs
from trainbench.runtime.imports import wrap_on_import

TAKE_OVER_AFTER = 16
MAX_SKIPS = 32  # After this many in a row a scaler has tried every scale, so the loss is at fault.
CALLS_THE_HOOKS = Optimizer.profile_hook_step(lambda: None).__code__


def is_inside_another_step() -> bool:
    """An optimizer may wrap another. The stack tells; a count would be upset by an exception."""
    frame: FrameType | None = sys._getframe()
    steps = 0
    while frame is not None:
        steps += frame.f_code is CALLS_THE_HOOKS
        frame = frame.f_back
    return steps > 1


def keep_hooks_after_compile() -> None:
    """Before PyTorch 2.3, torch.compile takes the hooks off the built-in optimizers."""
    compile_: Any = torch.compile

    @functools.wraps(compile_)
    def compile_and_hook(*args: Any, **kwargs: Any) -> Any:
        compiled = compile_(*args, **kwargs)
        torch._dynamo.eval_frame.TorchPatcher.patch()  # Dynamo patches once, so it must be now.
        for kind in Optimizer.__subclasses__():
            if kind.step.__code__ is not CALLS_THE_HOOKS:
                setattr(kind, "step", Optimizer.profile_hook_step(kind.step))  # noqa: B010
        return compiled

    torch.compile = compile_and_hook


class Update:
    """The optimizer steps that one call holds, which together update the model once."""

    def __init__(self) -> None:
        self.optimizers: set[int] = set()
        self.param_groups: list[dict[str, Any]] = []
        self.copied_from: torch.nn.Module | None = None  # The groups hold copies of its weights.

    def add(self, optimizer: Optimizer) -> None:
        """Copies the groups, because ZeRO lends them to the optimizer for one step at a time."""
        self.optimizers.add(id(optimizer))
        self.param_groups += [{"params": list(g["params"])} for g in optimizer.param_groups]


class OptimizerSteps:
    """A step ends when the leading optimizers have stepped. Those of the first update lead, until
    others have stepped many times in a row without them.

    A backward pass and DeepSpeed's update may each hold many optimizer steps, so these count as one
    when that call returns.
    """

    def __init__(
        self,
        ended: Callable[[Optimizer | Update], None],
        followed: Callable[[], None],
        skipped: Callable[[], None],
        updated: Callable[[Optimizer | Update], None],
    ) -> None:
        self.observer: Observer | None = None
        self._updated = updated
        self._ended = ended
        self._followed = followed
        self._skipped = skipped
        self._leaders: set[int] = set()
        self._streak: tuple[set[int], int] = (set(), 0)
        self._pending = Update()
        self._in_deepspeed = False
        self._updates = 0
        self._skips = 0

    def hook(self) -> None:
        """This must follow the other hooks of a backward pass, so that steps end outside them."""
        if torch.__version__ < "2.3":
            keep_hooks_after_compile()
        # A compiled training step must call these, not trace them.
        register_optimizer_step_pre_hook(dynamo.untraced(lambda o, *_: self.before(o)))
        register_optimizer_step_post_hook(dynamo.untraced(lambda o, *_: self.after(o)))
        self._hook_scaler()
        self._hook_backward()
        engine = "deepspeed.runtime.engine:DeepSpeedEngine"
        wrap_on_import(f"{engine}._configure_optimizer", self._deepspeed_sets_up)
        wrap_on_import(f"{engine}._take_model_step", self._deepspeed_updates)

    def _hook_scaler(self) -> None:
        scaler: Any = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
        scaled_step = scaler.step

        @functools.wraps(scaled_step)
        def step(scaler: Any, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
            updates = self._updates
            result = scaled_step(scaler, optimizer, *args, **kwargs)
            if updates == self._updates and not self._in_deepspeed:
                self._overflowed(optimizer)
            return result

        scaler.step = step

    def _hook_backward(self) -> None:
        returned = dynamo.untraced(lambda: self._end_pending())

        @functools.wraps(torch.autograd.backward)
        def backward(*args: Any, **kwargs: Any) -> Any:
            result = outer.below_step_hook(*args, **kwargs)
            if self._pending.optimizers:
                returned()
            return result

        outer: Any = backward
        outer.below_step_hook, torch.autograd.backward = torch.autograd.backward, backward

    def _deepspeed_sets_up(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        """Some of its wrappers step on zero gradients, only to allocate the optimizer's state."""
        try:
            return self._inside_deepspeed(original, *args, **kwargs)
        finally:
            self._pending = Update()

    def _deepspeed_updates(
        self, original: Callable[..., Any], engine: Any, *args: Any, **kwargs: Any
    ) -> Any:
        result = self._inside_deepspeed(original, engine, *args, **kwargs)
        if not self._pending.optimizers:
            self._overflowed(engine.basic_optimizer)
            return result
        if engine.optimizer is not engine.basic_optimizer:
            self._pending.copied_from = engine.module
            self._updated(self._pending)
        self._end_pending()
        return result

    def _inside_deepspeed(self, original: Callable[..., Any], *args: Any, **kwargs: Any) -> Any:
        self._in_deepspeed = True
        try:
            return original(*args, **kwargs)
        finally:
            self._in_deepspeed = False

    def before(self, optimizer: Optimizer) -> None:
        if self.observer and not graphs.capturing():
            self.observer.enter_optimizer(optimizer)

    def after(self, optimizer: Optimizer) -> None:
        if is_inside_another_step():
            return
        graphs.when_run(lambda: self._stepped(optimizer))
        if self._is_enclosed():
            self._pending.add(optimizer)
        else:
            graphs.when_run(lambda: self._end_update(optimizer, {id(optimizer)}))

    def _is_enclosed(self) -> bool:
        return self._in_deepspeed or is_in_backward()

    def _stepped(self, optimizer: Optimizer) -> None:
        self._updates += 1
        if self.observer:
            self.observer.leave_optimizer()
        self._updated(optimizer)

    def _end_pending(self) -> None:
        if not self._is_enclosed():  # A checkpointed block runs a nested backward pass.
            update, self._pending = self._pending, Update()
            graphs.when_run(lambda: self._end_update(update, update.optimizers))

    def _end_update(self, owner: Optimizer | Update, optimizers: set[int]) -> None:
        earlier, count = self._streak
        self._streak = (optimizers, count + 1 if earlier & optimizers else 1)
        if not self._leaders or self._streak[1] >= TAKE_OVER_AFTER:
            self._leaders = optimizers
        if self._leaders & optimizers:
            self._skips = 0
            self._ended(owner)
        else:
            self._followed()

    def _overflowed(self, optimizer: Optimizer) -> None:
        if not graphs.capturing() and (not self._leaders or id(optimizer) in self._leaders):
            self._skips += 1
            self._skipped() if self._skips <= MAX_SKIPS else self._ended(optimizer)
