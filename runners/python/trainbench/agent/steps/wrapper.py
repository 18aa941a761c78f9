"""Stands for something callable, which may be a method, a module or a jitted function."""

from __future__ import annotations

import functools
from typing import Any


class Wrapper:
    def __init__(self, inner: Any) -> None:
        self.__dict__["__wrapped__"] = inner
        self.__dict__["__doc__"] = inner.__doc__

    def __getattr__(self, name: str) -> Any:
        if name == "__wrapped__":  # A copy lacks it at first, and the lookup would recurse.
            raise AttributeError(name)
        return getattr(self.__wrapped__, name)

    def __get__(self, instance: object, owner: object = None) -> Any:
        binds = instance is not None and hasattr(type(self.__wrapped__), "__get__")
        return functools.partial(self, instance) if binds else self

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self.__wrapped__(*args, **kwargs)

    def __deepcopy__(self, _: object) -> Wrapper:
        return self  # A function is not copied either.
