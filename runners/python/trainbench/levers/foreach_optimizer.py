"""Updates all weights with each operator, for an optimizer that has no fused form."""

from __future__ import annotations

import torch

from trainbench.levers.fused_optimizer import can_be_fused
from trainbench.tune.lever import ScriptObjects, Suggestion


def _looping(script: ScriptObjects, device: torch.device) -> list[torch.optim.Optimizer]:
    """Off the CPU, foreach is the default."""
    looping = (None, False) if device.type == "cpu" else (False,)
    unfusable = [one for one in script.optimizers if not can_be_fused(one, device)]
    return [one for one in unfusable if one.defaults.get("foreach", True) in looping]


def suggest(script: ScriptObjects) -> Suggestion | str:
    optimizers = _looping(script, script.device)
    if not optimizers:
        return "it is for an optimizer that loops over its weights and has no fused form"
    return Suggestion(
        edit=f"Pass foreach=True to {' and '.join(type(one).__name__ for one in optimizers)}.",
        location=script.line_of(optimizers[0]),
        findings=("slow_optimizer", "host_bound"),
        phases=("optimizer",),
        saving=0.3,
    )


def apply(script: ScriptObjects) -> None:
    def switch() -> None:
        for optimizer in _looping(script, script.device):
            for group in optimizer.param_groups:
                group["foreach"] = True

    script.after_first_step.append(switch)
