"""Guesses from a script's source whether a kind of step is still to come. A wrong guess that it is
costs time. A wrong guess that it is not shows in the output, which says what a step is."""

from __future__ import annotations

import ast
import contextlib
import functools
import re
import sys
import tokenize
from typing import Iterator

from trainbench.runtime import sources

NAMES = {
    "optimizer": r"(?i:.*optim.*)|\w*Adam\w*|SGD|RMSprop|\w*Trainer|fit",
    "jit": r"\w*jit|pmap",
    "backward": r"backward|grad|value_and_grad",
    "model": r"nn|eval|no_grad|inference_mode|load|from_pretrained",
    "loader": r"DataLoader",
}
ONLY_CALCULATE = ("numpy", "scipy", "pandas", "torch", "jax")


def _nodes(file: str) -> Iterator[ast.AST]:
    with contextlib.suppress(OSError, SyntaxError, ValueError), tokenize.open(file) as source:
        yield from ast.walk(ast.parse(source.read()))


@functools.lru_cache(maxsize=None)
def _names_and_imports(file: str) -> tuple[set[str], set[str]]:
    names, imports = set(), set()
    for node in _nodes(file):
        if isinstance(node, ast.Import):
            imports |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and node.module and not node.level:
            imports.add(node.module.split(".")[0])
        for field in ("id", "attr", "name", "module"):
            names.update(str(getattr(node, field, "")).split("."))
    return names, imports


def source_suggests(kinds: list[str]) -> bool:
    if not sources.is_user_file(
        sources.main_program()
    ):  # The program is a library's, whose source is not read.
        return bool(kinds)
    names = {name for file in sources.loaded_files() for name in _names_and_imports(file)[0]}
    return any(re.fullmatch(NAMES[kind], name) for kind in kinds for name in names)


def uses_a_library_that_may_take_steps() -> bool:
    for name in {name for file in sources.loaded_files() for name in _names_and_imports(file)[1]}:
        if name in ONLY_CALCULATE or name in sys.builtin_module_names:
            continue
        file = getattr(sys.modules.get(name), "__dict__", {}).get("__file__")
        if not file or not (sources.is_trainbench_or_stdlib(file) or sources.is_user_file(file)):
            return True
    return False
