"""Finds the script's list or dictionary that grows in each step, and the line that adds to it."""

from __future__ import annotations

import re
import sys
from collections import deque
from typing import Any, Iterator, NamedTuple

from torch import Tensor

from trainbench.runtime import sources

DEPTH = 4
MAX_OBJECTS = 20_000
MAX_ENTRIES = 64
ADDS = r"(\[.*\])?\s*(\.(append|appendleft|extend|insert|setdefault|update)\(|\+=|\[.*\]\s*=[^=])"


class GrowingContainer(NamedTuple):
    name: str
    location: str
    keeps_graph: bool


def _is_users_object(value: object) -> bool:
    module = sys.modules.get(type(value).__module__)
    return sources.is_user_file(getattr(module, "__dict__", {}).get("__file__") or "")


def containers() -> Iterator[tuple[str, Any]]:
    """Yields the containers that the script's variables lead to, nearest first."""
    scopes = [s for frame in sources.live_user_frames() for s in (frame.f_locals, frame.f_globals)]
    waiting = deque((k, v, 1) for scope in scopes for k, v in scope.items() if k[:2] != "__")
    seen: set[int] = set()
    while waiting and len(seen) < MAX_OBJECTS:
        name, value, depth = waiting.popleft()
        if id(value) in seen or depth > DEPTH:
            continue
        seen.add(id(value))
        kind = type(value)
        if issubclass(kind, (list, deque, dict)):
            yield name, value
            if len(value) <= MAX_ENTRIES:
                parts = value.values() if issubclass(kind, dict) else value
                waiting.extend((name, part, depth + 1) for part in list(parts))
        elif _is_users_object(value):
            waiting.extend((k, v, depth + 1) for k, v in getattr(value, "__dict__", {}).items())


def _tensors_in(value: Any, depth: int = 2) -> Iterator[Any]:
    if isinstance(value, Tensor) or type(value).__name__ == "ndarray":
        yield value
    elif depth and isinstance(value, (list, tuple, dict)):
        for part in list(value.values() if isinstance(value, dict) else value)[:MAX_ENTRIES]:
            yield from _tensors_in(part, depth - 1)


def _line_that_adds_to(name: str) -> str:
    running = [frame.f_code.co_filename for frame in sources.user_frames(sys._getframe())]
    return sources.line_matching(rf"\b{re.escape(name)}{ADDS}", running)


class ContainerWatch:
    def __init__(self) -> None:
        self._lengths = {id(value): len(value) for _, value in containers()}

    def that_grew(self, steps: int) -> GrowingContainer | None:
        """Prefers a container that keeps an autograd graph, and then the largest one."""
        found = []
        for name, value in containers():
            if len(value) - self._lengths.get(id(value), 0) < max(1, steps / 2):
                continue
            last = next(reversed(value.values() if isinstance(value, dict) else value))
            if tensors := list(_tensors_in(last)):
                graph = any(getattr(tensor, "grad_fn", None) for tensor in tensors)
                size = sum(tensor.nbytes for tensor in tensors) * len(value)
                found.append((id(value) in self._lengths, graph, size, name))
        if not found:
            return None
        _, graph, _, name = max(found)
        return GrowingContainer(name, _line_that_adds_to(name), graph)
