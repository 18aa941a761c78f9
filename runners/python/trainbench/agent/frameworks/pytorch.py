"""Measures a script that runs on PyTorch."""

from __future__ import annotations

import contextlib
import functools
import gc
import os
from typing import Any, Callable

import torch
from torch.optim import Optimizer

from trainbench import levers
from trainbench.agent.clocks.device import start_clock
from trainbench.agent.clocks.host import QUEUE_STEPS, HostClock
from trainbench.agent.distributed import torch_hooks
from trainbench.agent.distributed.waits import WAITS
from trainbench.agent.frameworks.base import Framework, Mark, Profile, StepListener, Trace
from trainbench.agent.numerics.losses import Losses
from trainbench.agent.numerics.recorder import Learning
from trainbench.agent.numerics.trace import HeldByHand, Holder
from trainbench.agent.profiles.operators import Profiling
from trainbench.agent.profiles.tracing import Tracing
from trainbench.agent.steps.by_hand import UpdatesByHand
from trainbench.agent.steps.optimizer import Steps
from trainbench.agent.steps.torch_calls import TorchCalls
from trainbench.runtime import graphs
from trainbench.runtime.channel import Message
from trainbench.runtime.device import (
    accelerator_type,
    event_now,
    fits_twice,
    greeting,
    memory_fill,
    synchronise,
)
from trainbench.tune import registry

# A script captures its graphs once it has warmed up. One that does so later may do so all the time.
STEPS_OF_WARMING_UP = 15


def device_of(holder: Holder | None) -> torch.device:
    """Without an optimizer, any tensor tells. Most jobs have some on the CPU too."""
    if holder:
        tensors = [p for group in holder.param_groups for p in group["params"]]
    else:
        tensors = [t for t in gc.get_objects() if issubclass(type(t), torch.Tensor)]
    kind = accelerator_type()
    return next((t.device for t in tensors if t.device.type == kind), torch.device("cpu"))


