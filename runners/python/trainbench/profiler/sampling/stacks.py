"""Keeps each sampled stack of the training thread, with the time that it stands for."""

from __future__ import annotations

import threading
import time
from time import perf_counter
from types import CodeType, FrameType
from typing import Callable, Container, NamedTuple, Tuple

from trainbench.profiler.sampler import StackSampler

INTERVAL = 0.004
Frames = Tuple[Tuple[CodeType, int], ...]


class Stack(NamedTuple):
    frames: Frames  # The outermost frame comes first, and each has its line.
    module: int  # This indexes the innermost call of a part of a model, or is -1.
    grad: bool
    collective: bool


class Sample(NamedTuple):
    step: int
    stack: Stack
    seconds: float
    waiting: float  # The thread was not running for this part of those seconds.


class StackRecorder:
    def __init__(
        self,
        models: Container[int],
        has_gradients: Callable[[], bool],
        in_collective: Callable[[], bool],
        alone: bool,
    ) -> None:
        self.step = 0
        self.samples: list[Sample] = []
        self._models = models
        self._known: dict[Stack, Stack] = {}
        self._has_gradients = has_gradients
        self._in_collective = in_collective
        self._cpu_clock = time.pthread_getcpuclockid(threading.get_ident())
        self._wall, self._cpu = perf_counter(), time.clock_gettime(self._cpu_clock)
        self.stop = StackSampler(self._record, INTERVAL, alone).stop

    def _record(self, frame: FrameType | None) -> None:
        wall, cpu = perf_counter(), time.clock_gettime(self._cpu_clock)
        seconds = wall - self._wall
        waiting = max(0.0, seconds - (cpu - self._cpu))
        self.samples.append(Sample(self.step, self._stack_of(frame), seconds, waiting))
        self._wall, self._cpu = wall, cpu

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
