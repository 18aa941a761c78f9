"""Verdicts, exit codes, baselines and policy, with a worker that invents its times."""

import json
import shlex

import pytest
from conftest import PYTHON, SCRIPTED, assert_refused

SLOW_B = {"a": 0.02, "b": 0.16, "c": 0.03}
RESTLESS = [1.3, 0.8, 1.25, 0.85]


@pytest.fixture
def gated(bench):
    bench.first = bench.toy()
    bench.accept(bench.first)
    [bench.baseline] = bench.folder.glob("baselines/*/toy-quick.json")
    return bench


def write_policy(bench, *rules):
    (bench.folder / "baselines" / "policy.json").write_text(json.dumps({"rules": rules}))


def test_after_saving_a_baseline_the_next_run_is_gated_and_leaves_it_alone(gated):
    before = gated.baseline.read_bytes()
    run = gated.toy()
    assert (run.exit, set(run.rulings().values()), run.evidence()) == (0, {"unchanged"}, {"paired"})
    assert gated.baseline.read_bytes() == before


def test_stored_evidence_says_what_it_can_resolve(gated):
    run = gated.toy("--no-replay", seconds={"a": 0.024, "b": 0.01, "c": 0.09})
    assert run.rulings() == {"a": "unchanged", "b": "improved", "c": "regressed"}
    assert (run.exit, run.evidence()) == (1, {"stored"})
    assert "resolves 30%" in run.out


def test_a_baseline_whose_times_are_a_quarter_of_todays_fails_and_names_the_cases(gated):
    baseline = json.loads(gated.baseline.read_text())
    for case in baseline["cases"]:
        case["launches"] = [[time / 4 for time in launch] for launch in case["launches"]]
    gated.baseline.write_text(json.dumps(baseline))
    run = gated.toy()
    assert run.exit == 1
    assert all(f"{id_} regressed in time" in run.out for id_ in run.cases)


def test_a_corrupt_baseline_is_refused(gated):
    gated.baseline.write_text(gated.baseline.read_text()[:500])
    assert_refused(gated.toy(), "toy-quick.json", "cut short")


def test_only_undecided_cases_get_more_launches(gated):
    run = gated.toy(seconds=SLOW_B, series={"c": RESTLESS})
    assert run.rulings() == {"a": "unchanged", "b": "regressed", "c": "inconclusive"}
    assert [len(case["launches"]) for case in run.record["cases"]] == [1, 2, 32]
    assert "quieter machine" in run.text


def test_a_steady_case_passes_after_one_launch_pair(gated):
    assert [len(case["launches"]) for case in gated.toy().record["cases"]] == [1, 1, 1]


@pytest.mark.parametrize("source", [(), ("--no-replay",)], ids=["paired", "stored"])
def test_a_much_faster_case_is_improved_however_short_the_budget(gated, source):
    faster = {"a": 0.007, "b": 0.04, "c": 0.03}
    run = gated.toy("--budget", "1ms", *source, seconds=faster, series={"a": [0.9, 1.1]})
    assert run.rulings()["a"] == "improved"


def test_a_counter_that_varies_keeps_a_paired_case_to_four_launches(bench):
    script = bench.folder / "varies.py"
    varies = "script['counter'] = 0.9 + os.getpid() * 1e-9\nlaunch = {}"
    script.write_text(SCRIPTED.read_text().replace("launch = {}", varies))
    worker = f"{PYTHON} {script}"
    run = bench.run("--all", "--worker", worker, "--against-worker", worker, "--axis", "kind=c")
    assert len(run.cases["toy/kind=c"]["launches"]) == 4


def test_a_budget_ends_the_launches_and_strict_refuses_what_is_undecided(gated):
    run = gated.toy("--budget", "1ms", series={"c": [1.04]})
    assert (run.exit, run.rulings()["c"]) == (0, "inconclusive")
    assert len(run.cases["toy/kind=c"]["launches"]) == 1
    assert gated.toy("--budget", "1ms", "--strict", series={"c": [1.04]}).exit == 3


def test_a_case_that_regressed_is_not_told_that_nothing_is_wrong(gated):
    run = gated.toy(seconds=SLOW_B, profile={"seconds": 0.02, "matmul_flops_per_second": 1000})
    content = [f["id"] for f in run.record["findings"] if f["kind"] == "compute_bound"]
    assert content == ["toy/kind=a", "toy/kind=c"]


def test_the_printed_command_reproduces_a_regression(gated):
    verdict = gated.toy(seconds=SLOW_B).verdicts()["toy/kind=b"]
    again = gated.run(*shlex.split(verdict["reproduce"])[2:])
    assert again.rulings() == {"b": "regressed"}


def test_require_refuses_weaker_evidence_but_not_one_added_case(gated):
    assert gated.toy("--require", "paired", "--no-replay").exit == 3
    assert gated.toy("--require", "stored", "--no-replay").exit == 0
    assert (
        gated.toy("--require", "paired", seconds={"a": 0.02, "b": 0.04, "c": 0.03, "d": 1}).exit
        == 0
    )
    assert gated.toy("--require", "stored", "--baselines", "lost").exit == 3


