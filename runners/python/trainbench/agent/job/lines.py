"""Samples a whole job, and charges its time and the growth of its memory to the user's lines."""

from __future__ import annotations

from collections import defaultdict
from types import FrameType
from typing import Callable, Tuple

from trainbench.agent.job.segments import Segments
from trainbench.profiler.sampler import StackSampler
from trainbench.runtime.channel import Message
from trainbench.runtime.sources import location, source_of, user_frames

INTERVAL = 0.002
MAX_LINES = 100
Stack = Tuple[str, ...]  # It holds the segment, and then the user's lines from the innermost.


def _at_the_append(stack: Stack, earlier: Stack) -> Stack:
    """Python lets no other thread run after `list.append`. So a sampler that had to wait for a line
    such as `kept.append(big())` first sees the line that follows."""
    for depth, place in enumerate(stack[1:], 1):
        file, number = place.rsplit(":", 1)
        before = f"{file}:{int(number) - 1}" if number.isdigit() else place
        if place not in earlier and ".append(" in source_of(before):
            return (stack[0], before, *stack[depth + 1 :])
    return stack


class JobLines:
    def __init__(
        self, now: Callable[[], float], segments: Segments, peak_bytes: Callable[[], float]
    ) -> None:
        self._now, self._segments, self._peak_bytes = now, segments, peak_bytes
        self._last: tuple[float, float, Stack] = (now(), peak_bytes(), ())
        # Each sample has its interval, its stack, its seconds and its bytes.
        self._samples: list[tuple[int, Stack, float, float]] = []
        self._known: dict[Stack, Stack] = {}
        StackSampler(self._record, INTERVAL)

    def _record(self, frame: FrameType | None) -> None:
        interval = self._segments.intervals
        stack = (self._segments.current(), *map(location, user_frames(frame)))
        stack = self._known.setdefault(stack, stack)
        (then, peak, earlier), self._last = self._last, (self._now(), self._peak_bytes(), stack)
        seconds, grown = self._last[0] - then, max(0, self._last[1] - peak)
        if grown and seconds > 3 * INTERVAL:
            self._samples.append((interval, _at_the_append(stack, earlier), 0, grown))
            grown = 0
        self._samples.append((interval, stack, seconds, grown))

    def _totals(self, ended: bool) -> dict[Stack, list[float]]:
        totals: dict[Stack, list[float]] = defaultdict(lambda: [0, 0])
        for interval, stack, seconds, grown in self._samples[:]:
            if ended and interval >= self._segments.intervals - 1 and stack[0] == "steps":
                stack = ("shutdown", *stack[1:])
            totals[stack][0] += seconds
            totals[stack][1] += grown
        return totals

    def message(self, ended: bool) -> list[Message]:
        """A line is charged with all that it calls. Its costliest stack gives its callers."""
        lines: dict[tuple[str, str], Message] = {}
        for (segment, *places), (seconds, grown) in sorted(
            self._totals(ended).items(), key=lambda entry: -entry[1][0]
        ):
            outermost_first = list(dict.fromkeys(reversed(places)))
            for depth, place in enumerate(outermost_first):
                fresh = {"seconds": 0, "bytes": 0, "callers": outermost_first[:depth][::-1]}
                line = lines.setdefault((segment, place), fresh)
                line["seconds"] += seconds
                line["bytes"] += grown
        keys = {
            key: None
            for cost in ("seconds", "bytes")
            for key in sorted(lines, key=lambda key: -lines[key][cost])[:MAX_LINES]
        }
        return [
            {"segment": segment, "location": at, "source": source_of(at), **lines[segment, at]}
            for segment, at in keys
        ]
