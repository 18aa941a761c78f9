"""Updates each weight with one kernel, in place of a dozen operators."""

from __future__ import annotations

import inspect
from typing import Any

import torch

from trainbench.tune.lever import ScriptObjects, Suggestion, amend_arguments

KINDS = [
    kind
    for kind in (torch.optim.Adam, torch.optim.AdamW, torch.optim.SGD, torch.optim.Adagrad)
    if "fused" in inspect.signature(kind.__init__).parameters
]


def can_be_fused(optimizer: torch.optim.Optimizer, device: torch.device) -> bool:
    has_kernel = device.type != "cpu" or torch.__version__ >= "2.4"
    return has_kernel and type(optimizer) in KINDS


def suggest(script: ScriptObjects) -> Suggestion | str:
    fusable = [one for one in script.optimizers if can_be_fused(one, script.device)]
    unfused = [one for one in fusable if not one.defaults.get("fused")]
    if not unfused:
        return "the optimizer is fused already" if fusable else "no optimizer has a fused form"
    calls = " and ".join(f"{type(one).__name__} at {script.line_of(one)}" for one in unfused)
    instead = ", in place of foreach" if any(one.defaults["foreach"] for one in unfused) else ""
    return Suggestion(
        edit=f"Pass fused=True to {calls if unfused[1:] else type(unfused[0]).__name__}{instead}.",
        location=script.line_of(unfused[0]),
        findings=("slow_optimizer", "host_bound"),
        phases=("optimizer",),
        saving=0.7,
    )


def apply(_: ScriptObjects) -> None:
    def fuse(arguments: dict[str, Any]) -> None:
        if type(arguments["self"]) in KINDS:
            arguments.update(fused=True, foreach=None)

    for kind in KINDS:
        amend_arguments(kind, fuse)
