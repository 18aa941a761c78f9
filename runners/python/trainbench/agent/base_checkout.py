"""Keeps a script at an old commit from importing today's modules.

An editable install, or PYTHONPATH, points into today's checkout wherever the script runs. Every
import that would come from there comes from the same place in the old checkout instead.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from typing import Sequence

from trainbench.runtime.sources import found_by_others, is_users

TODAY = "TRAINBENCH_TODAY_ROOT"
OLD = "TRAINBENCH_OLD_ROOT"


def as_it_was(path: str) -> str:
    real, today, old = os.path.realpath(path) + os.sep, os.environ[TODAY], os.environ[OLD]
    if not real.startswith(today + os.sep) or real.startswith(old + os.sep):
        return path
    return old + real[len(today) : -1]


class Redirect:
    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = found_by_others(self, name, path)
        if spec is None or not spec.origin or not is_users(spec.origin):
            return spec
        old = as_it_was(spec.origin)
        if old == spec.origin:
            return spec
        if not os.path.exists(old):
            raise ModuleNotFoundError(f"only today's checkout has the module {name}", name=name)
        return importlib.util.spec_from_file_location(name, old)


def redirect_imports() -> None:
    # For modules that only the old commit has. An environment inside the checkout has no twin.
    sys.path[:] = [as_it_was(p) if os.path.isdir(as_it_was(p)) else p for p in sys.path]
    sys.meta_path.insert(0, Redirect())
