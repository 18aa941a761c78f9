"""Measuring and scheduling, with a worker that invents its times."""

import json
import math
import os
import pty

import numpy as np
import pytest
from conftest import SCRIPTED, assert_refused, requests
from scipy import stats


def test_a_first_run_says_that_it_is_not_gated_and_how_to_gate(bench):
    run = bench.toy()
    assert run.exit == 0
    assert "Not gated" in run.out and "baseline save" in run.out
    assert run.rulings() == {"a": "new", "b": "new", "c": "new"}
    assert run.cases["toy/kind=b"]["seconds"] == pytest.approx(0.04)
    [contrast] = run.record["contrasts"]
    assert (contrast["case"], contrast["ratio"]) == ("toy/kind=b", pytest.approx(2))
    assert "\x1b" not in run.out + run.err and "\r" not in run.err


def test_json_prints_the_record_and_nothing_else(bench):
    run = bench.toy("--json")
    assert json.loads(run.out) == run.record


def test_a_record_is_saved_without_being_asked_for(bench):
    assert bench("run", "--all", "--worker", bench.worker()).returncode == 0
    [record] = (bench.folder / "results").iterdir()
    assert json.loads(record.read_text())["complete"]


def test_progress_on_a_terminal_rewrites_one_line(bench):
    ours, theirs = pty.openpty()
    bench("run", "--all", "--worker", bench.worker(), stderr=theirs)
    os.close(theirs)
    shown = os.read(ours, 1 << 16).decode()
    assert "\r\x1b[K" in shown and "launch 6" in shown and shown.count("\n") == 1
    assert "toy/kind=a: 20.0 ms a step" in shown


def test_every_launch_is_a_fresh_process_and_contrasted_cases_alternate(bench):
    log = bench.folder / "log"
    bench.toy(log=str(log))
    launches = {}
    for pid, _, kind, *_ in requests(log, "sample"):
        launches[pid] = launches.get(pid, "") + kind
    assert len(launches) == 6
    assert {order.replace("c", "") for order in launches.values()} <= {"abba" * 6, "baab" * 6}


def test_one_launch_greets_is_timed_and_only_then_checked_and_counted(bench):
    log = bench.folder / "log"
    bench.toy(log=str(log), suite={"scales": {"quick": {}}})
    pids, ops = zip(*(line.split()[:2] for line in log.read_text().splitlines()), strict=True)
    assert len(set(pids)) == 1
    assert ops[-6:] == ("check",) * 3 + ("profile",) * 3 and not {"check", "profile"} & set(
        ops[:-6]
    )


def test_a_launch_that_holds_a_lock_does_not_wait_beside_the_other_sides(bench):
    script, log = bench.folder / "locks.py", bench.folder / "log"
    locks = "import fcntl; fcntl.flock(held := open(__file__), fcntl.LOCK_SH)\nlaunch = {}"
    script.write_text(SCRIPTED.read_text().replace("launch = {}", locks))
    bench.run("--all", "--worker", bench.worker(log=str(log)).replace(str(SCRIPTED), str(script)))
    assert requests(log, "open")[0][0] != requests(log, "profile")[0][0]


def test_with_no_old_code_a_case_gets_more_launches_only_for_stored_times_or_counters(bench):
    def launches(*arguments, **script):
        run = bench.toy(*arguments, suite={"scales": {"quick": {}}}, **script)
        return [len(case["launches"]) for case in run.record["cases"]], run

    assert launches(counter=0.9)[0] == [2, 2, 2]
    counts, first = launches()
    assert counts == [1, 1, 1]
    bench.accept(first)
    assert launches("--no-replay", seconds={"a": 0.02, "b": 0.05, "c": 0.03})[0] == [2, 6, 2]
    assert {len(case["launches"]) for case in bench.toy("--no-baseline").record["cases"]} == {6}


def test_only_one_worker_runs_at_a_time_and_the_sides_take_turns_to_go_first(bench):
    log = bench.folder / "log"
    old = bench.worker(log=str(log), name="old", helper=True)
    bench.toy(
        "--against-worker", old, "--axis", "kind=a", log=str(log), name="new", seconds={"a": 1 / 16}
    )
    samples = requests(log, "sample")
    assert {line[4] for line in samples if line[5] == "old"} == {"others:T"}
    assert {line[4] for line in samples if line[5] == "new"} == {"others:TT"}
    assert [line[5] for line in samples[::12]] == ["new", "old"]


def test_a_window_is_long_enough_and_covers_whole_periods(bench):
    run = bench.toy(seconds={"a": 0.0001, "b": 5}, period=7)
    fast, slow = run.record["cases"]
    assert (fast["window"], len(fast["launches"][0])) == (203, 12)
    assert (slow["window"], len(slow["launches"][0])) == (7, 1)


