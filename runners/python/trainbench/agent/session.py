"""Makes the script's process a worker.

The script keeps its own loop, and its framework calls `Session.saw` wherever a step may end. When
the steps of a request are done, that call blocks until `bench` asks for more.
"""

from __future__ import annotations

import atexit
import functools
import os
import statistics
import sys
import threading
import time
from dataclasses import dataclass
from time import perf_counter
from typing import Callable

from trainbench.agent.clocks.coverage import StepTimes
from trainbench.agent.clocks.host import HostClock
from trainbench.agent.connection import NO_MORE_STEPS, Connection
from trainbench.agent.distributed.coordinator import rank_entry
from trainbench.agent.distributed.waits import WAITS
from trainbench.agent.frameworks.base import Framework, Profile, StepSource, Trace
from trainbench.agent.job.monitor import JobMonitor
from trainbench.agent.steps.detector import NO_STEP, StepDetector, is_the_whole_command
from trainbench.profiler.sampler import frame_of, place_of
from trainbench.runtime.channel import Message
from trainbench.runtime.config import Config

NO_THREAD = (0, 0)


def too_short(source: StepSource) -> Message:
    step = "optimizer step" if source.kind == "optimizer" else "step on the thread that began"
    return {
        "status": "error",
        "message": f"the script ended after one {step}, and a step to time needs two",
    }


@dataclass
class Countdown:
    """Lets some steps pass, neither timed nor observed, and then acts."""

    last: int
    then: Callable[[], None]
    if_ended: Callable[[], Message]  # This gives the reply if the script ends first.


