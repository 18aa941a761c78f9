"""Tells from a script's source how much of its job is done, and what is still to come.

Both are guesses. They decide only how far `bench` follows a job that outlasts its horizon.
"""

from __future__ import annotations

import ast
import contextlib
import functools
import linecache
import operator
import re
from types import FrameType
from typing import Any

from trainbench.runtime.sources import is_trainbench_or_stdlib, loaded_files

SIGNS = {
    "evaluation": r"no_grad|inference_mode|\.eval\(|evaluate\(|eval_dataset|validation_(step|data)",
    "checkpoint": r"\.save\(|save_(pretrained|state|file|steps|checkpoint)|Checkpoint\w*\(",
}
_ARITHMETIC: dict[type, Any] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}


@functools.lru_cache(maxsize=None)
def expected_segments() -> list[str]:
    text = "".join(line for path in loaded_files() for line in linecache.getlines(path))
    return [kind for kind, signs in SIGNS.items() if re.search(signs, text)]


@functools.lru_cache(maxsize=None)
def _loops_in(path: str) -> list[ast.For | ast.While]:
    with contextlib.suppress(SyntaxError, ValueError):
        nodes = ast.walk(ast.parse("".join(linecache.getlines(path))))
        return [node for node in nodes if isinstance(node, (ast.For, ast.While))]
    return []


def _value(node: ast.AST, names: dict[str, Any]) -> Any:
    """Follows only names, attributes, keys and arithmetic, so it calls no function of the job."""
    if isinstance(node, ast.Name):
        return names[node.id]
    if isinstance(node, ast.Attribute):
        return getattr(_value(node.value, names), node.attr)
    if isinstance(node, ast.Subscript):
        return dict.__getitem__(_value(node.value, names), _value(node.slice, names))
    if isinstance(node, ast.BinOp):
        return _ARITHMETIC[type(node.op)](_whole(node.left, names), _whole(node.right, names))
    return ast.literal_eval(node)


def _whole(node: ast.AST, names: dict[str, Any]) -> int:
    value = _value(node, names)
    if not isinstance(value, int):
        raise TypeError
    return value


def _position(loop: ast.For | ast.While, names: dict[str, Any]) -> tuple[int, int]:
    """Returns the number of the loop's current pass, from 0, and how many passes it has."""
    if isinstance(loop, ast.For):
        calls = (node for node in ast.walk(loop.iter) if isinstance(node, ast.Call))
        call = next(c for c in calls if getattr(c.func, "id", "") in ("range", "trange"))
        passes = range(*(_whole(argument, names) for argument in call.args))
        return passes.index(_whole(loop.target, names)), len(passes)
    exits = (
        s.test for s in loop.body if isinstance(s, ast.If) and isinstance(s.body[-1], ast.Break)
    )
    test = next(test for test in (loop.test, *exits) if isinstance(test, ast.Compare))
    done, limit = sorted((_whole(test.left, names), _whole(test.comparators[0], names)))
    return done, max(limit, 1)


def share_done(innermost: FrameType | None) -> float | None:
    """Reads the counters of the loops that are running, such as `for epoch in range(epochs)`."""
    frames = []
    while innermost is not None:
        if not is_trainbench_or_stdlib(innermost.f_code.co_filename):
            frames.append(innermost)
        innermost = innermost.f_back
    done, width = 0.0, 1.0
    for frame in reversed(frames):
        for loop in _loops_in(frame.f_code.co_filename):  # Outer loops come first.
            if not loop.lineno < frame.f_lineno <= (loop.end_lineno or 0):
                continue
            try:
                number, passes = _position(loop, {**frame.f_globals, **frame.f_locals})
            except Exception:  # The loop is of another form. The job is somewhere in this pass.
                return done + width / 2 if done else None
            done, width = done + width * number / passes, width / passes
    return done + width / 2 if width < 1 else None
