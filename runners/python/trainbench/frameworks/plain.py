"""What a session asks of a framework, with the answers for a script that uses none."""

from __future__ import annotations

import platform
from typing import Callable, Protocol

from trainbench import sources
from trainbench.channel import Message
from trainbench.script.clocks import HostClock
from trainbench.script.sampled import SampledProfile


class Profile(Protocol):
    observing: bool  # it slows the steps down

    def end_step(self) -> bool:
        """Whether the profile is complete."""

    def leave_out_step(self) -> None: ...

    def result(self, ended: bool) -> Message: ...

    def so_far(self) -> Message:
        """From another thread, in the midst of a step."""


class Trace(Protocol):
    def end_step(self) -> Message | None:
        """The reply, once the trace is complete."""


class WarmUp(Protocol):
    def end_step(self) -> Message | None:
        """What it adds to the reply, once it is over."""


class Countdown:
    def __init__(self, steps: int, after_step: Callable[[], None]) -> None:
        self._steps_left = steps
        self._after_step = after_step

    def end_step(self) -> Message | None:
        self._after_step()
        self._steps_left -= 1
        return None if self._steps_left else {}


class Framework:
    trains = False  # otherwise a step is a request, and has a latency

    def signs_of_use(self) -> int:
        """A script may import two, and use one only for its data."""
        return 0

    def stop_scouting(self) -> None:
        pass

    def end_setup(self) -> bool:
        """After a first step: whether set-up is over, with all its work done."""
        return True

    def device(self) -> str:
        return "cpu"

    def greeting(self, suites: list[Message]) -> Message:
        environment = {"device": self.device(), "worker": "script"}
        return {
            "protocol": 1,
            "environment": {**environment, "python": platform.python_version()},
            "program": sources.main_program(),
            "files": sources.loaded_files(),
            "suites": suites,
        }

    def prepared(self) -> Message:
        return {}

    def start_warm_up(self, request: Message) -> WarmUp:
        return Countdown(request["steps"], lambda: None)

    def start_clock(self) -> HostClock:
        return HostClock()

    def start_profile(self, request: Message, only_launch: bool) -> Profile:
        """At the end of set-up."""
        return SampledProfile(self, request.get("steps", 0), only_launch)

    def start_trace(self, steps: int) -> Trace | str:
        """Or why it cannot."""
        return "only PyTorch can be traced"
