"""What a session asks of a framework, with the answers for a script that uses none."""

from __future__ import annotations

import platform
import sys
from typing import Callable, NamedTuple, Protocol

from trainbench.agent.clocks.host import HostClock
from trainbench.agent.profiles.sampled import SampledProfile
from trainbench.agent.steps.detector import StepDetector
from trainbench.runtime import sources
from trainbench.runtime.channel import Message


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


class Framework:
    trains = False  # otherwise a step is a request, and has a latency

    def signs_of_use(self) -> int:
        """A script may import two, and use one only for its data."""
        return 0

    def stop_detecting(self) -> None:
        pass

    def end_setup(self) -> bool:
        """After a first step: whether set-up is over, with all its work done."""
        return True

    def device(self) -> str:
        return "cpu"

    def handshake(self, suites: list[Message]) -> Message:
        environment = {"device": self.device(), "worker": "script"}
        return {
            "protocol": 1,
            "environment": {**environment, "python": platform.python_version()},
            "program": sources.main_program(),
            "interpreter": sys.executable,
            "files": sources.loaded_files(),
            "suites": suites,
        }

    def prepared(self) -> Message:
        return {}

    def postpone(self, action: Callable[[], None]) -> bool:
        """While a graph is captured no step takes place. The action then waits for each replay."""
        return False

    def record_training(self, perturbation: Message) -> None:
        """Follows what the script learns from step 1, which has just ended."""

    def end_step(self) -> bool:
        """Returns whether following the training took time that is no part of a step."""
        return False

    def training(self) -> Message:
        """Stops following it, and returns what that adds to a reply."""
        return {}

    def start_clock(self) -> HostClock:
        return HostClock()

    def start_profile(self, request: Message, only_launch: bool) -> Profile:
        return SampledProfile(self.trains, request, only_launch)

    def end_profile(self) -> None:
        pass

    def start_trace(self, steps: int) -> Trace | str:
        """Starts a trace, or returns the reason that tracing is unavailable."""
        return "only PyTorch can be traced"


class StepSource(NamedTuple):
    """Something that a script does again and again, and that may therefore end its steps."""

    kind: str  # as --step takes it
    name: str  # of the model, the function or the line
    framework: Framework
    decisive: bool = False  # No other source could suit this script better.


class StepListener(Protocol):
    """The part of the session that a framework reports to. `Session` documents each member."""

    step: str
    step_name: str | None
    steps: int
    setup_seconds: float
    explain_request: Message
    clock: HostClock | None
    detector: StepDetector[StepSource]
    frameworks: list[Framework]

    def saw(self, source: StepSource) -> None: ...
    def leave_out_step(self) -> None: ...
    def join(self, rank: int, size: int) -> None: ...
    def profile_from_now(self, source: StepSource, profiling: Profile) -> None: ...
