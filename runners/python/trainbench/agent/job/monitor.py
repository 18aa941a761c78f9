"""Gathers what a timed turn reports about the job so far."""

from __future__ import annotations

import resource
import sys
from typing import Callable

from trainbench.agent.job import hooks
from trainbench.agent.job.clock import JobClock
from trainbench.agent.job.segments import Segments
from trainbench.runtime.channel import Message

OUTLOOK_AFTER = 5  # Reading the source takes a moment, and a job that is over by then is spared it.


def peak_resident_bytes() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024


def resident_bytes() -> int:
    with open("/proc/self/statm", "rb") as pages:
        return int(pages.read().split()[1]) * resource.getpagesize()


class JobMonitor:
    def __init__(self, started: float) -> None:
        self.clock = JobClock()
        self.segments = Segments(self.clock.now, started)
        self._device_peak: Callable[[], float] = lambda: 0
        self._highest_on_device = 0.0
        self._started = started
        self._lines: Callable[[bool], list[Message]] = lambda _: []

    def hook(self, samples_lines: bool) -> None:
        self.clock.replace_those_of_python()
        hooks.hook_libraries(self.segments)
        if samples_lines:
            from trainbench.agent.job.lines import JobLines

            self._lines = JobLines(
                self.clock.now,
                self.segments,
                lambda: peak_resident_bytes() + self.peak_device_bytes(),
            ).message

    def end_setup(self, device_peak: Callable[[], float]) -> None:
        self.segments.end_setup()
        self._device_peak = device_peak

    def peak_device_bytes(self) -> float:
        """The script may reset its framework's own peak, so the highest reading is kept."""
        self._highest_on_device = max(self._highest_on_device, self._device_peak())
        return self._highest_on_device

    def message(self, usual_step: float, timed_seconds: float, ended: bool) -> Message:
        segments = self.segments.message(usual_step)
        message = {
            "segments": segments,
            "started": self._started,
            "resident_bytes": resident_bytes(),
            "peak_bytes": peak_resident_bytes(),
            "peak_device_bytes": self.peak_device_bytes(),
            "inputs": self.segments.inputs,
            "loader_starts": self.segments.loader_starts,
            "lines": self._lines(ended),
        }
        if timed_seconds > OUTLOOK_AFTER and not ended:
            from trainbench.agent.job import outlook

            seen = {segment["kind"] for segment in segments}
            if self.segments.inputs:
                seen.add("evaluation")
            message["unreached"] = [k for k in outlook.expected_segments() if k not in seen]
            message["share"] = outlook.share_done(sys._getframe())
        return message
