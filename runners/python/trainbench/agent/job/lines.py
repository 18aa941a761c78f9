"""Samples a whole job, and charges its time and the growth of its memory to the user's lines."""

from __future__ import annotations

from collections import defaultdict
from types import FrameType
from typing import Callable

from trainbench.profiler.sampler import StackSampler
from trainbench.runtime.channel import Message
from trainbench.runtime.sources import location, source_of, user_frames

INTERVAL = 0.002
MAX_LINES = 100


class JobLines:
    def __init__(
        self, now: Callable[[], float], segment: Callable[[], str], peak_bytes: Callable[[], float]
    ) -> None:
        self._now, self._segment, self._peak_bytes = now, segment, peak_bytes
        self._last = (now(), peak_bytes())
        self._stacks: dict[tuple[str, ...], list[float]] = defaultdict(lambda: [0, 0])
        StackSampler(self._record, INTERVAL)

    def _record(self, frame: FrameType | None) -> None:
        stack = (self._segment(), *map(location, user_frames(frame)))
        (then, peak), self._last = self._last, (self._now(), self._peak_bytes())
        self._stacks[stack][0] += self._last[0] - then
        self._stacks[stack][1] += max(0, self._last[1] - peak)

    def message(self) -> list[Message]:
        """A line is charged with all that it calls. Its costliest stack gives its callers."""
        lines: dict[tuple[str, str], Message] = {}
        for (segment, *places), (seconds, grown) in sorted(
            self._stacks.copy().items(), key=lambda entry: -entry[1][0]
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
