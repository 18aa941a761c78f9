"""Fuses the models' operators with torch.compile."""

from __future__ import annotations

from typing import Any

import torch

from trainbench.profiler.sampling.compilations import Dynamo
from trainbench.tune.lever import COMPUTE_PHASES, ScriptObjects, Suggestion


def _compiles_in_place(model: torch.nn.Module) -> bool:
    """Module.compile() keeps the names in checkpoints, but passes over PyTorch's own modules."""
    return hasattr(model, "compile") and not type(model).forward.__module__.startswith("torch.")


def suggest(script: ScriptObjects) -> Suggestion | str:
    if Dynamo().graphs_compiled():
        return "the script compiles already"
    if not script.models:
        return "the script calls no model"
    if all(map(_compiles_in_place, script.models)):
        edit = f"Once the model is made, add: {script.on_each_model('{}.compile()')}"
    else:
        statement = script.on_each_model("{0} = torch.compile({0})")
        edit = f"Once the model is made, add: {statement} (its saved weights get other names)"
    return Suggestion(
        edit=edit,
        location=script.last_model_line(),
        findings=("op_loop", "host_bound"),
        phases=COMPUTE_PHASES,
        saving=0.05,  # it takes longest to try, so without a finding it goes last
    )


def apply(script: ScriptObjects) -> None:
    def compile_models() -> None:
        model: Any
        for model in script.models:
            model.forward = torch.compile(model.forward)

    script.after_first_step.append(compile_models)
