"""Finds process-wide settings that slow every step, each with a fix whose gain can be timed."""

from __future__ import annotations

import sys
import tracemalloc
from typing import Any, Callable, Iterator, NamedTuple

import torch

from trainbench.runtime.cores import usable_cores


class Setting(NamedTuple):
    name: str
    fix: Callable[[], object]


def leave_anomaly_mode() -> None:
    torch.set_anomaly_enabled(False)
    torch.set_anomaly_enabled = lambda *_: None  # a `with` block would enter it again


def vendor_library(device: torch.device) -> Any:
    return torch.backends.mkldnn if device.type == "cpu" else torch.backends.cudnn


def enable_vendor_library(device: torch.device) -> None:
    vendor_library(device).enabled = True


def _stop_tracing() -> None:
    sys.settrace(None)
    sys.setprofile(None)


def slow_settings(device: torch.device, anomaly_mode: bool) -> Iterator[Setting]:
    threads, cores = torch.get_num_threads(), usable_cores()
    if threads > cores:
        yield Setting("too_many_threads", lambda: torch.set_num_threads(cores))
    if device.type == "cpu" and 4 * threads <= cores:
        yield Setting("too_few_threads", lambda: torch.set_num_threads(cores // 2))
    if anomaly_mode:
        yield Setting("anomaly_mode", leave_anomaly_mode)
    if device.type in ("cpu", "cuda") and not vendor_library(device).enabled:
        name = "onednn_off" if device.type == "cpu" else "cudnn_off"
        yield Setting(name, lambda: enable_vendor_library(device))
    if tracemalloc.is_tracing():
        yield Setting("tracemalloc", tracemalloc.stop)
    if sys.gettrace() or sys.getprofile():
        yield Setting("python_tracer", _stop_tracing)
