"""A step is one iteration of training, however the model is updated in it."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from conftest import ROOT

SCRIPTS = Path(__file__).parent / "scripts"
UPDATES = f"{sys.executable} updates.py"
FLOPS = 2 * 4 * (2 * 3 * 5 + 3 * 5 * 1)  # The first layer's input needs no gradient.


@pytest.fixture
def project(bench):
    shutil.copy(SCRIPTS / "updates.py", bench.folder)
    return bench


@pytest.fixture
def with_deepspeed(project):
    packages = subprocess.check_output([ROOT / "ci" / "deepspeed"], text=True).strip()
    project.env |= {"PYTHONPATH": packages, "DS_ACCELERATOR": "cpu", "GLOO_SOCKET_IFNAME": "lo"}
    project.env |= {"LOCAL_RANK": "0", "TRITON_CACHE_DIR": str(project.folder / "triton")}
    return project


def test_every_kind_of_update_ends_one_step_an_iteration(with_deepspeed):
    env = with_deepspeed.env
    env["PYTHONPATH"] += f":{ROOT / 'runners' / 'python'}"
    printed = subprocess.check_output([sys.executable, SCRIPTS / "count_steps.py"], env=env)
    seen = json.loads(printed.splitlines()[-1])
    assert seen.pop("overflows") == "skip | skip | skip |"
    assert seen == dict.fromkeys(seen, "step | step | step |")


def test_regrouping_deepspeeds_weights_changes_neither_the_step_nor_the_training(with_deepspeed):
    sides = ["--script", f"{UPDATES} zero_2 1", "--against-script", f"{UPDATES} zero_2 2"]
    run = with_deepspeed.run(*sides, "--scale", "smoke", "--steps", 5, "--threshold", "10000%")
    [case] = run.cases.values()
    assert (run.exit, case["work"]["flops"], case["samples"]) == (0, FLOPS, 4), run.out + run.err
    assert run.verdicts("flops")[case["id"]]["ratio"] == 1
    assert run.record["training"][0]["message"] == "the losses of 6 steps agree exactly"
    counts = {segment["kind"]: segment["count"] for segment in case["segments"]}
    assert (counts["steps"], counts["checkpoint"]) == (5, 1)


def test_optimizers_in_the_backward_pass_are_timed_and_counted(project):
    run = project.run("--script", f"{UPDATES} in_backward", "--scale", "smoke", "--steps", 3)
    [case] = run.cases.values()
    assert (run.exit, case["work"]["flops"], case["samples"]) == (0, FLOPS, 4), run.out
    matmuls = [row for row in case["profile"]["operators"] if row.get("flops")]
    assert {row["phase"] for row in matmuls} == {"forward", "backward"}
    assert [weight["learns"] for weight in case["learnt"]["weights"]] == [True] * 4


def test_a_job_that_fits_in_memory_only_when_compiled_is_timed(project):
    run = project.run("--script", f"{UPDATES} only_fits_compiled", "--scale", "smoke", "--steps", 3)
    [case] = run.cases.values()
    assert (run.exit, case["status"], case["coverage"]["last"]) == (0, "ok", 4), run.out
    assert "not counted: the observer ran out of memory" in run.text


def test_such_a_job_is_explained_from_samples_of_its_stack(project):
    finished = project("explain", "--script", f"{UPDATES} only_fits_compiled", "--steps", 3)
    assert finished.returncode == 0, finished.stderr
    assert "not counted: the observer ran out of memory" in " ".join(finished.stdout.split())
