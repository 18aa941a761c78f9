"""Fuses the models' operators with torch.compile.

Only `forward` is compiled. To wrap the model would rename the weights in its checkpoints, and
Module.compile() passes over PyTorch's own modules, such as Sequential.
"""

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
    if not scene.models:
        return "the script calls no model"
    statement = scene.on_each_model("{0}.forward = torch.compile({0}.forward)")
    return Offer(
        edit=f"Once the model is made, add: {statement}",
        location=scene.last_model_line(),
        findings=("op_loop", "host_bound"),
        phases=ARITHMETIC,
        saving=0.05,  # it takes longest to try, so without a finding it goes last
    )


def pull(scene: Scene) -> None:
    def compile_models() -> None:
        model: Any
        for model in scene.models:
            model.forward = torch.compile(model.forward)

    scene.after_first_step.append(compile_models)
