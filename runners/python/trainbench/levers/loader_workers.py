"""Loads batches in other processes, while the model works."""

from __future__ import annotations

from typing import Any

from torch.utils.data import DataLoader, IterableDataset

from trainbench.runtime.cores import usable_cores
from trainbench.tune.lever import ScriptObjects, Suggestion, amend_arguments

MAX_WORKERS = 8


def _workers() -> int:
    return max(1, min(MAX_WORKERS, usable_cores() // 2))


def _needs_more(dataset: object, workers: int) -> bool:
    """Each worker of an iterable dataset would give every example again."""
    return workers < _workers() and not isinstance(dataset, IterableDataset)


def suggest(script: ScriptObjects) -> Suggestion | str:
    loaders = [one for one in script.loaders if _needs_more(one.dataset, one.num_workers)]
    if not loaders:
        return "no DataLoader could use more"
    return Suggestion(
        edit=script.pass_to_each(loaders, f"num_workers={_workers()}"),
        location=script.line_of(loaders[0]),
        findings=("data_stall",),
        phases=("data",),
        saving=0.8,
    )


def apply(_: ScriptObjects) -> None:
    def add_workers(arguments: dict[str, Any]) -> None:
        if _needs_more(arguments["dataset"], arguments["num_workers"]):
            arguments["num_workers"] = _workers()

    amend_arguments(DataLoader, add_workers)
