"""The project file's thresholds, on a job whose times and memory are invented."""

import json
import shutil

import pytest
from conftest import PYTHON, ROOT, assert_refused

JOB = '[jobs.train]\nscript = "sh job.sh"\n'


@pytest.fixture
def gate(sleeper):
    shutil.copy(ROOT / "tests/invented_agent.py", sleeper.root)
    sleeper.write("job.sh", f"exec {PYTHON} invented_agent.py")

    def status(base, head, change, *flags):
        sleeper.write("job.json", "{}")
        sleeper.jobs(base, JOB)
        sleeper.branch()
        sleeper.write("job.json", json.dumps(change))
        sleeper.jobs(head, JOB)
        run = sleeper.gate(*flags)
        assert run.exit in (0, 1), run.err
        return run.exit

    return status


@pytest.mark.parametrize(
    "key, change",
    [
        ("setup", {"setup": 6}),
        ("evaluation", {"evaluation": 2}),
        ("memory", {"memory": 2e9}),
        ("throughput", {"step": 0.02}),
    ],
)
def test_a_threshold_lets_its_part_grow(gate, key, change):
    loose = f'thresholds.{key} = "400%"\n'
    assert gate(loose, loose, change) == 0


def test_a_change_cannot_loosen_its_own_gate(gate):
    assert gate("", 'thresholds.evaluation = "400%"\n', {"evaluation": 2}) == 1


@pytest.mark.parametrize("base, head", [(True, False), (False, True)])
def test_a_strict_threshold_on_either_side_counts(gate, base, head):
    strict = 'thresholds.memory = "2%"\n'
    assert gate(strict * base, strict * head, {"memory": 1.09e9}) == 1


def test_a_typed_threshold_wins_over_throughput(gate):
    loose = 'thresholds.throughput = "400%"\n'
    assert gate(loose, loose, {"step": 0.02}, "--threshold", "5%") == 1


@pytest.mark.parametrize(
    "text, words",
    [
        (JOB + 'thresholds.evalution = "5%"', ["trainbench.toml:3", "evalution", "evaluation"]),
        (JOB + "thresholds.memory = 0.1", ["memory takes", '"25%"']),
        (JOB + 'thresholds.job = "5"', ["job takes a percentage"]),
        (JOB + 'thresholds.steps = "5%"', ["throughput"]),
        (JOB + 'thresholds = "5%"', ["thresholds takes a table"]),
        ('[jobs.a]\ncommand = "true"\nthresholds.job = "5%"', ["only for a script"]),
    ],
)
def test_a_bad_threshold_is_refused(sleeper, text, words):
    sleeper.jobs(text)
    assert_refused(sleeper.bench("run"), *words)