def test_a_case_or_suite_that_vanished_is_missing_unless_it_was_not_selected(gated):
    fewer = {"a": 0.02, "b": 0.04}
    run = gated.toy(seconds=fewer)
    assert (run.exit, run.rulings()["c"]) == (3, "missing")
    assert gated.toy("--filter", "kind=[ab]", seconds=fewer).exit == 0
    assert gated.toy("--axis", "kind=a").exit == 0
    assert gated.toy(seconds={"a": 0.02, "b": 0.4}).exit == 1
    gated.accept(run)
    assert gated.toy(seconds=fewer).exit == 0


def test_a_case_that_ran_and_now_does_not_is_never_a_pass(gated):
    assert gated.toy(faults={"c": "skip"}).rulings()["c"] == "missing"
    run = gated.toy(faults={"c": "killed"}, suite={"may_run_out_of_memory": True})
    assert (run.exit, run.rulings()["c"]) == (1, "regressed")


def test_other_sizes_are_incomparable_and_fail_only_a_named_baseline(gated):
    run = gated.toy(width="2", seconds=SLOW_B)
    assert (run.exit, set(run.rulings().values())) == (0, {"incomparable"})
    assert "width: 1 -> 2" in run.text
    assert gated.toy("--baseline", gated.first.path, width="2").exit == 3


def test_another_machines_baseline_gates_counts_and_not_time(gated):
    run = gated.toy("--machine", "other", seconds=SLOW_B, work={"peak_bytes": 2**30})
    assert run.exit == 0 and "Time is not gated" in run.out
    run = gated.toy("--machine", "other", work={"host_reads": 1})
    verdict = run.verdicts("host_reads")["toy/kind=a"]
    assert (run.exit, verdict["evidence"], verdict["ratio"]) == (1, "count", None)


@pytest.mark.parametrize(
    ("arguments", "script", "status"),
    [
        (["--no-replay"], {"work": {"flops": 1040}}, 0),
        (["--no-replay"], {"work": {"flops": 1060}}, 1),
        (["--no-replay"], {"work": {"ops": 106}}, 1),
        ([], {"work": {"flops": 2000, "ops": 200}}, 0),  # paired timing shows no slowdown
        ([], {"work": {"host_reads": 1}}, 1),
        ([], {"work": {"peak_bytes": 2**24 + 2**20}}, 0),
        ([], {"work": {"peak_bytes": 2**24 + 2**21}}, 1),
        (["--no-replay"], {"work": {"host_reads": 9}, "environment": {"libtorch": "2.14.0"}}, 0),
    ],
)
def test_counts_fail_only_where_they_should(gated, arguments, script, status):
    assert gated.toy(*arguments, **script).exit == status


def test_accuracy_is_gated_even_where_time_is_not(bench):
    ungated = {"scales": {"quick": {"launches": 1, "time_gated": False}}}
    bench.accept(bench.toy(counter=0.90, suite=ungated))
    assert bench.toy(counter=0.89, seconds=SLOW_B, suite=ungated).exit == 0
    run = bench.toy(counter=0.85, suite=ungated)
    assert (run.exit, run.rulings("accuracy")["a"]) == (1, "regressed")


def test_the_output_names_what_differs_between_environments(bench):
    run = bench.toy("--against-worker", bench.worker(), environment={"libtorch": "2.14.0"})
    assert "libtorch: 2.10.0 -> 2.14.0" in run.text


def test_accepting_one_slowdown_leaves_the_other_cases_gated_on_their_old_code(gated):
    slower = SLOW_B | {"c": 0.06}
    gated.accept(gated.toy(seconds=slower), "--filter", "kind=b", "--reason", "a wider model")
    run = gated.toy(seconds=slower)
    assert run.rulings() == {"a": "unchanged", "b": "unchanged", "c": "regressed"}
    assert run.evidence() == {"paired"}
    assert "a wider model" in gated("baseline", "show").stdout


def test_a_failed_case_does_not_replace_its_baseline(gated):
    assert "Not saved" in gated.accept(gated.toy(faults={"b": "crash"})).stdout
    assert gated.toy(seconds=SLOW_B).rulings()["b"] == "regressed"


def test_a_renamed_case_is_still_paired_with_its_old_self(gated):
    assert gated("baseline", "rename", "toy/kind=c", "toy/kind=d").returncode == 0
    run = gated.toy(seconds={"a": 0.02, "b": 0.04, "d": 0.06})
    assert (run.rulings()["d"], run.evidence()) == ("regressed", {"paired"})
    assert_refused(gated("baseline", "rename", "toy/kind=d", "toy/kind=a"), "already has")
    assert_refused(gated("baseline", "rename", "toy/kind=z", "toy/kind=y"), "toy/kind=z")


def test_removing_takes_cases_and_then_the_file(gated):
    assert_refused(gated("baseline", "remove"), "say what")
    gated("baseline", "remove", "--filter", "kind=c")
    assert gated.toy().rulings()["c"] == "new"
    assert "toy-quick.json" in gated("baseline", "list").stdout
    gated("baseline", "remove", "--suite", "toy")
    assert not gated.baseline.exists()


