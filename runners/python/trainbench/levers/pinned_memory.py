"""Puts batches in page-locked memory, from which a GPU copies faster."""

from __future__ import annotations

from typing import Any

from torch.utils.data import DataLoader

from trainbench.tune.lever import ScriptObjects, Suggestion, amend_arguments


def suggest(script: ScriptObjects) -> Suggestion | str:
    loaders = [one for one in script.loaders if not one.pin_memory]
    if script.device.type != "cuda" or not loaders:
        return "no DataLoader feeds a GPU from pageable memory"
    return Suggestion(
        edit=script.pass_to_each(loaders, "pin_memory=True"),
        location=script.line_of(loaders[0]),
        findings=("copies", "data_stall"),
        phases=("data", "transfer"),
        saving=0.3,
    )


def apply(_: ScriptObjects) -> None:
    def pin(arguments: dict[str, Any]) -> None:
        arguments["pin_memory"] = True

    amend_arguments(DataLoader, pin)
