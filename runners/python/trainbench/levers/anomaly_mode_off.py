"""Stops autograd from keeping a stack trace for each node, and checking each gradient."""

from __future__ import annotations

from trainbench.profiler.sampling.settings import leave_anomaly_mode
from trainbench.tune.lever import COMPUTE_PHASES, ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    if not script.anomaly_mode:
        return "it is off already"
    return Suggestion(
        edit="Take out torch.autograd.set_detect_anomaly(True), or the detect_anomaly() block.",
        location=script.line_matching(r"detect_anomaly *[(=]"),
        findings=("anomaly_mode",),
        phases=COMPUTE_PHASES,
        saving=0.5,
    )


def apply(script: ScriptObjects) -> None:
    script.after_first_step.append(leave_anomaly_mode)