def test_a_muted_case_runs_and_shows_and_cannot_fail_until_the_mute_expires(gated):
    mute = {"case": "toy/kind=b", "mute": True, "reason": "flaky on this runner"}
    write_policy(gated, mute | {"expires": "2999-01-01"})
    run = gated.toy(seconds=SLOW_B)
    assert (run.exit, run.rulings()["b"]) == (0, "regressed")
    assert "flaky on this runner" in run.out
    assert gated.toy(seconds=SLOW_B | {"a": 1}).exit == 1
    write_policy(gated, mute | {"expires": "2020-01-01"})
    run = gated.toy(seconds=SLOW_B)
    assert run.exit == 1 and "expired on 2020-01-01" in run.text


def test_a_rule_may_name_any_part_and_one_that_does_nothing_is_reported(gated):
    mute = {"mute": True, "reason": "x"}
    write_policy(gated, mute | {"case": "kind=b"})
    run = gated.toy(seconds=SLOW_B)
    assert run.exit == 0 and "policy rule" not in run.text
    write_policy(gated, mute | {"case": "toy", "metric": "tme"}, mute | {"case": "toy/kind=z"})
    run = gated.toy(seconds=SLOW_B)
    assert run.exit == 1 and "no metric 'tme'" in run.text and "kind=z matches no case" in run.text


def test_removing_leaves_the_shared_counts_and_other_machines_alone(gated):
    gated.accept(gated.toy(), "--counts-only")
    gated.accept(gated.toy("--machine", "other"))
    assert_refused(gated("baseline", "remove", "toy"), "other", "--machine")
    gated("baseline", "remove", "toy", "--machine", "other")
    gated("baseline", "remove", "toy")
    left = (gated.folder / "baselines").glob("*/toy-*.json")
    assert [path.parent.name for path in left] == ["counts-cpu"]


def test_a_threshold_applies_to_its_own_case_and_metric(gated):
    write_policy(gated, {"case": "*=b", "metric": "time", "threshold": "25%", "reason": "noisy"})
    run = gated.toy(seconds={"a": 0.024, "b": 0.048, "c": 0.03}, work={"host_reads": 1})
    assert run.rulings() == {"a": "regressed", "b": "unchanged", "c": "unchanged"}
    assert run.rulings("host_reads")["b"] == "regressed"


@pytest.mark.parametrize(
    ("rule", "word"),
    [
        ({"case": "toy", "mute": True}, "reason"),
        ({"case": "toy", "reason": "x", "treshold": "9%"}, "treshold"),
        ({"case": "toy", "reason": "x", "threshold": "0.1"}, "0.1"),
        ({"case": "toy", "reason": "x", "mute": True, "expires": "01/02/2027"}, "YYYY-MM-DD"),
    ],
)
def test_a_mistyped_policy_is_refused(gated, rule, word):
    write_policy(gated, rule)
    assert_refused(gated.toy(), "policy.json", word)


def test_the_gate_uses_the_drift_that_calibration_stored(gated):
    def calibrate(*arguments, **script):
        worker = gated.worker(**script)
        return gated("calibrate", "--all", "--launches", "12", "--worker", worker, *arguments)

    def fails_on(factor):
        return gated.toy("--no-replay", "--axis", "kind=a", seconds={"a": 0.02 * factor}).exit == 1

    assert not fails_on(1.2)
    assert "0 in 12 paired runs" in calibrate().stdout
    assert fails_on(1.2)
    calibrate(series={"a": [1] * 12 + [1.5] * 12})
    calibrate()
    assert not fails_on(1.5)
    calibrate("--forget")
    assert fails_on(1.2)


def test_the_gate_allows_for_the_variation_between_launches_that_calibration_saw(gated):
    def launches():
        return len(gated.toy("--axis", "kind=a").cases["toy/kind=a"]["launches"])

    assert launches() == 1
    worker = gated.worker(series={"a": [1.1, 1, 0.9, 1.05, 1, 0.95, 1.15]})
    assert gated("calibrate", "--all", "--launches", "12", "--worker", worker).returncode == 0
    assert launches() > 4


def test_shards_keep_contrasts_together_and_merge_into_the_whole_verdict(gated):
    worker = gated.worker(seconds=SLOW_B)
    shards = [gated.run("--all", "--worker", worker, "--shard", f"{i}/3") for i in (1, 2, 3)]
    assert [len(shard.cases) for shard in shards] == [2, 1, 0]
    paths = [shard.path for shard in shards]
    assert gated("merge", *reversed(paths), "--out", "all.json").returncode == 1
    merged = json.loads((gated.folder / "all.json").read_text())
    assert (len(merged["cases"]), len(merged["contrasts"])) == (3, 1)
    assert gated("baseline", "save", "all.json").returncode == 0

    assert "3/3 is missing" in gated("merge", *paths[:2], "--out", "x.json").stdout
    assert_refused(gated("merge", *paths, paths[0], "--out", "x.json"), "both shard 1")
    for stranger in (gated.toy("--shard", "3/3"), gated.toy("--shard", "3/3", width="2")):
        assert_refused(gated("merge", *paths[:2], stranger.path, "--out", "x.json"), "one run")
