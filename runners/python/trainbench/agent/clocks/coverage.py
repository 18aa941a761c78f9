"""Reports which steps of a script were measured, and how long they took."""

from __future__ import annotations

import math
import statistics

from trainbench.runtime.channel import Message

FIRST = 2  # Step 1 ends with the first update and includes all of set-up, so it is not timed.
USUAL_STEPS = (1, 2, 5, 10, 20, 50, 100)
USUAL_SECONDS = 20
SLOWEST_SHOWN = 3
PERCENTILES = (50, 90, 99)


def is_enough(steps: int, seconds: float, wanted: int) -> bool:
    """Without --steps, `bench explain` observes at most 100 steps, or as many as fit in 20 s."""
    if wanted:
        return steps >= wanted
    if steps not in USUAL_STEPS:
        return False
    following = USUAL_STEPS[USUAL_STEPS.index(steps) + 1 :]
    return not following or seconds / steps * following[0] > USUAL_SECONDS


def coverage(times: list[float], ended: bool, first: int = FIRST, trains: bool = True) -> Message:
    slowest = sorted(enumerate(times, first), key=lambda step: -step[1])[:SLOWEST_SHOWN]
    return {
        "first": first,
        "last": first + len(times) - 1,
        "ended": ended,
        "mean_seconds": sum(times) / len(times),
        "median_seconds": statistics.median(times),
        "slowest": [{"step": step, "seconds": seconds} for step, seconds in slowest],
        "percentiles": {} if trains else _percentiles(sorted(times)),
    }


def _percentiles(ordered: list[float]) -> dict[str, float]:
    """Uses the nearest rank, so that each percentile is the time of a real step."""
    return {f"p{p}": ordered[math.ceil(p / 100 * len(ordered)) - 1] for p in PERCENTILES}
