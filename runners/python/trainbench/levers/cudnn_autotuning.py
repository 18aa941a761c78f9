"""Has cuDNN time its algorithms for each shape, and keep the fastest."""

from __future__ import annotations

import torch

from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import ARITHMETIC, Offer


def offer(scene: Scene) -> Offer | str:
    if scene.device.type != "cuda" or not scene.convolves():
        return "it needs convolutions on a GPU"
    if torch.backends.cudnn.benchmark:
        return "it is on already"
    return Offer(
        edit="Before the training loop, add: torch.backends.cudnn.benchmark = True",
        location=scene.last_model_line(),
        phases=ARITHMETIC,
    )


def pull(scene: Scene) -> None:
    scene.after_first_step.append(lambda: setattr(torch.backends.cudnn, "benchmark", True))
