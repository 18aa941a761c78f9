"""Turns sampled stacks into time by phase and by line."""

from __future__ import annotations

import linecache
import math
import os
import re
import statistics
from collections import defaultdict
from types import CodeType
from typing import NamedTuple

from trainbench.profiler.sampler import makes_a_batch
from trainbench.profiler.sampling.blocks import Blocks, path_of
from trainbench.profiler.sampling.stacks import INTERVAL, Sample, Stack
from trainbench.profiler.trends import rises_throughout, thirds
from trainbench.runtime.channel import Message
from trainbench.runtime.sources import display_path, is_trainbench, is_user_file

MAX_LINES = 80
MAX_LIBRARY_LINES = 10
MIN_STEPS_FOR_A_TREND = 15
COMPILERS = (
    "torch/_dynamo/convert_frame.py",
    "torch/_inductor/compile_fx.py",
    "jax/_src/compiler.py",
    "jax/_src/interpreters/mlir.py",
)
JAX_TRACES = ("trace_to_jaxpr", "trace_to_jaxpr_dynamic")
COMPILED = ("torch/_functorch/_aot_autograd/", "torch/_inductor/", "<eval_with_key>")
PASSING_THROUGH = (
    "torch/_dynamo/eval_frame.py",
    "torch/_compile.py",
    "torch/utils/_contextlib.py",
    "/traceback_utils.py",
)


class Observed(NamedTuple):
    """Holds the observer's findings. Unlike samples, they miss no line that ran an operator."""

    # The key is a line's location, whether gradients are on, and whether it is in a layer.
    phases: dict[tuple[str, bool, bool], str]
    differentiated: set[str]  # A backward pass can follow the FLOPs of these lines.


class Line(NamedTuple):
    phase: str
    location: str
    function: str
    block: str
    calls: str
    layer: bool
    model: bool


def _find(stack: Stack, files: tuple[str, ...], names: tuple[str, ...] = ()) -> int:
    for place, (code, _) in enumerate(stack.frames):
        if any(f in code.co_filename for f in files) and (not names or code.co_name in names):
            return place
    return -1


def _backward_at(stack: Stack) -> int:
    return _find(stack, ("torch/autograd/__init__.py",), ("backward", "grad"))


def _optimizer_at(stack: Stack) -> int:
    """Finds the optimizer's frame, unless the stack is in its closure, where gradients are on."""
    codes = [code for code, _ in stack.frames]
    place = _find(stack, ("torch/optim/optimizer.py",), ("wrapper",))
    closure = stack.module > place or any("closure" in code.co_name for code in codes[place:])
    return -1 if closure and stack.grad else place


def _library_name(code: CodeType) -> str:
    path = re.sub(r".*(-packages|/python[\d.]+t?)/|(/__init__)?\.py$", "", code.co_filename)
    module = os.path.basename(path) if os.path.isabs(path) else path.replace("/", ".")
    return f"{module}.{getattr(code, 'co_qualname', code.co_name)}"


def _library_line(stack: Stack) -> str:
    """Finds the innermost line of an installed package other than PyTorch, unless the user's own
    code runs inside it."""
    for code, number in reversed(stack.frames):
        if is_user_file(code.co_filename):
            break
        _, installed, path = code.co_filename.rpartition("-packages/")
        if installed and not path.startswith(("torch/", "trainbench/", "numpy/")):
            return f"{path}:{number}  {linecache.getline(code.co_filename, number).strip()[:80]}"
    return ""


def _is_in_session(stack: Stack) -> bool:
    return not stack.frames or _find(stack, ("trainbench/agent/session.py",)) >= 0


def _jitted_at(stack: Stack) -> int:
    return _find(stack, ("trainbench/agent/steps/jitted.py",))


def _step_function_at(stack: Stack) -> int:
    return _find(stack, ("trainbench/agent/steps/function.py",), ("call_and_report",))


