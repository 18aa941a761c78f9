"""Watches every operator that a thread calls, through a PyTorch dispatch mode.

The observer keeps a clock that stands still while it does its own work, so that thousands of small
operators do not look slower than they are. It waits for a device only when a phase ends, so there
an operator's time is that of its launch, and a trace supplies the rest.
"""

from __future__ import annotations

import contextlib
import functools
import gc
import os
import statistics
import sys
import threading
from time import perf_counter
from types import FrameType
from typing import Any, Callable, Iterator, Sequence

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils.data.dataloader import DataLoader, _BaseDataLoaderIter

from trainbench.profiler.operators import calls
from trainbench.profiler.operators.batches import Batches
from trainbench.profiler.operators.flops import flops_of, has_flops
from trainbench.profiler.operators.memory import MemoryMeter
from trainbench.profiler.operators.origins import Origins
from trainbench.profiler.operators.phases import Phases, is_in_backward
from trainbench.profiler.operators.timeline import Timeline
from trainbench.profiler.operators.totals import Call, OperatorTotals, usual_steps
from trainbench.profiler.operators.waste import Site
from trainbench.profiler.operators.waste_analysis import OperatorCall, WasteAnalysis
from trainbench.profiler.sampler import StackSampler, place_of
from trainbench.profiler.trends import lone_pause
from trainbench.runtime import graphs
from trainbench.runtime.channel import Message
from trainbench.runtime.device import accelerator_type, matmul_flops_per_second, synchronise
from trainbench.runtime.sources import user_frames

FEW_STEPS = 5
SAMPLING_INTERVAL = 0.002


