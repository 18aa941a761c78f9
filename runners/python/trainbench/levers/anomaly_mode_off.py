"""Stops autograd from keeping a stack trace for each node, and checking each gradient."""

from __future__ import annotations

from trainbench.profiler.sampling.settings import leave_anomaly_mode
from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import ARITHMETIC, Offer


def offer(scene: Scene) -> Offer | str:
    if not scene.anomaly_mode:
        return "it is off already"
    return Offer(
        edit="Take out torch.autograd.set_detect_anomaly(True), or the detect_anomaly() block.",
        location=scene.line_matching(r"detect_anomaly *[(=]"),
        findings=("anomaly_mode",),
        phases=ARITHMETIC,
        saving=0.5,
    )


def pull(scene: Scene) -> None:
    scene.after_first_step.append(leave_anomaly_mode)
