"""Scripts whose steps no torch.optim optimizer marks."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from conftest import assert_refused

SCRIPT = Path(__file__).parent / "scripts" / "jobs.py"


@pytest.fixture
def project(bench):
    shutil.copy(SCRIPT, bench.folder)
    return bench


def command(words):
    return f"{sys.executable} jobs.py {words}"


def explain(project, words, *arguments):
    finished = project("explain", "--script", command(words), "--steps", 8, "--json", *arguments)
    assert finished.returncode == 0, finished.stderr
    answer = json.loads(finished.stdout)
    return answer["cases"][0], answer["findings"]


def marked_line(mark):
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    return next(f"jobs.py:{i}" for i, line in lines if line.endswith(f"# {mark}"))


@pytest.mark.parametrize(
    ("job", "step", "samples", "trains"),
    [
        ("inference", "model", 3, False),
        ("batches", "loader", 5, False),
        ("by_hand", "backward", 8, True),
        ("evaluates_first 0.2", "optimizer", 8, True),
        ("in_keras torch", "optimizer", 8, True),
        ("in_keras jax", "jit", None, True),
    ],
)
def test_the_kind_of_step_is_found_out(project, job, step, samples, trains):
    case, _ = explain(project, job)
    assert (case["status"], case["step"], case["samples"]) == ("ok", step, samples)
    percentiles = case["undisturbed"]["coverage"].get("percentiles", {})
    assert list(percentiles) == ([] if trains else ["p50", "p90", "p99"])
    if job == "inference":  # watching the model must not take it off its fast path
        assert "aten::_transformer_encoder_layer_fwd" in [row["name"] for row in case["operators"]]


def test_a_jax_step_is_waited_for_and_counted_by_xla(project):
    run = project.run("--script", command("in_jax"), "--scale", "smoke", "--no-baseline")
    [case] = run.cases.values()
    assert "a step is one call of the jitted function update" in run.text
    assert case["work"]["flops"] == pytest.approx(2 * 2 * 2048 * 512 * 512, 0.05)
    assert case["work"]["flops"] / case["seconds"] < 5e12  # only dispatching it would take 20 us
    assert 0 < case["compile_seconds"] < case["setup_seconds"]


def test_a_jax_recompilation_names_the_argument(project):
    _, findings = explain(project, "in_jax ragged")
    [finding] = [finding for finding in findings if finding["kind"] == "recompilation"]
    assert finding["location"] == marked_line("update")
    assert "argument batch was float32[" in finding["message"]


def test_a_named_method_of_a_script_with_no_framework_is_gated(project):
    slow, fast = command("simulation 0.05"), command("simulation 0.005")
    step = ["--step", "jobs:World.advance", "--steps", 3]
    run = project.run("--script", slow, "--against-script", fast, *step)
    assert (run.exit, list(run.rulings().values())) == (1, ["regressed"]), run.out
    assert "a step is one call of jobs:World.advance" in run.text and "p99" in run.text
    assert marked_line("advance") in run.text


def test_an_early_stage_of_a_shell_script_counts_only_if_no_later_one_trains(project):
    stages = project.folder / "stages.sh"
    for second, step in ((command("evaluates_first 0"), "optimizer"), ("true", "loader")):
        stages.write_text(f"{command('batches')}\n{second}\n")
        finished = project("explain", "--script", "sh stages.sh", "--steps", 3)
        assert f"(--step {step})" in finished.stdout, finished.stderr


def test_a_script_with_no_step_is_told_how_to_name_one(project):
    run = project.run("--script", command("simulation 0"))
    assert run.exit == 2 and "--step MODULE:FUNCTION" in run.err
    assert_refused(project.run("--script", command("inference"), "--step", "epoch"), "'epoch'")
