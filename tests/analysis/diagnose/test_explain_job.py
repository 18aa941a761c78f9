"""`bench explain` on a job's segments."""

import json
import sys

import pytest
from record_profiles import PROFILES

SLEEPS = """import time
def step(): time.sleep(0.001)
def load(): time.sleep(1.5)
for epoch in range(1):
    for i in range(20): step()
"""


def test_a_script_is_followed_to_its_end_unless_its_steps_are_given(bench):
    (bench.folder / "train.py").write_text(SLEEPS.replace("for epoch", "load()\nfor epoch"))
    command = ("explain", "--script", f"{sys.executable} train.py", "--step", "train:step")
    answer = json.loads(bench(*command, "--json").stdout)
    [case], leading = answer["cases"], answer["findings"][0]
    assert case["job_seconds"] == pytest.approx(sum(one["seconds"] for one in case["segments"]))
    assert (leading["kind"], leading["location"]) == ("slow_start", "train.py:3")
    (bench.folder / "train.py").write_text(SLEEPS)
    [case] = json.loads(bench(*command, "--json", "--steps", 2).stdout)["cases"]
    assert (case["segments"], case["job_seconds"]) == ([], None)


@pytest.fixture
def explain(bench):
    def run(profile, seconds, *lines, **fields):
        record = json.loads((PROFILES / f"{profile}.json").read_text())
        segments = [{"kind": kind, "count": 4, "seconds": took} for kind, took in seconds.items()]
        keys = ("segment", "location", "source", "seconds")
        lines = [dict(zip(keys, line, strict=True)) for line in lines]
        record["cases"][0] |= {"segments": segments, "job_lines": lines, "job_steps": 4} | fields
        path = bench.new_path("record")
        path.write_text(json.dumps(record))
        text = " ".join(bench("explain", path).stdout.split())
        return json.loads(bench("explain", path, "--json").stdout)["findings"], text

    return run


def test_causes_are_ranked_by_their_share_of_the_job(explain):
    seconds = {"setup": 10, "steps": 10, "evaluation": 60, "checkpoint": 20}
    findings, text = explain("padding-slow", seconds, ("evaluation", "a.py:8", "validate()", 59))
    assert [f["kind"] for f in findings[:3]] == ["evaluation_in_step", "file_writes", "padding"]
    assert (findings[0]["location"], findings[0]["job_share"]) == ("a.py:8", pytest.approx(0.6))
    assert findings[2]["job_share"] == pytest.approx(findings[2]["share"] / 10)
    assert "It covered the whole job" in text and "it takes 60% of the job" in text


def test_imports_are_no_finding(explain):
    lines = [("setup", "a.py:1", "import torch", 5), ("setup", "a.py:5", "o = optim.Adam(w)", 4)]
    findings, _ = explain("padding-slow", {"setup": 9, "steps": 1}, *lines)
    assert findings[0]["kind"] == "padding"


def test_a_checkpoint_within_the_profiled_steps_is_one_finding(explain):
    findings, _ = explain("file_writes-slow", {"setup": 1, "steps": 4, "checkpoint": 15})
    [writes] = [finding for finding in findings if finding["kind"] == "file_writes"]
    assert writes["job_share"] == pytest.approx(0.75) and writes["location"]


@pytest.mark.parametrize("done, share", [(0.5, 1 / 3), (0.01, None), (None, None)])
def test_compiling_counts_only_against_the_jobs_whole_length(explain, done, share):
    findings, text = explain(
        "padding-slow", {"compile": 10, "steps": 10}, job_steps=0, job_share=done
    )
    assert {f["kind"]: f["job_share"] for f in findings}.get("slow_start") == pytest.approx(share)
    assert "did not reach" in text and ("length is unknown" in text) == (done is None)
