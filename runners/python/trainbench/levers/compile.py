"""Fuses the models' operators with torch.compile."""

from __future__ import annotations

import sys
from typing import Any

import torch

from trainbench.tuning.offer import ARITHMETIC, Offer
from trainbench.tuning.scene import Scene


def offer(scene: Scene) -> Offer | str:
    dynamo: Any = sys.modules.get("torch._dynamo.utils")
    if dynamo and dynamo.counters["stats"]["unique_graphs"]:
        return "the script compiles already"
    if not scene.models or not hasattr(torch.nn.Module, "compile"):
        return "it needs a model, and PyTorch 2.2 or later"
    return Offer(
        edit=f"Once the model is made, add: {scene.on_each_model('{}.compile()')}",
        location=scene.last_model_line(),
        findings=("op_loop", "host_bound"),
        phases=ARITHMETIC,
        saving=0.05,  # it takes longest to try, so without a finding it goes last
    )


def pull(scene: Scene) -> None:
    def compile_models() -> None:
        model: Any
        for model in scene.models:
            model.compile()

    scene.after_first_step.append(compile_models)
