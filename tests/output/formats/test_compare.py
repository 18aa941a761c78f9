"""`bench compare`, on the kinds of file that other tools misread."""

import json
import math

import gbench
import pytest
from conftest import Run, assert_refused
from gbench import aggregates, errored, repeated, row


@pytest.fixture
def compare(bench):
    def run(old, new, *arguments):
        sides = [
            gbench.write(bench.folder / name, side) if isinstance(side, list) else side
            for name, side in [("old.json", old), ("new.json", new)]
        ]
        path = bench.new_path("compared")
        return Run(bench("compare", *sides, "--out", path, *arguments), path)

    return run


@pytest.mark.parametrize(
    ("old", "new"), [(row("a", 1.8), row("a", 2.2)), (row("a", 900, "us"), row("a", 1.1, "ms"))]
)
def test_small_times_and_mixed_units_keep_their_ratio(compare, old, new):
    run = compare([old], [new])
    verdict = run.verdicts()["a"]
    assert (run.exit, verdict["ratio"], verdict["high"]) == (1, pytest.approx(11 / 9), None)
    assert "one process is compared with one process" in run.text


def test_every_repetition_counts(compare):
    run = compare(repeated("a", *[10] * 5), repeated("a", 10, 20, 20, 20, 20))
    assert (run.exit, run.verdicts()["a"]["ratio"]) == (1, pytest.approx(2))
    assert len(run.cases["a"]["launches"][0]) == 5


@pytest.mark.parametrize("old_release", [False, True])
def test_aggregates_are_neither_samples_nor_cases(compare, old_release):
    rows = repeated("a", 9, 10, 11) + aggregates("a", 3, mean=10, median=10, stddev=1, cv=0.1)
    rows.append(row("running_mean", 5))
    if old_release:
        rows = [{key: r[key] for key in ("name", "real_time", "cpu_time")} for r in rows]
    run = compare(rows, rows)
    assert run.rulings() == {"a": "unchanged", "running_mean": "unchanged"}
    assert len(run.cases["a"]["launches"][0]) == 3


@pytest.mark.parametrize(("repetitions", "ruling"), [(30, "regressed"), (2, "inconclusive")])
def test_aggregates_alone_are_judged_with_their_repetition_count(compare, repetitions, ruling):
    old, new = (aggregates("a", repetitions, mean=m, median=m, stddev=1) for m in (10, 12))
    run = compare(old, new)
    assert (run.rulings(), run.verdicts()["a"]["ratio"]) == ({"a": ruling}, pytest.approx(1.2))


def test_complexity_rows_are_left_out(compare):
    fit = {"run_name": "a", "run_type": "aggregate", "real_coefficient": 3}
    rows = [
        row("a/8", 8),
        *({"name": f"a_{k}", "aggregate_name": k} | fit for k in ("BigO", "RMS")),
    ]
    assert list(compare(rows, rows).cases) == ["a/8"]


@pytest.mark.parametrize(
    "failed", [errored("b"), row("b", 0, skipped=True, skip_message="no device")]
)
def test_a_case_that_fails_on_both_sides_is_only_listed(compare, failed):
    run = compare([row("a", 10), failed], [row("a", 12), failed])
    assert (run.rulings(), run.record["outcome"]["problems"]) == (
        {"a": "regressed"},
        ["a regressed in time"],
    )
    assert "no device" in run.out
    assert compare([row("a", 10), failed], [row("a", 10), failed]).exit == 0


def test_a_case_that_now_fails_is_no_speed_up(compare):
    run = compare([row("a", 10), row("b", 1)], [errored("a"), row("b", 1)])
    assert (run.exit, run.rulings()["a"]) == (3, "missing")


def test_a_failed_repetition_is_shown_and_is_no_sample(compare):
    run = compare(repeated("a", 10, 12), [errored("a"), *repeated("a", 10, 12)])
    assert (run.exit, len(run.cases["a"]["launches"][0])) == (0, 2)
    assert "no device" in run.out


def test_a_counter_that_is_not_a_number_has_no_value(compare):
    rows = [row("NaN: Infinity", 10, x=math.nan, y=math.inf, z=-math.inf, w=2)]
    run = compare(rows, rows)
    assert [counter["name"] for counter in run.cases["NaN: Infinity"]["counters"]] == ["w"]


