"""Hides what set-up has made from Python's garbage collector, which would keep scanning it."""

from __future__ import annotations

import gc

from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import Offer


def offer(scene: Scene) -> Offer | str:
    return Offer(
        edit="Just before the training loop, add: import gc; gc.freeze()",
        location=scene.line_of(scene.optimizers[-1]) if scene.optimizers else "",
        findings=("garbage_collection",),
    )


def pull(scene: Scene) -> None:
    scene.after_first_step.append(gc.freeze)
