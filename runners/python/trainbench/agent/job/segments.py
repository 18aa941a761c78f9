"""Divides a job's time among its segments.

Hooks leave marks in the interval between two steps: a checkpoint, a compilation, a block without
gradients. A mark that most intervals have is part of a step. Any other gets the time by which its
interval exceeds a usual one. That time comes from the step's own clock, so nothing has to wait for
a device. Whatever else delays a step that much is "other" work, such as a loader that starts again.
"""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from typing import Callable, Hashable, Iterator, NamedTuple

from trainbench.runtime.channel import Message

KINDS = ("setup", "compile", "steps", "evaluation", "checkpoint", "other", "shutdown")
# Reading the weights is part of a checkpoint only if one is then written.
WEIGHTS = "weights"
STALL_SECONDS = 0.05
STALL_STEPS = 4
SETTLED_AFTER = 50  # After this many steps it is known what a usual one holds, and how long it is.


class Marks(NamedTuple):
    """Holds what the hooks saw in one interval."""

    calls: dict[str, float]  # This has the seconds in the hooked calls of each kind.
    blocks: dict[Hashable, tuple[float, float]]  # This has each place's first entry and last exit.


class Totals:
    def __init__(self) -> None:
        self.seconds: dict[str, float] = dict.fromkeys(KINDS, 0.0)
        self.counts: Counter[str] = Counter()

    def add(self, kind: str, seconds: float) -> None:
        if seconds > 0:
            self.seconds[kind] += seconds
            self.counts[kind] += 1


def covered(spans: list[tuple[float, float]]) -> float:
    total, reached = 0.0, float("-inf")
    for start, end in sorted(spans):
        total += max(0.0, end - max(start, reached))
        reached = max(reached, end)
    return total


