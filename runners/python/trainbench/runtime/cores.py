"""Counts the cores that a script's operators can run on."""

from __future__ import annotations

import contextlib
import ctypes
import math
import os
import sys
from pathlib import Path

ranks_sharing = 1  # `bench` tells each rank of a job how many ranks run on its cores


def _allowed_cores() -> int:
    """Under OMP_PROC_BIND this thread is bound to one core, and only OpenMP knows of the rest."""
    library = getattr(sys.modules.get("torch._C"), "__file__", None)
    count = library and getattr(ctypes.CDLL(library), "omp_get_num_procs", None)
    return int(count()) if count else len(os.sched_getaffinity(0))


def usable_cores() -> int:
    """A container's quota limits them as much as the affinity does, and ranks share them."""
    cores = _allowed_cores()
    root = Path("/sys/fs/cgroup")
    for entry in Path("/proc/self/cgroup").read_text().splitlines():
        _, controllers, own = entry.split(":", 2)
        names = ("cpu.cfs_quota_us", "cpu.cfs_period_us") if controllers else ("cpu.max",)
        for folder in (Path(own), *Path(own).parents):
            files = [root / controllers / folder.relative_to("/") / name for name in names]
            with contextlib.suppress(OSError, ValueError):  # The group may have no limit.
                quota, period = map(int, " ".join(file.read_text() for file in files).split())
                cores = min(cores, math.ceil(quota / period)) if quota > 0 else cores
    return max(1, cores // ranks_sharing)
