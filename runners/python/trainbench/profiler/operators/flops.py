"""Counts two FLOPs for each multiply-accumulate of a convolution, matmul, attention or RNN."""

from __future__ import annotations

import functools
import re
from typing import Any, Sequence

from torch import Tensor


def _convolution(positions: Tensor, weight: Tensor) -> int:
    """Every weight meets every position of the side that is not enlarged."""
    return 2 * weight.numel() * positions.numel() // max(1, positions.shape[1])


def _attention(query: Tensor, key: Tensor, value: Tensor) -> int:
    return 2 * query.shape[:-1].numel() * key.shape[-2] * (query.shape[-1] + value.shape[-1])


def _at_each_position(inputs: Tensor, weights: Sequence[Any]) -> int:
    matrices = [w for w in weights if isinstance(w, Tensor) and w.dim() == 2]
    return 2 * inputs.shape[:-1].numel() * sum(matrix.numel() for matrix in matrices)


def _fused_layer(name: str, args: Sequence[Any]) -> int:
    if args[0].is_nested:
        return 0
    if "rnn" not in name:  # Inference fuses attention, and passes the mask after the weights.
        weights = args[5:9] if "attention" in name else args[3:18]
        return _at_each_position(args[0], weights) + _attention(args[0], args[0], args[0])
    weights = args[1:3] if name.startswith("mkldnn") else args[1]
    return (2 if name.endswith("_backward") else 1) * _at_each_position(args[0], weights)


@functools.lru_cache(maxsize=None)
def is_fused_layer(operator: str) -> bool:
    recurrent = r"(mkldnn_rnn_layer|_cudnn_rnn|miopen_rnn)(_backward)?"
    attention = "_native_multi_head_attention|_transformer_encoder_layer_fwd"
    return bool(re.fullmatch(rf"aten::({recurrent}|{attention})", operator))


@functools.lru_cache(maxsize=None)
def has_flops(operator: str) -> bool:
    names = r"_?convolution(_backward)?|_scaled_dot_product_(?!.*_math).*|_addmm_activation"
    plain = re.fullmatch(rf"aten::({names}|(add|badd)?b?m[mv]_?|v?dot)", operator)
    return bool(plain) or is_fused_layer(operator)


def flops_of(operator: str, args: Sequence[Any], output: Any) -> int:
    if not has_flops(operator):
        return 0
    name = operator[len("aten::") :].rstrip("_")
    if is_fused_layer(operator):
        return _fused_layer(name, args)
    if name in ("convolution", "_convolution"):
        return _convolution(args[0] if args[6] else output, args[1])
    if name == "convolution_backward":
        return int(sum(args[-1][:2])) * _convolution(args[1 if args[7] else 0], args[2])
    if name.startswith("_scaled_dot_product_"):
        return 2 * _attention(*args[1:4]) if name.endswith("_backward") else _attention(*args[:3])
    if name in ("addmm", "baddbmm", "addbmm", "_addmm_activation"):
        return int(2 * args[1].numel() * args[2].shape[-1])
    if name in ("mm", "bmm"):
        return int(2 * args[0].numel() * args[1].shape[-1])
    return int(2 * args[1 if name == "addmv" else 0].numel())
