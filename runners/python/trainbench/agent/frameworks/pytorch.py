"""Measures a script that runs on PyTorch."""

from __future__ import annotations

import contextlib
import functools
import gc
from typing import Any, Callable, Iterator

import torch
from torch.optim import Optimizer

from trainbench import levers
from trainbench.agent.clocks.device import start_clock
from trainbench.agent.clocks.host import QUEUE_STEPS, HostClock
from trainbench.agent.distributed import nccl, torch_hooks
from trainbench.agent.distributed.waits import WAITS
from trainbench.agent.frameworks.base import Framework, Profile, StepListener, StepSource, Trace
from trainbench.agent.job.hooks import hook_grad_mode
from trainbench.agent.numerics.losses import Losses
from trainbench.agent.numerics.recorder import ManualWeights, NumericsRecorder, WeightOwner
from trainbench.agent.profiles.operators import OperatorProfile
from trainbench.agent.profiles.sampled import SampledProfile
from trainbench.agent.profiles.tracing import ScriptTrace
from trainbench.agent.steps.optimizer import OptimizerSteps
from trainbench.agent.steps.torch_calls import ManualUpdates, TorchCalls
from trainbench.profiler.sampling.compilations import Dynamo
from trainbench.runtime import graphs
from trainbench.runtime.channel import Message
from trainbench.runtime.config import config
from trainbench.runtime.device import (
    accelerator_type,
    event_now,
    fits_twice,
    handshake,
    memory_fill,
    synchronise,
)
from trainbench.tune import registry

# A script captures its graphs once it has warmed up. One that does so later may do so all the time.
STEPS_OF_WARMING_UP = 15


def device_of(owner: WeightOwner | None) -> torch.device:
    """Prefers the accelerator, since a job that uses one has some tensors on the CPU too. With an
    offloaded optimizer, those are all of the optimizer's weights."""

    def tensors() -> Iterator[torch.Tensor]:
        for group in owner.param_groups if owner else ():
            yield from group["params"]
        yield from (t for t in gc.get_objects() if issubclass(type(t), torch.Tensor))

    kind = accelerator_type()
    devices = (tensor.device for tensor in (tensors() if kind else ()))
    return next((device for device in devices if device.type == kind), torch.device("cpu"))


