"""Keeps NCCL from taking a rank that `bench` has paused for one that hangs.

`bench` has a timeout of its own, and names the rank that really does hang.
"""

from __future__ import annotations

import os
import time
from datetime import timedelta
from typing import Any, Callable

import torch
import torch.distributed as dist

LONGER_THAN_ANY_PAUSE = timedelta(days=7)
# The watchdog looks every 0.1 s, or every second in early versions. `_wait_for_pending_works` is no
# substitute for this wait: it has no limit, and a group that blocks in `wait` may have no watchdog.
WATCHDOG_SECONDS = 1.2


def switch_off_heartbeat() -> None:
    os.environ.setdefault("TORCH_NCCL_ENABLE_MONITORING", "0")


def _options_of_groups() -> list[Any]:
    if not (dist.is_available() and dist.is_nccl_available()):
        return []
    cuda, groups = torch.device("cuda"), list(dist.distributed_c10d._world.pg_map)
    backends = [group._get_backend(cuda) for group in groups if cuda in group._device_types]
    return [backend.options for backend in backends if isinstance(backend, dist.ProcessGroupNCCL)]


def lift_timeouts(synchronise: Callable[[], None]) -> None:
    """The watchdog checks a collective's age before it checks whether it has completed.

    A collective keeps the timeout that it began with, so the watchdog is given time to retire the
    earlier ones. That wait comes again only if the script makes a group or sets a timeout.
    """
    short = [each for each in _options_of_groups() if each._timeout < LONGER_THAN_ANY_PAUSE]
    for options in short:
        options._timeout = LONGER_THAN_ANY_PAUSE
    if short:
        synchronise()
        time.sleep(WATCHDOG_SECONDS)