class Session:
    def __init__(self, settings: Config, connection: Connection, started: float) -> None:
        self.step = settings.step  # The kind of step is empty until it has been detected.
        self.step_name = settings.step_name
        self.frameworks = [Framework()]
        self.detector = StepDetector(self.step, settings.timeout, self.handshake_only, self.refuse)
        self.connection = connection
        self.source: StepSource | None = None  # This ends every step from the first one on.
        self.step_thread = NO_THREAD  # Only the steps of this process and thread count.
        self.profiling: Profile | None = None
        self.tracing: Trace | None = None
        self.countdown: Countdown | None = None
        self.steps = 1  # This many have ended, with all of set-up as the first.
        self.clock: HostClock | None = None  # A clock exists only while a window is timed.
        self.window = 0  # That window has this many steps.
        self.times = StepTimes()
        self.job = JobMonitor(started)
        self.waited = 0.0  # The timed steps spent this long in collectives.
        self.profiled = 0  # The current profile has seen this many steps.
        self.since = started  # Set-up, or the current profiled step, began at this time.
        self.setup_seconds = 0.0
        # `bench explain` profiles from the first step on, before its request can be read.
        steps = settings.explain_steps
        self.explain_request: Message = {} if steps is None else {"steps": steps}
        self.patience = settings.explain_patience

    def hook(self) -> None:
        atexit.register(self.script_ended)
        self.detector.start()

    def adopt(self, framework: Framework, importing_seconds: float) -> None:
        self.frameworks.append(framework)
        self.since += importing_seconds

    def join(self, rank: int, size: int) -> None:
        self.connection.join(rank, size)
        if processes := sys.modules.get("multiprocessing.util"):  # A forked process skips atexit.
            processes.Finalize(None, self.forked_rank_ended, exitpriority=100)

    def function_returned(self) -> None:
        if self.source is None:
            used = max(self.frameworks, key=lambda framework: framework.signs_of_use())
            self.source = StepSource(self.step, "", used, decisive=True)
        if not self.source.framework.postpone(self.function_returned):
            self.saw(self.source)

    def saw(self, source: StepSource) -> None:
        """Ends a step if `source` is the one that counts, or else helps to find out which is.

        An optimizer needs no detection, and nor does a name that an earlier launch has found. To
        choose among other sources uses up steps, so such a launch answers only the handshake.
        """
        if self.step and source.kind != self.step:
            return
        if self.step_name is None and source.kind != "optimizer" and not self.setup_seconds:
            if not source.decisive:
                self.detector.saw(source)
                return
            if self.detector.has_seen(source):  # Its first steps went by before it was decisive.
                self.handshake_only(source)
            self.detector.stop()
            self.step_name = source.name
        if source.name != (self.step_name or ""):
            return
        # Forked loaders and other threads may run the same code, so only the first caller counts.
        # An optimizer may step on any of its process's threads, as it does in a backward hook.
        here = (os.getpid(), threading.get_ident())
        thread = self.step_thread = here if self.step_thread == NO_THREAD else self.step_thread
        if here == thread or (source.kind == "optimizer" and here[0] == thread[0]):
            self.step_ended() if self.setup_seconds else self.setup_may_end(source)

    def setup_may_end(self, source: StepSource) -> None:
        if not self.step:
            self.detector.stop()
            for framework in self.frameworks:
                framework.stop_detecting()
        self.source, self.step = source, source.kind
        if not source.framework.end_setup():
            return
        self.setup_seconds, self.since = perf_counter() - self.since, perf_counter()
        self.job.end_setup(source.framework.peak_device_bytes)
        if self.profiling:
            self.profiling.leave_out_step()
        elif self.explain_request:
            profile = source.framework.start_profile(self.explain_request, only_launch=True)
            self.profile_from_now(source, profile)
        else:
            self.serve(source)

    def profile_from_now(self, source: StepSource, profiling: Profile) -> None:
        self.source, self.profiling = source, profiling
        threading.Thread(target=self.watchdog, args=(threading.get_ident(),), daemon=True).start()

    def leave_out_step(self) -> None:
        if stage := self.profiling or self.clock:
            stage.leave_out_step()
        self.since = perf_counter()

    def step_ended(self) -> None:
        assert self.source
        self.steps += 1
        self.job.segments.end_step(timed=self.clock is not None)
        if self.clock:
            self.timed_step_ended(self.source, self.clock)
            return
        self.source.framework.end_step()
        if self.countdown:
            if self.steps == self.countdown.last:
                then, self.countdown = self.countdown.then, None
                then()
        elif self.tracing:
            if reply := self.tracing.end_step():
                self.final_reply(reply)
        elif self.profiling:
            self.profiled, self.since = self.profiled + 1, perf_counter()
            if self.profiling.end_step():
                self.profile_ended(self.source, self.profiling.result(ended=False))

    def timed_step_ended(self, source: StepSource, clock: HostClock) -> None:
        if clock.end_step() == self.window:
            reply = self.sample(source, ended=False)
            source.framework.end_step()
            self.serve(source, reply)
        elif source.framework.end_step():  # Recording the numerics took time of its own.
            clock.leave_out_step()

    def profile_ended(self, source: StepSource, reply: Message) -> None:
        if self.explain_request:
            self.final_reply(reply)
        self.profiling, self.profiled = None, 0
        source.framework.end_profile()
        self.serve(source, reply)

    def sample(self, source: StepSource, ended: bool) -> Message:
        window = self.clock.stop(at_end_of_step=not ended) if self.clock else []
        self.clock = None
        self.times.add(window)
        self.job.segments.add_times(window)
        waited = WAITS.take()
        if ended and self.times.steps > len(window):  # Waits after the last step are no step's.
            waited = len(window) * self.waited / (self.times.steps - len(window))
        self.waited += waited
        if not self.times.steps:
            return too_short(source)
        covered = self.times.message(ended, trains=source.framework.trains)
        mean = covered["mean_seconds"]
        job = self.job.message(covered["median_seconds"], self.times.seconds, ended)
        seconds = statistics.fmean(window) if window else mean
        return {
            "sample": {"seconds": seconds, "coverage": covered, "job": job},
            **rank_entry(mean, self.waited / self.times.steps),
        }

    def forked_rank_ended(self) -> None:
        if sys.modules["multiprocessing"].parent_process() and not sys.exc_info()[0]:
            atexit.unregister(self.script_ended)
            self.script_ended()

    def script_ended(self) -> None:
        """Answers the open request. The process then exits with its own status, for `bench`."""
        if hasattr(sys, "last_value"):  # The script died of an exception.
            return
        if not self.setup_seconds:
            named = self.source if self.step_name is not None else None
            if found := self.detector.best() or named:
                self.handshake_only(found, at_exit=True)
        elif not self.source or self.step_thread[0] != os.getpid():
            return
        elif self.countdown:
            self.final_reply(self.countdown.if_ended())
        elif self.clock:
            self.job.segments.end_job()
            reply = {**self.sample(self.source, ended=True), **self.source.framework.training()}
            self.final_reply(reply, then_exit="sample" in reply)
        elif self.profiling and self.profiled:
            self.final_reply(self.profiling.result(ended=True), then_exit=self.profiling.observing)
        else:
            self.final_reply(too_short(self.source) if self.steps == 1 else NO_MORE_STEPS)

    def watchdog(self, thread: int) -> None:
        """Replies in the script's place if a step never ends, so that it is still explained."""
        while perf_counter() - self.since < self.patience:
            time.sleep(0.1)
        name, where, _ = place_of(frame_of(thread))
        number = self.profiled + (2 if self.setup_seconds else 1)
        late = f"step {number} had not ended after {self.patience:g} s"
        message = f"{late}, and was in {name} at {where}"
        assert self.profiling
        self.final_reply({**self.profiling.so_far(), "message": message})

    def handshake_only(self, source: StepSource, at_exit: bool = False) -> None:
        self.detector.stop()
        self.connection.used_for_detection = True
        if at_exit and not is_the_whole_command():
            self.connection.send_fallback_handshake(source)
        else:
            self.connection.final_reply(source, too_short(source))

    def refuse(self) -> None:
        self.connection.connect().reply(status="invalid", message=NO_STEP)

    def final_reply(self, reply: Message, then_exit: bool = False) -> None:
        """After this reply the script takes no more steps."""
        assert self.source
        self.connection.final_reply(self.source, {**reply, **self.prepared(self.source)}, then_exit)

    def serve(self, source: StepSource, reply: Message | None = None) -> None:
        """Sends `reply`, and answers requests until one needs the script to go on."""
        with self.job.clock.stopped():
            source.framework.before_pause()
            answer = functools.partial(self.answer, source)
            request = self.connection.next_task(source, reply, answer)
        self.begin(source, request)

    def answer(self, source: StepSource, request: Message) -> Message:
        """Answers a request that needs no step."""
        if request["op"] == "release":
            return source.framework.training()
        if "nudge" in request:
            source.framework.record_training(request["nudge"])
        return self.prepared(source)

    def begin(self, source: StepSource, request: Message) -> None:
        WAITS.take()
        op, framework = request["op"], source.framework
        last = self.steps + request.get("steps", 0)
        if op == "sample":
            self.window, self.clock = request["steps"], framework.start_clock()
        elif op == "prepare":
            ended = {"status": "error", "message": "the script ended as it warmed up"}
            prepared, began = self.answer(source, request), perf_counter()

            def warmed_up() -> None:
                prepared["prepared"]["first_step_seconds"] = perf_counter() - began
                self.serve(source, prepared)

            self.countdown = Countdown(last, warmed_up, lambda: ended)
        elif "nudge" in request:  # The timed steps ran unobserved, so a perturbed run must too.
            framework.record_training(request["nudge"])
            recorded = framework.training
            self.countdown = Countdown(last, lambda: self.serve(source, recorded()), recorded)
        elif request.get("first", 0) > self.steps + 1:
            again = functools.partial(self.begin, source, request)
            self.countdown = Countdown(request["first"] - 1, again, lambda: NO_MORE_STEPS)
        elif op == "profile":
            self.profiling = framework.start_profile({**request, "first": self.steps + 1}, False)
        elif isinstance(trace := framework.start_trace(request["steps"]), str):
            self.final_reply({"message": trace})
        else:
            self.tracing = trace

    def prepared(self, source: StepSource) -> Message:
        return {"prepared": {"setup_seconds": self.setup_seconds, **source.framework.prepared()}}
