"""Stops the script's clocks while it waits for its turn.

A job that saves every ten minutes would otherwise save twice as often beside its reference, and one
with a time limit would end halfway.
"""

from __future__ import annotations

import contextlib
import time
from typing import Callable, Iterator

_CLOCKS = ("time", "monotonic", "perf_counter")
_real = time.perf_counter


class JobClock:
    def __init__(self) -> None:
        # This holds the seconds spent waiting, and when the current wait began. Other threads read
        # it, so it changes as a whole.
        self._state: tuple[float, float | None] = (0.0, None)

    def lag(self) -> float:
        waited, since = self._state
        return waited if since is None else waited + _real() - since

    def now(self) -> float:
        return _real() - self.lag()

    @contextlib.contextmanager
    def stopped(self) -> Iterator[None]:
        self._state = (self.lag(), _real())
        try:
            yield
        finally:
            self._state = (self.lag(), None)

    def replace_those_of_python(self) -> None:
        for name in _CLOCKS:
            setattr(time, name, _Replacement(name, self.lag))
            setattr(time, name + "_ns", _Replacement(name + "_ns", lambda: int(self.lag() * 1e9)))


class _Replacement:
    """Like a built-in function, this is pickled by its name, and does not become a method."""

    def __init__(self, name: str, lag: Callable[[], float]) -> None:
        self.__name__ = self.__qualname__ = name
        self.__module__ = "time"
        self._read: Callable[[], float] = getattr(time, name)
        self._lag = lag

    def __call__(self) -> float:
        return self._read() - self._lag()

    def __reduce__(self) -> str:
        return self.__name__
