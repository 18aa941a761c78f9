"""Measures this rank's time in collectives, which includes waiting for the others."""

from __future__ import annotations

import contextlib
from time import perf_counter
from typing import Any, Callable, ContextManager, Iterator


class CollectiveWaits:
    def __init__(self) -> None:
        self.inside = False
        self.unobserved: Callable[[], ContextManager[None]] = contextlib.nullcontext
        # On a device, the host does not wait. This gives None while a graph is being captured.
        self.device_event: Callable[[], Any] | None = None
        self._seconds = self._since = 0.0
        self._events: list[tuple[Any, Any]] = []

    @contextlib.contextmanager
    def collective(self) -> Iterator[None]:
        if self.inside:
            yield
            return
        event = self.device_event
        began = event() if event else None
        self.inside, self._since = True, perf_counter()
        try:
            with self.unobserved():
                yield
        finally:
            self.inside = False
            if event and began is not None:
                self._events.append((began, event()))
            elif not event:
                self._seconds += perf_counter() - self._since

    def take(self) -> float:
        """Returns the seconds since the last call. The device must have finished its work."""
        seconds = self._seconds + sum(a.elapsed_time(b) / 1e3 for a, b in self._events)
        if self.inside:  # The step hangs in a collective, and another thread is asking.
            seconds += perf_counter() - self._since
        self._seconds, self._events = 0.0, []
        return float(seconds)


WAITS = CollectiveWaits()
