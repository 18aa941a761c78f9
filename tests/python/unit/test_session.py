"""A session turns the steps of a script into replies to `bench`."""

import contextlib
import sys
import threading
from types import SimpleNamespace

import pytest
from fake_time import FakeTime

from trainbench.agent import connection, session
from trainbench.agent.clocks import host
from trainbench.agent.frameworks.base import Framework, StepSource
from trainbench.agent.steps import detector
from trainbench.runtime import channel
from trainbench.runtime.config import config

OPEN = {"op": "open", "setup": {"device": "auto"}}
OPTIMIZER = StepSource("optimizer", "", Framework(), decisive=True)
MODEL = StepSource("model", "Net", Framework())


def sample(steps):
    return {"op": "sample", "steps": steps}


class Exited(Exception):
    """Stands for the exit of a worker whose requests have run out."""


class Launch:
    """Plays both the script and the channel to `bench`."""

    def __init__(self, time, requests, settings):
        self.time, self.requests, self.replies = time, list(requests), []
        link = connection.Connection(0)
        link.connect = lambda: self
        self.session = session.Session(config()._replace(**settings), link, time.now)

    def receive(self):
        self.time.sleep(1000)  # The other side takes its turn.
        if not self.requests:
            raise Exited
        return self.requests.pop(0)

    def reply(self, **fields):
        self.replies.append(fields)

    def steps(self, *seconds, source=OPTIMIZER):
        with contextlib.suppress(Exited):
            for taken in seconds:
                self.time.sleep(taken)
                self.session.saw(source)
        return self

    def end(self):
        with contextlib.suppress(Exited):
            self.session.script_ended()
        return self

    def samples(self):
        return [reply["sample"] for reply in self.replies if "sample" in reply]


@pytest.fixture
def launch(monkeypatch):
    time = FakeTime()
    for module in (session, host, detector):
        monkeypatch.setattr(module, "perf_counter", time)
    monkeypatch.setattr(connection, "LoadedFiles", lambda: None)
    monkeypatch.setattr(channel, "loaded_files", list)
    monkeypatch.setattr(detector, "is_the_whole_command", lambda: True)
    monkeypatch.setattr(session, "is_the_whole_command", lambda: True)
    idle = SimpleNamespace(start=lambda: None)
    monkeypatch.setattr(detector, "threading", SimpleNamespace(Thread=lambda **_: idle))
    monkeypatch.delattr(sys, "last_value", raising=False)  # pytest sets it when a test fails.
    return lambda *requests, **settings: Launch(time, requests, settings)


def test_set_up_lasts_until_the_first_step_ends_and_leaves_out_the_frameworks_import(launch):
    run = launch(OPEN, {"op": "prepare"})
    run.session.adopt(Framework(), importing_seconds=2)
    opened, prepared = run.steps(7).replies
    assert (opened["greeting"]["step"], opened["greeting"]["spent"]) == ("optimizer", False)
    assert prepared == {"prepared": {"setup_seconds": 5}}


def test_each_window_has_its_own_mean_without_the_pause_between_turns(launch):
    first, second = launch(sample(2), sample(3)).steps(9, 1, 3, 4, 5, 6).samples()
    assert (first["seconds"], second["seconds"]) == (2, 5)
    assert (second["coverage"]["first"], second["coverage"]["last"]) == (2, 6)


def test_warm_up_steps_are_not_timed(launch):
    run = launch({"op": "prepare", "steps": 2}, sample(1)).steps(9, 50, 50, 3)
    assert [one["seconds"] for one in run.samples()] == [3]


def test_a_skipped_update_is_left_out_of_its_window(launch):
    run = launch(sample(2)).steps(9, 1)
    run.time.sleep(50)
    run.session.leave_out_step()
    assert run.steps(1).samples()[0]["seconds"] == 1


def test_a_script_that_ends_inside_a_window_reports_the_steps_that_it_took(launch):
    (only,) = launch(sample(10)).steps(9, 1, 3).end().samples()
    assert (only["seconds"], only["coverage"]["ended"]) == (2, True)


def test_one_step_is_too_few_to_time(launch):
    (reply,) = launch(sample(10)).steps(9).end().replies
    assert reply["status"] == "error" and "needs two" in reply["message"]


def test_a_script_that_crashes_sends_no_sample(launch, monkeypatch):
    run = launch(sample(10)).steps(9, 1, 1)
    monkeypatch.setattr(sys, "last_value", ValueError(), raising=False)
    assert run.end().replies == []


def test_a_device_that_the_script_does_not_use_is_refused(launch):
    (reply,) = launch({"op": "open", "setup": {"device": "cuda"}}).steps(1).replies
    assert reply["status"] == "invalid"


def test_a_launch_that_had_to_detect_its_step_answers_only_the_handshake(launch):
    run = launch(OPEN, sample(1)).steps(1, 1, 1, source=MODEL)
    assert run.replies == []
    handshake = run.end().replies[0]["greeting"]
    assert (handshake["step"], handshake["step_name"], handshake["spent"]) == ("model", "Net", True)
    assert run.samples() == []


def test_a_decisive_source_is_timed_at_once(launch):
    jitted = StepSource("jit", "update", Framework(), decisive=True)
    assert launch(sample(1)).steps(9, 2, source=jitted).samples()[0]["seconds"] == 2


def test_a_source_that_becomes_decisive_late_needs_another_launch(launch):
    jitted = StepSource("jit", "update", Framework())
    run = launch(OPEN).steps(1, source=jitted).steps(1, source=jitted._replace(decisive=True))
    assert run.replies[0]["greeting"]["spent"]


def test_only_the_named_source_ends_a_step(launch):
    run = launch(sample(1), step="model", step_name="Net").steps(9, source=MODEL)
    run.steps(1, source=OPTIMIZER).steps(1, source=MODEL._replace(name="Loss"))
    assert run.steps(1, source=MODEL).samples()[0]["seconds"] == 3


@pytest.mark.parametrize(("source", "steps"), [(OPTIMIZER, 2), (MODEL, 1)])
def test_only_an_optimizer_may_end_a_step_on_another_thread(launch, source, steps):
    run = launch(sample(5), step=source.kind, step_name=source.name).steps(9, source=source)
    thread = threading.Thread(target=lambda: run.steps(1, source=source))
    thread.start()
    thread.join()
    assert run.session.steps == steps
