"""Hides what set-up has made from Python's garbage collector, which would keep scanning it."""

from __future__ import annotations

import gc

from trainbench.tune.lever import ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    return Suggestion(
        edit="Just before the training loop, add: import gc; gc.freeze()",
        location=script.line_of(script.optimizers[-1]) if script.optimizers else "",
        findings=("garbage_collection",),
    )


def apply(script: ScriptObjects) -> None:
    script.after_first_step.append(gc.freeze)
