"""Lets a loader's workers run further ahead, which evens out slow batches."""

from __future__ import annotations

from typing import Any

from torch.utils.data import DataLoader

from trainbench.tune.lever import ScriptObjects, Suggestion, amend_arguments

BATCHES = 4


def suggest(script: ScriptObjects) -> Suggestion | str:
    loaders = [one for one in script.loaders if (one.prefetch_factor or BATCHES) < BATCHES]
    if not loaders:
        return "no DataLoader has workers with a short queue"
    return Suggestion(
        edit=script.pass_to_each(loaders, f"prefetch_factor={BATCHES}"),
        location=script.line_of(loaders[0]),
        findings=("data_stall",),
        phases=("data",),
        saving=0.2,
    )


def apply(_: ScriptObjects) -> None:
    def deepen(arguments: dict[str, Any]) -> None:
        if arguments["num_workers"] > 0:
            arguments["prefetch_factor"] = max(BATCHES, arguments["prefetch_factor"] or 0)

    amend_arguments(DataLoader, deepen)
