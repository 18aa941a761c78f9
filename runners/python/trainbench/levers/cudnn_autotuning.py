"""Has cuDNN time its algorithms for each shape, and keep the fastest."""

from __future__ import annotations

import torch

from trainbench.tune.lever import COMPUTE_PHASES, ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    if script.device.type != "cuda" or not script.convolves():
        return "it needs convolutions on a GPU"
    if torch.backends.cudnn.benchmark:
        return "it is on already"
    return Suggestion(
        edit="Before the training loop, add: torch.backends.cudnn.benchmark = True",
        location=script.last_model_line(),
        phases=COMPUTE_PHASES,
    )


def apply(script: ScriptObjects) -> None:
    script.after_first_step.append(lambda: setattr(torch.backends.cudnn, "benchmark", True))
