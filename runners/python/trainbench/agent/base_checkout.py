"""Keeps a script at the base commit from importing the modules of the head commit.

An editable install, or PYTHONPATH, points into the head's checkout wherever the script runs. Every
import that would come from there comes from the same place in the old checkout instead.
"""

from __future__ import annotations

import importlib.util
import os
import sys
from importlib.machinery import ModuleSpec
from typing import Sequence

from trainbench.runtime.sources import find_spec_after, is_user_file


class BaseCheckoutFinder:
    def __init__(self, head_root: str, base_root: str) -> None:
        self._head, self._base = head_root, base_root

    def install(self) -> None:
        # The path changes too, for modules that only the base commit has. An environment inside the
        # checkout has no counterpart there, and stays.
        sys.path[:] = [base if os.path.isdir(base := self._at_base(p)) else p for p in sys.path]
        sys.meta_path.insert(0, self)

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = find_spec_after(self, name, path)
        if spec is None or not spec.origin or not is_user_file(spec.origin):
            return spec
        base = self._at_base(spec.origin)
        if base == spec.origin:
            return spec
        if not os.path.exists(base):
            raise ModuleNotFoundError(f"only the new checkout has the module {name}", name=name)
        return importlib.util.spec_from_file_location(name, base)

    def _at_base(self, path: str) -> str:
        real = os.path.realpath(path) + os.sep
        if not real.startswith(self._head + os.sep) or real.startswith(self._base + os.sep):
            return path
        return self._base + real[len(self._head) : -1]
