"""Stops Python from recording every allocation."""

from __future__ import annotations

import tracemalloc

from trainbench.tuning.offer import EVERYTHING, Offer
from trainbench.tuning.scene import Scene


def offer(scene: Scene) -> Offer | str:
    if not tracemalloc.is_tracing():
        return "it is off already"
    return Offer(
        edit="Take out tracemalloc.start().",
        location=scene.line_matching(r"tracemalloc\.start"),
        findings=("tracemalloc",),
        phases=EVERYTHING,
        saving=0.3,
    )


def pull(scene: Scene) -> None:
    scene.after_first_step.append(tracemalloc.stop)
