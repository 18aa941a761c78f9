"""Lets a loader's workers run further ahead, which evens out slow batches."""

from __future__ import annotations

from typing import Any

from torch.utils.data import DataLoader

from trainbench.tune.script_objects import Scene, amend_arguments
from trainbench.tune.suggestion import Offer

BATCHES = 4


def offer(scene: Scene) -> Offer | str:
    loaders = [one for one in scene.loaders if (one.prefetch_factor or BATCHES) < BATCHES]
    if not loaders:
        return "no DataLoader has workers with a short queue"
    return Offer(
        edit=scene.pass_to_each(loaders, f"prefetch_factor={BATCHES}"),
        location=scene.line_of(loaders[0]),
        findings=("data_stall",),
        phases=("data",),
        saving=0.2,
    )


def pull(_: Scene) -> None:
    def deepen(arguments: dict[str, Any]) -> None:
        if arguments["num_workers"] > 0:
            arguments["prefetch_factor"] = max(BATCHES, arguments["prefetch_factor"] or 0)

    amend_arguments(DataLoader, deepen)
