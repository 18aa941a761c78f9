"""What the profiler collects from scripts with planted causes of slowness, and from their cures.

These tests check counts and lines. The findings that follow from them depend on times, so
tests/analysis/diagnose checks those on recordings.
"""

import json
import shutil
import sys
from pathlib import Path

import pytest

from trainbench.runtime.cores import usable_cores

SCRIPT = Path(__file__).parent / "scripts" / "causes.py"
WASTEFUL = (
    "padding,unused_gradients,repeated_work,repeated_backward,discarded_results,recomputation,"
    "unfused_attention,growing_step,graph_kept"
)


@pytest.fixture
def project(bench):
    shutil.copy(SCRIPT, bench.folder)
    return bench


def command(words):
    return f"{sys.executable} causes.py {words}"


def explain(project, words, steps=4):
    finished = project("explain", "--script", command(words), "--steps", steps, "--json")
    assert finished.returncode == 0, finished.stderr
    return json.loads(finished.stdout)["cases"][0]


def marked_line(mark):
    lines = enumerate(SCRIPT.read_text().splitlines(), 1)
    return next(f"causes.py:{i}" for i, line in lines if line.endswith(f"# {mark}"))


def wasteful_lines(case, reason, phase):
    """Returns the lines that have a matmul which is wasted for this reason."""
    matmuls = [row for row in case["operators"] if row.get("flops") and row["phase"] == phase]
    return {row["location"] for row in matmuls if row.get("waste", {}).get(reason)}


def test_each_kind_of_waste_is_traced_to_its_line(project):
    case = explain(project, f"{WASTEFUL} slow", steps=7)
    for reason, phase, mark in [
        ("needless", "backward", "unused_gradients"),
        ("repeated", "forward", "repeated_work"),
        ("repeated", "backward", "recomputation"),
        ("discarded", "forward", "discarded_results"),
    ]:
        assert wasteful_lines(case, reason, phase) == {marked_line(mark)}, mark
    assert len(wasteful_lines(case, "retraced", "backward")) == 1
    [softmax] = [row for row in case["operators"] if row["name"] == "aten::_softmax"]
    assert softmax["output"] == [1, 4, 1024, 1024]
    assert softmax["location"] == marked_line("unfused_attention")

    needs = case["needs"]
    assert needs["unheld"] == {"name": "backbone", "values": 6 * 513 * 512}
    padding, memory, [growth] = needs["padding"], needs["memory"], needs["growth"]
    assert (padding["length"], padding["beyond_longest"]) == (160, 140 / 160)
    assert padding["location"] == marked_line("padding")
    assert (growth["name"], growth["figure"]) == ("aten::cat", "bytes")
    assert growth["location"] == marked_line("growing_step")
    assert (memory["keeps_graph"], memory["holder"]) == (True, "history")
    assert memory["location"] == marked_line("graph_kept")


def test_the_cures_leave_no_waste(project):
    case = explain(project, f"{WASTEFUL} cured", steps=7)
    for reason in ("needless", "repeated", "retraced"):
        for phase in ("forward", "backward"):
            assert not wasteful_lines(case, reason, phase), reason
    assert marked_line("discarded_results") not in wasteful_lines(case, "discarded", "forward")
    needs = case["needs"]
    assert not any(map(needs.get, ("unheld", "growth", "precision")))
    assert not needs.get("padding", {}).get("beyond_longest")
    assert not needs["memory"].get("keeps_graph")
    assert not any(map(case["undisturbed"].get, ("writing_steps", "compilations")))


def test_slow_lines_file_writes_and_a_slow_setting_are_seen_without_the_observer(project):
    real = explain(project, "slow_line,file_writes,anomaly_mode slow", steps=2)["undisturbed"]
    lines = {line["location"] for line in real["lines"]}
    assert lines >= {marked_line("slow_line"), marked_line("file_writes")}
    assert real["writing_steps"] == real["coverage"]["last"] - real["coverage"]["first"] + 1
    [trial] = [trial for trial in real["trials"] if trial["name"] == "anomaly_mode"]
    assert trial["ratio"] > 0


def test_each_recompilation_is_counted_with_its_guard_and_line(project):
    real = explain(project, "recompilation slow")["undisturbed"]
    compilations, coverage = real["compilations"], real["coverage"]
    assert compilations["count"] == coverage["last"] - coverage["first"] + 1
    assert "size mismatch" in compilations["guard"]
    compiling = {line["location"] for line in real["lines"] if line["phase"] == "compile"}
    assert compiling == {marked_line("recompilation")}


def test_threads_that_are_each_bound_to_a_core_are_not_too_many(project):
    project.env |= {"OMP_PROC_BIND": "true", "OMP_NUM_THREADS": "2"}
    assert explain(project, "float64 cured")["undisturbed"]["cores"] == usable_cores()


def test_time_is_charged_to_lines_and_to_modules_in_both_passes(project):
    case = explain(project, "one_slow_module slow")
    lines = {line["location"]: line for line in case["undisturbed"]["lines"]}
    assert lines[marked_line("one_slow_module")]["model"]
    assert case["seconds"] >= 0.1  # The module sleeps for this long.
    assert {m["phase"] for m in case["modules"] if m["name"] == "model.4.0"} == {
        "forward",
        "backward",
    }
    assert "Linear" in {module["class"] for module in case["modules"]}
    assert sum(phase["seconds"] for phase in case["phases"]) == pytest.approx(case["seconds"], 0.01)


def test_a_graph_that_lasts_from_one_optimizer_to_the_next_is_no_leak(project):
    case = explain(project, "two_optimizers slow", steps=10)
    assert not case["needs"]["memory"].get("keeps_graph")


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
    profile = run.cases[new]["profile"]
    if kind == "float64":
        assert profile["needs"]["precision"]["type"] == "float64"
    else:
        assert profile["undisturbed"]["cores"] == 1
        assert [trial["name"] for trial in profile["undisturbed"]["trials"]] == [kind]
