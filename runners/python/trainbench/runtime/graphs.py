"""Follows CUDA graphs. While one is captured nothing runs, and any wait for the device is an error.
That error spoils the capture even if it is caught. When a graph is replayed, none of the Python
that made it runs again."""

from __future__ import annotations

import functools
from typing import Any, Callable

import torch

_replays: list[Callable[[], None]] | None = None
_replayed = 0


def capturing() -> bool:
    return _replays is not None


def times_replayed() -> int:
    return _replayed


def on_each_replay(action: Callable[[], None]) -> None:
    """Runs `action` after each replay of the graph that is being captured."""
    assert _replays is not None
    _replays.append(action)


def when_run(action: Callable[[], None]) -> None:
    """Runs `action` now, or after each replay if a graph is being captured."""
    on_each_replay(action) if capturing() else action()


def hook(captured: Callable[[], None] = lambda: None) -> None:
    kind: Any = torch.cuda.CUDAGraph
    begin, end, replay = kind.capture_begin, kind.capture_end, kind.replay

    @functools.wraps(begin)
    def capture_begin(graph: Any, *args: Any, **kwargs: Any) -> None:
        global _replays
        begin(graph, *args, **kwargs)
        _replays = graph._trainbench_actions = []

    @functools.wraps(end)
    def capture_end(graph: Any) -> None:
        global _replays
        _replays = None
        end(graph)
        captured()

    @functools.wraps(replay)
    def replay_and_act(graph: Any) -> None:
        global _replayed
        _replayed += 1
        replay(graph)
        for action in getattr(graph, "_trainbench_actions", ()):
            action()

    kind.capture_begin, kind.capture_end, kind.replay = capture_begin, capture_end, replay_and_act
