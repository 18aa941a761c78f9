"""Costs outside the first steps fail the gate by default. Each planted cost is gross."""

import shutil
import sys

from conftest import ROOT

EPOCHS = ROOT / "tests/python/scripts/epochs.py"
WHOLE = '[jobs.train]\nscript = "python train.py"\nstep = "train:step"\n'


def finite(sleeper, setup="", each="", after=""):
    loop = f"for i in range(250):\n    step()\n    {each}"
    step = "def step(): time.sleep(0.001)"
    sleeper.write("train.py", f"import time\n{setup}\n{step}\n{loop}\n{after}\n")


def test_pytorchs_evaluation_checkpoint_and_memory_are_each_a_finding_with_its_line(bench):
    shutil.copy(EPOCHS, bench.folder)
    script = f"{sys.executable} epochs.py"
    run = bench.run("--script", f"{script} worse", "--against-script", script)
    assert run.exit == 1, run.out + run.err
    lines = EPOCHS.read_text().splitlines()
    found = {v["metric"]: lines[int(v["location"].split(":")[1]) - 1] for v in run.findings()}
    for metric, mark in [
        ("evaluation_seconds", "# evaluation"),
        ("checkpoint_seconds", "# checkpoint"),
        ("resident_bytes", "# memory"),
    ]:
        assert found[metric].endswith(mark), run.out
    [case] = run.cases.values()
    counts = {segment["kind"]: segment["count"] for segment in case["segments"]}
    assert (counts["steps"], counts["evaluation"], counts["checkpoint"]) == (59, 3, 3)
    assert sum(case["turn_steps"][: len(case["windows"][-1])]) == 59  # No turn is overweighted.
    assert case["job_seconds"] > 3.3 and not (bench.folder / "last.pt").exists()
    assert "covered the whole job" in run.record["outcome"]["headline"]


def test_set_up_a_late_cost_and_shutdown_are_found_with_their_lines(sleeper):
    sleeper.jobs(WHOLE)
    finite(sleeper)
    sleeper.branch()
    sleeper.jobs(WHOLE + "steps = 150\n")  # The base's whole job is stricter.
    finite(sleeper, "time.sleep(0.9)", "if i == 200: time.sleep(0.8)", "time.sleep(0.7)")
    run = sleeper.gate()
    found = {v["metric"]: v["location"] for v in run.findings()}
    planted = {
        "startup_seconds": "train.py:2",
        "other_seconds": "train.py:6",
        "shutdown_seconds": "train.py:7",
    }
    assert run.exit == 1 and planted.items() <= found.items(), run.out


def test_a_leak_fails_a_job_that_got_faster_and_can_be_accepted(sleeper):
    sleeper.script(20, "kept = []")
    sleeper.branch()
    sleeper.script(3, "kept = []", "kept.append(b'x' * 20_000_000)")
    run = sleeper.gate("--threshold", "50%")
    [finding] = [v for v in run.findings() if v["metric"] == "resident_bytes"]
    assert run.exit == 1 and finding["location"] == "train.py:6", run.out
    assert "did not reach" in run.record["outcome"]["headline"]
    assert sleeper.bench("accept", run.path, "--reason", "a cache").returncode == 0
    assert sleeper.gate("--threshold", "50%").exit == 0


def test_a_baseline_of_a_whole_job_gates_its_segments_without_a_replay(sleeper):
    sleeper.jobs(WHOLE)
    finite(sleeper)
    sleeper.commit()
    sleeper.bench.accept(sleeper.bench.run())
    finite(sleeper, "time.sleep(1)")
    run = sleeper.bench.run("--no-replay", "--threshold", "100%")
    found = [(v["metric"], v["evidence"]) for v in run.findings()]
    assert run.exit == 1 and ("startup_seconds", "stored") in found, run.out
