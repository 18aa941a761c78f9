"""Keeps the first calls and phases of a profile, in order."""

from __future__ import annotations

from trainbench.runtime.channel import Message

MAX_EVENTS = 3000


class Timeline:
    def __init__(self, began: float) -> None:
        self.began = began
        self.events: list[tuple[str, float, float]] = []
        self.dropped = 0

    def add(self, name: str, start: float, end: float) -> None:
        if len(self.events) < MAX_EVENTS:
            # Both ends are rounded, not the length, so a call cannot stick out of its phase.
            start, end = (round((time - self.began) * 8e6) / 8 for time in (start, end))
            self.events.append((name, start, end - start))
        else:
            self.dropped += 1

    def message(self) -> Message:
        names = list(dict.fromkeys(name for name, _, _ in self.events))
        return {
            "names": names,
            "name": [names.index(name) for name, _, _ in self.events],
            "start": [start for _, start, _ in self.events],
            "duration": [duration for _, _, duration in self.events],
            "dropped": self.dropped,
        }
