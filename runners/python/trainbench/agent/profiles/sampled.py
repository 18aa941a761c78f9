"""Profiles a script whose operators cannot be observed, from samples of its stack."""

from __future__ import annotations

from time import perf_counter

from trainbench.agent.clocks.coverage import FIRST, coverage, is_enough
from trainbench.agent.clocks.host import HostClock
from trainbench.agent.distributed.coordinator import any_rank, rank_entry
from trainbench.agent.profiles.window import EXPLAIN_WINDOW, Length, SampledWindow, SamplingOptions
from trainbench.profiler.sampling.compilations import Compiler
from trainbench.profiler.sampling.lines import Observed
from trainbench.profiler.sampling.rescale import undisturbed_times
from trainbench.runtime.channel import Message
from trainbench.runtime.sources import source_of

ENDLESS = Length(0, float("inf"), float("inf"))


class SampledProfile:
    def __init__(
        self,
        trains: bool,
        request: Message,
        only_launch: bool,
        compiler: Compiler | None = None,
        clock: HostClock | None = None,
        uncounted: str = "",
    ) -> None:
        self._uncounted = uncounted
        self.observing = True
        self._first: int = request.get("first", FIRST)
        self._wanted: int = request.get("steps", 0)
        self._by_length = only_launch and not self._wanted
        options = SamplingOptions(compiler=compiler or Compiler(), trains=trains)
        length = EXPLAIN_WINDOW if self._by_length else ENDLESS
        self._window = SampledWindow(clock or HostClock(), length, options)
        self._steps, self._began = 0, perf_counter()

    def end_step(self) -> bool:
        self._steps += 1
        long_enough = self._window.end_step()
        if self._by_length:
            return long_enough
        return any_rank(is_enough(self._steps, perf_counter() - self._began, self._wanted))

    def leave_out_step(self) -> None:
        self._window.leave_out_step()

    def result(self, ended: bool) -> Message:
        self._window.stop()
        real = self._window.message(self._first, ended, Observed({}, set()), queued=0)
        if not real:
            return {"profile": {"coverage": coverage(self._window.times, ended, self._first)}}
        profile = {
            **undisturbed_times(real, observed_phases=[]),
            "coverage": real["coverage"],
            "undisturbed": real,
            "sources": {at: source_of(at) for line in real["lines"] if (at := line["location"])},
        }
        seconds = real["seconds"]
        reply = {"profile": profile, "sample": {"seconds": seconds}, "uncounted": self._uncounted}
        return {**reply, **rank_entry(seconds, self._window.waited)}

    def so_far(self) -> Message:
        self._window.count_step()
        return self.result(ended=False)
