"""Acts on a module once the script imports it, so that bench never imports one first."""

from __future__ import annotations

import functools
import sys
from importlib.machinery import ModuleSpec
from time import perf_counter
from types import ModuleType
from typing import Any, Callable, Sequence

from trainbench.runtime.sources import find_spec_after

Action = Callable[[Any, float], object]  # It gets the module and the seconds that its import took.
Around = Callable[..., Any]  # It is given the original function, and then the call's arguments.


class AfterImport:
    def __init__(self, name: str, action: Action) -> None:
        self._name = name
        self._action = action

    def find_spec(self, name: str, path: Sequence[str] | None, *_: object) -> ModuleSpec | None:
        spec = find_spec_after(self, name, path) if name == self._name else None
        if spec is None or spec.loader is None:
            return None
        load = spec.loader.exec_module

        def load_and_act(module: ModuleType) -> None:
            start = perf_counter()
            load(module)
            sys.meta_path.remove(self)
            self._action(module, perf_counter() - start)

        loader: Any = spec.loader
        loader.exec_module = load_and_act
        return spec


def after_import(name: str, action: Action) -> None:
    sys.meta_path.insert(0, AfterImport(name, action))


def wrap(owner: Any, name: str, around: Around) -> None:
    """A library's other versions may lack the function, and are then measured without it."""
    import inspect  # It is slow to import, and a process that is no worker never needs it.

    original = inspect.getattr_static(owner, name, None)
    if not inspect.isfunction(original):
        return

    @functools.wraps(original)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return around(original, *args, **kwargs)

    setattr(owner, name, wrapper)


def wrap_on_import(target: str, around: Around) -> None:
    module, path = target.split(":")
    owner, _, name = path.rpartition(".")
    after_import(module, lambda m, _: wrap(getattr(m, owner, None) if owner else m, name, around))
