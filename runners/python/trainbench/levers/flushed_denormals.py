"""Takes numbers below 1e-38 as zero. A CPU is many times slower on them."""

from __future__ import annotations

import torch

from trainbench.tune.lever import ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    if script.device.type != "cpu":
        return "it is for a CPU"
    return Suggestion(
        edit="Right after importing torch, add: torch.set_flush_denormal(True)",
        location=script.imported_at,
        findings=("denormals",),
    )


def apply(_: ScriptObjects) -> None:
    torch.set_flush_denormal(True)  # only threads that start after this inherit it
