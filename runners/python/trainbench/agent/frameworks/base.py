"""Defines what a session asks of a framework, with the answers for a script that uses none."""

from __future__ import annotations

from typing import Callable, NamedTuple, Protocol

from trainbench.agent.clocks.host import HostClock
from trainbench.agent.job.monitor import JobMonitor
from trainbench.agent.profiles.sampled import SampledProfile
from trainbench.agent.steps.detector import StepDetector
from trainbench.runtime.channel import Message, plain_handshake


class Profile(Protocol):
    observing: bool  # This is true while the profile slows the steps down.

    def end_step(self) -> bool:
        """Returns whether the profile is complete."""

    def leave_out_step(self) -> None: ...

    def result(self, ended: bool) -> Message: ...

    def so_far(self) -> Message:
        """Returns a partial result. The watchdog thread calls it in the midst of a step."""


class Trace(Protocol):
    def end_step(self) -> Message | None:
        """Returns the reply once the trace is complete."""


class Framework:
    trains = False  # A step that trains nothing is a request, and its latency is reported.

    def signs_of_use(self) -> int:
        """Ranks the frameworks, since a script may import two and use one only for its data."""
        return 0

    def stop_detecting(self) -> None:
        pass

    def end_setup(self) -> bool:
        """Finishes the work of an early step, and returns whether set-up is over."""
        return True

    def before_pause(self) -> None:
        """Prepares for `bench` to stop this process, for however long the other side needs."""

    def device(self) -> str:
        return "cpu"

    def handshake(self, suites: list[Message]) -> Message:
        return plain_handshake({"device": self.device(), "worker": "script"}, suites)

    def prepared(self) -> Message:
        return {}

    def peak_device_bytes(self) -> float:
        return 0

    def postpone(self, action: Callable[[], None]) -> bool:
        """While a graph is captured no step takes place. The action then waits for each replay."""
        return False

    def record_training(self, perturbation: Message) -> None:
        """Follows what the script learns from step 1, which has just ended."""

    def end_step(self) -> bool:
        """Returns whether following the training took time that is no part of a step."""
        return False

    def training(self) -> Message:
        """Stops recording the numerics, and returns what they add to a reply."""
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

    kind: str  # The kinds are spelled as --step takes them.
    name: str  # This names the model, the function or the line.
    framework: Framework
    decisive: bool = False  # No other source could suit this script better.


class StepListener(Protocol):
    """A framework reports to this part of `Session`, which documents the members."""

    step: str
    step_name: str | None
    steps: int
    setup_seconds: float
    explain_request: Message
    clock: HostClock | None
    detector: StepDetector[StepSource]
    frameworks: list[Framework]
    job: JobMonitor

    def saw(self, source: StepSource) -> None: ...
    def leave_out_step(self) -> None: ...
    def join(self, rank: int, size: int) -> None: ...
    def profile_from_now(self, source: StepSource, profiling: Profile) -> None: ...
