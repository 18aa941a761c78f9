"""Captures each step's loss: whatever the script calls backward on, before any loss scaling."""

from __future__ import annotations

import contextlib
import functools
from typing import Any, Callable, ContextManager

import torch

from trainbench.runtime import dynamo, graphs


class Losses:
    def __init__(self) -> None:
        self.wanted = True  # Step 1 ends before it is known what this launch is for.
        self.unobserved: Callable[[], ContextManager[None]] = contextlib.nullcontext
        self.before_backward: Callable[[], None] = lambda: None
        self.after_backward: Callable[[], None] = lambda: None
        self._terms: list[torch.Tensor] = []
        self._differentiated: list[torch.Tensor] = []
        self.differentiates = False
        self._scaled = False
        self._inside = False

    def hook(self) -> None:
        self._wrap(torch.autograd, "backward", self._backward)
        self._wrap(torch.autograd, "grad", self._grad)
        scaler = getattr(torch.amp, "GradScaler", None) or torch.cuda.amp.GradScaler
        self._wrap(scaler, "scale", self._scale)

    def take(self) -> list[torch.Tensor]:
        """Returns the terms since the last call. Accumulated batches count as one large batch."""
        terms, self._terms, self._differentiated = self._terms or self._differentiated, [], []
        return terms

    def _wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        original = getattr(owner, name)
        untraced = dynamo.untraced(lambda *args, **kwargs: around(*args, **kwargs))

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            if not self.wanted or self._inside:  # A checkpointed block runs a nested backward pass.
                return original(*args, **kwargs)
            return untraced(original, *args, **kwargs)

        setattr(owner, name, wrapper)

    def _copies(self, given: Any) -> list[torch.Tensor]:
        tensors = given if isinstance(given, (list, tuple)) else [given]
        with self.unobserved():
            return [t.detach().clone() for t in tensors if torch.is_tensor(t) and t.numel() == 1]

    def _add(self, terms: list[torch.Tensor]) -> None:
        if graphs.capturing():  # Each replay writes its loss into these same copies.
            graphs.on_each_replay(lambda: self._add(self._copies(terms) if self.wanted else []))
        elif self.wanted:
            self._terms += terms

    def _backward(
        self, original: Callable[..., Any], tensors: Any, *args: Any, **kwargs: Any
    ) -> Any:
        if not self._scaled:
            self._add(self._copies(tensors))
        self._scaled, self._inside, self.differentiates = False, True, True
        self.before_backward()
        try:
            return original(tensors, *args, **kwargs)
        finally:
            self._inside = False
            self.after_backward()

    def _grad(self, original: Callable[..., Any], outputs: Any, *args: Any, **kwargs: Any) -> Any:
        self.differentiates = True
        if not torch._C._are_functorch_transforms_active():  # Their tensors must not outlive them.
            self._differentiated = self._copies(outputs)
        return original(outputs, *args, **kwargs)

    def _scale(self, original: Callable[..., Any], scaler: Any, outputs: Any) -> Any:
        self._add(self._copies(outputs))
        self._scaled = True
        return original(scaler, outputs)
