"""The four general questions, each on a script with one gross cause and on its cure."""

import json
import shutil
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parent / "scripts" / "causes.py"
EVIDENCE = {
    "slow_line": "not the model's arithmetic",
    "file_writes": "on each step",
    "float64": "in float64",
    "padding": "padded to 160",
    "unused_gradients": "for backbone",
    "repeated_work": "in an earlier step",
    "repeated_backward": "the same graph",
    "discarded_results": "never read",
    "recomputation": "forward pass again",
    "unfused_attention": "attention",
    "growing_step": "aten::cat copies more",
    "graph_kept": "in history",
    "recompilation": "size mismatch",
    "too_many_threads": "32 threads on 1 usable core",
    "anomaly_mode": "anomaly detection is on",
}


@pytest.fixture
def project(bench):
    shutil.copy(SCRIPT, bench.folder)
    return bench


def command(words):
    return f"{sys.executable} causes.py {words}"


def explain(project, words, *arguments):
    finished = project("explain", "--script", command(words), "--steps", 10, *arguments)
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout) if "--json" in arguments else finished.stdout


def marked_line(mark):
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    return next((f"causes.py:{i}" for i, line in lines if line.endswith(f"# {mark}")), "")


@pytest.mark.parametrize("kind", EVIDENCE)
def test_a_cause_leads_with_its_line_and_goes_with_its_cure(project, kind):
    leading = explain(project, f"{kind} slow", "--json")["findings"][0]
    assert (leading["kind"], leading.get("location", "")) == (kind, marked_line(kind))
    assert EVIDENCE[kind] in leading["message"]
    cured = explain(project, f"{kind} cured", "--json")["findings"]
    assert marked_line(kind) not in [f.get("location", "") for f in cured if f["kind"] == kind]


def test_threads_that_are_each_bound_to_a_core_are_not_too_many(project):
    project.env |= {"OMP_PROC_BIND": "true", "OMP_NUM_THREADS": "2"}
    bound = explain(project, "float64 cured", "--json")["cases"][0]["undisturbed"]["cores"]
    del project.env["OMP_PROC_BIND"]
    assert bound == explain(project, "float64 cured", "--json")["cases"][0]["undisturbed"]["cores"]


def test_time_is_charged_to_lines_and_to_modules_in_both_passes(project):
    answer = explain(project, "one_slow_module slow", "--json")
    case = answer["cases"][0]
    assert answer["findings"][0]["location"] == marked_line("one_slow_module")
    assert {m["phase"] for m in case["modules"] if m["name"] == "model.4.0"} == {
        "forward",
        "backward",
    }
    assert sum(phase["seconds"] for phase in case["phases"]) == pytest.approx(case["seconds"], 0.01)


def test_a_graph_that_lasts_from_one_optimizer_to_the_next_is_no_leak(project):
    case = explain(project, "two_optimizers slow", "--json")["cases"][0]
    assert not case["needs"]["memory"].get("keeps_graph")


def test_the_first_screen_holds_the_line_the_evidence_and_the_edit(project):
    screen = " ".join(explain(project, "file_writes slow").splitlines()[:12])
    for part in ("a step", marked_line("file_writes"), "> torch.save(", "Evidence:", "Remedy:"):
        assert part in screen


def test_a_script_with_no_finding_is_told_what_was_checked(project):
    text = explain(project, "float64 cured")
    assert "Checked:" in text and "heaviest lines" in text and "othing is wrong" not in text


@pytest.mark.parametrize(
    ("kind", "change"),
    [("float64", "float32 -> float64"), ("too_many_threads", "threads: 1 -> 32")],
)
def test_two_scripts_are_never_called_the_same_across_types_or_threads(project, kind, change):
    scripts = [
        word for form in ("cured", "slow") for word in ("--script", command(f"{kind} {form}"))
    ]
    run = project.run(*scripts, "--scale", "smoke", "--steps", 3, "--no-baseline")
    old, new = run.cases
    difference = " ".join(
        json.loads(project("explain", run.path, new, old, "--json").stdout)["difference"]
    )
    assert change in difference and "are the same" not in difference
