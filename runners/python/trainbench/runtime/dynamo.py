"""Keeps torch.compile from tracing the agent's hooks."""

from __future__ import annotations

import sys
from typing import Any, Callable

from torch._compile import _disable_dynamo

from trainbench.runtime.imports import after_import

# PyTorch keeps the untraced form of a function under this name, and makes it at the first call.
_CACHE = "__dynamo_disable"


def untraced(function: Callable[..., Any]) -> Callable[..., Any]:
    """Leaves Dynamo unimported until the script imports it.

    That import takes about a second. If both sides paid for it, a change that adds it would pass.
    """
    if "torch._dynamo" not in sys.modules and not hasattr(function, _CACHE):
        setattr(function, _CACHE, function)
        after_import("torch._dynamo", lambda *_: delattr(function, _CACHE))
    return _disable_dynamo(function)
