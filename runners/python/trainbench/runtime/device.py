"""Reaches PyTorch's device through torch.accelerator, or torch.cuda before PyTorch 2.9."""

from __future__ import annotations

from time import perf_counter
from typing import Any

import torch

from trainbench.runtime.channel import Message, plain_handshake

_NEUTRAL = hasattr(getattr(torch, "accelerator", None), "memory_stats")
# The two agree on the names of most of their functions.
accelerator: Any = torch.accelerator if _NEUTRAL else torch.cuda
# With less, cuDNN takes slower plans. runners/engine/schedule/launch.cpp has the same limit.
MIN_FREE_SHARE = 0.2


def accelerator_type() -> str:
    return getattr(accelerator.current_accelerator(), "type", "") if _NEUTRAL else "cuda"


def open_device(name: str, threads: int) -> torch.device:
    kind, cards = accelerator_type(), accelerator.device_count()
    name = {"auto": f"{kind}:0" if cards else "cpu", kind: f"{kind}:0"}.get(name, name)
    if name not in ["cpu", *(f"{kind}:{index}" for index in range(cards))]:
        raise ValueError(f"--device takes auto, cpu or one of the {cards} GPUs here; got '{name}'")
    device = torch.device(name)
    if threads:
        torch.set_num_threads(threads)
    if device.type != "cpu":
        (accelerator.set_device_index if _NEUTRAL else accelerator.set_device)(device.index)
        # This creates the context and cuBLAS's workspaces, which no case should pay for.
        matrix = torch.ones(16, 16, device=device, requires_grad=True)
        matmul = torch.nn.functional.linear(matrix, matrix, matrix[0])
        if matmul.requires_grad:  # a suite may have switched gradients off
            torch.autograd.grad(matmul.sum(), matrix)
    return device


def synchronise(device: torch.device) -> None:
    if device.type != "cpu":
        accelerator.synchronize(device)


def event_now(device: torch.device) -> Any:
    """Returns an event that takes the time once the current stream has done all that it holds."""
    kind: Any = torch.Event if _NEUTRAL else torch.cuda.Event
    event = kind(device, enable_timing=True) if _NEUTRAL else kind(enable_timing=True)
    event.record(accelerator.current_stream(device))
    return event


def _free_and_total_bytes(device: torch.device) -> tuple[int, int] | None:
    if device.type == "cpu":
        return None
    try:
        free, total = getattr(accelerator, "get_memory_info", torch.cuda.mem_get_info)(device)
    except (RuntimeError, ValueError):
        return None
    return free, total


def memory_fill(device: torch.device) -> float:
    """Returns the share of the device's memory that all processes use, or 0 if it is unknown."""
    free, total = _free_and_total_bytes(device) or (1, 1)
    return 1 - free / total


def fits_twice(device: torch.device) -> bool:
    """Returns whether a second process of this size would leave enough memory free."""
    if not (memory := _free_and_total_bytes(device)):
        return True
    free, total = memory
    return bool(free - accelerator.memory_reserved(device) >= MIN_FREE_SHARE * total)


def cudnn_version() -> str:
    """Asks the library itself. `torch.backends.cudnn.version` raises if the version is not one that
    PyTorch was built for, although a job that uses no cuDNN runs well."""
    library = getattr(torch._C, "_cudnn", None)
    try:
        return str(library and library.getVersionInt())
    except RuntimeError:
        return "unknown"


def handshake(device: torch.device, worker: str, suites: list[Message]) -> Message:
    environment = {
        "device": str(device),
        "worker": worker,
        "libtorch": str(torch.__version__),
        "threads": torch.get_num_threads(),
    }
    uuid = ""
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        uuid = f"GPU-{card.uuid}" if hasattr(card, "uuid") else ""  # PyTorch 2.5 added it.
        environment.update(
            gpu=card.name,
            cuda=str(torch.version.cuda),
            cudnn=cudnn_version(),
            autotune=str(torch.backends.cudnn.benchmark),
        )
    traces = device.type != "cpu"
    return {**plain_handshake(environment, suites), "gpu_uuid": uuid, "traces": traces}


def matmul_flops_per_second(device: torch.device, precision: torch.dtype) -> float:
    """Takes the best of a few matmuls that fill the device. A 1x1 convolution is one too, and on a
    GPU it uses TF32 if the script's convolutions do."""
    side = 4096 if device.type == "cuda" else 768
    precision = precision if device.type == "cuda" else torch.float32
    matrix = torch.randn(side, side, device=device, dtype=precision)
    pixels = matrix.view(1, side // 16, 16, side).permute(0, 3, 1, 2)
    times = []
    for attempt in range(8):
        synchronise(device)
        start = perf_counter()
        if attempt < 4:
            matrix.mm(matrix)
        else:
            torch.conv2d(pixels, matrix.view(side, side, 1, 1))
        synchronise(device)
        times.append(perf_counter() - start)
    return 2 * side**3 / min(times)


def rate_over_float32(device: torch.device, precision: torch.dtype) -> float:
    """Compares the speed of a matmul. It is small, since a dtype that the CPU lacks is slow."""
    side = 2048 if device.type == "cuda" else 256
    best: dict[torch.dtype, float] = {}
    for kind in (torch.float32, precision) * 4:
        matrix = torch.ones(side, side, device=device, dtype=kind)
        synchronise(device)
        start = perf_counter()
        with torch.autocast(device.type, enabled=False):
            matrix.mm(matrix)
        synchronise(device)
        best[kind] = min(best.get(kind, float("inf")), perf_counter() - start)
    return best[torch.float32] / best[precision]
