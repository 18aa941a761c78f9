"""Turns off each slow setting in turn, and times a few steps after each."""

from __future__ import annotations

import statistics

import torch

from trainbench.agent.clocks.device import start_clock
from trainbench.agent.clocks.host import HostClock
from trainbench.profiler.sampling.settings import Setting
from trainbench.runtime.channel import Message

STEPS = 20
MIN_STEPS = 3
SECONDS = 1


class SettingTrials:
    def __init__(self, settings: list[Setting], device: torch.device, times: list[float]) -> None:
        self.results: list[Message] = [{"name": setting.name} for setting in settings]
        self._settings = settings
        self._device = device
        self._before = statistics.median(times[-2 * STEPS :])
        self._clock: HostClock | None = None
        self._number = -1

    def end_step(self) -> bool:
        """Returns whether every setting has been tried."""
        if self._number == len(self._settings):  # This rank waits for another to finish.
            return True
        if self._clock:
            steps = self._clock.end_step()
            if steps < STEPS and (steps < MIN_STEPS or self._clock.elapsed() < SECONDS):
                return False
            after = statistics.median(self._clock.stop(at_end_of_step=True))
            self.results[self._number]["ratio"], self._before = after / self._before, after
        self._number += 1
        if self._number == len(self._settings):
            return True
        self._settings[self._number].fix()
        self._clock = start_clock(self._device)
        return False
