"""Times the steps that PyTorch runs on a device."""

from __future__ import annotations

import statistics

import torch

from trainbench.agent.clocks.host import HostClock
from trainbench.runtime.device import event_now, synchronise


class DeviceClock(HostClock):
    """The host runs ahead of the device, so a step ends when an event that follows it completes.
    Nothing waits until the window is over."""

    def __init__(self, device: torch.device) -> None:
        synchronise(device)
        super().__init__()
        self._device = device
        self._events = [event_now(device)]
        self._left_out: set[int] = set()

    def end_step(self) -> int:
        self._events.append(event_now(self._device))
        return super().end_step()

    def leave_out_step(self) -> None:
        self._left_out.add(len(self._events))
        self._events.append(event_now(self._device))
        super().leave_out_step()

    def stop(self, at_end_of_step: bool) -> list[float]:
        synchronise(self._device)
        wall = self.elapsed()
        ends = [0.0]
        for event in self._events[1:]:  # The events may be on different streams.
            ends.append(max(ends[-1], self._events[0].elapsed_time(event) / 1e3))
        if at_end_of_step:  # Other streams may have finished after the last event.
            ends[-1] = max(ends[-1], wall)
        times = [ends[i] - ends[i - 1] for i in range(1, len(ends)) if i not in self._left_out]
        if len(times) > 1 and 1 not in self._left_out:
            # The first step had no earlier one to overlap. It counts as a usual one, but never as
            # less than its time on the host, or than the device's time after that.
            least = max(self._times[0], times[0] - self._times[0])
            times[0] = min(times[0], max(least, statistics.median(times[1:])))
        return times


def start_clock(device: torch.device) -> HostClock:
    return HostClock() if device.type == "cpu" else DeviceClock(device)
