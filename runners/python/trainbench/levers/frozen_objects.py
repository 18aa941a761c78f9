"""Hides what set-up has made from Python's garbage collector, which would keep scanning it."""

from __future__ import annotations

import gc

from trainbench.tuning.offer import Offer
from trainbench.tuning.scene import Scene


def offer(scene: Scene) -> Offer | str:
    return Offer(
        edit="Just before the training loop, add: import gc; gc.freeze()",
        location=scene.line_of(scene.optimizers[-1]) if scene.optimizers else "",
        findings=("garbage_collection",),
    )


def pull(scene: Scene) -> None:
    scene.after_first_step.append(gc.freeze)
