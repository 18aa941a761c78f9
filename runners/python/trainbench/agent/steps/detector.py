"""Finds out what a step of a script is. docs/reference/method.md gives the rules."""

from __future__ import annotations

import os
import threading
import time
from dataclasses import dataclass
from time import perf_counter
from typing import Callable, Generic, Protocol, TypeVar

from trainbench.agent.distributed.coordinator import has_others
from trainbench.agent.steps import hints

BEST_FIRST = ["optimizer", "jit", "backward", "model", "loader"]
MIN_SECONDS = 5
HINTED_SECONDS = 60
SECONDS_WITHOUT_A_STEP = 30
MAX_COUNT_RATIO = 16
MIN_OCCURRENCES = 3
NO_STEP = (
    f"the script took no step in {SECONDS_WITHOUT_A_STEP} s, and its source names no optimizer, "
    "model, loader or jitted function. Name a function with --step MODULE:FUNCTION, or time the "
    "whole process with --command"
)


class Named(Protocol):
    @property
    def kind(self) -> str: ...
    @property
    def name(self) -> str: ...


Source = TypeVar("Source", bound=Named)


def is_the_whole_command() -> bool:
    """Returns false for what may be an early stage of a shell script that trains later."""
    return os.getsid(0) == os.getpid() or has_others()


def _has_children() -> bool:
    try:
        os.waitid(os.P_ALL, 0, os.WEXITED | os.WNOHANG | os.WNOWAIT)
    except ChildProcessError:
        return False
    return True


@dataclass
class Occurrences:
    first: float
    last: float
    count: int = 0


def main_loop_among(seen: dict[Source, Occurrences]) -> Source:
    """Picks the first source that is neither brief, as in set-up, nor rare, as once an epoch."""
    longest = max(one.last - one.first for one in seen.values())
    lasting = {source: one for source, one in seen.items() if one.last - one.first >= longest / 2}
    most = max(one.count for one in lasting.values())
    return next(source for source, one in lasting.items() if one.count >= most / MAX_COUNT_RATIO)


class StepDetector(Generic[Source]):
    """Decides on a thread of its own, since the script's thread may be waiting for a rank."""

    def __init__(
        self, wanted: str, timeout: float, found: Callable[[Source], None], none: Callable[[], None]
    ) -> None:
        self.has_optimizer = False
        self._kinds = [wanted] if wanted else BEST_FIRST
        self._found = found
        self._none = none
        self._seen: dict[Source, Occurrences] = {}
        self._settled = False
        self._first_seen = 0.0
        self._stopped = False
        self._max_seconds = 0.8 * timeout  # The handshake must come before `bench` gives up.
        self._began = perf_counter()

    def start(self) -> None:
        if len(self._kinds) > 1 and is_the_whole_command():
            threading.Thread(target=self._give_up_without_steps, daemon=True).start()

    def stop(self) -> None:
        self._stopped = True

    def saw(self, source: Source) -> None:
        now = perf_counter()
        if not self._seen:
            self._first_seen = now
            threading.Thread(target=self._consider, daemon=True).start()
        seen = self._seen.setdefault(source, Occurrences(now, now))
        seen.last, seen.count = now, seen.count + 1

    def has_seen(self, source: Source) -> bool:
        return (source.kind, source.name) in [(seen.kind, seen.name) for seen in list(self._seen)]

    def settle(self, kind: str) -> None:
        """Ends the wait, because no better kind of step than this one is to come."""
        self._kinds = [kind]
        self._settled = True

    def best(self, least: int = 2) -> Source | None:
        seen = {source: one for source, one in dict(self._seen).items() if one.count >= least}
        for kind in self._kinds:
            if candidates := {source: one for source, one in seen.items() if source.kind == kind}:
                return main_loop_among(candidates)
        return None

    def _patience(self, source: Source) -> float:
        better = BEST_FIRST[: BEST_FIRST.index(source.kind)] if len(self._kinds) > 1 else []
        if better and (self.has_optimizer or not is_the_whole_command()):
            return float("inf")
        return HINTED_SECONDS if hints.source_suggests(better) else MIN_SECONDS

    def _consider(self) -> None:
        while not self._stopped:
            time.sleep(0.1)
            source, now = self.best(MIN_OCCURRENCES), perf_counter()
            out_of_time = now - self._began > self._max_seconds
            if source and (out_of_time or self._has_waited_for(source, now)):
                self._found(source)
                return

    def _has_waited_for(self, source: Source, now: float) -> bool:
        waited = now - self._first_seen
        return self._settled or (waited > MIN_SECONDS and waited >= self._patience(source))

    def _give_up_without_steps(self) -> None:
        time.sleep(SECONDS_WITHOUT_A_STEP)
        if self._stopped or self._seen or self.has_optimizer or _has_children():
            return
        if not hints.source_suggests(BEST_FIRST) and not hints.uses_a_library_that_may_take_steps():
            self._none()
