"""Profiles a PyTorch script's steps, in up to three stages.

The observer counts. It also slows small operators down, runs compiled code eagerly and lets a
loader's workers keep up, so the times come from further steps that run undisturbed. Last,
`bench explain` measures what each slow setting costs.
"""

from __future__ import annotations

from time import perf_counter

import torch

from trainbench.agent.clocks.coverage import FIRST, coverage, is_enough
from trainbench.agent.clocks.device import start_clock
from trainbench.agent.distributed.coordinator import any_rank, rank_entry
from trainbench.agent.distributed.waits import WAITS
from trainbench.agent.numerics.losses import Losses
from trainbench.agent.numerics.recorder import NumericsRecorder, rounding_of
from trainbench.agent.profiles.examples import ExampleCounter
from trainbench.agent.profiles.setting_trials import SettingTrials
from trainbench.agent.profiles.window import EXPLAIN_WINDOW, Length, SampledWindow, SamplingOptions
from trainbench.profiler.operators.observer import Observer
from trainbench.profiler.operators.totals import OperatorTotals
from trainbench.profiler.operators.waste_analysis import WasteAnalysis
from trainbench.profiler.sampling.compilations import Dynamo
from trainbench.profiler.sampling.grad_mode import GradMode
from trainbench.profiler.sampling.meters import OtherThreads
from trainbench.profiler.sampling.rescale import phases_by_line, rescale, rescale_data
from trainbench.profiler.sampling.settings import slow_settings
from trainbench.runtime import graphs
from trainbench.runtime.channel import Message
from trainbench.runtime.device import rate_over_float32, synchronise
from trainbench.runtime.sources import source_of

QUEUED_STEPS = 30
BUSY_THREAD = 0.05
WASTE_ANALYSIS_STEPS = 25  # A comparison needs only the times of any later steps.
# `bench explain` observes for less long, because a person is waiting.
OBSERVED = Length(steps=8, min_seconds=4, max_seconds=15)
MAX_SECONDS = 10
MIN_SECONDS = 0.5  # A shorter window has too few samples to tell the phases apart.
MIN_SAMPLED_SECONDS = 0.1


