"""Groups lines into the statements of the training loop that they belong to.

A path is the calls and the loops that a moment lies in, from the outside in. The loop itself is
the paths that lead to the model, to the backward pass and to the optimizer. A block is the first
call or loop that branches off them, so a slow helper counts as one however many lines it has.
"""

from __future__ import annotations

import ast
import functools
import linecache
from types import CodeType
from typing import NamedTuple, Tuple

from trainbench.profiler.sampling.stacks import Frames


class PathEntry(NamedTuple):
    frame: int
    file: str
    line: int
    loop: bool


Path = Tuple[PathEntry, ...]


@functools.lru_cache(maxsize=None)
def _loops_in(file: str) -> list[tuple[int, int]]:
    try:
        tree = ast.parse("".join(linecache.getlines(file)))
    except (SyntaxError, ValueError):  # it has been edited since it was imported
        return []
    loops = [node for node in ast.walk(tree) if isinstance(node, (ast.For, ast.While))]
    return sorted((loop.lineno, loop.end_lineno or loop.lineno) for loop in loops)


@functools.lru_cache(maxsize=None)
def _entries(place: int, code: CodeType, file: str, line: int, with_loops: bool) -> Path:
    loops = _loops_in(file) if with_loops else []
    around = [first for first, last in loops if code.co_firstlineno <= first <= line <= last]
    entered = [PathEntry(place, file, first, loop=True) for first in around]
    return (*entered, PathEntry(place, file, line, loop=False))


def path_of(frames: Frames, users: list[bool]) -> Path:
    return tuple(
        entry
        for place, (code, line) in enumerate(frames)
        for entry in _entries(place, code, code.co_filename, line, users[place])
    )


class Blocks:
    def __init__(self) -> None:
        self._loop: set[Path] = set()

    def leads_to_training(self, path: Path, frame: int) -> None:
        kept = tuple(entry for entry in path if entry.frame < frame)
        self._loop.update(kept[: length + 1] for length in range(len(kept)))

    def block_of(self, path: Path, module: int) -> PathEntry:
        """Within a model, a block is a statement of the innermost module's forward method."""
        if module >= 0:
            return next((entry for entry in path if entry.frame > module), path[-1])
        branches = (entry for at, entry in enumerate(path) if path[: at + 1] not in self._loop)
        return next(branches, path[-1])
