"""Takes numbers below 1e-38 as zero. A CPU is many times slower on them."""

from __future__ import annotations

import torch

from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import Offer


def offer(scene: Scene) -> Offer | str:
    if scene.device.type != "cpu":
        return "it is for a CPU"
    return Offer(
        edit="Right after importing torch, add: torch.set_flush_denormal(True)",
        location=scene.imported_at,
        findings=("denormals",),
    )


def pull(_: Scene) -> None:
    torch.set_flush_denormal(True)  # only threads that start after this inherit it
