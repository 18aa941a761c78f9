"""`bench explain --script` on scripts written as a user would."""

import json
import shutil
import sys
from pathlib import Path

import pytest
from conftest import assert_refused

SCRIPTS = Path(__file__).parent / "scripts"
ONE_PASS = 2 * (2 * 2 * 8 * 4)  # loops.py: forward, and the weight's gradient


@pytest.fixture
def explain(bench):
    shutil.copytree(SCRIPTS, bench.folder, dirs_exist_ok=True)
    bench.env.pop("WANDB_MODE", None)

    def run(words, *arguments):
        finished = bench("explain", "--script", f"{sys.executable} {words}", "--json", *arguments)
        assert finished.returncode == 0, finished.stderr
        assert "ended early" in finished.stderr
        answer = json.loads(finished.stdout)
        return answer["cases"][0], [f for f in answer["findings"] if f["kind"] != "slow_start"]

    return run


def marked_line(mark):
    lines = (SCRIPTS / "mistakes.py").read_text().splitlines()
    return [f"mistakes.py:{i}" for i, line in enumerate(lines, 1) if line.endswith(f"# {mark}")]


@pytest.mark.parametrize(
    "kind",
    [
        "host_reads",
        "op_loop",
        "upscaled_input",
        "data_stall",
        "repeated_batches",
        "mixed_layout",
        "garbage_collection",
    ],
)
def test_each_mistake_leads_the_findings_with_its_line(explain, kind):
    _, findings = explain(f"mistakes.py {kind}", "--steps", 10)
    assert findings[0]["kind"] == kind
    assert findings[0]["location"].startswith("mistakes.py:")
    assert marked_line(kind) in ([], [findings[0]["location"]])


def test_a_stall_behind_a_loaders_worker_process_is_seen(explain):
    _, findings = explain("mistakes.py stalled_worker", "--steps", 1)
    assert findings[0]["kind"] == "data_stall"


def test_a_closure_has_its_own_phases(explain):
    case, _ = explain("loops.py closure", "--steps", 2)
    assert {op["phase"] for op in case["operators"] if "flops" in op} == {"forward", "backward"}


def test_an_input_that_the_loader_enlarges_is_seen(explain):
    _, findings = explain("mistakes.py resized_in_loader", "--steps", 2)
    assert "from 16x16 to 48x48" in findings[0]["message"]


@pytest.mark.parametrize("variant", ["", "forgot_no_grad"])
def test_validation_in_the_step_is_seen_with_or_without_no_grad(explain, variant):
    _, findings = explain(f"validation.py {variant}", "--steps", 3)
    assert findings[0]["kind"] == "evaluation_in_step"


@pytest.mark.parametrize(
    "words", ["mistakes.py cured", "validation.py cured", "loops.py frozen_backbone"]
)
def test_cured_scripts_get_no_finding_of_a_mistake(explain, words):
    _, findings = explain(words, "--steps", 15)
    assert {finding["kind"] for finding in findings} <= {"compute_bound", "slow_optimizer"}


def test_one_pause_in_a_short_run_is_shown_and_is_no_finding(explain):
    case, findings = explain("mistakes.py one_pause", "--steps", 15)
    assert case["undisturbed"]["coverage"]["slowest"][0]["step"] == 30
    assert {finding["kind"] for finding in findings} <= {"compute_bound", "slow_optimizer"}


def test_the_steps_time_is_taken_without_the_profiler(explain):
    case, _ = explain("loops.py slow_while_observed", "--steps", 4)
    assert case["coverage"]["mean_seconds"] > 0.3 > 3 * case["seconds"]


def test_a_slowdown_with_no_rule_shows_its_function(explain):
    case, _ = explain("mistakes.py slow_python", "--steps", 5)
    hottest = case["functions"][0]
    assert (hottest["name"], [hottest["location"]]) == ("log_slowly", marked_line("slow_python"))


def test_a_cost_on_every_fiftieth_step_is_seen(explain):
    case, _ = explain("loops.py checkpoint")
    assert {step["step"] for step in case["coverage"]["slowest"][:2]} == {51, 101}
    assert case["functions"][0]["name"] == "checkpoint"


@pytest.mark.parametrize(
    ("words", "passes", "reads"),
    [
        ("loops.py accumulation", 4, 0),
        ("-m loops two_optimizers", 2, 0),
        ("loops.py scaler", 1, 1),
    ],
)
def test_a_step_runs_from_one_update_to_the_next(explain, words, passes, reads):
    case, _ = explain(words, "--steps", 6)
    assert (case["work"]["flops"], case["work"]["host_reads"]) == (passes * ONE_PASS, reads)


def test_a_step_that_never_ends_is_explained_from_what_was_seen(explain):
    case, findings = explain("loops.py endless_validation", "--timeout", "15s")
    assert case["status"] == "timeout" and "loops.py:" in case["message"]
    assert findings[0]["kind"] == "evaluation_in_step"


@pytest.mark.parametrize(
    ("command", "word"),
    [
        ("torchrun --nnodes 2 train.py", "every node"),
        ("python -I train.py", "PYTHONPATH"),
        ("train.py --lr 0.1", "python train.py"),
    ],
)
def test_what_the_hook_cannot_reach_is_refused(bench, command, word):
    assert_refused(bench("explain", "--script", command), word)
