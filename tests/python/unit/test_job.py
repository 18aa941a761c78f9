"""The agent divides a job into segments, stops its clocks, and guesses how far it has come."""

import pickle
import sys
import time
from types import SimpleNamespace

import pytest
from fake_time import FakeTime

from trainbench.agent.job import clock, outlook
from trainbench.agent.job.segments import WEIGHTS, Segments


class Job:
    def __init__(self):
        self.time = FakeTime()
        self.segments = Segments(self.time, self.time.now)

    def call(self, kind, seconds):
        with self.segments.call(kind):
            self.time.sleep(seconds)

    def block(self, place, seconds):
        self.segments.enter_block(place)
        self.time.sleep(seconds)
        self.segments.leave_block()

    def run(self, steps, between):
        self.time.sleep(2)
        self.segments.end_setup()
        for step in range(steps):
            began = self.time.now
            self.time.sleep(0.01)
            between(step)
            self.segments.end_step(timed=True)
            self.segments.add_times([self.time.now - began])
            self.segments.message(0.01)
        return self

    def totals(self, usual=0.01):
        found = self.segments.message(usual)
        return {one["kind"]: (one["count"], pytest.approx(one["seconds"])) for one in found}


def test_the_segments_add_up_to_the_job():
    job = Job()

    def between(step):
        if step % 40 == 39:
            for _ in range(4):  # The loader's time between the batches is part of the evaluation.
                job.block("evaluate", 0.1)
                job.time.sleep(0.05)
            job.call(WEIGHTS, 0.2)
            job.call("checkpoint", 0.1)

    job.run(120, between).time.sleep(1)
    job.segments.end_job()
    assert job.totals() == {
        "setup": (1, 2),
        "steps": (120, 1.2),
        "evaluation": (3, 3 * 0.55),
        "checkpoint": (3, 3 * 0.3),
        "other": (3, 3 * 0.05),
        "shutdown": (1, 1),
    }


def test_what_every_step_does_without_gradients_is_part_of_the_step():
    job = Job()
    job.run(30, lambda _: (job.block("teacher", 0.02), job.call(WEIGHTS, 0.01)))
    assert job.totals(usual=0.04) == {"setup": (1, 2), "steps": (30, 1.2)}


def test_work_that_follows_a_queued_evaluation_is_no_part_of_it():
    job = Job()

    def between(step):
        if step == 30:
            finished = job.segments.add_queued_block("evaluate", 0)
            job.time.sleep(0.2)
            finished()
            job.time.sleep(1)

    totals = job.run(60, between).totals()
    assert (totals["evaluation"], totals["other"]) == ((1, 0.2), (1, 1))


def test_compiling_within_an_evaluation_is_compiling():
    job = Job()

    def between(step):
        if step == 20:
            with job.segments.call("evaluation"):
                job.call("compile", 3)
                job.block("inner", 1)

    totals = job.run(60, between).totals()
    assert (totals["compile"], totals["evaluation"]) == ((1, 3), (1, 1))


def test_an_agent_that_acts_in_an_environment_does_not_evaluate():
    job = Job()

    def between(step):
        if step % 16 == 0:
            job.segments.inputs += 128
            job.block("rollout", 0.5)

    assert set(job.run(64, between).totals()) == {"setup", "steps", "other"}


def test_a_scripts_clocks_stand_still_while_it_waits_for_its_turn(monkeypatch):
    real = FakeTime()
    monkeypatch.setattr(clock, "_real", real)
    for name in ("time", "monotonic", "perf_counter"):
        monkeypatch.setattr(time, name, real)
        monkeypatch.setattr(time, name + "_ns", lambda: int(real() * 1e9))
    job = clock.JobClock()
    job.replace_those_of_python()
    with job.stopped():
        real.sleep(600)
        assert time.monotonic() == 100
    real.sleep(5)
    assert (time.time(), time.perf_counter_ns(), job.now()) == (105, 105 * 10**9, 105)
    assert pickle.loads(pickle.dumps(time.time)) is time.time
    monkeypatch.undo()


@pytest.mark.parametrize(
    ("loop", "share"),
    [
        ("for epoch in range(n):\n for batch in 'ab':\n  if epoch == 3: ask()", 0.35),
        (
            "for a in range(2):\n for b in list(range(1, n + 1)):\n  if (a, b) == (1, 1): ask()",
            0.525,
        ),
        ("i = 0\nwhile True:\n if i == 7: ask()\n i += 1\n if i > n:\n  break", 0.75),
        ("for batch in 'ab':\n ask()", None),
    ],
)
def test_the_counters_of_the_running_loops_tell_how_much_is_done(tmp_path, loop, share):
    path = tmp_path / "train.py"
    path.write_text(loop + "\n")
    answers = []

    def ask():
        frame = sys._getframe(1)
        names = ("f_code", "f_lineno", "f_globals", "f_locals")
        alone = SimpleNamespace(f_back=None, **{name: getattr(frame, name) for name in names})
        answers.append(outlook.share_done(alone))  # The loops of pytest itself are left out.

    exec(compile(loop, str(path), "exec"), {"n": 10, "ask": ask})
    assert answers[0] == pytest.approx(share)