class PyTorch(Framework):
    def __init__(self, session: StepListener) -> None:
        self._session = session
        self._losses = Losses()
        self._steps = OptimizerSteps(self._stepped, self._followed, self._skipped, self._updated)
        self._calls = TorchCalls(self._called)
        self._updates = ManualUpdates()
        self._owner: WeightOwner | None = None
        self._device: torch.device | None = None
        self._profiling: OperatorProfile | None = None
        self._numerics: NumericsRecorder | None = None
        self._unobserved = config().unobserved
        nccl.switch_off_heartbeat()
        torch_hooks.hook(session.join)
        self._losses.hook()
        hook_grad_mode(session.job.segments, torch)
        graphs.hook(self._captured)
        self._calls.hook(session.step, session.step_name)
        self._steps.hook()
        self._notice_optimizers()
        names = config().levers
        self._levers = None if names is None else registry.LeverRegistry(levers, names)

    def _notice_optimizers(self) -> None:
        construct = Optimizer.__init__

        @functools.wraps(construct)
        def construct_and_notice(optimizer: Optimizer, *args: Any, **kwargs: Any) -> None:
            construct(optimizer, *args, **kwargs)
            self._constructed(optimizer)

        Optimizer.__init__ = construct_and_notice  # type: ignore[assignment]

    def _constructed(self, optimizer: Optimizer) -> None:
        session = self._session
        self.trains = session.detector.has_optimizer = True
        if self._profiling:
            self._profiling.observer.trains(optimizer.param_groups)
        elif session.explain_request and session.step in ("", "optimizer") and not self._unobserved:
            # `bench explain` must be told something even if no step ever ends.
            self._owner, self._numerics = optimizer, NumericsRecorder({})
            profiling = self._profile(session.explain_request, only_launch=True)
            session.profile_from_now(StepSource("optimizer", "", self, decisive=True), profiling)

    def _stepped(self, owner: WeightOwner) -> None:
        self._owner = owner
        self._session.saw(StepSource("optimizer", "", self, decisive=True))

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

    def _followed(self) -> None:
        if self._profiling:
            self._profiling.examples.forget_step()

    def _updated(self, owner: WeightOwner) -> None:
        if self._numerics and self._losses.wanted:
            with self._losses.unobserved():
                self._numerics.updated(owner)

    def _called(self, kind: str, name: str, fed: Any) -> None:
        if kind == "backward" == self._session.step and self._owner is None:
            self._owner = ManualWeights(fed)
        if kind == self._session.step and isinstance(self._owner, ManualWeights):
            self._updated(self._owner)
        elif kind == self._session.step != "backward" and self._profiling:
            self._profiling.examples.fed(fed)
        detecting = kind == "backward" and not self._session.step
        self._session.saw(StepSource(kind, name, self))
        if detecting and not self.trains and self._updates.seen_after(fed):
            self._session.detector.settle(kind)

    @property
    def _current_device(self) -> torch.device:
        return self._device or device_of(self._owner)

    def signs_of_use(self) -> int:
        return 1

    def stop_detecting(self) -> None:
        self._calls.stop()

    def end_setup(self) -> bool:
        device = self._device = self._current_device
        self.trains |= self._losses.differentiates
        synchronise(device)
        if device.type != "cpu":
            WAITS.device_event = lambda: None if graphs.capturing() else event_now(device)
        if self._numerics:
            self._record_step()
        # A model's call or a batch may come before the rest of the loop has run even once.
        if self._session.step not in ("model", "loader"):
            self._loop_has_run()
        return True

    def before_pause(self) -> None:
        nccl.lift_timeouts(lambda: synchronise(self._current_device))

    def _loop_has_run(self) -> None:
        if self._levers:
            self._levers.script.first_step_ended(self._current_device)

    def device(self) -> str:
        return str(self._current_device)

    def handshake(self, suites: list[Message]) -> Message:
        device = self._current_device
        suggested = {"levers": self._levers.suggestions(device)} if self._levers else {}
        room = {"fits_twice": fits_twice(device)}
        return {**handshake(device, "script", suites), **suggested, **room}

    def prepared(self) -> Message:
        if self._current_device.type == "cpu":
            return {}
        return {"queue_steps": QUEUE_STEPS, "device_fill": memory_fill(self._current_device)}

    def peak_device_bytes(self) -> float:
        runtime = getattr(torch, self._current_device.type, None)
        peak = getattr(runtime, "max_memory_allocated", None)
        return float(peak(self._current_device)) if peak else 0

    def postpone(self, action: Callable[[], None]) -> bool:
        if graphs.capturing():
            graphs.on_each_replay(action)
        return graphs.capturing()

    def record_training(self, perturbation: Message) -> None:
        self._numerics = NumericsRecorder(perturbation)
        if self._owner:
            self._numerics.updated(self._owner)
        self._record_step()
        self._numerics.read()

    def end_step(self) -> bool:
        if not self._session.clock:
            self._loop_has_run()
        return self._record_step()

    def _record_step(self) -> bool:
        losses = self._losses.take()
        recording = self._numerics and not self._numerics.is_complete()
        self._losses.wanted &= bool(recording or self._profiling)
        if not (self._numerics and recording and self._losses.wanted):
            return False
        with self._losses.unobserved():
            return not self._numerics.end_step(losses)

    def training(self) -> Message:
        numerics, self._numerics = self._numerics, None
        return numerics.message() if numerics else {}

    def start_clock(self) -> HostClock:
        if self._numerics:
            self._numerics.read()
        return start_clock(self._current_device)

    def start_profile(self, request: Message, only_launch: bool) -> Profile:
        self._loop_has_run()
        if self._unobserved:
            clock = start_clock(self._current_device)
            return SampledProfile(
                self.trains, request, only_launch, Dynamo(), clock, uncounted=self._unobserved
            )
        if only_launch:
            self.record_training({})
        return self._profile(request, only_launch)

    def _profile(self, request: Message, only_launch: bool) -> OperatorProfile:
        self._profiling = OperatorProfile(
            self._current_device, self._losses, self._numerics, request, only_launch, self.trains
        )
        if self._owner and not isinstance(self._owner, ManualWeights):
            self._profiling.observer.trains(self._owner.param_groups)
        self._steps.observer = self._profiling.observer
        return self._profiling

    def end_profile(self) -> None:
        self._profiling = self._steps.observer = None
        self._losses.unobserved = WAITS.unobserved = contextlib.nullcontext

    def start_trace(self, steps: int) -> Trace | str:
        if torch._C._autograd._profiler_enabled():
            return "the script runs PyTorch's profiler itself"
        return ScriptTrace(self._current_device, steps)
