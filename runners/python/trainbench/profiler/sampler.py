"""Finds the Python functions in which the time between operators goes."""

from __future__ import annotations

import inspect
import sys
import threading
from types import CodeType
from typing import Callable, Tuple

from trainbench.runtime.sources import location, user_frames

INTERVAL = 0.002
Place = Tuple[str, str, bool]  # a function, its file and line, and whether it is making a batch


def makes_a_batch(code: CodeType) -> bool:
    generates = bool(code.co_flags & inspect.CO_GENERATOR) and code.co_name != "<genexpr>"
    return generates or code.co_name in ("__next__", "__getitem__")


def place_of(thread: int) -> Place:
    innermost = sys._current_frames().get(thread)
    frames = list(user_frames(innermost))
    if not frames:
        return innermost.f_code.co_name if innermost else "", "", False
    # A comprehension counts as the function around it.
    name = next((f.f_code.co_name for f in frames if f.f_code.co_name[0] != "<"), "the top level")
    return name, location(frames[0]), any(makes_a_batch(frame.f_code) for frame in frames)


class Sampler:
    """Calls `look` on a thread of its own, every few milliseconds."""

    def __init__(self, look: Callable[[], None]) -> None:
        self._look = look
        self._stopped = threading.Event()
        # By default a thread waits 5 ms for the interpreter, and so would only ever see the
        # moments when an operator lets go of it.
        self._interval = sys.getswitchinterval()
        sys.setswitchinterval(INTERVAL / 10)
        threading.Thread(target=self._run, daemon=True).start()

    def _run(self) -> None:
        while not self._stopped.wait(INTERVAL):
            self._look()

    def stop(self) -> None:
        self._stopped.set()
        sys.setswitchinterval(self._interval)
