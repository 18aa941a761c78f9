"""The detector picks the main loop's step, and waits only while a better kind may come."""

from collections import namedtuple
from types import SimpleNamespace

import pytest
from fake_time import FakeTime

from trainbench.agent.steps import detector

Source = namedtuple("Source", "kind name")
MODEL, OTHER_MODEL = Source("model", "Net"), Source("model", "Encoder")
LOADER, BACKWARD = Source("loader", "Images"), Source("backward", "train.py:9")


class Script:
    """Holds the detector's threads back, and runs them on fake time when a test asks."""

    def __init__(self, monkeypatch):
        self.time, self.threads, self.decisions = FakeTime(), [], []
        self.hinted, self.whole_command = False, True
        hints = SimpleNamespace(
            source_suggests=lambda kinds: self.hinted and bool(kinds),
            uses_a_library_that_may_take_steps=lambda: False,
        )
        for name, fake in {
            "perf_counter": self.time,
            "time": self.time,
            "threading": SimpleNamespace(Thread=self.thread),
            "hints": hints,
            "is_the_whole_command": lambda: self.whole_command,
            "_has_children": lambda: False,
        }.items():
            monkeypatch.setattr(detector, name, fake)
        self.began = self.time.now
        note = self.decisions.append
        self.detector = detector.StepDetector("", 1000, note, lambda: note(None))

    def thread(self, target, daemon):
        return SimpleNamespace(start=lambda: self.threads.append(target))

    def loop(self, times, *sources):
        for _ in range(times):
            self.time.sleep(0.01)
            for source in sources:
                self.detector.saw(source)

    def decide(self):
        self.threads.pop()()
        return self.decisions, round(self.time.now - self.began)


@pytest.fixture
def script(monkeypatch):
    return Script(monkeypatch)


def test_a_backward_pass_beats_a_model_and_a_model_beats_a_loader(script):
    script.loop(5, LOADER, MODEL)
    assert script.detector.best() == MODEL
    script.loop(5, LOADER, MODEL, BACKWARD)
    assert script.detector.best() == BACKWARD


def test_something_that_happened_once_is_no_step(script):
    script.loop(1, MODEL)
    assert script.detector.best() is None


def test_a_model_that_runs_only_in_set_up_is_passed_over(script):
    script.loop(10, OTHER_MODEL)
    script.loop(40, MODEL)
    assert script.detector.best() == MODEL


def test_a_model_that_runs_once_an_epoch_is_passed_over(script):
    for _ in range(4):
        script.loop(1, OTHER_MODEL)
        script.loop(30, MODEL)
    assert script.detector.best() == MODEL


@pytest.mark.parametrize(("hinted", "seconds"), [(False, 5), (True, 60)])
def test_the_wait_is_longer_if_the_source_names_a_better_kind(script, hinted, seconds):
    script.hinted = hinted
    script.loop(3, MODEL)
    assert script.decide() == ([MODEL], seconds)


def test_an_unused_optimizer_is_waited_for_until_shortly_before_the_timeout(script):
    script.detector.has_optimizer = True
    script.loop(3, MODEL)
    assert script.decide() == ([MODEL], 800)


def test_an_early_stage_of_a_shell_script_is_waited_for_as_long(script):
    script.whole_command = False
    script.loop(3, LOADER)
    assert script.decide() == ([LOADER], 800)


def test_weights_that_are_updated_by_hand_end_the_wait(script):
    script.hinted = True
    script.loop(3, BACKWARD)
    script.detector.settle("backward")
    assert script.decide() == ([BACKWARD], 0)


@pytest.mark.parametrize(("hinted", "decisions"), [(False, [None]), (True, [])])
def test_a_script_without_steps_is_refused_unless_its_source_names_one(script, hinted, decisions):
    script.hinted = hinted
    script.detector.start()
    assert script.decide() == (decisions, 30)
