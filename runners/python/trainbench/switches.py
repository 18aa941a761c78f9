"""PyTorch's process-wide settings for TF32 and cuDNN, which the cases of one process take in turn.

PyTorch 2.9 added `fp32_precision` beside `allow_tf32`, and refuses to read the old setting once a
suite has set the new one. Nothing is written needlessly, because even an equivalent value changes
the key under which torch.compile keeps its kernels.
"""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Dict

import torch

Switches = Dict[str, Any]

_MATMUL = "float32_matmul_precision"
_CUDNN_PRECISIONS = ("cudnn.conv.fp32_precision", "cudnn.rnn.fp32_precision")
# The old settings come first, because writing one overwrites the new ones.
_NAMES = (
    _MATMUL,
    "cudnn.allow_tf32",
    "cuda.matmul.fp32_precision",
    "mkldnn.matmul.fp32_precision",
    *_CUDNN_PRECISIONS,
    "cudnn.benchmark",
    "cudnn.deterministic",
)


def _read(name: str) -> Any:
    """Returns None for a setting that this PyTorch lacks, or refuses to read."""
    # PyTorch 2.1 answers an unknown name with an AssertionError.
    with contextlib.suppress(AssertionError, AttributeError, RuntimeError):
        if name == _MATMUL:
            return torch.get_float32_matmul_precision()
        return functools.reduce(getattr, name.split("."), torch.backends)
    return None


def current_switches() -> Switches:
    return {name: _read(name) for name in _NAMES}


def restore_switches(switches: Switches) -> None:
    for name, value in switches.items():
        if value is None or value == _read(name):
            continue
        if name == _MATMUL:
            torch.set_float32_matmul_precision(value)
        else:
            *owner, attribute = name.split(".")
            setattr(functools.reduce(getattr, owner, torch.backends), attribute, value)


def set_switches(tf32: bool | None, autotune: bool | None) -> None:
    """None leaves a setting as it is."""
    restore_switches({"cudnn.allow_tf32": tf32, "cudnn.benchmark": autotune})
    if tf32 is None:
        return
    restore_switches({_MATMUL: "highest"})
    if tf32:
        torch.backends.cuda.matmul.allow_tf32 = True  # "high" would change the CPU's matmuls too
    else:  # they may still inherit TF32 from torch.backends.fp32_precision
        restore_switches({name: "ieee" for name in _CUDNN_PRECISIONS if _read(name) == "tf32"})


def set_switches_for_checks() -> None:
    """Turns TF32 off, and allows only cuDNN algorithms that give the same bits every time."""
    set_switches(tf32=False, autotune=False)
    torch.backends.cudnn.deterministic = True
