"""Adds up the time of each operator that a fix could save, by the reason for the waste."""

from __future__ import annotations

from collections import defaultdict
from typing import NamedTuple

from trainbench.runtime.channel import Message


class Site(NamedTuple):
    phase: str
    name: str
    location: str


class Waste:
    def __init__(self) -> None:
        self.seconds: dict[Site, float] = defaultdict(float)
        self.sampled: dict[Site, float] = defaultdict(float)  # Values were read in these seconds.
        self._wasted: dict[Site, dict[str, float]] = defaultdict(lambda: defaultdict(float))

    def add(self, reason: str, site: Site, seconds: float) -> None:
        self._wasted[site][reason] += seconds

    def shares(self, site: Site) -> Message:
        def whole(reason: str) -> float:
            return (self.sampled if reason in ("repeated", "denormal") else self.seconds)[site]

        wasted = self._wasted.get(site, {})
        return {r: round(min(1, part / whole(r)), 3) for r, part in wasted.items() if whole(r)}
