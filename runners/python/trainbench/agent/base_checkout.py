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

from trainbench.runtime.sources import find_spec_after, is_user_file

TODAY = "TRAINBENCH_TODAY_ROOT"
OLD = "TRAINBENCH_OLD_ROOT"


def in_base_checkout(path: str) -> str:
    real, head, base = os.path.realpath(path) + os.sep, os.environ[TODAY], os.environ[OLD]
    if not real.startswith(head + os.sep) or real.startswith(base + os.sep):
        return path
    return base + real[len(head) : -1]


class BaseCheckoutFinder:
    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = find_spec_after(self, name, path)
        if spec is None or not spec.origin or not is_user_file(spec.origin):
            return spec
        base = in_base_checkout(spec.origin)
        if base == spec.origin:
            return spec
        if not os.path.exists(base):
            raise ModuleNotFoundError(f"only today's checkout has the module {name}", name=name)
        return importlib.util.spec_from_file_location(name, base)


def redirect_imports() -> None:
    # For modules that only the old commit has. An environment inside the checkout has no twin.
    sys.path[:] = [
        in_base_checkout(p) if os.path.isdir(in_base_checkout(p)) else p for p in sys.path
    ]
    sys.meta_path.insert(0, BaseCheckoutFinder())
