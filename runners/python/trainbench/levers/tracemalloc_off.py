"""Stops Python from recording every allocation."""

from __future__ import annotations

import tracemalloc

from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import EVERYTHING, Offer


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
