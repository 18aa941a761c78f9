"""Serves Python suites to `bench`."""

from __future__ import annotations

import json
import math
import os
import re
import sys
import traceback
from typing import Sequence

import torch

from trainbench.checking import run_checks
from trainbench.profiling import profile_case, trace_case
from trainbench.runtime import channel, graphs
from trainbench.runtime.channel import Message
from trainbench.runtime.config import PROTOCOL
from trainbench.runtime.device import accelerator, handshake, memory_fill, open_device
from trainbench.suite import SCALES, Case, DataSummary, Skipped, Suite
from trainbench.switches import current_switches, restore_switches, set_switches_for_checks
from trainbench.timing import TimedCase

# runners/model/protocol/out_of_memory.hpp has the same lists, and says why there are two.
OUT_OF_MEMORY = "out of memory|can't allocate|_ALLOC_FAILED|_ALLOCATION_FAILED"
ON_A_FULL_DEVICE = "_STATUS_NOT_INITIALIZED|CUDNN_STATUS_INTERNAL_ERROR|unable to find an engine"
NEARLY_FULL = 0.9


def is_out_of_memory(error: Exception, device: torch.device) -> bool:
    if isinstance(error, MemoryError) or re.search(OUT_OF_MEMORY, str(error)):
        return True
    return bool(re.search(ON_A_FULL_DEVICE, str(error))) and memory_fill(device) > NEARLY_FULL


def failure(error: Exception, op: str, device: torch.device) -> Message:
    if isinstance(error, Skipped):
        return {"status": "skipped", "message": str(error)}
    if is_out_of_memory(error, device):
        message = str(error) or "the host could not allocate memory"
        return {"status": "out_of_memory", "message": message}
    if op in ("open", "data"):  # the user's input is at fault, so a traceback would not help
        return {"status": "invalid", "message": str(error) or repr(error)}
    return {"status": "error", "message": traceback.format_exc(limit=-3).strip()}


def reply_with(sample: Message) -> Message:
    for counter in sample["counters"]:
        if not math.isfinite(counter["value"]):  # JSON has no way to write it
            message = f"the counter {counter['name']} is {counter['value']}"
            return {"status": "invalid", "message": message}
    return {"sample": sample}


class Worker:
    def __init__(self, suites: Sequence[Suite]) -> None:
        self.suites = {suite.name: suite for suite in suites}
        self.device = torch.device("cpu")
        self.data_folder = ""
        self.live: dict[str, TimedCase] = {}
        self.switches = current_switches()  # The suite's file may have set some.

    def serve(self) -> None:
        if (descriptors := os.environ.get(PROTOCOL)) is None:
            sys.exit(f"This is a worker. Try: bench run --all --worker 'python {sys.argv[0]}'")
        requests, replies = map(int, descriptors.split(","))
        bench = channel.Channel(requests, replies)
        graphs.hook()
        while True:
            request = bench.receive()
            try:
                reply = self.answer(request)
            except Exception as error:
                reply = failure(error, request["op"], self.device)
            bench.reply(**reply)

    def answer(self, request: Message) -> Message:
        if request["op"] == "open":
            return self.open(request["setup"])
        if request["op"] == "data":
            summaries = (s.data(self.data_folder) for s in self.suites.values() if s.data)
            return {"data": vars(next(summaries, DataSummary("", "")))}
        return self.answer_about_case(request)

    def open(self, setup: Message) -> Message:
        self.device = open_device(setup["device"], setup["threads"])
        self.data_folder = setup.get("data", "")
        specs = [suite.spec() for suite in self.suites.values()]
        return {"greeting": handshake(self.device, "python", specs)}

    def answer_about_case(self, request: Message) -> Message:
        op, name = request["op"], json.dumps(request["key"], sort_keys=True)
        if op == "sample" and name in self.live:
            return reply_with(self.live[name].sample(request["steps"]))
        suite, case = self.find(request["key"])
        restore_switches(self.switches)  # no case inherits another's, or a check's
        if op == "check":
            set_switches_for_checks()
        command = suite.delegate(case, op) if suite.delegate else None
        if command:
            return {"delegate": [str(word) for word in command]}
        if op == "check":
            return {"checks": run_checks(suite.checks, case)}
        if op == "profile":
            return profile_case(case)
        if op == "trace":
            return trace_case(case, request["steps"])
        if op == "prepare":
            self.live[name] = TimedCase(case)
            return {"prepared": self.live[name].prepared}
        if op != "release":
            raise ValueError(f"cannot answer '{op}' about a case that is not prepared")
        self.live.pop(name, None)
        if self.device.type != "cpu":
            accelerator.empty_cache()
        return {}

    def find(self, key: Message) -> tuple[Suite, Case]:
        suite = self.suites.get(key["suite"])
        if suite is None:
            raise ValueError(f"this worker has no suite '{key['suite']}'")
        if key["scale"] not in SCALES:
            raise ValueError(f"suite {suite.name} has no scale '{key['scale']}'")
        values = {**suite.sizes_at(key["scale"]), **key["axes"]}
        for axis in suite.axes:
            if axis not in values:
                raise ValueError(f"a case of {suite.name} needs a value for axis {axis}")
            if suite.is_numeric(axis):
                values[axis] = int(values[axis])
        return suite, Case(values, key["scale"], self.device, self.data_folder, suite)
