"""Bisects the parts of a job, whose times and memory a stand-in for the agent invents."""

import json
import shutil
from pathlib import Path

import pytest
from conftest import PYTHON, git

STAND_IN = Path(__file__).parents[2] / "invented_agent.py"


@pytest.fixture
def bisect(sleeper):
    """`changes` maps a commit's number to what it changes in the job."""
    shutil.copy(STAND_IN, sleeper.root)
    sleeper.write("job.sh", f"exec {PYTHON} invented_agent.py")

    def search(changes, more=""):
        sleeper.jobs(f'[jobs.train]\nscript = "sh job.sh"\n{more}')
        job, commits = {}, []
        for number in range(6):
            job |= changes.get(number, {})
            sleeper.write("job.json", json.dumps(job))
            sleeper.commit()
            commits.append(git(sleeper.root, "rev-parse", "HEAD").decode().strip())
        finished = sleeper.bench("bisect", "--good", commits[0], "--out", "record.json")
        assert finished.returncode in (0, 3), finished.stderr
        culprits = json.loads((sleeper.root / "record.json").read_text())["culprits"]
        said = " ".join((finished.stderr + finished.stdout).split())
        return {commits.index(culprit["commit"]): culprit for culprit in culprits}, said

    return search


@pytest.mark.parametrize(
    "change, metric, ratio, steps, sentence",
    [
        ({"setup": 6}, "startup_seconds", 3, "1 step", "set-up: 2.00 s -> 6.0"),
        ({"evaluation": 4}, "evaluation_seconds", 8, "102 steps", "500 ms -> 4.00 s each time"),
        ({"memory": 3e9}, "resident_bytes", 3, "10 steps", "at its peak"),
        ({"step": 0.02}, "time", 4 / 3, "100 steps", "10.0 ms -> 20.0 ms each"),
    ],
)
def test_it_follows_the_finding_no_further_than_it_needs(
    bisect, change, metric, ratio, steps, sentence
):
    culprits, said = bisect({3: change})
    assert list(culprits) == [3] and culprits[3]["metric"] == metric
    assert culprits[3]["ratio"] >= 0.8 * ratio
    assert f"shows within {steps}," in said and sentence in culprits[3]["cause"][0]
    assert culprits[3]["location"].startswith("train.py:")


def test_a_segment_that_the_good_end_lacks_is_followed(bisect):
    culprits, said = bisect({2: {"checkpoint": 3}})
    assert list(culprits) == [2] and "checkpoint: none -> 3.00 s" in culprits[2]["cause"][0]
    assert "new since its parent" in said


def test_a_leak_needs_the_whole_job(bisect):
    culprits, said = bisect({4: {"leak": 5e6}})
    assert list(culprits) == [4] and "shows within" not in said


def test_a_job_that_grew_longer_is_followed_past_a_job_that_was_cut_short(bisect):
    culprits, _ = bisect({1: {"samples": 320}, 2: {"samples": 12800}, 3: {"samples": 25600}})
    assert list(culprits) == [3]


def test_a_smaller_batch_is_blamed_for_its_throughput_and_a_larger_one_is_not(bisect):
    culprits, _ = bisect({1: {"batch": 64, "step": 0.02}, 4: {"batch": 16, "step": 0.015}})
    assert list(culprits) == [4] and "throughput" in culprits[4]["cause"][0]


def test_the_projects_thresholds_say_what_regressed(bisect):
    culprits, _ = bisect({1: {"setup": 6}, 4: {"memory": 3e9}}, 'thresholds.setup = "500%"')
    assert list(culprits) == [4]
