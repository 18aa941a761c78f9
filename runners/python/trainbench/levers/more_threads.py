"""Gives the operators every core."""

from __future__ import annotations

import torch

from trainbench.runtime.cores import usable_cores
from trainbench.tune.lever import ALL_PHASES, ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    if script.device.type != "cpu" or torch.get_num_threads() >= usable_cores():
        return "more would have no core to run on, or no work"
    return Suggestion(
        edit=f"Before the training loop, add: torch.set_num_threads({usable_cores()})",
        location=script.imported_at,
        findings=("too_few_threads",),
        phases=ALL_PHASES,
    )


def apply(script: ScriptObjects) -> None:
    script.after_first_step.append(lambda: torch.set_num_threads(usable_cores()))
