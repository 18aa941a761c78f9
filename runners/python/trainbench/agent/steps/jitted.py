"""Stands between a script and jax.jit, to see each call of a compiled function."""

from __future__ import annotations

import functools
from time import perf_counter
from typing import Any, Callable, NamedTuple

import jax

from trainbench.agent.steps.wrapper import Wrapper


class Call(NamedTuple):
    function: Any  # This is JAX's own function, and not the wrapper.
    name: str
    args: tuple[Any, ...]
    kwargs: dict[str, Any]
    differentiates: bool
    seconds: float  # The host spent this long in the call.


def is_traced(result: Any) -> bool:
    return any(isinstance(leaf, jax.core.Tracer) for leaf in jax.tree_util.tree_leaves(result))


class Names:
    """Functions that share a name, as lambdas do, are numbered."""

    def __init__(self) -> None:
        self._codes: dict[str, list[object]] = {}

    def of(self, function: Any) -> str:
        while isinstance(function, functools.partial):
            function = function.func
        name = str(getattr(function, "__name__", type(function).__name__))
        codes, code = self._codes.setdefault(name, []), getattr(function, "__code__", None)
        if code not in codes:
            codes.append(code)
        return name if code == codes[0] else f"{name} #{codes.index(code) + 1}"


class Jitted(Wrapper):
    def __init__(self, inner: Any, name: str, calls: JaxCalls) -> None:
        super().__init__(inner)
        self._name, self._calls = name, calls

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._calls.run(self.__wrapped__, self.__wrapped__, self._name, args, kwargs)

    def __reduce__(self) -> Any:
        return self.__wrapped__.__reduce__()


class JaxCalls:
    def __init__(self, returned: Callable[[Call, Any], None], derived: Callable[[], None]) -> None:
        """Calls `derived` when a gradient is computed outside any compiled function."""
        self._returned = returned
        self._derived = derived
        self._names = Names()
        self._depth = 0
        self._gradients = 0
        self._differentiating: set[str] = set()
        self._compiled: dict[int, str] = {}

    def hook(self) -> None:
        for name in ("jit", "pmap"):
            setattr(jax, name, self._compiling(getattr(jax, name)))
        for name in ("grad", "value_and_grad"):
            setattr(jax, name, self._deriving(getattr(jax, name)))
        kind: Any = jax.stages.Compiled
        call = kind.__call__

        def call_compiled(compiled: Any, *args: Any, **kwargs: Any) -> Any:
            unused = f"<ahead of time> #{len(self._compiled) + 1}"
            name = self._compiled.setdefault(id(compiled), unused)
            return self.run(compiled, functools.partial(call, compiled), name, args, kwargs)

        kind.__call__ = call_compiled

    def run(self, function: Any, call: Any, name: str, args: Any, kwargs: Any) -> Any:
        gradients, began = self._gradients, perf_counter()
        self._depth += 1
        try:
            result = call(*args, **kwargs)
        finally:
            self._depth -= 1
        if self._gradients != gradients:
            self._differentiating.add(name)
        if self._depth == 0:
            differentiates = name in self._differentiating
            seconds = perf_counter() - began
            self._returned(Call(function, name, args, kwargs, differentiates, seconds), result)
        return result

    def _compiling(self, jit: Any) -> Any:
        @functools.wraps(jit)
        def compiling(*args: Any, **options: Any) -> Any:
            if not args and "fun" not in options:
                return functools.partial(compiling, **options)
            name = self._names.of(args[0] if args else options["fun"])
            return Jitted(jit(*args, **options), name, self)

        return compiling

    def _deriving(self, derive: Any) -> Any:
        @functools.wraps(derive)
        def deriving(*args: Any, **options: Any) -> Any:
            gradient_of = derive(*args, **options)

            @functools.wraps(gradient_of)
            def gradient(*args: Any, **kwargs: Any) -> Any:
                self._gradients += 1
                self._depth += 1
                try:
                    result = gradient_of(*args, **kwargs)
                finally:
                    self._depth -= 1
                if self._depth == 0 and not is_traced(result):
                    self._derived()
                return result

            return gradient

        return deriving