def test_cases_that_differ_in_a_process_wide_setting_never_share_a_process(bench):
    log = bench.folder / "log"
    axis = {"name": "kind", "choices": ["a", "b"], "process_wide": True}
    bench.toy(log=str(log), suite={"axes": [axis]})
    pairs = {(line[0], line[2]) for line in requests(log, "prepare")}
    assert len(pairs) == len({pid for pid, _ in pairs}) == 12


def test_a_failed_check_fails_the_run_unless_it_is_declared(bench):
    run = bench.toy(checks={"b": [False, False]})
    assert (run.exit, run.cases["toy/kind=b"]["status"]) == (1, "invalid")
    assert run.record["contrasts"] == []
    assert bench.toy(checks={"b": [False, True]}).exit == 0
    assert bench.toy(checks={"b": [True, True]}).exit == 1


def test_a_workers_text_cannot_drive_the_terminal(bench):
    assert "\x1b" not in bench.toy(suite={"question": "\x1b[2J"}).out


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["--scale", "huge"], ["huge", "quick"]),
        (["--axis", "size=1"], ["size", "kind"]),
        (["--axis", "kind=z"], ["'z'", "a, b, c"]),
        (["--axis", "kind"], ["NAME=V1,V2"]),
        (["--filter", "("], ["regular expression"]),
        (["--filter", "nothing"], ["no case matches"]),
        (["--threshold", "0.05"], ["5%"]),
        (["--budget", "10"], ["10m"]),
        (["--shard", "3/2"], ["3/2"]),
        (["--machine", "../x"], ["../x"]),
        (["--baseline", "absent.json"], ["absent.json"]),
        (["--baseline", ""], ["empty"]),
        (["--out", "/proc/record.json"], ["/proc/record.json"]),
        (["--out", "."], ["not a regular file"]),
        (["--out", "baselines/machine/toy-quick.json"], ["overwrite a baseline"]),
        (["--against", "main", "--no-baseline"], ["excludes"]),
        (["--frobnicate"], ["--frobnicate"]),
    ],
)
def test_bad_usage_is_refused_before_measuring(bench, arguments, words):
    log = bench.folder / "log"
    log.touch()
    (bench.folder / "baselines" / "machine").mkdir(parents=True)
    assert_refused(
        bench("run", "--all", "--worker", bench.worker(log=str(log)), *arguments), *words
    )
    assert not requests(log, "prepare")


def test_a_command_that_is_no_worker_is_refused_with_its_output(bench):
    finished = bench("run", "--all", "--worker", "echo hello there")
    assert finished.returncode == 2 and "hello there" in finished.stderr


NOISE = list(np.exp(np.random.default_rng(3).standard_t(3, 32) * 0.2))


def test_paired_bounds_are_a_moderated_t_interval_around_scipys_trimmed_mean(bench):
    one = {"seconds": {"a": 0.02}}
    run = bench.toy(
        "--against-worker", bench.worker(**one), seconds={"a": 0.03}, series={"a": NOISE}
    )
    [verdict] = run.verdicts().values()
    launches = run.cases["toy/kind=a"]["launches"]
    count = len(launches)
    assert verdict["verdict"] == "regressed" and count >= 8
    logs = np.log(1.5 * np.array(NOISE[:count]))
    yuen = stats.ttest_ind(logs, np.zeros(count), trim=0.2, equal_var=False)
    centre = stats.trim_mean(logs, 0.2)
    # The turns do not scatter at all, which leaves each launch the assumed 5% of two turns.
    turns = np.array([len(launch) for launch in launches])
    blocks = np.where(turns < 8, turns, turns // 2)
    error = np.median(0.05 * np.sqrt(2 / (turns // blocks) / (1 + blocks) / blocks))
    squares = 4 * (error**2 + 0.015**2) / count + yuen.df * (centre / yuen.statistic) ** 2
    margin = stats.t.isf(0.01, 4 + yuen.df) * math.sqrt(squares / (4 + yuen.df))
    assert verdict["ratio"] == pytest.approx(math.exp(centre), rel=1e-9)
    expected = np.exp([centre - margin, centre + margin])
    assert [verdict["low"], verdict["high"]] == pytest.approx(expected, rel=1e-9)


def test_stored_bounds_are_scipys_welch_interval_widened_by_the_drift(bench):
    bench.accept(bench.toy(series={"a": NOISE[:6]}))
    run = bench.toy("--no-replay", "--drift", "10%", series={"a": NOISE[6:12]})
    verdict = run.verdicts()["toy/kind=a"]
    test = stats.ttest_ind(np.log(NOISE[6:12]), np.log(NOISE[:6]), equal_var=False)
    expected = np.exp(test.confidence_interval(1 - 2 * 0.01 / 3))
    assert [verdict["low"] * 1.1, verdict["high"] / 1.1] == pytest.approx(expected, rel=1e-9)