class PyTorch(Framework):
    def __init__(self, session: StepListener) -> None:
        self._session = session
        self._losses = Losses()
        self._steps = Steps(self._stepped, self._skipped, self._updated)
        self._calls = TorchCalls(self._called)
        self._updates = UpdatesByHand()
        self._holder: Holder | None = None
        self._device: torch.device | None = None
        self._profiling: Profiling | None = None
        self._learning: Learning | None = None
        # A side that bench has paused is no hung rank.
        os.environ.setdefault("TORCH_NCCL_ENABLE_MONITORING", "0")
        torch_hooks.hook(session.join)
        self._steps.hook()
        self._losses.hook()
        graphs.hook(self._captured)
        self._calls.hook(session.step, session.step_name)
        self._notice_optimizers()
        names = os.environ.get(registry.VARIABLE)
        self._panel = None if names is None else registry.Panel(levers, names)

    def _notice_optimizers(self) -> None:
        construct = Optimizer.__init__

        @functools.wraps(construct)
        def construct_and_notice(optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
            construct(optimizer, *args, **kwargs)
            self._constructed(optimizer)

        Optimizer.__init__ = construct_and_notice  # type: ignore[assignment]

    def _constructed(self, optimizer: Optimizer) -> None:
        session = self._session
        self.trains = session.scout.has_optimizer = True
        if self._profiling:
            self._profiling.observer.trains(optimizer)
        elif session.explained and session.step in ("", "optimizer"):
            # `bench explain` must be told something even if no step ever ends.
            self._holder, self._learning = optimizer, Learning({})
            profiling = self._profile(session.explained, only_launch=True)
            session.profile_from_now(Mark("optimizer", "", self, decisive=True), profiling)

    def _stepped(self, optimizer: Optimizer) -> None:
        self._holder = optimizer
        self._session.saw(Mark("optimizer", "", self, decisive=True))

    def _skipped(self) -> None:
        """A loss scaler skipped the update, so this was not a typical step and is left out."""
        if self._session.step not in ("", "optimizer"):
            return
        self._losses.take()
        self._session.leave_out_step()

    def _captured(self) -> None:
        """A job captures a graph once, however long it is, so that time is left out."""
        if self._session.setup_seconds and self._session.steps < STEPS_OF_WARMING_UP:
            self._session.leave_out_step()

    def _updated(self, holder: Holder, leads: bool) -> None:
        if self._profiling and not leads:
            self._profiling.examples.forget_step()
        if self._learning and self._losses.wanted:
            with self._losses.aside():
                self._learning.updated(holder)

    def _called(self, kind: str, name: str, fed: Any) -> None:
        if kind == "backward" == self._session.step and self._holder is None:
            self._holder = HeldByHand(fed)
        if kind == self._session.step and isinstance(self._holder, HeldByHand):
            self._updated(self._holder, leads=True)
        elif kind == self._session.step != "backward" and self._profiling:
            self._profiling.examples.fed(fed)
        scouting = kind == "backward" and not self._session.step
        self._session.saw(Mark(kind, name, self))
        if scouting and not self.trains and self._updates.seen_after(fed):
            self._session.scout.settle(kind)

    @property
    def _on(self) -> torch.device:
        return self._device or device_of(self._holder)

    def signs_of_use(self) -> int:
        return 1

    def stop_scouting(self) -> None:
        self._calls.stop()

    def end_setup(self) -> bool:
        self._device = self._on
        self.trains |= self._losses.differentiates
        synchronise(self._device)
        if self._device.type != "cpu":
            WAITS.device_event = lambda: None if graphs.capturing() else event_now(self._on)
        if self._learning:
            self._learn()
        # A model's call or a batch may come before the rest of the loop has run even once.
        if self._session.step not in ("model", "loader"):
            self._loop_has_run()
        return True

    def _loop_has_run(self) -> None:
        if self._panel:
            self._panel.scene.first_step_ended(self._on)

    def device(self) -> str:
        return str(self._on)

    def greeting(self, suites: list[Message]) -> Message:
        offered = {"levers": self._panel.offers(self._on)} if self._panel else {}
        room = {"fits_twice": fits_twice(self._on)}
        return {**greeting(self._on, "script", suites), **offered, **room}

    def prepared(self) -> Message:
        if self._on.type == "cpu":
            return {}
        return {"queue_steps": QUEUE_STEPS, "device_fill": memory_fill(self._on)}

    def postpone(self, action: Callable[[], None]) -> bool:
        if graphs.capturing():
            graphs.on_each_replay(action)
        return graphs.capturing()

    def record_training(self, nudge: Message) -> None:
        self._learning = Learning(nudge)
        if self._holder:
            self._learning.updated(self._holder)
        self._learn()
        self._learning.read()

    def end_step(self) -> bool:
        if not self._session.clock:
            self._loop_has_run()
        return self._learn()

    def _learn(self) -> bool:
        losses = self._losses.take()
        self._losses.wanted &= bool(self._learning or self._profiling)
        if not (self._learning and self._losses.wanted):
            return False
        with self._losses.aside():
            return self._learning.end_step(losses)

    def training(self) -> Message:
        learning, self._learning = self._learning, None
        return learning.message() if learning else {}

    def start_clock(self) -> HostClock:
        if self._learning:
            self._learning.read()
        return start_clock(self._on)

    def start_profile(self, request: Message, only_launch: bool) -> Profile:
        self._loop_has_run()
        if only_launch:
            self.record_training({})
        return self._profile(request, only_launch)

    def _profile(self, request: Message, only_launch: bool) -> Profiling:
        self._profiling = Profiling(
            self._on, self._losses, self._learning, request, only_launch, self.trains
        )
        if isinstance(self._holder, Optimizer):
            self._profiling.observer.trains(self._holder)
        self._steps.observer = self._profiling.observer
        return self._profiling

    def end_profile(self) -> None:
        self._profiling = self._steps.observer = None
        self._losses.aside = WAITS.aside = contextlib.nullcontext

    def start_trace(self, steps: int) -> Trace | str:
        if torch._C._autograd._profiler_enabled():
            return "the script runs PyTorch's profiler itself"
        return Tracing(self._on, steps)
