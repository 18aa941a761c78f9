"""Switches oneDNN or cuDNN back on."""

from __future__ import annotations

from trainbench.profiler.sampling.settings import enable_vendor_library, vendor_library
from trainbench.tune.lever import COMPUTE_PHASES, ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    library = vendor_library(script.device)
    if library.enabled:
        return "they are on already"
    return Suggestion(
        edit=f"Take out {library.__name__}.enabled = False.",
        location=script.line_matching(rf"{library.__name__.split('.')[-1]}\.enabled *=[^=]"),
        findings=("onednn_off", "cudnn_off"),
        phases=COMPUTE_PHASES,
        saving=0.5,
    )


def apply(script: ScriptObjects) -> None:
    script.after_first_step.append(lambda: enable_vendor_library(script.device))
