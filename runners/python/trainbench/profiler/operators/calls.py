"""Describes one call of an operator."""

from __future__ import annotations

from time import perf_counter
from typing import Any, Sequence

import torch
from torch import Tensor

from trainbench.runtime.device import synchronise


def _names(text: str) -> set[str]:
    return {f"aten::{name}" for name in text.split()}


READS = _names("item _local_scalar_dense is_nonzero equal nonzero")
# A loop uses these to get its next slice, so they neither start nor end a run of equal calls.
SELECTS = _names(
    "alias as_strided detach empty expand permute select slice split split_with_sizes squeeze t "
    "transpose unbind unsqueeze view _unsafe_view _reshape_alias clone _to_copy"
)
# A forward pass first touches a weight through one of these.
USES_WEIGHT = _names(
    "convolution t _to_copy embedding addmm mm mkldnn_rnn_layer _native_multi_head_attention "
    "_transformer_encoder_layer_fwd"
)


def tensors_in(values: Any) -> list[Tensor]:
    """Returns only the tensors that have plain sizes, strides and storage."""
    values = values if isinstance(values, (list, tuple)) else [values]
    plain = [value for value in values if type(value) in (Tensor, torch.nn.Parameter)]
    return [tensor for tensor in plain if tensor.layout == torch.strided and not tensor.is_nested]


def all_tensors_in(args: Sequence[Any]) -> list[Tensor]:
    """Includes the tensors inside a list, which is how `cat` takes them."""
    return [tensor for argument in args for tensor in tensors_in(argument)]


def type_of(tensors: list[Tensor]) -> str:
    kinds = [tensor.dtype for tensor in tensors]
    kind = next((kind for kind in kinds if kind.is_floating_point), kinds[0] if kinds else "")
    return str(kind).replace("torch.", "")


def transfer_of(name: str, args: Sequence[Any], outputs: list[Tensor]) -> str:
    """Names the count that this call adds to, if it copies between the host and a device."""
    if name not in ("aten::_to_copy", "aten::copy_") or not outputs:
        return ""
    source = args[1 if name == "aten::copy_" else 0]
    if not isinstance(source, Tensor) or source.is_cpu == outputs[0].is_cpu:
        return ""
    return "bytes_to_device" if source.is_cpu else "bytes_to_host"


def conversion_seconds(name: str, inputs: list[Tensor]) -> float:
    """A convolution converts whichever of its input and weight is not channels-last. That happens
    out of sight, so the same copy is made here and timed."""
    if not name.startswith("aten::convolution"):
        return 0
    pair = inputs[1:3] if name.endswith("_backward") else inputs[:2]
    behind = [t for t in pair if not t.is_contiguous(memory_format=torch.channels_last)]
    if len(behind) != 1 or behind[0].dim() != 4 or all(t.is_contiguous() for t in pair):
        return 0
    start = perf_counter()
    behind[0].contiguous(memory_format=torch.channels_last)
    synchronise(behind[0].device)
    return perf_counter() - start