class Lines:
    def __init__(self, samples: list[Sample], observed: Observed) -> None:
        self._samples = [sample for sample in samples if not _is_in_session(sample.stack)]
        self._observed = observed
        self._blocks = Blocks()
        stacks = {sample.stack for sample in self._samples}
        for stack in stacks:
            first_module = _find(stack, ("torch/nn/modules/module.py",))
            trains = first_module if stack.module >= 0 and stack.grad else -1
            path = path_of(stack.frames, self._users(stack))
            phases = (_backward_at(stack), _optimizer_at(stack), trains, _jitted_at(stack))
            for frame in (*phases, _step_function_at(stack) + 1):
                self._blocks.leads_to_training(path, frame)
        self._lines = {stack: self._line_of(stack) for stack in stacks}

    @staticmethod
    def _users(stack: Stack) -> list[bool]:
        return [is_user_file(code.co_filename) for code, _ in stack.frames]

    def _line_of(self, stack: Stack) -> Line:
        users = self._users(stack)
        inner = max((place for place, own in enumerate(users) if own), default=-1)
        code, number = stack.frames[inner]
        where = f"{display_path(code.co_filename)}:{number}" if inner >= 0 else ""
        names = [c.co_name for (c, _), own in zip(stack.frames, users) if own]
        function = next((name for name in reversed(names) if name[0] != "<"), "")
        layer = stack.module > inner or _find(stack, COMPILED) >= 0
        forward = next((at for at in range(stack.module + 1, inner + 1) if users[at]), 0)
        within = forward - 1 if stack.module >= 0 and not layer else -1
        path = path_of(stack.frames, users)
        block = self._blocks.block_of(path, within)
        if block.frame == inner + 1 > 0:  # This line runs the model and calls a library.
            block = path[path.index(block) - 1]
        phase = self._phase_of(stack, where, layer, block.frame, users)
        if layer or phase in ("backward", "optimizer", "compile", "jitted", "communication"):
            calls = self._calls(stack, inner + 1) if _find(stack, ("traceback.py",)) >= 0 else ""
            return Line(phase, where, function, "", calls, layer, stack.module >= 0)
        calls = self._calls(stack, max(inner + 1, block.frame + 1))
        name = f"{display_path(block.file)}:{block.line}"
        return Line(phase, where, function, name, calls, layer, stack.module >= 0)

    @staticmethod
    def _calls(stack: Stack, first: int) -> str:
        """Names the first few library functions below the user's line, which tell what it does."""
        codes = [code for code, _ in stack.frames[first:] if not is_trainbench(code.co_filename)]
        codes = [code for code in codes if not code.co_filename.endswith(PASSING_THROUGH)]
        return " > ".join(list(dict.fromkeys(map(_library_name, codes)))[:3])

    def _phase_of(
        self, stack: Stack, where: str, layer: bool, block: int, users: list[bool]
    ) -> str:
        if _find(stack, COMPILERS) >= 0 or _find(stack, ("jax/",), JAX_TRACES) >= 0:
            return "compile"
        if stack.collective or _find(stack, ("torch/distributed/c10d_logger.py",)) >= 0:
            return "communication"
        if (jitted := _jitted_at(stack)) >= 0:
            return "backward" if stack.frames[jitted][0].co_name == "gradient" else "jitted"
        if _backward_at(stack) >= 0:
            return "backward"
        if _optimizer_at(stack) >= 0:
            return "optimizer"
        own = [code for code, _ in stack.frames[block + 1 :] if is_user_file(code.co_filename)]
        # A generator that runs the model is no loader, even if no sample fell inside the model.
        computes = stack.module >= 0 or where in self._observed.differentiated
        loads = not computes and any(map(makes_a_batch, own))
        if loads or _find(stack, ("torch/utils/data/dataloader.py",)) >= 0:
            return "data" if stack.grad else "evaluation"
        seen = self._observed.phases.get((where, stack.grad, layer), "")
        in_model = seen in ("forward", "evaluation")
        if stack.module >= 0 or layer:
            return seen if in_model else "forward" if stack.grad else "evaluation"
        in_a_frameworks_loop = not users[block]
        return seen if in_model and not in_a_frameworks_loop else "other"

    def evaluates_in(self, step: int) -> bool:
        phases = (self._lines[one.stack].phase for one in self._samples if one.step == step)
        return "evaluation" in phases

    def leave_out(self, step: int) -> None:
        self._samples = [sample for sample in self._samples if sample.step != step]

    def message(self, seconds: float) -> Message:
        """Shares come from the samples, and `seconds`, the mean step, from the clock."""
        scale = seconds / (sum(sample.seconds for sample in self._samples) or 1)
        phases: dict[str, float] = defaultdict(float)
        totals: dict[Line, list[float]] = defaultdict(lambda: [0, 0])
        in_libraries: dict[str, float] = defaultdict(float)
        for _, stack, taken, waiting in self._samples:
            in_libraries[_library_line(stack)] += taken * scale
            line = self._lines[stack]
            phases[line.phase] += taken * scale
            totals[line][0] += taken * scale
            totals[line][1] += waiting * scale
        in_libraries.pop("", None)
        leading = sorted(in_libraries.items(), key=lambda entry: -entry[1])[:MAX_LIBRARY_LINES]
        hottest = sorted(totals.items(), key=lambda entry: -entry[1][0])[:MAX_LINES]
        return {
            "samples": len(self._samples),
            "phases": [{"name": name, "seconds": taken} for name, taken in phases.items()],
            "lines": [
                {**line._asdict(), "seconds": taken, "waiting_seconds": waiting}
                for line, (taken, waiting) in hottest
            ],
            "library_lines": dict(leading),
            "growing": self._growing(),
        }

    def _growing(self) -> list[Message]:
        """Each block, and each phase outside blocks, is held against the rest of the step.
        The machine's drift then cancels."""
        steps = sorted({sample.step for sample in self._samples})
        if len(steps) < MIN_STEPS_FOR_A_TREND:
            return []
        whole: dict[int, float] = defaultdict(float)
        blocks: dict[str, dict[int, float]] = defaultdict(lambda: defaultdict(float))
        for step, stack, taken, _ in self._samples:
            whole[step] += taken
            line = self._lines[stack]
            blocks[line.block or line.phase][step] += taken
        growing = []
        for block, taken_in in blocks.items():
            if block == "compile" or len(taken_in) < len(steps) / 2:
                continue
            own = [statistics.fmean(taken_in.get(s, 0) for s in part) for part in thirds(steps)]
            rest = [statistics.fmean(whole[s] for s in part) for part in thirds(steps)]
            levels = [mine / max(all_ - mine, 1e-9) for mine, all_ in zip(own, rest)]
            sampling_error = math.sqrt((own[0] + own[2]) * INTERVAL / (len(steps) // 3))
            rose = own[2] > max(1.4 * own[0], own[0] + 4 * sampling_error)
            if rose and rises_throughout(levels) and levels[2] > 1.4 * levels[0]:
                growing.append({"block": block, "first": own[0], "last": own[2]})
        return growing