class Mode(TorchDispatchMode):
    supports_higher_order_operators = True

    def __init__(self, observer: Observer) -> None:
        super().__init__()
        self.observer = observer

    @classmethod
    def _should_skip_dynamo(cls) -> bool:
        return False  # compiled code runs eagerly while it is observed, so there is none to skip

    def __torch_dispatch__(self, func: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        kwargs = kwargs or {}
        observed = self.observer.active and not graphs.capturing()
        if not observed or getattr(func, "namespace", "") != "aten":
            return func(*args, **kwargs)
        if torch.is_inference_mode_enabled():  # In this mode linear and conv2d arrive whole.
            with self:
                result = func.decompose(*args, **kwargs)
            if result is not NotImplemented:
                return result
        return self.observer.call(func, args, kwargs)


class Observer:
    def __init__(self, device: torch.device, infers: bool = False) -> None:
        """`infers` says that a step trains nothing, so work without gradients is no evaluation."""
        self.device = device
        self._infers = infers
        self.active = False
        self.saw_loader_workers = False
        self.compute_dtypes: set[torch.dtype] = set()
        self.finished = OperatorTotals()
        self.step = OperatorTotals()
        self._first_steps: list[OperatorTotals] = []
        self._own_seconds = 0.0
        self._in_operator = False
        self._thread = threading.get_ident()
        self._mode = Mode(self)
        self._undo = contextlib.ExitStack()
        self._timeline = Timeline(self.now())
        self._phases = Phases(self.now, self._phase_ended, self._wait_for_device)
        self._memory = MemoryMeter()
        self._batches = Batches()
        self.trained: set[int] = set()
        self.origins = Origins()
        self.waste_analysis: WasteAnalysis | None = None
        self._stepping: torch.optim.Optimizer | None = None
        self._step_counters: set[int] = set()
        self._waits_for_data: list[float] = []  # This has an entry for each step.
        self._fed = False
        self._precision = torch.float32
        self._threads = torch.get_num_threads()
        self._run: tuple[Call | None, int] = (None, 0)
        self._sampled_at = self._collecting_since = self.now()

    def now(self) -> float:
        return perf_counter() - self._own_seconds

    def _wait_for_device(self) -> None:
        if not graphs.capturing():
            synchronise(self.device)

    def start(self) -> None:
        self.active = True
        os.register_at_fork(after_in_child=lambda: setattr(self, "active", False))
        for name in ("backward", "grad"):
            self._wrap(torch.autograd, name, functools.partial(self._in_backward, name))
        self._wrap(DataLoader, "__iter__", self._in_loader)
        self._wrap(_BaseDataLoaderIter, "__next__", self._in_loader)
        if "torch._dynamo" in sys.modules and hasattr(torch.compiler, "set_stance"):
            self._undo.push(torch.compiler.set_stance("force_eager"))
        gc.callbacks.append(self._collecting)
        self._undo.callback(gc.callbacks.remove, self._collecting)
        self._undo.callback(StackSampler(self._sample, SAMPLING_INTERVAL).stop)
        self._undo.enter_context(self._mode)

    def stop(self) -> None:
        """From another thread, this only ends the counting."""
        self.active = False
        if threading.get_ident() == self._thread:
            self._undo.close()

    @contextlib.contextmanager
    def unobserved(self) -> Iterator[None]:
        """Hides trainbench's own operators, so that they are neither counted nor timed."""
        start, active, self.active = perf_counter(), self.active, False
        try:
            yield
        finally:
            self.active = active
            self._own_seconds += perf_counter() - start

    def trains(self, param_groups: list[dict[str, Any]]) -> None:
        for group in param_groups:
            self.trained.update(id(p) for p in group["params"] if p.requires_grad)

    def enter_optimizer(self, optimizer: torch.optim.Optimizer) -> None:
        with self.unobserved():
            self.trains(optimizer.param_groups)
            self._stepping = optimizer
            if self.waste_analysis:
                self.waste_analysis.optimizer_steps(optimizer)
        self._phases.switch("optimizer")

    def leave_optimizer(self) -> None:
        self._stepping = None
        self._phases.switch("backward" if is_in_backward() else "other")

    def take_step(self) -> OperatorTotals:
        """Returns the step that has just ended, without counting it."""
        self._phases.switch("other")
        step, self.step, self._fed = self.step, OperatorTotals(), False
        return step

    def end_step(self) -> float:
        """Returns the step's seconds."""
        step = self.take_step()
        with self.unobserved():
            step.steps = 1
            self._waits_for_data.append(step.phases.get("data", 0))
            step.peak_bytes = self._memory.take_peak()
            self.finished.merge(step)
            if len(self._first_steps) < FEW_STEPS:
                self._first_steps.append(step)
            if self.waste_analysis:
                self.waste_analysis.end_step(self._memory.held())
        return sum(step.phases.values())

    def model_inputs(self) -> list[str]:
        """Returns a hash of what the model was fed in each of the first steps."""
        return self._batches.model_inputs()

    def result(self, counts_only: bool = False) -> Message:
        """Returns the reply to `profile`."""
        if counts_only and 0 < self.finished.steps <= FEW_STEPS:
            self.finished = usual_steps(self._first_steps)
        elif (paused := lone_pause(self._waits_for_data)) is not None:
            longest = self._waits_for_data.pop(paused)
            self.finished.phases["data"] -= longest - statistics.fmean(self._waits_for_data)
        profile = self.finished.profile(self._phases.locations)
        profile.update(
            batches=self._batches.of_one_epoch(),
            resized=self._batches.resized,
            timeline=self._timeline.message(),
            threads=self._threads,
        )
        if not counts_only:
            rate = matmul_flops_per_second(self.device, self._precision)
            profile["matmul_flops_per_second"] = rate
        if self.device.type != "cpu":
            copied = self.finished.copied
            profile["device"] = {name: copied[name] / self.finished.steps for name in copied}
        return {"work": self.finished.work(), "profile": profile}

    def call(self, func: Any, args: Sequence[Any], kwargs: dict[str, Any]) -> Any:
        entered = perf_counter()
        self._in_operator = True
        name, grad = func._schema.name, torch.is_grad_enabled()
        inputs = calls.tensors_in(args)
        computes = has_flops(name)
        uses_weight = name in calls.USES_WEIGHT and any(id(t) in self.trained for t in inputs)
        learns = computes and grad and any(t.requires_grad for t in inputs)
        self._own_seconds += perf_counter() - entered  # A phase would otherwise start too late.
        # An embedding has no FLOPs, and yet it begins the model.
        embeds = name == "aten::embedding" and (grad or self._infers)
        self._phases.before_operator(uses_weight and not grad, computes or embeds, learns)
        start = self.now()
        try:
            output = func(*args, **kwargs)
            if isinstance(output, torch.Tensor) and not output.is_cpu:
                self._follow(output.device)
            end, left = self.now(), perf_counter()
            self._timeline.add(name, start, end)
            self._count(func, args, kwargs, inputs, output, end - start)
            self._own_seconds += perf_counter() - left
        finally:
            self._in_operator = False
        if computes:
            self._phases.after_flops()
        return output

    def _count(
        self,
        func: Any,
        args: Sequence[Any],
        kwargs: dict[str, Any],
        inputs: list[torch.Tensor],
        output: Any,
        seconds: float,
    ) -> None:
        name, phase, grad = func._schema.name, self._phases.current, torch.is_grad_enabled()
        outputs = calls.tensors_in(output)
        flops = flops_of(name, args, output) if outputs else 0
        reads = name in calls.READS and not self._is_step_counter(args[0])
        transfer = calls.transfer_of(name, args, outputs)
        if transfer:
            self.step.copied[transfer] += outputs[0].numel() * outputs[0].element_size()
            non_blocking = kwargs.get("non_blocking") or any(args[2:])
            reads = transfer == "bytes_to_host" and not non_blocking
        if transfer == "bytes_to_device" and phase == "other":
            phase = "transfer"
            self.step.phases["transfer"] += seconds
            self.step.phases["other"] -= seconds
        if flops:
            self.compute_dtypes.add(outputs[0].dtype)
            self._threads = torch.get_num_threads()
        if flops and phase == "forward" and not self._fed:
            self._fed, self._precision = True, outputs[0].dtype
            self._batches.fed(args[1 if "add" in name else 0], user_frames(sys._getframe()))
        fresh = all(result.alias_info is None for result in func._schema.returns)
        origin = self.origins.of_this_call()
        call = Call(
            phase=phase,
            name=name,
            grad=grad,
            fixed=phase == "forward" and not (grad and any(t.requires_grad for t in inputs)),
            location=origin.location,
            layer=origin.layer,
            type=calls.type_of(outputs[:1] + inputs),
            shapes=tuple(tuple(t.shape) for t in inputs),
            strides=tuple(() if t.is_contiguous() else t.stride() for t in inputs),
            output=tuple(outputs[0].shape) if outputs else (),
        )
        if name not in calls.SELECTS:
            self._run = (call, self._run[1] + 1 if self._run[0] == call else 1)
        allocated = sum(map(self._memory.allocated, outputs)) if fresh else 0
        metrics = (1, seconds, calls.conversion_seconds(name, inputs), flops, allocated, reads)
        self.step.add(call, metrics, self._run[1] if self._run[0] is call else 0)
        if self.waste_analysis:
            written = outputs if fresh or func._schema.is_mutable else []
            site, read = Site(phase, name, origin.location), calls.all_tensors_in(args)
            self.waste_analysis.ran(OperatorCall(site, origin, seconds, flops, read, written))

    def _follow(self, device: torch.device) -> None:
        """A script may move its model only after it has built its optimizer."""
        if device != self.device and device.type == accelerator_type():
            self.device = device

    def _is_step_counter(self, tensor: torch.Tensor) -> bool:
        if self._stepping and id(tensor) not in self._step_counters:
            self._step_counters.update(id(s.get("step")) for s in self._stepping.state.values())
        return self._stepping is not None and id(tensor) in self._step_counters

    def _wrap(self, owner: Any, name: str, around: Callable[..., Any]) -> None:
        # A step must end outside the wrapper.
        while hasattr(getattr(owner, name), "below_step_hook"):
            owner, name = getattr(owner, name), "below_step_hook"
        original = getattr(owner, name)

        @functools.wraps(original)
        def wrapper(*args: Any, **kwargs: Any) -> Any:
            announced = self._phases.current in ("data", "backward")
            elsewhere = threading.get_ident() != self._thread
            if not self.active or announced or elsewhere or graphs.capturing():
                return original(*args, **kwargs)
            return around(original, *args, **kwargs)

        setattr(owner, name, wrapper)
        self._undo.callback(setattr, owner, name, original)

    def _in_backward(
        self, name: str, original: Callable[..., Any], *args: Any, **kwargs: Any
    ) -> Any:
        with self.unobserved():
            self.origins.backward_begins()
            if self.waste_analysis:
                given = args[0] if args else kwargs.get("tensors", kwargs.get("outputs"))
                self.waste_analysis.backward_begins(given, accumulates=name == "backward")
        self._phases.switch("backward")
        try:
            return original(*args, **kwargs)
        finally:
            with self.unobserved():
                self.origins.backward_ends()
                if self.waste_analysis:
                    self.waste_analysis.backward_ends()
            # A closure returns to its step.
            self._phases.switch("optimizer" if self._stepping else "other")

    def _in_loader(self, original: Callable[..., Any], loader: Any) -> Any:
        """A loader's operators are not counted, whichever process they run in."""
        for_the_step = torch.is_grad_enabled() or self._infers
        trains = for_the_step and self._phases.current != "evaluation"
        if for_the_step or self._phases.current != "evaluation":
            self._phases.switch("data" if for_the_step else "evaluation")
        self._mode.__exit__(None, None, None)  # type: ignore[no-untyped-call]
        try:
            batch = original(loader)
            if trains and isinstance(loader, _BaseDataLoaderIter):
                start = perf_counter()
                self.saw_loader_workers |= loader._num_workers > 0
                self._batches.loaded(loader, batch)
                self._own_seconds += perf_counter() - start
            return batch
        finally:
            self._mode.__enter__()  # type: ignore[no-untyped-call]
            if self._phases.current == "data":
                self._phases.switch("other")

    def _phase_ended(self, phase: str, start: float, end: float) -> None:
        self.step.phases[phase] += end - start
        if phase != "other":
            self._timeline.add(phase, start, end)

    def _collecting(self, moment: str, _: dict[str, int]) -> None:
        if moment == "start":
            self._collecting_since = perf_counter()
        elif not self._in_operator:
            self.step.collecting += perf_counter() - self._collecting_since

    def _sample(self, frame: FrameType | None) -> None:
        before, self._sampled_at = self._sampled_at, self.now()
        if self._in_operator or not self.active:
            return
        seconds, phase, step = max(0.0, self._sampled_at - before), self._phases.current, self.step
        name, where, loading = place_of(frame)
        if loading and phase == "other":  # The user wrote this loader.
            phase = "data"
            step.phases["data"] += seconds
            step.phases["other"] -= seconds
            self._phases.locations.setdefault("data", where)
        step.functions[phase, name, where] += seconds
