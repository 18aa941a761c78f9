"""Fuses the models' operators with torch.compile."""

from __future__ import annotations

import sys
from typing import Any

import torch

from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import ARITHMETIC, Offer


def _compiles_in_place(model: torch.nn.Module) -> bool:
    """Module.compile() keeps the names in checkpoints, but passes over PyTorch's own modules."""
    return hasattr(model, "compile") and not type(model).forward.__module__.startswith("torch.")


def offer(scene: Scene) -> Offer | str:
    dynamo: Any = sys.modules.get("torch._dynamo.utils")
    if dynamo and dynamo.counters["stats"]["unique_graphs"]:
        return "the script compiles already"
    if not scene.models:
        return "the script calls no model"
    if all(map(_compiles_in_place, scene.models)):
        edit = f"Once the model is made, add: {scene.on_each_model('{}.compile()')}"
    else:
        statement = scene.on_each_model("{0} = torch.compile({0})")
        edit = f"Once the model is made, add: {statement} (its saved weights get other names)"
    return Offer(
        edit=edit,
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
