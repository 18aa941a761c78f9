"""Updates all weights with each operator, for an optimizer that has no fused form."""

from __future__ import annotations

import torch

from trainbench.levers.fused_optimizer import can_be_fused
from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import Offer


def _looping(scene: Scene, device: torch.device) -> list[torch.optim.Optimizer]:
    """Off the CPU, foreach is the default."""
    looping = (None, False) if device.type == "cpu" else (False,)
    unfusable = [one for one in scene.optimizers if not can_be_fused(one, device)]
    return [one for one in unfusable if one.defaults.get("foreach", True) in looping]


def offer(scene: Scene) -> Offer | str:
    optimizers = _looping(scene, scene.device)
    if not optimizers:
        return "it is for an optimizer that loops over its weights and has no fused form"
    return Offer(
        edit=f"Pass foreach=True to {' and '.join(type(one).__name__ for one in optimizers)}.",
        location=scene.line_of(optimizers[0]),
        findings=("slow_optimizer", "host_bound"),
        phases=("optimizer",),
        saving=0.3,
    )


def pull(scene: Scene) -> None:
    def switch() -> None:
        for optimizer in _looping(scene, scene.device):
            for group in optimizer.param_groups:
                group["foreach"] = True

    scene.after_first_step.append(switch)
