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
from trainbench.runtime import dynamo, graphs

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


class OptimizerSteps:
    """A step ends when the leading optimizer has stepped. The first one to step leads, until
    another has stepped many times in a row without it."""

    def __init__(
        self,
        ended: Callable[[Optimizer], None],
        skipped: Callable[[], None],
        updated: Callable[[Optimizer, bool], None],
    ) -> None:
        self.observer: Observer | None = None
        self._updated = updated
        self._ended = ended
        self._skipped = skipped
        self._leader: int | None = None
        self._streak = (0, 0)
        self._updates = 0
        self._skips = 0

    def hook(self) -> None:
        if torch.__version__ < "2.3":
            keep_hooks_after_compile()
        # A compiled training step must call these, not trace them.
        register_optimizer_step_pre_hook(dynamo.untraced(lambda o, *_: self.before(o)))
        register_optimizer_step_post_hook(dynamo.untraced(lambda o, *_: self.after(o)))
        scaler: Any = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
        scaled_step = scaler.step

        @functools.wraps(scaled_step)
        def step(scaler: Any, optimizer: Optimizer, *args: Any, **kwargs: Any) -> Any:
            updates = self._updates
            result = scaled_step(scaler, optimizer, *args, **kwargs)
            skipped = updates == self._updates and not graphs.capturing()
            if skipped and self._leader in (None, id(optimizer)):
                self._skips += 1
                self._skipped() if self._skips <= MAX_SKIPS else self._ended(optimizer)
            return result

        scaler.step = step

    def before(self, optimizer: Optimizer) -> None:
        if self.observer and not graphs.capturing():
            self.observer.enter_optimizer(optimizer)

    def after(self, optimizer: Optimizer) -> None:
        if is_inside_another_step():
            return
        if graphs.capturing():
            graphs.on_each_replay(lambda: self._stepped(optimizer))
        else:
            self._stepped(optimizer)

    def _stepped(self, optimizer: Optimizer) -> None:
        self._updates += 1
        if self.observer:
            self.observer.leave_optimizer()
        who = id(optimizer)
        self._streak = (who, self._streak[1] + 1 if self._streak[0] == who else 1)
        if self._leader is None or self._streak[1] >= TAKE_OVER_AFTER:
            self._leader = who
        self._updated(optimizer, who == self._leader)
        if who == self._leader:
            self._skips = 0
            self._ended(optimizer)
