"""Finds the line and the module that an operator belongs to.

An operator of the backward pass belongs where the forward operator that it differentiates does.
Autograd numbers its nodes in the order in which it makes them, and that number links the two.
"""

from __future__ import annotations

import sys
import threading
from types import FrameType
from typing import Any, NamedTuple

import torch

from trainbench.runtime.models import parts_of_models
from trainbench.runtime.sources import is_user_file, location, user_frames

CALLS_A_MODULE = torch.nn.Module._call_impl.__code__
MAX_NODES = 200_000


class Origin(NamedTuple):
    location: str
    module: str
    layer: bool  # a library's module made the call, and not the user's line itself


def running_node() -> int:
    """Returns the number of the node that the backward pass is in, or -1."""
    node: Any = torch._C._current_autograd_node()
    return int(node._sequence_nr()) if node else -1


def next_node() -> int:
    return int(torch.autograd._get_sequence_nr())  # type: ignore[attr-defined]


class Origins:
    def __init__(self) -> None:
        self.models: dict[int, str] = {}
        self.classes: dict[str, str] = {}  # This has the class of each module that has run.
        self._unknown_types: set[type] = set()
        self._thread = threading.get_ident()
        self._nodes: dict[int, Origin] = {}
        self._starts_backward: FrameType | None = None

    def backward_begins(self) -> None:
        self._starts_backward = next(user_frames(sys._getframe()), None)

    def backward_ends(self) -> None:
        self._starts_backward = None
        if len(self._nodes) > MAX_NODES:
            self._nodes.clear()

    def of_this_call(self) -> Origin:
        frame, module, layer = self._callers()
        node = running_node()
        if node >= 0 and frame in (None, self._starts_backward):
            return self._nodes.get(node) or Origin(location(self._starts_backward), "", True)
        origin = Origin(location(frame), module, layer)
        if threading.get_ident() == self._thread:  # each thread has numbers of its own
            self._nodes.setdefault(next_node() - 1, origin)
        return origin

    def _callers(self) -> tuple[FrameType | None, str, bool]:
        frame: FrameType | None = sys._getframe()
        users, module, layer = None, "", False
        while frame is not None and not (users and module):
            if frame.f_code is CALLS_A_MODULE and not module:
                module, layer = self._name_of(frame.f_locals["self"]), users is None
            elif users is None and is_user_file(frame.f_code.co_filename):
                users = frame
            frame = frame.f_back
        return users, module, layer and bool(module)

    def _name_of(self, module: torch.nn.Module) -> str:
        """Searching is slow, and a script may make a module in each step. So it is done once for
        each type of module that turns out to be unknown."""
        if id(module) not in self.models and type(module) not in self._unknown_types:
            self._unknown_types.add(type(module))
            self.models = parts_of_models()
        name = self.models.get(id(module), "")
        self.classes[name] = type(module).__name__
        return name
