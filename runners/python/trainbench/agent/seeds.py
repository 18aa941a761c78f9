"""Starts both sides from one seed, and each rank from its own. A script's own seed overrides it."""

from __future__ import annotations

import os
import re
import sys
from typing import Callable

from trainbench.runtime.config import config

SEEDS_APART = 1000  # Ranks are this far apart, so that no two launches share a seed.


def _place() -> int | None:
    processes = sys.modules.get("multiprocessing")
    if processes and (number := re.search(r"\d+$", processes.current_process().name)):
        return int(number.group())
    # A spawned child cannot yet tell itself from its siblings.
    if "--multiprocessing-fork" in sys.argv:
        return None
    rank = os.environ.get("RANK") or os.environ.get("SLURM_PROCID", "")
    return int(rank) if rank.isdigit() else 0


def seed(set_seed: Callable[[int], object]) -> None:
    if (place := _place()) is not None:
        set_seed(config().seed + SEEDS_APART * place)