def test_each_counter_has_its_own_direction(compare):
    fast, slow = (row("a", 10, items_per_second=value, widgets=value) for value in (100, 50))
    run = compare([fast], [slow])
    assert (run.exit, run.verdicts("items_per_second")["a"]["ratio"]) == (1, pytest.approx(0.5))
    assert "widgets: 100 -> 50" in run.text
    run = compare([slow], [fast])
    assert (run.exit, run.rulings("items_per_second")) == (0, {"a": "improved"})


def test_a_count_from_zero_has_no_ratio(compare):
    def rows(count):
        return [row("a", 10, allocs_per_iter=count)]

    assert compare(rows(0), rows(0)).rulings("allocs_per_iter") == {"a": "unchanged"}
    run = compare(rows(0), rows(5))
    verdict = run.verdicts("allocs_per_iter")["a"]
    assert (verdict["verdict"], verdict["ratio"]) == ("regressed", None)
    assert "NaN" not in run.path.read_text()


def test_cases_that_only_the_old_file_has_are_missing(compare):
    run = compare([row("a", 10), row("b", 10)], [row("a", 10)])
    assert (run.exit, run.rulings()) == (3, {"a": "unchanged", "b": "missing"})


@pytest.mark.parametrize("sides", [([row("a", 1)], [row("b", 1)]), ([], [row("b", 1)]), ([], [])])
def test_no_case_in_common_cannot_be_judged(compare, sides):
    assert compare(*sides).exit == 3


@pytest.mark.parametrize(("time", "status"), [(19, 0), (21, 1)])
def test_a_threshold_of_a_hundred_percent_means_twice(compare, time, status):
    assert compare([row("a", 10)], [row("a", time)], "--threshold", "100%").exit == status


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            lambda text: text.replace('  "benchmarks"', 'loading\n  "benchmarks"'),
            "line 6 is not JSON",
        ),
        (lambda text: text[:-30], "cut short at line"),
        (lambda text: text.replace('"ns"', '"hours"'), "time_unit"),
        (
            lambda text: text.replace('"real_time": 1', '"real_time": "1"'),
            "benchmarks[0].real_time",
        ),
        (lambda _: "[" * 100_000, "nest 64 deep"),
        (lambda _: "[1, 2]", '"benchmarks"'),
    ],
)
def test_damage_is_named_with_the_file(bench, damage, words):
    good = gbench.write(bench.folder / "good.json", [row("a", 1)])
    (bench.folder / "bad.json").write_text(damage(good.read_text()))
    assert_refused(bench("compare", good, "bad.json"), "bad.json", words)


@pytest.mark.parametrize(
    "save",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: json.dumps(json.loads(text), sort_keys=True, separators=",:").encode(),
    ],
)
def test_how_a_file_was_saved_changes_nothing(bench, compare, save):
    old, new = (repeated("свёртка/畳み込み", t, t + 1, t + 2) for t in (100, 200))
    (bench.folder / "saved.json").write_bytes(save(gbench.text(new)))
    verdicts = compare(old, "saved.json").record["verdicts"]
    assert (
        verdicts == compare(old, new).record["verdicts"] and verdicts[0]["verdict"] == "regressed"
    )


def test_a_folder_is_one_launch_a_file_and_so_sees_drift(bench, compare):
    for side, times in [("before", (10, 13, 11)), ("after", (13, 10, 12))]:
        for i, time in enumerate(times):
            gbench.write(bench.folder / side / f"{i}.json", repeated("a", *[time] * 5))
    assert compare("before/0.json", "after/0.json").exit == 1
    assert compare("before/0.json", "after/0.json", "--drift", "40%").exit == 0
    run = compare("before", "after")
    assert (run.exit, len(run.cases["a"]["launches"])) == (0, 3)
    assert "one process" not in run.text


def test_our_own_records_are_judged_on_stored_times_and_counts(bench, compare):
    old = bench.toy().path
    run = compare(old, bench.toy(seconds={"a": 0.02, "b": 0.12, "c": 0.03}).path)
    assert (run.exit, run.rulings()) == (1, {"a": "unchanged", "b": "regressed", "c": "unchanged"})
    run = compare(old, bench.toy("--machine", "other", work={"host_reads": 1}).path)
    assert (run.rulings()["a"], run.rulings("host_reads")["a"]) == ("incomparable", "regressed")


def test_the_output_never_replaces_an_input(bench):
    path = gbench.write(bench.folder / "a.json", [row("a", 1)])
    assert_refused(bench("compare", path, path, "--out", path), "also an input")
    assert_refused(bench("report", path, "--out", path), "also an input")
    assert_refused(bench("export", path, "--format", "csv", "--out", path), "also an input")
