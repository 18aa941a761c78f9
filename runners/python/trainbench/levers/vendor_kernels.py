"""Switches oneDNN or cuDNN back on."""

from __future__ import annotations

from typing import Any

import torch

from trainbench.tune.script_objects import Scene
from trainbench.tune.suggestion import ARITHMETIC, Offer


def _library(scene: Scene) -> str:
    return "mkldnn" if scene.device.type == "cpu" else "cudnn"


def offer(scene: Scene) -> Offer | str:
    library: Any = getattr(torch.backends, _library(scene))
    if library.enabled:
        return "they are on already"
    return Offer(
        edit=f"Take out torch.backends.{_library(scene)}.enabled = False.",
        location=scene.line_matching(rf"{_library(scene)}\.enabled *=[^=]"),
        findings=("onednn_off", "cudnn_off"),
        phases=ARITHMETIC,
        saving=0.5,
    )


def pull(scene: Scene) -> None:
    def switch_on() -> None:
        getattr(torch.backends, _library(scene)).enabled = True

    scene.after_first_step.append(switch_on)
