"""Sets a workload up, warms it, and times windows of its steps."""

from __future__ import annotations

import math
from time import perf_counter
from typing import Callable

from trainbench.runtime.channel import Message
from trainbench.runtime.device import accelerator, event_now, memory_fill, synchronise
from trainbench.suite import Case, Workload
from trainbench.switches import current_switches, restore_switches, set_switches

LONG_STEP_SECONDS = 1


def window_for(workload: Workload, steps: int = 1) -> int:
    """Returns the shortest window of at least `steps` steps that is fair to the workload."""
    return math.ceil(max(steps, workload.min_steps) / workload.period) * workload.period


class TimedCase:
    def __init__(self, case: Case) -> None:
        """Builds the workload and takes its first step; both are timed apart from the windows."""
        self._device = case.device
        others = self._allocated_bytes()
        synchronise(self._device)
        start = perf_counter()
        self._workload = workload = case.prepare()
        synchronise(self._device)
        setup_seconds = perf_counter() - start
        set_switches(workload.tf32, workload.autotune)
        first_step_seconds = self._seconds_for(workload.step)
        names = ("period", "min_steps", "windows", "images", "parameters", "note")
        self.prepared = {
            "setup_seconds": setup_seconds,
            "first_step_seconds": first_step_seconds,
            "device_fill": memory_fill(self._device),
            **{name: getattr(workload, name) for name in names},
        }
        self._switches = current_switches()  # The suite's own code may have set some.
        self._resident_bytes = self._allocated_bytes() - others
        self._windows_taken = 0
        self._last_step_seconds = first_step_seconds

    def sample(self, steps: int) -> Message:
        restore_switches(self._switches)
        steps = window_for(self._workload, steps)
        if self._device.type != "cpu":
            sample = self._window_on_device(steps)
        else:
            sample = {"seconds": self._seconds_for(lambda: self._take(steps)) / steps}
        counters = self._workload.counters() if self._workload.counters else ()
        sample["counters"] = [{**vars(c), "value": float(c.value)} for c in counters]
        return sample

    def _take(self, steps: int) -> None:
        step = self._workload.step
        for _ in range(steps):
            step()

    def _seconds_for(self, work: Callable[[], object]) -> float:
        """The device is synchronised at both ends and never in between."""
        synchronise(self._device)
        start = perf_counter()
        work()
        if self._workload.wait:
            self._workload.wait()
        synchronise(self._device)
        return perf_counter() - start

    def _allocated_bytes(self) -> int:
        return 0 if self._device.type == "cpu" else int(accelerator.memory_allocated(self._device))

    def _window_on_device(self, steps: int) -> Message:
        """One more step fills the device's queue first, and an event tells how long that took."""
        device = self._device
        accelerator.reset_peak_memory_stats(device)
        before = accelerator.memory_stats(device)
        # The other cases of this process hold memory too, and it is not this case's.
        others = self._allocated_bytes() - self._resident_bytes
        events = []
        # A job that ends has no step to spare, and beside a long step an empty queue costs nothing.
        fills_queue = not self._workload.windows and self._last_step_seconds < LONG_STEP_SECONDS
        fills_queue &= not self._workload.wait  # No event of PyTorch's could time that step.

        def window() -> None:
            events.append(event_now(device))
            self._take(1 if fills_queue else 0)
            events.append(event_now(device))
            self._take(steps)
            events.append(event_now(device))

        seconds = self._seconds_for(window)
        begun, start, stop = events
        seconds -= begun.elapsed_time(start) / 1e3
        after = accelerator.memory_stats(device)
        self._windows_taken += 1
        self._last_step_seconds = seconds / steps
        grew = after["segment.all.allocated"] > before["segment.all.allocated"]
        unsteady = (
            "the allocator was still asking the device for memory, so this is not a steady state"
        )
        return {
            "seconds": seconds / steps,
            "device_seconds": start.elapsed_time(stop) / 1e3 / steps,
            "device_memory": {
                "peak_allocated_bytes": after["allocated_bytes.all.peak"] - others,
                "peak_reserved_bytes": after["reserved_bytes.all.peak"],
            },
            "warnings": [unsteady] if grew and self._windows_taken > 2 else [],
        }
