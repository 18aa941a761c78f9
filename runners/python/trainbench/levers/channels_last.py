"""Keeps a pixel's channels side by side, which is how fast convolutions read them."""

from __future__ import annotations

from typing import Any

import torch

from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import ARITHMETIC, Offer


def offer(scene: Scene) -> Offer | str:
    weights = [w for model in scene.models for w in model.parameters() if w.dim() == 4]
    if not scene.convolves():
        return "no model has a 2-D convolution"
    if all(w.is_contiguous(memory_format=torch.channels_last) for w in weights):
        return "the weights are channels-last already"
    statement = scene.on_each_model("{}.to(memory_format=torch.channels_last)")
    return Offer(
        edit=f"Once the model is made, add: {statement}",
        location=scene.last_model_line(),
        findings=("mixed_layout", "costly_operator"),
        phases=ARITHMETIC,
        saving=0.2,
    )


def pull(scene: Scene) -> None:
    def convert(model: Any) -> None:
        model.to(memory_format=torch.channels_last)

    scene.at_first_call.append(convert)  # before the optimizer lays its state out like the weights
