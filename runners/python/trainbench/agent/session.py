"""Makes the script's process a worker.

The script keeps its own loop. Whatever marks its steps waits for `bench` whenever a window of them
has ended, and the script goes on when the next window is asked for.
"""

from __future__ import annotations

import atexit
import os
import statistics
import sys
import threading
import time
from dataclasses import dataclass
from time import perf_counter
from typing import Callable

from trainbench.agent.clocks.coverage import coverage
from trainbench.agent.clocks.host import HostClock
from trainbench.agent.connection import NO_MORE_STEPS, Link
from trainbench.agent.distributed.coordinator import rank_entry
from trainbench.agent.distributed.waits import WAITS
from trainbench.agent.frameworks.base import Framework, Mark, Profile, Trace
from trainbench.agent.steps.detector import SECONDS_WITHOUT_A_STEP, Scout, is_the_whole_command
from trainbench.profiler.sampler import place_of
from trainbench.runtime.channel import Message

NOBODY = (0, 0)
NO_STEP = (
    f"the script took no step in {SECONDS_WITHOUT_A_STEP} s, and its source names no optimizer, "
    "model, loader or jitted function. Name a function with --step MODULE:FUNCTION, or time the "
    "whole process with --command"
)


def too_short(mark: Mark) -> Message:
    step = "optimizer step" if mark.kind == "optimizer" else "step on the thread that began"
    return {
        "status": "error",
        "message": f"the script ended after one {step}, and a step to time needs two",
    }


@dataclass
class Countdown:
    """Steps that are neither timed nor observed."""

    last: int
    then: Callable[[], None]
    if_ended: Callable[[], Message]  # gives the reply if the script ends first


