"""Keeps a pixel's channels side by side, which is how fast convolutions read them."""

from __future__ import annotations

from typing import Any

import torch

from trainbench.tune.lever import COMPUTE_PHASES, ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    weights = [w for model in script.models for w in model.parameters() if w.dim() == 4]
    if not script.convolves():
        return "no model has a 2-D convolution"
    if all(w.is_contiguous(memory_format=torch.channels_last) for w in weights):
        return "the weights are channels-last already"
    statement = script.on_each_model("{}.to(memory_format=torch.channels_last)")
    return Suggestion(
        edit=f"Once the model is made, add: {statement}",
        location=script.last_model_line(),
        findings=("mixed_layout", "costly_operator"),
        phases=COMPUTE_PHASES,
        saving=0.2,
    )


def apply(script: ScriptObjects) -> None:
    def convert(model: Any) -> None:
        model.to(memory_format=torch.channels_last)

    script.at_first_call.append(convert)  # The optimizer's state will copy this layout.
