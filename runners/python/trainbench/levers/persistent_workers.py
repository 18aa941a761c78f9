"""Keeps a loader's processes from one epoch to the next."""

from __future__ import annotations

from typing import Any

from torch.utils.data import DataLoader

from trainbench.tune.lever import ScriptObjects, Suggestion, amend_arguments


def suggest(script: ScriptObjects) -> Suggestion | str:
    loaders = [one for one in script.loaders if one.num_workers and not one.persistent_workers]
    if not loaders:
        return "no DataLoader starts its workers anew"
    return Suggestion(
        edit=script.pass_to_each(loaders, "persistent_workers=True"),
        location=script.line_of(loaders[0]),
        findings=("data_stall",),
        phases=("data",),
        saving=0.4,
        acts_late=True,
    )


def apply(_: ScriptObjects) -> None:
    def keep(arguments: dict[str, Any]) -> None:
        arguments["persistent_workers"] = arguments["num_workers"] > 0

    amend_arguments(DataLoader, keep)
