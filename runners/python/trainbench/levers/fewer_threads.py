"""Threads cost more than they save on small operators, or where they have to share cores."""

from __future__ import annotations

import torch

from trainbench.runtime.cores import usable_cores
from trainbench.tune.lever import ALL_PHASES, ScriptObjects, Suggestion


def _fewer() -> int:
    threads, cores = torch.get_num_threads(), usable_cores()
    return cores if threads > cores else max(1, threads // 2)


def suggest(script: ScriptObjects) -> Suggestion | str:
    if torch.get_num_threads() == 1:
        return "it has one thread"
    return Suggestion(
        edit=f"Before the training loop, add: torch.set_num_threads({_fewer()})",
        location=script.imported_at,
        findings=("too_many_threads", "small_batch"),
        phases=ALL_PHASES if script.device.type == "cpu" else ("data",),
        saving=0.06,
    )


def apply(script: ScriptObjects) -> None:
    script.after_first_step.append(lambda: torch.set_num_threads(_fewer()))
