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
        return answer["cases"][0], {finding["kind"]: finding for finding in answer["findings"]}

    return run


def marked_line(mark):
    lines = (SCRIPTS / "mistakes.py").read_text().splitlines()
    return next(f"mistakes.py:{i}" for i, line in enumerate(lines, 1) if line.endswith(f"# {mark}"))


def test_each_mistake_is_counted_at_its_line(explain):
    mistakes = "host_reads op_loop garbage_collection slow_python resized_in_loader"
    case, findings = explain(f"mistakes.py {mistakes}", "--steps", 3)
    assert "from 16x16 to 48x48" in findings["upscaled_input"]["message"]
    rows = case["operators"]
    reads = [
        row.get("host_reads", 0) for row in rows if row["location"] == marked_line("host_reads")
    ]
    assert sum(reads) == 16 * 64
    looped = [row for row in rows if row["phase"] == "forward" and row.get("longest_run") == 32]
    assert {row["location"] for row in looped} == {marked_line("op_loop")}
    assert case["undisturbed"]["collecting_location"] == marked_line("garbage_collection")
    functions = case["functions"]
    assert ("log_slowly", marked_line("slow_python")) in [
        (f["name"], f["location"]) for f in functions
    ]
    assert functions == sorted(functions, key=lambda function: -function["seconds"])


def test_mistakes_in_the_input_are_found_whatever_they_cost(explain):
    _, findings = explain("mistakes.py upscaled_input repeated_batches mixed_layout", "--steps", 10)
    assert findings["upscaled_input"]["location"] == marked_line("upscaled_input")
    assert "only 4 distinct" in findings["repeated_batches"]["message"]
    assert "the input is channels-last" in findings["mixed_layout"]["message"]


def test_a_stall_behind_a_loaders_worker_process_is_seen(explain):
    _, findings = explain("mistakes.py stalled_worker", "--steps", 1)
    assert findings["data_stall"]["location"] == marked_line("data_stall")


def test_a_closure_has_its_own_phases(explain):
    case, _ = explain("loops.py closure", "--steps", 2)
    assert {op["phase"] for op in case["operators"] if "flops" in op} == {"forward", "backward"}


def test_validation_without_no_grad_is_told_from_training(explain):
    case, _ = explain("validation.py forgot_no_grad", "--steps", 3)
    unused = [row for row in case["operators"] if row.get("waste", {}).get("unused")]
    assert sum(row.get("flops", 0) for row in unused) == 2 * 4096 * 512 * (256 + 10)


def test_a_frozen_backbone_is_not_taken_for_validation(explain):
    case, findings = explain("loops.py frozen_backbone", "--steps", 3)
    [backbone] = [row for row in case["operators"] if row.get("flops") == 2 * 64 * 2048 * 2048]
    assert backbone["fixed"] and not findings.keys() & {"evaluation_in_step", "unused_results"}


def test_one_pause_in_a_short_run_is_shown_and_is_no_finding(explain):
    case, findings = explain("mistakes.py one_pause", "--steps", 15)
    assert case["undisturbed"]["coverage"]["slowest"][0]["step"] == 30
    assert "data_stall" not in findings


def test_the_steps_time_is_taken_without_the_profiler(explain):
    case, _ = explain("loops.py slow_while_observed", "--steps", 4)
    assert (
        case["coverage"]["mean_seconds"] > 0.3 > case["seconds"]
    )  # An observed step sleeps for 0.5 s.


def test_a_cost_on_every_fiftieth_step_is_seen(explain):
    case, _ = explain("loops.py checkpoint 230")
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
    assert "evaluation_in_step" in findings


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
