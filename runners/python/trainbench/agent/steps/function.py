"""Ends a step whenever the function that --step MODULE:FUNCTION names returns."""

from __future__ import annotations

import atexit
import functools
import inspect
import os
import sys
import threading
from types import FrameType
from typing import Any, Callable

from trainbench.agent.steps.wrapper import Wrapper
from trainbench.runtime.imports import after_import

Returned = Callable[[], None]


def hook(step: str, returned: Returned) -> None:
    module, path = step.split(":")
    module = module[:-3] if module.endswith(".py") else module

    def wrap_in(imported: Any, *_: object) -> None:
        if not wrap(vars(imported), path, returned):
            sys.exit(f"--step names {path}, and the module {module} has no such function")

    def say_if_missing() -> None:
        if program.is_the_module and not program.defined_it:
            print(f"--step: the top level of {module} defines no {path}", file=sys.stderr)
        elif not program.is_the_module and module not in sys.modules:
            print(f"--step: the script imports no module {module}", file=sys.stderr)

    if module in sys.modules and module != "__main__":
        wrap_in(sys.modules[module])
        return
    after_import(module, wrap_in)
    program = MainProgram(module, path, returned)
    program.follow()
    atexit.register(say_if_missing)


def wrap(names: dict[str, Any], path: str, returned: Returned) -> bool:
    """Wraps the function at `path`, and returns whether it exists."""
    *outer, last = path.split(".")
    owner = names.get(outer[0]) if outer else None
    for part in outer[1:]:
        owner = getattr(owner, part, None)
    found = inspect.getattr_static(owner, last, None) if outer else names.get(last)
    if isinstance(found, (staticmethod, classmethod)):
        wrapped: Any = type(found)(as_step_function(found.__func__, returned))
    elif isinstance(found, type):
        sys.exit(f"--step names the class {path}; name one of its methods, as in {path}.step")
    elif callable(found):
        wrapped = as_step_function(found, returned)
    else:
        return False
    setattr(owner, last, wrapped) if outer else names.update({last: wrapped})
    return True


class Calls(threading.local):
    depth = 0


class StepFunction(Wrapper):
    def __init__(self, inner: Any, call: Callable[..., Any]) -> None:
        super().__init__(inner)
        self._call = call

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._call(*args, **kwargs)


def as_step_function(inner: Any, returned: Returned) -> Any:
    calls = Calls()

    def call_and_report(*args: Any, **kwargs: Any) -> Any:
        calls.depth += 1
        try:
            result = inner(*args, **kwargs)
        finally:
            calls.depth -= 1
        if calls.depth == 0:
            returned()
        return result

    if inspect.isfunction(inner):  # A plain function must stay one, so that it can be pickled.
        return functools.wraps(inner)(call_and_report)
    return StepFunction(inner, call_and_report)


class MainProgram:
    """Python does not import the program that it runs, so its top level is followed line by line,
    until it has defined the function."""

    def __init__(self, module: str, path: str, returned: Returned) -> None:
        self.is_the_module = self.defined_it = False
        self._module = module
        self._path = path
        self._returned = returned

    def follow(self) -> None:
        sys.settrace(self._called)

    def _called(self, frame: FrameType, *_: object) -> Any:
        names = frame.f_globals
        if names.get("__name__") not in ("__main__", "__mp_main__") or frame.f_locals is not names:
            return None
        stem = os.path.splitext(os.path.basename(names.get("__file__", "")))[0]
        if self._module in ("__main__", stem, getattr(names.get("__spec__"), "name", "")):
            if "spawn_main" in frame.f_code.co_names:  # This stub goes on to run the real program.
                return None
            self.is_the_module = True
            return self._ran_a_line
        if stem:
            sys.settrace(None)
        return None

    def _ran_a_line(self, frame: FrameType, *_: object) -> Any:
        if not wrap(frame.f_globals, self._path, self._returned):
            return self._ran_a_line
        self.defined_it = True
        sys.settrace(None)
        frame.f_trace = None
        return None
