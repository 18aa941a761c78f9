"""Times each step of a window, which begins and ends with the device's queue empty."""

from __future__ import annotations

from time import perf_counter

# A turn begins with the device's queue empty, so its first step has no earlier one to overlap. With
# this many steps, the others can stand in for it.
QUEUE_STEPS = 5


class HostClock:
    def __init__(self) -> None:
        self._times: list[float] = []
        self._began = self._step_began = perf_counter()

    def elapsed(self) -> float:
        return perf_counter() - self._began

    def end_step(self) -> int:
        """Returns the number of steps that have ended."""
        now = perf_counter()
        self._times.append(now - self._step_began)
        self._step_began = now
        return len(self._times)

    def leave_out_step(self) -> None:
        self._step_began = perf_counter()

    def stop(self, at_end_of_step: bool) -> list[float]:
        return self._times