class OperatorProfile:
    def __init__(
        self,
        device: torch.device,
        losses: Losses,
        numerics: NumericsRecorder | None,
        request: Message,
        only_launch: bool,
        trains: bool,
    ) -> None:
        self.observer = Observer(device, infers=not trains)
        self._counts_only: bool = request.get("counts_only", False)
        self._waste_analysis = WasteAnalysis(self.observer.trained)
        self.observer.waste_analysis = None if self._counts_only else self._waste_analysis
        self.examples = ExampleCounter()
        self.observing = True
        self._losses = losses
        self._numerics = numerics
        self._first: int = request.get("first", FIRST)
        self._wanted: int = request.get("steps", 0)
        self._replays = [graphs.times_replayed()]  # This gains an entry after each step.
        self._only_launch = only_launch  # No other launch will time the script.
        self._times: list[float] = []
        self._began = perf_counter()
        self._left_out = OperatorTotals()
        self._threads = OtherThreads()
        self._window: SampledWindow | None = None
        self._trials: SettingTrials | None = None
        self._trains = trains
        losses.wanted = True
        losses.before_backward = self.examples.before_backward
        losses.after_backward = self.examples.after_backward
        losses.unobserved = WAITS.unobserved = self.observer.unobserved
        self.observer.start()

    def leave_out_step(self) -> None:
        if self.observing:
            self.examples.forget_step()
            self._left_out = self.observer.take_step()
            if not self._times:
                synchronise(self.observer.device)
                WAITS.take()
            self._began = self._began if self._times else perf_counter()
        elif self._window:
            self._window.leave_out_step()

    def end_step(self) -> bool:
        """Advances the current stage, and returns whether the profile is complete.

        Ranks vote before each change of stage, since all must change at the same step.
        """
        if self.observing:
            return self._end_observed_step()
        if self._trials:  # They end only when no rank has a setting left to try.
            return not any_rank(not self._trials.end_step())
        if not self._window:  # The first unobserved step may have compiled, so it is not timed.
            self._window = self._start_window()
            return False
        if not self._window.end_step():
            return False
        self._window.stop()
        self._trials = self._trials_after(self._window)
        # Only `bench explain` runs the trials, and it starts the first at once.
        return not self._only_launch or self.end_step()

    def _start_window(self) -> SampledWindow:
        grad = GradMode()
        options = SamplingOptions(
            models=self.observer.origins.models,
            has_gradients=lambda: grad.enabled or not self._trains,
            compiler=Dynamo(),
            alone=self._threads.busiest().get("share", 0) < BUSY_THREAD,
            trains=self._trains,
        )
        return SampledWindow(start_clock(self.observer.device), self._length(), options)

    def _end_observed_step(self) -> bool:
        self.examples.end_step()
        self.examples.forget_step()
        self._times.append(self.observer.end_step())
        self._replays.append(graphs.times_replayed())
        steps, seconds = len(self._times), sum(self._times)
        if steps == WASTE_ANALYSIS_STEPS and not self._only_launch:
            self.observer.waste_analysis = None
        limit = OBSERVED.min_seconds if steps >= OBSERVED.steps else OBSERVED.max_seconds
        hurried = self._only_launch and not self._wanted and perf_counter() - self._began > limit
        with self.observer.unobserved():
            if not any_rank(hurried or is_enough(steps, seconds, self._wanted)):
                return False
        # Steps this long lose little to the observer, so they need no sampled window.
        long = min(self._times) > MAX_SECONDS / (1 if self._only_launch else steps)
        if self._counts_only or not any_rank(not long or self.observer.saw_loader_workers):
            return True
        self._stop_observing()
        self.observing = False
        return False

    def _stop_observing(self) -> None:
        self.observer.stop()
        self.examples.stop()
        self._losses.wanted = False

    def _queued(self) -> int:
        return QUEUED_STEPS * self.observer.saw_loader_workers

    def _length(self) -> Length:
        steps = max(len(self._times), 2 * self._queued())
        if self._wanted or not self._only_launch:
            return Length(steps, MIN_SECONDS, MAX_SECONDS)
        return EXPLAIN_WINDOW

    def _trials_after(self, window: SampledWindow) -> SettingTrials:
        settings = slow_settings(self.observer.device, self._waste_analysis.anomaly_mode)
        return SettingTrials(list(settings), self.observer.device, window.times)

    def result(self, ended: bool) -> Message:
        if self._window:
            self._window.stop()
        self._stop_observing()
        reply = {**self.observer.result(self._counts_only), **self.examples.message()}
        reply["training"] = self._training()
        profile = reply["profile"]
        if not self._counts_only:
            self._waste_analysis.add_to(profile, self.observer.origins.classes)
        if self._times:
            profile["coverage"] = coverage(self._times, ended and self.observing, self._first)
        if self._window and self._window.times:
            self._add_undisturbed(reply, self._window, ended and not self._trials)
        reply.update(self._rank_entry(reply))
        if self._replays[-1] > self._replays[0]:
            self._leave_uncounted(reply)
        self._add_rates(profile)
        rows = profile["operators"] + profile.get("undisturbed", {}).get("lines", [])
        places = {row["location"] for row in rows + profile["phases"] + profile["functions"]}
        places.add(profile.get("needs", {}).get("memory", {}).get("location", ""))
        profile["sources"] = {place: source_of(place) for place in places if place}
        return reply

    def _leave_uncounted(self, reply: Message) -> None:
        reply["uncounted"] = "it replays a CUDA graph, whose operators nothing can observe"
        if self._replays[1] == self._replays[0]:  # What was seen is only the warm-up before it.
            reply.update(work=None, samples=None, tokens=None)
            reply["profile"].update(operators=[], modules=[])

    def _training(self) -> Message:
        """Adds the precision of the matmuls. Autocast may choose it, so only the observer knows."""
        recorded = self._numerics.message().get("training", {}) if self._numerics else {}
        rounding = max(recorded.get("rounding", 0), rounding_of(self.observer.compute_dtypes))
        return {**recorded, "rounding": rounding}

    def _rank_entry(self, reply: Message) -> Message:
        profile = reply["profile"]
        if self._window and "undisturbed" in profile:
            seconds, waited = profile["undisturbed"]["seconds"], self._window.waited
        else:
            synchronise(self.observer.device)
            waited = WAITS.take() / max(1, len(self._times))
            seconds = profile["seconds"] + waited
        return rank_entry(seconds, waited, phases=profile["phases"], flops=reply["work"]["flops"])

    def _add_undisturbed(self, reply: Message, window: SampledWindow, ended: bool) -> None:
        profile = reply["profile"]
        first = self._first + len(self._times) + 1
        real = window.message(first, ended, phases_by_line(profile), self._queued())
        if not real:
            return
        reply["sample"] = {"seconds": real["seconds"]}
        real["trials"] = (self._trials or self._trials_after(window)).results
        profile["undisturbed"] = real
        if sum(window.times) >= MIN_SAMPLED_SECONDS and real["phases"]:
            (rescale if self.observer.device.type == "cpu" else rescale_data)(profile, real)

    def _add_rates(self, profile: Message) -> None:
        """Measures the speed of the dtype that has most of the FLOPs, unless that is float32."""
        flops: dict[str, float] = {}
        for row in profile["operators"]:
            flops[row["type"]] = flops.get(row["type"], 0) + row["flops"]
        name = max(flops, key=flops.__getitem__, default="")
        if name in ("float64", "float16", "bfloat16") and flops[name] and "needs" in profile:
            ratio = rate_over_float32(self.observer.device, getattr(torch, name))
            profile["needs"]["precision"] = {"type": name, "rate": ratio}

    def so_far(self) -> Message:
        """Counts the unfinished step as a whole one. The watchdog thread calls this."""
        if self.observing:
            if not self._times:  # Only step 1 can show a whole update.
                self.observer.finished.merge(self._left_out)
            self.observer.end_step()
        return self.result(ended=False)
