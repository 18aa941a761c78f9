"""Samples the training thread's stack, from a thread of its own."""

from __future__ import annotations

import random
import sys
import threading
import time
from time import perf_counter
from types import CodeType, FrameType
from typing import Callable, Container, NamedTuple, Tuple

INTERVAL = 0.004  # on average. An even beat could fall in with the script's own
Frames = Tuple[Tuple[CodeType, int], ...]


class Stack(NamedTuple):
    frames: Frames  # each with its line, the outermost first
    module: int  # the place of the innermost call of a part of a model, or -1
    grad: bool
    collective: bool


class Sample(NamedTuple):
    step: int
    stack: Stack
    seconds: float
    waiting: float  # the part in which the thread was not running


class StackRecorder:
    def __init__(
        self,
        models: Container[int],
        has_gradients: Callable[[], bool],
        in_collective: Callable[[], bool],
        alone: bool,
    ) -> None:
        """`alone`: no other thread wants the interpreter, so it may change hands more often.
        Otherwise short stretches of Python are charged to the operator that follows them."""
        self.step = 0
        self.samples: list[Sample] = []
        self._models = models
        self._known: dict[Stack, Stack] = {}
        self._thread = threading.get_ident()
        self._has_gradients = has_gradients
        self._in_collective = in_collective
        self._stopped = threading.Event()
        self._interval = sys.getswitchinterval()
        if alone:
            sys.setswitchinterval(INTERVAL / 20)
        threading.Thread(target=self._run, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        sys.setswitchinterval(self._interval)

    def _run(self) -> None:
        rng = random.Random(0)  # not the script's
        clock = time.pthread_getcpuclockid(self._thread)
        then, ran = perf_counter(), time.clock_gettime(clock)
        while not self._stopped.is_set():
            time.sleep(INTERVAL * (0.5 + rng.random()))
            now, running = perf_counter(), time.clock_gettime(clock)
            stack = self._stack_of(sys._current_frames().get(self._thread))
            waiting = max(0.0, (now - then) - (running - ran))
            self.samples.append(Sample(self.step, stack, now - then, waiting))
            then, ran = now, running

    def _stack_of(self, frame: FrameType | None) -> Stack:
        frames: list[tuple[CodeType, int]] = []
        depth = -1
        while frame is not None:
            calls = depth < 0 and frame.f_code.co_name == "_call_impl"
            if calls and id(frame.f_locals.get("self")) in self._models:
                depth = len(frames)
            frames.append((frame.f_code, frame.f_lineno or frame.f_code.co_firstlineno))
            frame = frame.f_back
        module = len(frames) - 1 - depth if depth >= 0 else -1
        stack = Stack(tuple(reversed(frames)), module, self._has_gradients(), self._in_collective())
        return self._known.setdefault(stack, stack)
