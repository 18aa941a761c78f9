"""Stops Python from recording every allocation."""

from __future__ import annotations

import tracemalloc

from trainbench.tune.lever import ALL_PHASES, ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    if not tracemalloc.is_tracing():
        return "it is off already"
    return Suggestion(
        edit="Take out tracemalloc.start().",
        location=script.line_matching(r"tracemalloc\.start"),
        findings=("tracemalloc",),
        phases=ALL_PHASES,
        saving=0.3,
    )


def apply(script: ScriptObjects) -> None:
    script.after_first_step.append(tracemalloc.stop)
