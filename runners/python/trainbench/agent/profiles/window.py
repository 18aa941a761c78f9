"""Times a window of steps at their usual speed, with only the stack sampler running."""

from __future__ import annotations

import statistics
from time import perf_counter
from typing import Callable, Container, NamedTuple

from trainbench.agent.clocks.coverage import coverage
from trainbench.agent.clocks.host import HostClock
from trainbench.agent.distributed.coordinator import any_rank, has_others
from trainbench.agent.distributed.waits import WAITS
from trainbench.profiler.sampling.compilations import Compiler
from trainbench.profiler.sampling.lines import Lines, Observed
from trainbench.profiler.sampling.meters import OtherThreads, ResourceMeters
from trainbench.profiler.sampling.stacks import StackRecorder
from trainbench.profiler.trends import lone_pause
from trainbench.runtime.channel import Message

# torch.compile compiles once more when a size first changes, and again for an epoch's last batch.
ONE_OFF_COMPILATIONS = 2
VOTE_BACKOFF = 1.2  # Votes get rarer, because each makes the ranks wait for each other.


class Length(NamedTuple):
    steps: int
    min_seconds: float
    max_seconds: float


# `bench explain` keeps its window short, because a person is waiting.
EXPLAIN_WINDOW = Length(steps=100, min_seconds=3, max_seconds=8)


class SamplingOptions(NamedTuple):
    compiler: Compiler
    trains: bool
    models: Container[int] = ()
    has_gradients: Callable[[], bool] = lambda: True
    alone: bool = True  # No other thread wants the GIL.


class SampledWindow:
    def __init__(self, clock: HostClock, length: Length, options: SamplingOptions) -> None:
        self.times: list[float] = []
        self.waited = 0.0  # A mean step spends this long in collectives.
        self._options = options
        self._next_vote = 1.0
        self._length = length
        self._graphs = self._graphs_at_first = options.compiler.graphs_compiled()
        self._compiling: dict[int, float] = {}  # This holds the seconds of each step that compiled.
        self._meters = ResourceMeters()
        self._others = OtherThreads()
        self._stacks = StackRecorder(
            options.models, options.has_gradients, lambda: WAITS.inside, options.alone
        )
        self._clock = clock
        WAITS.take()
        self._step_began = perf_counter()
        self._facts: Message = {}

    def end_step(self) -> bool:
        """Returns whether the window is long enough."""
        steps = self.count_step()
        if has_others() and steps < self._next_vote:
            return False
        self._next_vote = steps * VOTE_BACKOFF
        one_off = self._one_off_compilations()
        seconds = self._clock.elapsed() - sum(one_off.values())
        enough = steps - len(one_off) >= self._length.steps
        limit = self._length.min_seconds if enough else self._length.max_seconds
        return any_rank(seconds > limit)

    def count_step(self) -> int:
        steps = self._stacks.step = self._clock.end_step()
        self._meters.end_step()
        began, self._step_began = self._step_began, perf_counter()
        before, self._graphs = self._graphs, self._options.compiler.graphs_compiled()
        if self._graphs != before:
            self._compiling[steps - 1] = self._step_began - began
        return steps

    def leave_out_step(self) -> None:
        self._clock.leave_out_step()

    def _one_off_compilations(self) -> dict[int, float]:
        """Returns the steps to leave out, because a job has them only once however long it is."""
        return self._compiling if len(self._compiling) <= ONE_OFF_COMPILATIONS else {}

    def stop(self) -> None:
        if not self._facts:
            self._stacks.stop()
            self._meters.stop()
            self.times = self._clock.stop(at_end_of_step=False)
            self.waited = WAITS.take() / max(1, len(self.times))
            self._facts = self._meters.message()
            if thread := self._others.busiest():
                self._facts["other_thread"] = thread

    def message(self, first: int, ended: bool, observed: Observed, queued: int) -> Message:
        """Skips the first `queued` steps, in which a loader may hand out batches made earlier."""
        queued = min(queued, len(self.times) // 2)
        kept = set(range(queued, len(self.times))) - set(self._one_off_compilations())
        if not kept:
            return {}
        lines = Lines([sample for sample in self._stacks.samples if sample.step in kept], observed)
        steps = sorted(kept)
        paused = lone_pause([self.times[step] for step in steps])
        # A checkpoint or an evaluation is surely the script's own doing.
        if paused is not None and not (
            self._meters.wrote_in(steps[paused]) or lines.evaluates_in(steps[paused])
        ):
            kept.remove(steps[paused])
            lines.leave_out(steps[paused])
        seconds = statistics.fmean(self.times[step] for step in kept)
        message = {**lines.message(seconds), **self._facts, "seconds": seconds}
        message["collecting_seconds"] = self._meters.collecting_seconds(kept)
        times, trains = self.times[queued:], self._options.trains
        message["coverage"] = coverage(times, ended, first + queued, trains)
        if count := self._graphs - self._graphs_at_first:
            message["compilations"] = {"count": count, **self._options.compiler.failed_guard()}
        return message
