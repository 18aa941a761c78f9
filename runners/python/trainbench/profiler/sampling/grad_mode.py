"""Tracks whether the training thread has gradients on, since no other thread can ask PyTorch."""

from __future__ import annotations

import functools
import threading
from typing import Any, Callable

import torch

from trainbench.runtime import dynamo


class GradMode:
    """Leaving a block restores what was noted before it. PyTorch's answer would not do: inside a
    custom autograd function it is off, and comes on again unseen."""

    def __init__(self) -> None:
        self.enabled = self._before_set = torch.is_grad_enabled()
        self._outer: list[bool] = []
        self._thread = threading.get_ident()
        self._follow(torch.set_grad_enabled, "__init__", self._set)
        blocks = (torch.set_grad_enabled, torch.no_grad, torch.enable_grad, torch.inference_mode)
        for kind in blocks:
            self._follow(kind, "__enter__", self._entered)
            self._follow(kind, "__exit__", self._left)

    def _set(self, block: object, before: bool) -> None:
        self._before_set, self.enabled = before, torch.is_grad_enabled()

    def _entered(self, block: object, before: bool) -> None:
        acted_when_made = isinstance(block, torch.set_grad_enabled)
        self._outer.append(self._before_set if acted_when_made else before)
        self.enabled = torch.is_grad_enabled()

    def _left(self, block: object, before: bool) -> None:
        self.enabled = self._outer.pop() if self._outer else torch.is_grad_enabled()

    def _follow(self, kind: type, name: str, note: Callable[[object, bool], None]) -> None:
        original = getattr(kind, name)

        def call_and_note(block: object, *args: Any, **kwargs: Any) -> Any:
            before = self.enabled
            result = original(block, *args, **kwargs)
            if threading.get_ident() == self._thread:
                note(block, before)
            return result

        setattr(kind, name, functools.wraps(original)(dynamo.untraced(call_and_note)))
