"""Tells the user's own code from libraries."""

from __future__ import annotations

import functools
import gc
import linecache
import os
import re
import sys
from importlib.machinery import ModuleSpec
from types import FrameType, GeneratorType
from typing import Iterator, Sequence

_STDLIB = os.path.dirname(os.path.realpath(os.__file__)) + os.sep
_API = os.path.realpath(__file__).rsplit(os.sep, 3)[0]  # This folder holds the package.
_TRAINBENCH = tuple(os.path.join(_API, name, "") for name in ("trainbench", "hook"))
_INDUCTORS = os.path.join(os.environ.get("TORCHINDUCTOR_CACHE_DIR") or os.devnull, "")
_PATHS: dict[str, str] = {}  # This maps each displayed path back to its file.
LONGEST_SOURCE = 160


def _is_installed(real: str) -> bool:
    return bool({"site-packages", "dist-packages"} & set(real.split(os.sep)))


@functools.lru_cache(maxsize=None)
def is_trainbench(path: str) -> bool:
    return os.path.realpath(path).startswith(_TRAINBENCH)


def is_trainbench_or_stdlib(path: str) -> bool:
    real = os.path.realpath(path)
    return real.startswith(_TRAINBENCH) or (real.startswith(_STDLIB) and not _is_installed(real))


@functools.lru_cache(maxsize=None)
def is_user_file(path: str) -> bool:
    real = os.path.realpath(path)
    generated = "torchinductor" in real or real.startswith(_INDUCTORS)
    library = _is_installed(real) or is_trainbench_or_stdlib(real)
    return not (library or generated) and os.path.isfile(real)


@functools.lru_cache(maxsize=None)
def display_path(path: str) -> str:
    relative = os.path.relpath(path)
    name = os.path.basename(path) if relative.startswith(os.pardir) else relative
    _PATHS.setdefault(name, path)
    return name


def source_of(place: str) -> str:
    name, line = place.rsplit(":", 1)
    number = int(line) if line.isdigit() else 0
    return linecache.getline(_PATHS.get(name, name), number).strip()[:LONGEST_SOURCE]


def user_frames(frame: FrameType | None) -> Iterator[FrameType]:
    """Yields the frames of the user's own code, from the innermost outwards."""
    while frame is not None:
        if is_user_file(frame.f_code.co_filename):
            yield frame
        frame = frame.f_back


def live_user_frames() -> list[FrameType]:
    """Returns this thread's user frames, and then those of suspended generators."""
    waiting = (one.gi_frame for one in gc.get_objects() if type(one) is GeneratorType)
    paused = [frame for frame in waiting if frame and is_user_file(frame.f_code.co_filename)]
    return [*user_frames(sys._getframe()), *paused]


def location(frame: FrameType | None) -> str:
    return f"{display_path(frame.f_code.co_filename)}:{frame.f_lineno}" if frame else ""


def user_location() -> str:
    return location(next(user_frames(sys._getframe()), None))


def main_program() -> str:
    main = vars(sys.modules["__main__"])
    # Python takes `__file__` away when a script ends.
    path = main.get("__file__") or getattr(main.get("__loader__"), "path", "")
    return os.path.realpath(path or sys.executable)


def module_files() -> set[str]:
    # getattr would make a lazy module import things.
    names = (getattr(m, "__dict__", {}).get("__file__") for m in list(sys.modules.values()))
    return {name for name in names if isinstance(name, str)}


def loaded_files() -> list[str]:
    """Returns the user's modules that have been imported so far."""
    return sorted({os.path.realpath(name) for name in module_files() if is_user_file(name)})


def line_matching(pattern: str, first_files: list[str]) -> str:
    """Finds the first line of the user's code that holds a match outside a comment."""
    for path in first_files + loaded_files():
        for number, line in enumerate(linecache.getlines(path), 1):
            if re.search(pattern, line.partition("#")[0]):
                return f"{display_path(path)}:{number}"
    return ""


def find_spec_after(finder: object, name: str, path: Sequence[str] | None) -> ModuleSpec | None:
    later = sys.meta_path[[id(other) for other in sys.meta_path].index(id(finder)) + 1 :]
    specs = (other.find_spec(name, path) for other in later if hasattr(other, "find_spec"))
    return next((spec for spec in specs if spec is not None), None)
