"""Measures a script that runs on JAX."""

from __future__ import annotations

import os
from typing import Any

import jax

from trainbench.agent.clocks.host import HostClock
from trainbench.agent.clocks.xla import JaxClock, finish_work, when_ready
from trainbench.agent.frameworks.base import Framework, Profile, StepListener, StepSource
from trainbench.agent.frameworks.xla_compiler import Xla
from trainbench.agent.frameworks.xla_profile import JaxProfile
from trainbench.agent.steps.jitted import Call, JaxCalls, is_traced
from trainbench.runtime.channel import Message
from trainbench.runtime.sources import user_location

MAX_SETUP_STEPS = 4
# The steps of a turn are timed together, so its first, which overlaps nothing, has to weigh little.
QUEUE_STEPS = 10


class Jax(Framework):
    def __init__(self, session: StepListener) -> None:
        self._session = session
        self._xla = Xla()
        self._profile: JaxProfile | None = None
        # This holds the count of compilations after each step of set-up.
        self._setup: list[int] = []
        self._compile_seconds = 0.0
        self._marked = (0, 0.0)  # The segments have this many compilations, and their seconds.
        # By default each side would take three quarters of the card at once.
        os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
        JaxCalls(self._returned, self._derived).hook()

    def _returned(self, call: Call, result: Any) -> None:
        matters = self._profile or call.name == (self._session.step_name or call.name)
        if matters and is_traced(result):  # A call inside another transformation runs nothing.
            return
        self.trains |= call.differentiates
        self._xla.called(call)
        self._mark_segments(call, result)
        if self._profile:
            self._profile.called(call, result)
        self._session.saw(StepSource("jit", call.name, self, call.differentiates))

    def _mark_segments(self, call: Call, result: Any) -> None:
        """A jitted function that few steps call, and that takes no gradient, evaluates."""
        segments = self._session.job.segments
        if self._xla.count != self._marked[0]:
            marked, self._marked = self._marked[1], (self._xla.count, self._xla.seconds())
            segments.add_call("compile", self._marked[1] - marked)
        evaluates = self._session.setup_seconds and self.trains and not call.differentiates
        if not evaluates or is_traced(result):
            return
        if finished := segments.add_queued_block(call.name, call.seconds):
            when_ready(result, finished)

    def _derived(self) -> None:
        self.trains = True
        where = user_location()
        self._session.saw(StepSource("backward", where, self, decisive=True))

    def signs_of_use(self) -> int:
        return 2 if self._xla.count else 0

    def end_setup(self) -> bool:
        """A second step often compiles again, for the types that the first one returned."""
        finish_work()
        self._setup.append(self._xla.count)
        self._compile_seconds = self._xla.seconds()
        return len(self._setup) == MAX_SETUP_STEPS or self._setup[-2:-1] == self._setup[-1:]

    def device(self) -> str:
        first = jax.local_devices()[0]
        return {"cpu": "cpu", "gpu": f"cuda:{first.id}"}.get(first.platform, f"{first.platform}:0")

    def handshake(self, suites: list[Message]) -> Message:
        handshake = super().handshake(suites)
        handshake["environment"]["jax"] = jax.__version__
        if self.device() != "cpu":
            handshake["environment"]["gpu"] = jax.local_devices()[0].device_kind
        return handshake

    def prepared(self) -> Message:
        return {"queue_steps": QUEUE_STEPS, "compile_seconds": self._compile_seconds}

    def peak_device_bytes(self) -> float:
        stats = (device.memory_stats() or {} for device in jax.local_devices())
        return float(max(one.get("peak_bytes_in_use", 0) for one in stats))

    def start_clock(self) -> HostClock:
        return JaxClock()

    def start_profile(self, request: Message, only_launch: bool) -> Profile:
        self._profile = JaxProfile(self, self._xla, request, only_launch)
        return self._profile

    def end_profile(self) -> None:
        self._profile = None
