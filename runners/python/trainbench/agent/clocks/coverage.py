"""Reports which steps of a script were measured, and how long they took."""

from __future__ import annotations

import heapq
import math
import random
import statistics

from trainbench.runtime.channel import Message

FIRST = 2  # Step 1 ends with the first update and includes all of set-up, so it is not timed.
USUAL_STEPS = (1, 2, 5, 10, 20, 50, 100)
USUAL_SECONDS = 20
SLOWEST_SHOWN = 3
MOST_KEPT = 2000
PERCENTILES = (50, 90, 99)


def is_enough(steps: int, seconds: float, wanted: int) -> bool:
    """Without --steps, `bench explain` observes at most 100 steps, or as many as fit in 20 s."""
    if wanted:
        return steps >= wanted
    if steps not in USUAL_STEPS:
        return False
    following = USUAL_STEPS[USUAL_STEPS.index(steps) + 1 :]
    return not following or seconds / steps * following[0] > USUAL_SECONDS


class StepTimes:
    """Sums up any number of steps in bounded memory. Quantiles come from an even sample of them."""

    def __init__(self, first: int = FIRST) -> None:
        self.steps = 0
        self.seconds = 0.0
        self._first = first
        self._slowest: list[tuple[int, float]] = []
        self._kept: list[float] = []
        self._rng = random.Random(0)

    def add(self, times: list[float]) -> None:
        numbered = [*self._slowest, *enumerate(times, self._first + self.steps)]
        self._slowest = heapq.nlargest(SLOWEST_SHOWN, numbered, key=lambda step: step[1])
        self.seconds += sum(times)
        for seconds in times:
            self.steps += 1
            if self.steps <= MOST_KEPT:
                self._kept.append(seconds)
            elif (place := self._rng.randrange(self.steps)) < MOST_KEPT:
                self._kept[place] = seconds

    def message(self, ended: bool, trains: bool) -> Message:
        return {
            "first": self._first,
            "last": self._first + self.steps - 1,
            "ended": ended,
            "mean_seconds": self.seconds / self.steps,
            "median_seconds": statistics.median(self._kept),
            "slowest": [{"step": step, "seconds": seconds} for step, seconds in self._slowest],
            "percentiles": {} if trains else _percentiles(sorted(self._kept)),
        }


def coverage(times: list[float], ended: bool, first: int = FIRST, trains: bool = True) -> Message:
    summary = StepTimes(first)
    summary.add(times)
    return summary.message(ended, trains)


def _percentiles(ordered: list[float]) -> dict[str, float]:
    """Uses the nearest rank, so that each percentile is the time of a real step."""
    return {f"p{p}": ordered[math.ceil(p / 100 * len(ordered)) - 1] for p in PERCENTILES}