class Session:
    def __init__(self, channel_owner: int, started: float) -> None:
        self.step = os.environ.get("TRAINBENCH_STEP", "")  # empty until it is found out
        self.step_name = os.environ.get("TRAINBENCH_STEP_NAME")
        self.frameworks = [Framework()]
        self.scout = Scout(self.step, self.only_greet, self.refuse)
        self.link = Link(channel_owner)
        self.mark: Mark | None = None  # what ends a step, from the first one on
        self.stepper = NOBODY  # the process and thread whose steps count
        self.profiling: Profile | None = None
        self.tracing: Trace | None = None
        self.countdown: Countdown | None = None
        self.steps = 1  # that have ended, with the whole of set-up as the first
        self.clock: HostClock | None = None  # while a sample is taken
        self.window = 0  # steps in that sample
        self.times: list[float] = []
        self.waited = 0.0  # in collectives, during those
        self.profiled = 0  # steps
        self.since = started  # when set-up, or a profiled step, began
        self.setup_seconds = 0.0
        steps, _, patience = os.environ.get("TRAINBENCH_EXPLAIN", "").partition(",")
        self.explained: Message = {"steps": int(steps)} if steps else {}  # in place of its request
        self.patience = float(patience or 0)

    def hook(self) -> None:
        atexit.register(self.script_ended)
        self.scout.start()

    def adopt(self, framework: Framework, importing_seconds: float) -> None:
        self.frameworks.append(framework)
        self.since += importing_seconds

    def join(self, rank: int, size: int) -> None:
        self.link.join(rank, size)
        if processes := sys.modules.get("multiprocessing.util"):  # a fork skips atexit
            processes.Finalize(None, self.forked_rank_ended, exitpriority=100)

    def function_returned(self) -> None:
        if self.mark is None:
            used = max(self.frameworks, key=lambda framework: framework.signs_of_use())
            self.mark = Mark(self.step, "", used, decisive=True)
        if not self.mark.framework.postpone(self.function_returned):
            self.saw(self.mark)

    def saw(self, mark: Mark) -> None:
        """A mark that nothing could better is taken at once. To choose among others takes many
        steps, so that launch only greets."""
        if mark.kind != (self.step or mark.kind):
            return
        scouting = self.step_name is None and mark.kind != "optimizer" and not self.setup_seconds
        if scouting and mark.decisive and not self.scout.has_seen(mark):
            self.scout.stop()
            self.step_name, scouting = mark.name, False
        if scouting:
            if mark.decisive:
                self.only_greet(mark)
            self.scout.saw(mark)
        elif mark.name == (self.step_name or ""):
            here = (os.getpid(), threading.get_ident())
            if self.stepper == NOBODY:
                self.stepper = here
            if here == self.stepper or (mark.kind == "optimizer" and here[0] == self.stepper[0]):
                self.step_ended() if self.setup_seconds else self.setup_may_end(mark)

    def setup_may_end(self, mark: Mark) -> None:
        if not self.step:
            self.scout.stop()
            for framework in self.frameworks:
                framework.stop_scouting()
        self.mark, self.step = mark, mark.kind
        if not mark.framework.end_setup():
            return
        self.setup_seconds, self.since = perf_counter() - self.since, perf_counter()
        if self.profiling:
            self.profiling.leave_out_step()
        elif self.explained:
            self.profile_from_now(mark, mark.framework.start_profile(self.explained, True))
        else:
            self.serve(mark)

    def profile_from_now(self, mark: Mark, profiling: Profile) -> None:
        self.mark, self.profiling = mark, profiling
        threading.Thread(target=self.watch, args=(threading.get_ident(),), daemon=True).start()

    def leave_out_step(self) -> None:
        if stage := self.profiling or self.clock:
            stage.leave_out_step()
        self.since = perf_counter()

    def step_ended(self) -> None:
        assert self.mark
        self.steps += 1
        if self.clock:
            self.timed_step_ended(self.mark, self.clock)
            return
        self.mark.framework.end_step()
        if self.countdown:
            if self.steps == self.countdown.last:
                then, self.countdown = self.countdown.then, None
                then()
        elif self.tracing:
            if reply := self.tracing.end_step():
                self.answer_last(reply)
        elif self.profiling:
            self.profiled, self.since = self.profiled + 1, perf_counter()
            if self.profiling.end_step():
                self.profile_ended(self.mark, self.profiling.result(ended=False))

    def timed_step_ended(self, mark: Mark, clock: HostClock) -> None:
        if clock.end_step() == self.window:
            reply = self.sample(mark, ended=False)
            mark.framework.end_step()
            self.serve(mark, reply)
        elif mark.framework.end_step():
            clock.leave_out_step()

    def profile_ended(self, mark: Mark, reply: Message) -> None:
        if self.explained:
            self.answer_last(reply)
        self.profiling, self.profiled = None, 0
        mark.framework.end_profile()
        self.serve(mark, reply)

    def sample(self, mark: Mark, ended: bool) -> Message:
        window = self.clock.stop(at_end_of_step=not ended) if self.clock else []
        self.times, self.clock = self.times + window, None
        self.waited += WAITS.take()
        if not self.times:
            return too_short(mark)
        covered = coverage(self.times, ended, trains=mark.framework.trains)
        return {
            "sample": {"seconds": statistics.fmean(window or self.times), "coverage": covered},
            **rank_entry(covered["mean_seconds"], self.waited / len(self.times)),
        }

    def forked_rank_ended(self) -> None:
        if sys.modules["multiprocessing"].parent_process() and not sys.exc_info()[0]:
            atexit.unregister(self.script_ended)
            self.script_ended()

    def script_ended(self) -> None:
        """The process then exits as it would have, and bench looks at its status."""
        if hasattr(sys, "last_value"):
            return
        if not self.setup_seconds:
            if found := self.scout.best() or (self.mark if self.step_name is not None else None):
                self.only_greet(found, at_exit=True)
        elif not self.mark or self.stepper[0] != os.getpid():
            return
        elif self.countdown:
            self.answer_last(self.countdown.if_ended())
        elif self.clock:
            reply = {**self.sample(self.mark, ended=True), **self.mark.framework.training()}
            self.answer_last(reply, then_exit="sample" in reply)
        elif self.profiling and self.profiled:
            self.answer_last(self.profiling.result(ended=True), then_exit=self.profiling.observing)
        else:
            self.answer_last(too_short(self.mark) if self.steps == 1 else NO_MORE_STEPS)

    def watch(self, thread: int) -> None:
        while perf_counter() - self.since < self.patience:
            time.sleep(0.1)
        name, where, _ = place_of(thread)
        number = self.profiled + (2 if self.setup_seconds else 1)
        message = (
            f"step {number} had not ended after {self.patience:g} s, and was in {name} at {where}"
        )
        assert self.profiling
        self.answer_last({**self.profiling.so_far(), "message": message})

    def only_greet(self, mark: Mark, at_exit: bool = False) -> None:
        self.scout.stop()
        self.link.spent = True
        if at_exit and not is_the_whole_command():
            self.link.offer(mark)
        else:
            self.link.answer_last(mark, too_short(mark))

    def refuse(self) -> None:
        self.link.connect().reply(status="invalid", message=NO_STEP)

    def answer_last(self, reply: Message, then_exit: bool = False) -> None:
        """After this reply the script takes no more steps."""
        assert self.mark
        self.link.answer_last(self.mark, {**reply, **self.prepared(self.mark)}, then_exit)

    def serve(self, mark: Mark, reply: Message | None = None) -> None:
        """Sends `reply`, and answers requests until one needs the script to go on."""
        self.begin(mark, self.link.next_task(mark, reply, lambda asked: self.answer(mark, asked)))

    def answer(self, mark: Mark, request: Message) -> Message:
        """Answers a request that needs no step."""
        if request["op"] == "release":
            return mark.framework.training()
        if "nudge" in request:
            mark.framework.record_training(request["nudge"])
        return self.prepared(mark)

    def begin(self, mark: Mark, request: Message) -> None:
        WAITS.take()
        op, framework = request["op"], mark.framework
        last = self.steps + request.get("steps", 0)
        if op == "sample":
            self.window, self.clock = request["steps"], framework.start_clock()
        elif op == "prepare":
            ended = {"status": "error", "message": "the script ended as it warmed up"}
            prepared = self.answer(mark, request)
            self.countdown = Countdown(last, lambda: self.serve(mark, prepared), lambda: ended)
        elif "nudge" in request:  # A twin is not observed, because the timed steps were not.
            framework.record_training(request["nudge"])
            learnt = framework.training
            self.countdown = Countdown(last, lambda: self.serve(mark, learnt()), learnt)
        elif request.get("first", 0) > self.steps + 1:
            self.countdown = Countdown(
                request["first"] - 1, lambda: self.begin(mark, request), lambda: NO_MORE_STEPS
            )
        elif op == "profile":
            self.profiling = framework.start_profile({**request, "first": self.steps + 1}, False)
        elif isinstance(trace := framework.start_trace(request["steps"]), str):
            self.answer_last({"message": trace})
        else:
            self.tracing = trace

    def prepared(self, mark: Mark) -> Message:
        return {"prepared": {"setup_seconds": self.setup_seconds, **mark.framework.prepared()}}
