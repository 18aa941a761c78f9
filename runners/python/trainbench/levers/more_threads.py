"""Gives the operators every core."""

from __future__ import annotations

import torch

from trainbench.runtime.cores import usable_cores
from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import EVERYTHING, Offer


def offer(scene: Scene) -> Offer | str:
    if scene.device.type != "cpu" or torch.get_num_threads() >= usable_cores():
        return "more would have no core to run on, or no work"
    return Offer(
        edit=f"Before the training loop, add: torch.set_num_threads({usable_cores()})",
        location=scene.imported_at,
        findings=("too_few_threads",),
        phases=EVERYTHING,
    )


def pull(scene: Scene) -> None:
    scene.after_first_step.append(lambda: torch.set_num_threads(usable_cores()))
