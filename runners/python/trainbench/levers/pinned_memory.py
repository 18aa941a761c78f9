"""Puts batches in page-locked memory, from which a GPU copies faster."""

from __future__ import annotations

from typing import Any

from torch.utils.data import DataLoader

from trainbench.tune.script_objects import Scene, amend_arguments
from trainbench.tune.suggestion import Offer


def offer(scene: Scene) -> Offer | str:
    loaders = [one for one in scene.loaders if not one.pin_memory]
    if scene.device.type != "cuda" or not loaders:
        return "no DataLoader feeds a GPU from pageable memory"
    return Offer(
        edit=scene.pass_to_each(loaders, "pin_memory=True"),
        location=scene.line_of(loaders[0]),
        findings=("copies", "data_stall"),
        phases=("data", "transfer"),
        saving=0.3,
    )


def pull(_: Scene) -> None:
    def pin(arguments: dict[str, Any]) -> None:
        arguments["pin_memory"] = True

    amend_arguments(DataLoader, pin)
