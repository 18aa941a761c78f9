"""Samples a thread's stack from another thread, for both kinds of profile."""

from __future__ import annotations

import inspect
import random
import sys
import threading
from types import CodeType, FrameType
from typing import Callable, Tuple

from trainbench.runtime.sources import location, user_frames

# By default a thread waits 5 ms for the GIL, so the sampler would see only the moments at which an
# operator releases it.
SWITCH_INTERVAL = 0.0002
Place = Tuple[str, str, bool]  # It holds a function, its line, and whether it is making a batch.


def makes_a_batch(code: CodeType) -> bool:
    generates = bool(code.co_flags & inspect.CO_GENERATOR) and code.co_name != "<genexpr>"
    return generates or code.co_name in ("__next__", "__getitem__")


def frame_of(thread: int | None) -> FrameType | None:
    return sys._current_frames().get(thread or 0)


def place_of(innermost: FrameType | None) -> Place:
    frames = list(user_frames(innermost))
    if not frames:
        return innermost.f_code.co_name if innermost else "", "", False
    # A comprehension counts as the function around it.
    name = next((f.f_code.co_name for f in frames if f.f_code.co_name[0] != "<"), "the top level")
    return name, location(frames[0]), any(makes_a_batch(frame.f_code) for frame in frames)


class StackSampler:
    """Passes the calling thread's innermost frame to `record`, about every `interval` seconds.

    `alone` says that no other thread wants the GIL, so it may safely change hands more often.
    """

    def __init__(
        self, record: Callable[[FrameType | None], None], interval: float, alone: bool = True
    ) -> None:
        self._thread = threading.get_ident()
        self._stopped = threading.Event()
        self._switch_interval = sys.getswitchinterval()
        if alone:
            sys.setswitchinterval(SWITCH_INTERVAL)
        threading.Thread(target=self._run, args=(record, interval), daemon=True).start()

    def _run(self, record: Callable[[FrameType | None], None], interval: float) -> None:
        # The waits vary, because an even beat could fall in with the script's own.
        rng = random.Random(0)
        while not self._stopped.wait(interval * (0.5 + rng.random())):
            record(frame_of(self._thread))

    def stop(self) -> None:
        self._stopped.set()
        sys.setswitchinterval(self._switch_interval)
