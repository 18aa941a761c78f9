"""Records how long JAX compiles, why it recompiles, and the FLOPs of what it compiles."""

from __future__ import annotations

import inspect
import math
from time import perf_counter
from typing import Any

import jax

from trainbench.agent.steps.jitted import Call
from trainbench.profiler.sampling.compilations import LONGEST_GUARD, Compiler
from trainbench.runtime.channel import Message

EVENTS = "/jax/core/compile/"


def _is_array(leaf: Any) -> bool:
    return hasattr(leaf, "shape") and hasattr(leaf, "dtype")


def _signature(call: Call) -> dict[str, str]:
    try:
        named = dict(inspect.signature(call.function).bind(*call.args, **call.kwargs).arguments)
    except (TypeError, ValueError):
        named = {"arguments": call.args, **call.kwargs}
    return {
        name + jax.tree_util.keystr(path): (
            f"{leaf.dtype}{list(leaf.shape)}" if _is_array(leaf) else repr(leaf)[:40]
        )
        for name, value in named.items()
        for path, leaf in jax.tree_util.tree_flatten_with_path(value)[0]
    }


def shapes_of(call: Call) -> tuple[tuple[int, ...], ...]:
    leaves = jax.tree_util.tree_leaves((call.args, call.kwargs))
    return tuple(tuple(leaf.shape) for leaf in leaves if _is_array(leaf))


def without_values(call: Call) -> Call:
    """Returns a call that can still be lowered, and that keeps no array alive."""

    def described(leaf: Any) -> Any:
        return jax.ShapeDtypeStruct(leaf.shape, leaf.dtype) if isinstance(leaf, jax.Array) else leaf

    args, kwargs = jax.tree_util.tree_map(described, (call.args, call.kwargs))
    return call._replace(args=args, kwargs=kwargs)


def flops_in_products(jaxpr: Any) -> float:
    """Counts matmuls and convolutions. A loop of unknown length counts once, and a choice counts
    as its costliest branch."""
    total = 0.0
    for equation in jaxpr.eqns:
        name, settings = equation.primitive.name, equation.params
        if name in ("dot_general", "conv_general_dilated"):
            left, right = (argument.aval.shape for argument in equation.invars)
            if name == "dot_general":
                summed = math.prod(left[axis] for axis in settings["dimension_numbers"][0][0])
            else:
                outputs = right[settings["dimension_numbers"].rhs_spec[0]]
                summed = math.prod(right) / outputs / math.prod(settings["lhs_dilation"])
            total += 2 * summed * math.prod(equation.outvars[0].aval.shape)
        parts = jax.tree_util.tree_leaves(list(settings.values()))
        inner = [flops_in_products(part) for part in parts if hasattr(part, "eqns")]
        total += max(inner) if name == "cond" else sum(inner) * settings.get("length", 1)
    return total


def flops_of(call: Call) -> float:
    """On a GPU, XLA's own count leaves out all that cuBLAS and cuDNN do."""
    try:
        stage = call.function
        if jax.default_backend() != "cpu":
            return flops_in_products(stage.trace(*call.args, **call.kwargs).jaxpr)
        if hasattr(stage, "lower"):
            stage = stage.lower(*call.args, **call.kwargs)
        costs = stage.cost_analysis() or stage.compile().cost_analysis()
    except Exception:  # Lowering runs the script's own code, and a count is not worth a crash.
        return 0
    return max(0.0, float((costs[0] if isinstance(costs, list) else costs or {}).get("flops", 0)))


class Xla(Compiler):
    def __init__(self) -> None:
        self.count = 0
        self._spans: list[tuple[float, float]] = []
        self._counted = 0
        self._last: dict[str, dict[str, str]] = {}
        self._failed: Message = {}
        jax.monitoring.register_event_duration_secs_listener(self._took)

    def _took(self, event: str, duration_secs: float, **_: object) -> None:
        if event.startswith(EVENTS):
            self.count += event.endswith("backend_compile_duration")
            now = perf_counter()
            began = now - duration_secs
            while self._spans and self._spans[-1][0] >= began:  # This span contains that one.
                self._spans.pop()
            self._spans.append((began, now))

    def seconds(self) -> float:
        return sum(end - start for start, end in self._spans)

    def called(self, call: Call) -> None:
        """Notes which argument has changed, if the call has just caused a compilation."""
        if self.count == self._counted:
            return
        self._counted, now = self.count, _signature(call)
        before = self._last.get(call.name)
        self._last[call.name] = now
        if before is None:
            return
        changed = [key for key in now if before.get(key) != now[key]]
        key = next((key for key in changed if now[key].endswith("]")), next(iter(changed), ""))
        guard = key and f"{key} was {before.get(key, 'absent')}, and is {now[key]}"
        self._failed = {"guard": guard[:LONGEST_GUARD], "function": call.name}

    def graphs_compiled(self) -> int:
        return self.count

    def failed_guard(self) -> Message:
        return {"compiler": "jax.jit", **self._failed}
