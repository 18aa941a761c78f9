"""Measures what the process takes from its machine: cores, memory, files and collections."""

from __future__ import annotations

import contextlib
import gc
import mmap
import os
import threading
from collections import defaultdict
from pathlib import Path
from time import perf_counter

from trainbench.profiler.sampler import frame_of
from trainbench.profiler.trends import rise_of_floor
from trainbench.runtime.channel import Message
from trainbench.runtime.cores import usable_cores
from trainbench.runtime.sources import location, user_frames, user_location

MIN_WRITE_BYTES = 1 << 14  # This is more than a line or two of logging.


class OtherThreads:
    """Measures the Python threads that compete with the training thread for the GIL."""

    def __init__(self) -> None:
        self._thread = threading.get_ident()
        self._since = perf_counter()
        self._ran = self._running_times()

    def _running_times(self) -> dict[threading.Thread, float]:
        times = {}
        for thread in threading.enumerate():
            frames = user_frames(frame_of(thread.ident))
            if thread.ident != self._thread and thread.native_id and next(frames, None):
                with contextlib.suppress(OSError):  # it has just ended
                    fields = Path(f"/proc/self/task/{thread.native_id}/stat").read_text()
                    ticks = sum(map(int, fields.rsplit(")", 1)[1].split()[11:13]))
                    times[thread] = ticks / os.sysconf("SC_CLK_TCK")
        return times

    def busiest(self) -> Message:
        ran = {t: now - self._ran.get(t, 0) for t, now in self._running_times().items()}
        if not ran:
            return {}
        thread = max(ran, key=ran.__getitem__)
        frame = next(user_frames(frame_of(thread.ident)), None)
        return {"share": ran[thread] / (perf_counter() - self._since), "location": location(frame)}


class ResourceMeters:
    def __init__(self) -> None:
        self._memory = os.open("/proc/self/statm", os.O_RDONLY)
        self._resident: list[float] = []
        self._mapped: list[float] = []
        self._written: list[float] = []
        self._collecting: dict[str, float] = defaultdict(float)
        self._collecting_by_step: dict[int, float] = defaultdict(float)
        self._collecting_since = 0.0
        self._files = -1
        with contextlib.suppress(OSError):  # not every kernel keeps this account
            self._files = os.open("/proc/self/io", os.O_RDONLY)
        gc.callbacks.append(self._collects)
        self.end_step()

    def end_step(self) -> None:
        pages = os.pread(self._memory, 256, 0).split()
        self._resident.append(int(pages[1]) * mmap.PAGESIZE)
        self._mapped.append(int(pages[5]) * mmap.PAGESIZE)
        written = int(os.pread(self._files, 256, 0).split()[3]) if self._files > 0 else 0
        self._written.append(written)

    def _collects(self, moment: str, _: dict[str, int]) -> None:
        if moment == "start":
            self._collecting_since = perf_counter()
        else:
            where = user_location()
            seconds = perf_counter() - self._collecting_since
            self._collecting[where] += seconds
            self._collecting_by_step[len(self._written) - 1] += seconds

    def collecting_seconds(self, steps: set[int]) -> float:
        return sum(self._collecting_by_step.get(step, 0) for step in steps) / len(steps)

    def wrote_in(self, step: int) -> bool:
        return self._written[step + 1] - self._written[step] >= MIN_WRITE_BYTES

    def stop(self) -> None:
        gc.callbacks.remove(self._collects)

    def message(self) -> Message:
        steps = max(1, len(self._written) - 1)
        writes = [after - before for before, after in zip(self._written, self._written[1:])]
        collecting = dict(self._collecting)
        return {
            # Filling a buffer that was reserved beforehand is no growth.
            "resident_bytes_a_step": min(map(rise_of_floor, (self._resident, self._mapped))),
            "written_bytes": sum(writes) / steps,
            "writing_steps": sum(written >= MIN_WRITE_BYTES for written in writes),
            "collecting_location": max(collecting, key=collecting.__getitem__, default=""),
            "cores": usable_cores(),
        }
