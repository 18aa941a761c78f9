"""Switches oneDNN or cuDNN back on."""

from __future__ import annotations

from typing import Any

import torch

from trainbench.tune.lever import COMPUTE_PHASES, ScriptObjects, Suggestion


def _library(script: ScriptObjects) -> str:
    return "mkldnn" if script.device.type == "cpu" else "cudnn"


def suggest(script: ScriptObjects) -> Suggestion | str:
    library: Any = getattr(torch.backends, _library(script))
    if library.enabled:
        return "they are on already"
    return Suggestion(
        edit=f"Take out torch.backends.{_library(script)}.enabled = False.",
        location=script.line_matching(rf"{_library(script)}\.enabled *=[^=]"),
        findings=("onednn_off", "cudnn_off"),
        phases=COMPUTE_PHASES,
        saving=0.5,
    )


def apply(script: ScriptObjects) -> None:
    def switch_on() -> None:
        getattr(torch.backends, _library(script)).enabled = True

    script.after_first_step.append(switch_on)
