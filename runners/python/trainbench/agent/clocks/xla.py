"""Times the steps of a JAX script, whose calls return before their work is done."""

from __future__ import annotations

import contextlib
import statistics
from concurrent.futures import ThreadPoolExecutor
from typing import Any, Callable

import jax

from trainbench.agent.clocks.host import HostClock

WAIT_BACKOFF = 4


def finish_work() -> None:
    for array in jax.live_arrays():
        if not array.is_deleted():
            array.block_until_ready()


# It is no daemon thread, because one that is inside JAX when Python exits aborts the process.
_WAITER = ThreadPoolExecutor(1)


def when_ready(result: Any, finished: Callable[[], None]) -> None:
    """Waits on another thread, so that the script's queue stays as it is."""
    with contextlib.suppress(RuntimeError):  # Python is already exiting.
        _WAITER.submit(jax.block_until_ready, result).add_done_callback(lambda _: finished())


class JaxClock(HostClock):
    """A wait for the work is shared out among the steps that have queued it. A script may end at
    any step, with work that nothing has timed, so a window has waits within it too."""

    def __init__(self) -> None:
        finish_work()
        super().__init__()
        self._finished = 0  # The work of this many steps is known to be done.
        self._next_wait = 2 * WAIT_BACKOFF

    def end_step(self) -> int:
        steps = super().end_step()
        if steps == self._next_wait:
            self._next_wait *= WAIT_BACKOFF
            self._wait()
        return steps

    def _wait(self) -> None:
        finish_work()
        super().end_step()
        waited, queued = self._times.pop(), range(self._finished, len(self._times))
        for step in queued:
            self._times[step] += waited / len(queued)
        self._finished = len(self._times)

    def stop(self, at_end_of_step: bool) -> list[float]:
        timed, rest = self._times[: self._finished], self._times[self._finished :]
        if at_end_of_step or not timed:
            self._wait()
        elif rest:
            missing = max(0.0, statistics.fmean(timed) - statistics.fmean(rest))
            self._times = timed + [seconds + missing for seconds in rest]
        return self._times
