"""Time comes first, and everything else has a price. The workers here invent their times."""

import signal
from pathlib import Path

import pytest
from conftest import requests
from test_faults import wait_until
from toy_project import SLOW_A

USUAL_EFFORT = {"scales": {"quick": {}, "nightly": {}, "full": {"effort": "full"}}}
OPERATOR = {"phase": "forward", "name": "aten::mul", "calls": 10}
ON_A_GPU = {
    "greeting": {"traces": True},
    "suite": USUAL_EFFORT,
    "environment": {"device": "cuda:0", "libtorch": "2.10.0"},
    "profile": {"seconds": 0.02, "operators": [OPERATOR]},
}


def on(op, action):
    return f"def amend(op, kind, reply):\n    if op == {op!r}: {action}"


def test_a_step_of_minutes_runs_twice_and_its_time_is_said_at_once(bench):
    log = bench.folder / "log"
    seconds = {"looped": 134, "b": 0.17}
    run = bench.toy(
        "--scale", "full", seconds=seconds, suite=USUAL_EFFORT | {"contrasts": []}, log=str(log)
    )
    asked = [line.split()[1:4] for line in log.read_text().splitlines() if " looped " in line]
    stepping = [(op, steps) for op, _, steps in asked if op not in ("release", "check")]
    assert stepping == [("prepare", "0"), ("sample", "1")]
    said = next(
        i for i, line in enumerate(run.err.splitlines()) if line.startswith("toy/kind=looped: ")
    )
    assert "checking" not in "".join(run.err.splitlines()[:said])
    assert run.exit == 0 and "its work is not counted: observing its step" in run.text


def test_under_a_budget_every_case_of_every_suite_is_timed_before_any_is_checked(bench):
    log = bench.folder / "log"
    run = bench.toy("--budget", "5m", suites=["one", "two"], suite=USUAL_EFFORT, log=str(log))
    ops = [line.split()[1] for line in log.read_text().splitlines()]
    assert ops[: ops.index("check")].count("release") == len(run.cases) == 6
    assert "Even if that is too little, each case is set up once" in run.err.splitlines()[1]


@pytest.mark.parametrize("op", ["check", "profile"])
def test_the_budget_cuts_off_an_instrument_and_leaves_the_time(toy, op):
    toy.accept(checks={"a": [True, False]})
    toy.edit(on(op, "time.sleep(600)"), checks={"a": [True, False]})
    run = toy.run("--budget", "3s", "--axis", "kind=a")
    assert run.exit == 0 and set(run.rulings().values()) == {"unchanged"}
    assert all(case["omitted"] and case["seconds"] for case in run.cases.values())
    assert run.record["outcome"]["headline"].endswith("The budget left 1 case incomplete.")
    demand = ["--strict"] if op == "check" else ["--require", "paired"]
    assert toy.run("--budget", "2s", *demand).exit == 3


def test_a_dear_count_does_not_keep_a_later_cases_check_from_failing(toy):
    toy.edit(on("profile", "time.sleep(600)"), checks={"c": [False, False]})
    assert toy.run("--budget", "3s").exit == 1


def test_a_stretch_that_the_budget_shortens_says_so(bench):
    stretch = {
        "seconds": {"a": 0.15},
        "suite": USUAL_EFFORT | {"sampling": "stretch", "contrasts": []},
    }
    [whole], [short] = (bench.toy("--budget", b, **stretch).cases.values() for b in ("5m", "4s"))
    assert (sum(whole["turn_steps"]), whole.get("omitted")) == (100, None)
    assert sum(short["turn_steps"]) < 100 and short["omitted"] == ["steps"]


def test_a_window_for_the_fast_side_is_not_forced_on_one_that_is_far_slower(bench):
    old = bench.worker(seconds={"a": 1e-4})
    run = bench.toy("--against-worker", old, seconds={"a": 0.1})
    assert (run.exit, run.cases["toy/kind=a"]["window"]) == (1, 2)


@pytest.mark.parametrize("op", ["check", "profile"])
def test_an_old_side_that_crashes_after_its_turns_does_not_hide_what_they_showed(toy, op):
    toy.edit(on(op, "os._exit(1)"))
    toy.commit()
    toy.edit(seconds=SLOW_A)
    run = toy.run("--against", "main")
    assert run.exit == 3 and "slower until the old side failed" in run.text


def test_a_slowdown_that_the_budget_leaves_unconfirmed_is_no_pass(toy):
    toy.accept()
    slow_later = "os.environ['TRAINBENCH_SEED'] != '0' and time.sleep(600)"
    toy.edit(on("prepare", slow_later), seconds={"a": 0.024, "b": 0.04, "c": 0.03})
    run = toy.run("--budget", "3s", "--axis", "kind=a")
    assert (run.exit, run.rulings()["a"]) == (3, "inconclusive")
    assert "before that was confirmed" in run.text


def test_only_a_case_that_slowed_or_has_no_reference_is_traced(toy):
    log = toy.root.parent / "log"
    toy.accept(**ON_A_GPU, log=str(log))
    assert {line[2] for line in requests(log, "trace")} == {"a", "b", "c"}
    log.write_text("")
    toy.edit(**ON_A_GPU, log=str(log), seconds=SLOW_A)
    assert toy.run().exit == 1
    assert [line[2] for line in requests(log, "trace")] == ["a", "a"]


def test_a_step_of_millions_of_operators_is_not_traced(bench):
    log = bench.folder / "log"
    huge = {"profile": {"seconds": 0.02, "operators": [OPERATOR | {"calls": 3e6}]}}
    run = bench.toy(**ON_A_GPU | huge, log=str(log))
    assert run.exit == 0 and not requests(log, "trace")
    assert "a trace holds at most 200,000" in run.text


@pytest.mark.parametrize("action", ["os.kill(os.getpid(), 11)", "os._exit(1)"])
def test_a_worker_that_dies_in_a_trace_is_an_error_and_no_warning(toy, action):
    toy.edit(on("trace", action), **ON_A_GPU)
    run = toy.run()
    assert run.exit == 3 and {case["status"] for case in run.cases.values()} == {"error"}
    assert "during 'trace'" in run.text


def test_an_interrupted_run_says_what_it_knows(bench):
    old = bench.worker()
    new = bench.worker(seconds={"a": 0.02, "b": 0.04, "c": 0.06}, faults={"c": "hang"}, after=1)
    process = bench.start("run", "--all", "--worker", new, "--against-worker", old)
    wait_until(Path(f"{new.split()[-1]}.hanging").exists)
    process.send_signal(signal.SIGINT)
    said = process.communicate()[1].splitlines()
    assert any(line.startswith("toy/kind=a: 20.0 ms a step, unchanged 1.00x") for line in said)
    assert "toy/kind=c: 60.0 ms a step, 2.00x the old code's, so far" in said
