"""Profiles or traces one case of a suite."""

from __future__ import annotations

import gc

import torch
from torch.optim.optimizer import (
    register_optimizer_step_post_hook,
    register_optimizer_step_pre_hook,
)

from trainbench.profiler.operators.batches import HASHED
from trainbench.profiler.operators.observer import Observer
from trainbench.profiler.trace import WARM_UP_STEPS, TraceRecorder
from trainbench.runtime.channel import Message
from trainbench.suite import Case, Workload
from trainbench.switches import set_switches
from trainbench.timing import window_for

TRACED_STEPS = 8


def observe(workload: Workload, steps: int, device: torch.device) -> Observer:
    # A collection that the set-up has made due would be charged to a profile's few steps.
    gc.collect()
    observer = Observer(device)
    before = register_optimizer_step_pre_hook(lambda o, *_: observer.enter_optimizer(o))
    after = register_optimizer_step_post_hook(lambda *_: observer.leave_optimizer())
    observer.start()
    observer.take_step()  # Starting the observer is no part of the first step.
    try:
        for _ in range(steps):
            workload.step()
            observer.end_step()
    finally:
        observer.stop()
        before.remove()
        after.remove()
    return observer


def profile_case(case: Case) -> Message:
    workload = case.prepare()
    set_switches(workload.tf32, workload.autotune)
    # Either way this is the warm-up, in which the optimizer builds its state.
    batches = []
    if workload.profiled and workload.epoch_steps > 0:
        batches = observe(workload, min(workload.epoch_steps, HASHED), case.device).model_inputs()
    else:
        workload.step()
    if not workload.profiled:
        return {}
    # A job that ends has windows as long as epochs, and one period of it is enough.
    steps = workload.period if workload.windows > 0 else window_for(workload)
    reply = observe(workload, steps, case.device).result()
    if batches:
        reply["profile"]["batches"] = batches
    return reply


def trace_case(case: Case, most_steps: int) -> Message:
    workload = case.prepare()
    set_switches(workload.tf32, workload.autotune)
    periods = min(most_steps, max(TRACED_STEPS, window_for(workload))) // workload.period
    steps = workload.period * (min(periods, 1) if workload.windows else periods)
    if steps == 0:
        return {}
    recorder = TraceRecorder(case.device)
    for step in range(-WARM_UP_STEPS, steps):
        recorder.begin_step(keep=step >= 0)
        workload.step()
    return recorder.finish()