class Segments:
    def __init__(self, now: Callable[[], float], started: float) -> None:
        self.inputs = 0  # The script has taken this many steps in an environment since set-up.
        self.loader_starts = 0
        self.in_setup = True
        self.intervals = 0  # This many have ended, counting set-up and shutdown.
        self._now = now
        self._thread = threading.get_ident()
        self._began = self._switched = started
        self._open_calls: list[str] = []
        self._open_blocks: list[tuple[Hashable | None, float, Marks]] = []
        self._in_calls = 0.0
        self._marks = Marks({}, {})
        self._untimed: list[Marks] = []  # Their steps have ended, and a clock holds their times.
        self._unsettled: list[tuple[float, Marks]] = []
        self._seen: Counter[Hashable] = Counter()
        self._steps = 0
        self._totals = Totals()

    def is_ours(self) -> bool:
        return threading.get_ident() == self._thread

    def current(self) -> str:
        """Guesses the segment of this moment. A sampler calls this from its own thread."""
        for kind in self._open_calls[-1:]:
            return "checkpoint" if kind == WEIGHTS else kind
        if any(place and not self._is_usual(place) for place, _, _ in self._open_blocks[:]):
            return "evaluation"
        return "setup" if self.in_setup else "steps"

    @contextlib.contextmanager
    def call(self, kind: str) -> Iterator[None]:
        """The innermost call gets the time, so compiling within an evaluation is compiling."""
        self._switch()
        self._open_calls.append(kind)
        try:
            yield
        finally:
            self._switch()
            self._open_calls.pop()

    def add_call(self, kind: str, seconds: float) -> None:
        """Notes a call that is only reported once it is over."""
        self._switch()
        self._marks.calls[kind] = self._marks.calls.get(kind, 0) + seconds
        if self._open_calls:
            self._marks.calls[self._open_calls[-1]] -= seconds
        else:
            self._in_calls += seconds

    def _switch(self) -> None:
        since, self._switched = self._switched, self._now()
        for kind in self._open_calls[-1:]:
            self._marks.calls[kind] = self._marks.calls.get(kind, 0) + self._switched - since
            self._in_calls += self._switched - since

    def enter_block(self, place: Hashable | None) -> None:
        """A block with no place is only there to match its exit."""
        place = None if self._open_calls else place
        self._open_blocks.append((place, self._now() - self._in_calls, self._marks))

    def leave_block(self) -> None:
        place, start, marks = self._open_blocks.pop() if self._open_blocks else (None, 0, None)
        if place and marks is self._marks:  # A block that holds whole steps is no evaluation.
            self.add_block(place, start, self._now() - self._in_calls)

    def add_queued_block(self, place: Hashable, took: float) -> Callable[[], None] | None:
        """Notes work that a call has only queued. Returns what to call once that is done, from any
        thread. Until then, the block gets whatever its interval has to spare."""
        if self._open_calls:
            return None
        blocks = self._marks.blocks
        self.add_block(place, self._now() - self._in_calls - took, float("inf"))

        def finished() -> None:
            blocks[place] = (blocks[place][0], self._now() - self._in_calls)

        return None if self._is_usual(place) else finished

    def add_block(self, place: Hashable, start: float, end: float) -> None:
        blocks = self._marks.blocks
        blocks[place] = (blocks.get(place, (start,))[0], end)

    def _end_interval(self) -> Marks:
        self._switch()
        self.intervals += 1
        marks, self._marks, self._began = self._marks, Marks({}, {}), self._switched
        return marks

    def end_setup(self) -> None:
        self._end_phase("setup")
        self.in_setup, self.inputs, self._thread = False, 0, threading.get_ident()

    def end_job(self) -> None:
        self._end_phase("shutdown")

    def _end_phase(self, kind: str) -> None:
        seconds = self._now() - self._began
        self._totals.add(kind, self._share_out(self._end_interval(), seconds, self._totals))

    def end_step(self, timed: bool) -> None:
        marks = self._end_interval()
        if timed:
            self._untimed.append(marks)

    def add_times(self, times: list[float]) -> None:
        for seconds, marks in zip(times, self._untimed):
            self._unsettled.append((seconds, marks))
            if marks.calls or marks.blocks:
                self._seen.update([*marks.calls, *marks.blocks])
        self._steps += len(times)
        self._untimed = []

    def _is_usual(self, mark: Hashable) -> bool:
        return 2 * self._seen[mark] > max(self._steps, 2)

    def _share_out(self, marks: Marks, spare: float, totals: Totals) -> float:
        """Gives each mark its time while any is to spare, and returns what is left."""
        wanted = {kind: took for kind, took in marks.calls.items() if not self._is_usual(kind)}
        weights = wanted.pop(WEIGHTS, 0)
        if "checkpoint" in wanted:
            wanted["checkpoint"] += weights
        spans = [span for place, span in marks.blocks.items() if not self._is_usual(place)]
        # An agent acts in its environment without gradients, and that is how it gets its data.
        if spans and not self.inputs:
            wanted["evaluation"] = wanted.get("evaluation", 0) + covered(spans)
        for kind in sorted(wanted, key=lambda kind: kind == "evaluation"):
            taken = min(wanted[kind], spare)
            totals.seconds[kind] += taken
            totals.counts[kind] += 1
            spare -= taken
        return spare

    def message(self, usual_step: float) -> list[Message]:
        totals = Totals()
        totals.seconds.update(self._totals.seconds)
        totals.counts.update(self._totals.counts)
        stall = max(STALL_SECONDS, STALL_STEPS * usual_step)
        for seconds, marks in self._unsettled:
            spare = excess = max(0.0, seconds - usual_step)
            if marks.calls or marks.blocks:
                spare = self._share_out(marks, excess, totals)
            other = spare if excess > stall else 0
            totals.add("other", other)
            totals.seconds["steps"] += seconds - (excess - spare) - other
        totals.counts["steps"] = self._steps
        if self._steps >= SETTLED_AFTER:
            self._totals, self._unsettled = totals, []
        return [
            {"kind": kind, "count": totals.counts[kind], "seconds": totals.seconds[kind]}
            for kind in KINDS
            if totals.counts[kind]
        ]
