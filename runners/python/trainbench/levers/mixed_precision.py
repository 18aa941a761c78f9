"""Runs the models' matmuls and convolutions in bfloat16, which needs no loss scaling."""

from __future__ import annotations

from typing import Any

import torch
from torch.utils._pytree import tree_map_only

from trainbench.tune.lever import COMPUTE_PHASES, ScriptObjects, Suggestion


def _has_bfloat16(device: torch.device) -> bool:
    if device.type == "cpu":
        return bool(torch.ops.mkldnn._is_mkldnn_bf16_supported())
    return device.type == "cuda" and torch.cuda.get_device_capability(device)[0] >= 8


def suggest(script: ScriptObjects) -> Suggestion | str:
    types = {weight.dtype for model in script.models for weight in model.parameters()}
    if script.autocasts or torch.float32 not in types:
        return "no model runs in float32"
    if not _has_bfloat16(script.device):
        return "this device has no bfloat16 arithmetic"
    return Suggestion(
        edit=f'Put {script.on_each_model("{}(...)")} under torch.autocast("{script.device.type}", '
        "dtype=torch.bfloat16), and call .float() on the result.",
        location=script.line_of_call(script.models[0]),
        findings=("compute_bound",),
        phases=COMPUTE_PHASES,
        saving=0.3,
        changes_numerics=True,
    )


def _widened(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor


def apply(script: ScriptObjects) -> None:
    def cast(model: Any) -> None:
        forward, device = model.forward, next(model.parameters()).device

        def forward_in_bfloat16(*args: Any, **kwargs: Any) -> Any:
            with torch.autocast(device.type, dtype=torch.bfloat16):
                result = forward(*args, **kwargs)
            return tree_map_only(torch.Tensor, _widened, result)

        model.forward = forward_in_bfloat16

    script.at_first_call.append(cast)
