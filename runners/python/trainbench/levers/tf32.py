"""Lets float32 matmuls use a GPU's tensor cores, with 10 bits of mantissa."""

from __future__ import annotations

import torch

from trainbench.tune.lever import COMPUTE_PHASES, ScriptObjects, Suggestion


def suggest(script: ScriptObjects) -> Suggestion | str:
    if script.device.type != "cuda" or torch.cuda.get_device_capability(script.device)[0] < 8:
        return "it needs an NVIDIA GPU from Ampere on"
    matmul = torch.backends.cuda.matmul
    if getattr(matmul, "fp32_precision", "") == "tf32" or matmul.allow_tf32:
        return "it is on already"
    return Suggestion(
        edit='After importing torch, add: torch.set_float32_matmul_precision("high")',
        location=script.imported_at,
        findings=("compute_bound",),
        phases=COMPUTE_PHASES,
        saving=0.3,
        changes_numerics=True,
    )


def apply(script: ScriptObjects) -> None:
    script.after_first_step.append(lambda: torch.set_float32_matmul_precision("high"))
