"""Tells a metric that grows from step to step from one that only varies, or that jumps once."""

from __future__ import annotations

import heapq
import statistics
from typing import Sequence, TypeVar

MIN_STEPS = 6
MIN_STEPS_FOR_A_PAUSE = 4
SHORT_RUN_STEPS = 50
SHORT_RUN_SECONDS = 1
Value = TypeVar("Value")


def thirds(series: Sequence[Value]) -> list[Sequence[Value]]:
    third = len(series) // 3
    return [series[:third], series[third:-third], series[-third:]]


def rises_throughout(levels: Sequence[float]) -> bool:
    """A cache that fills, or one jump, raises only one third over the one before."""
    rises = [levels[1] - levels[0], levels[2] - levels[1]]
    return min(rises) > 0.3 * max(rises) > 0


def rise_of_floor(series: Sequence[float]) -> float:
    """Returns the minimum's rise per step. What a step or an epoch frees again does not count."""
    if len(series) < MIN_STEPS:
        return 0
    floors = [min(part) for part in thirds(series)]
    return (floors[2] - floors[0]) / (len(series) - len(series) // 3) * rises_throughout(floors)


def rise_of_count(series: Sequence[float]) -> float:
    """Returns the rise per step of an exact count, if it rises in nearly every step."""
    rises = [after - before for before, after in zip(series, series[1:])]
    if len(series) < MIN_STEPS or sum(rise > 0 for rise in rises) < 0.8 * len(rises):
        return 0
    return statistics.median(rises)


def lone_pause(seconds: list[float]) -> int | None:
    """Finds the one step of a short run that took far longer than any other.

    Whatever else the machine did may be the cause. Even if the script is, a short run cannot tell
    how rare it is, and its share of that run says nothing about the job.
    """
    long_run = len(seconds) >= SHORT_RUN_STEPS and sum(seconds) >= SHORT_RUN_SECONDS
    if len(seconds) < MIN_STEPS_FOR_A_PAUSE or long_run:
        return None
    longest, second = heapq.nlargest(2, seconds)
    return seconds.index(longest) if longest > 1.5 * second else None
