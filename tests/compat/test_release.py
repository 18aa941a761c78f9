"""What the first release wrote or accepted still opens and works. See README.md."""

import csv
import io
import json
import os
import shutil
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest

HERE = Path(__file__).parent
RECORDS = [f"records/{name}.json" for name in ("first", "regressed", "bundled", "script")]
TOY_BASELINE = "baselines/pinned/toy-quick.json"
A, B, C, D = (f"toy/kind={kind}/size=8" for kind in "abcd")


@pytest.fixture
def bench(bench):
    """In a copy of this folder, where the commands that the files name still work."""
    shutil.copytree(HERE, bench.folder, dirs_exist_ok=True)
    bench.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{bench.env['PATH']}"
    return bench


def output(bench, *arguments, exit=0):
    finished = bench(*arguments)
    assert finished.returncode == exit, finished.stdout + finished.stderr
    return finished.stdout


def read(bench, path):
    return json.loads((bench.folder / path).read_text())


def times(record):
    return {case["id"]: case["seconds"] for case in record["cases"] if case["status"] == "ok"}


def rulings(record):
    return {v["id"]: v["verdict"] for v in record["verdicts"] if v["metric"] == "time"}


def toy(bench, *factors, options=("--no-replay",)):
    worker = " ".join(["python -S worker.py", *factors])
    return bench.run("--all", "--worker", worker, "--machine", "pinned", *options)


@pytest.mark.parametrize("path", RECORDS)
def test_a_record_exports_its_times(bench, path):
    expected = times(read(bench, path))
    rows = csv.reader(io.StringIO(output(bench, "export", path, "--format", "csv")))
    column = next(rows).index("seconds")
    assert {row[0]: float(row[column]) for row in rows if row[column]} == pytest.approx(expected)
    rows = json.loads(output(bench, "export", path, "--format", "gbench"))["benchmarks"]
    seconds = {row["name"]: row["real_time"] / 1e9 for row in rows if row["name"] in expected}
    assert seconds == pytest.approx(expected)


def test_a_failed_run_exports_as_failed_and_its_muted_case_does_not(bench):
    export = ["export", "records/regressed.json", "--format"]
    cases = ElementTree.fromstring(output(bench, *export, "junit")).iter("testcase")
    assert [case.get("name") for case in cases if case.find("failure") is not None] == [B]
    assert f"**{B}**: regressed 2.00x" in output(bench, *export, "markdown")


def test_a_profile_exports_as_a_trace_and_is_explained(bench):
    case = "grouped_conv/impl=loop/groups=32"
    trace = output(bench, "export", "records/bundled.json", "--format", "trace", "--filter", case)
    assert "aten::conv2d" in {event["name"] for event in json.loads(trace)["traceEvents"]}
    assert "op_loop" in output(bench, "explain", "records/bundled.json", case)


def test_a_script_is_explained(bench):
    assert "aten::addmm" in output(bench, "explain", "records/script.json")


@pytest.mark.parametrize("path", RECORDS)
def test_a_record_makes_a_report(bench, path):
    output(bench, "report", path, "--out", "report.html")
    page = (bench.folder / "report.html").read_text()
    assert all(part in page for id_ in times(read(bench, path)) for part in id_.split("/"))


def test_two_records_compare(bench):
    record = json.loads(output(bench, "compare", *RECORDS[:2], "--json", exit=1))
    assert (rulings(record)[A], rulings(record)[B]) == ("unchanged", "regressed")


def test_an_old_record_compares_with_a_new_one(bench):
    today = toy(bench, "a=2", options=["--no-baseline"])
    record = json.loads(output(bench, "compare", RECORDS[0], today.path, "--json", exit=1))
    assert (rulings(record)[A], rulings(record)[B]) == ("regressed", "unchanged")


def test_a_history_runs_on_from_old_records_into_new_ones(bench):
    old, new = read(bench, RECORDS[0]), toy(bench, "b=2").record
    new["environment"] = old["environment"]  # or the change would be put down to this machine
    (bench.folder / "nights").mkdir()
    for night in range(12):
        record = (old if night < 6 else new) | {"date": f"2099-01-{night + 1:02}T02:00:00Z"}
        (bench.folder / "nights" / f"{night}.json").write_text(json.dumps(record))
    changes = json.loads(output(bench, "history", "nights", "--json"))["changes"]
    assert [(change["index"], round(change["ratio"], 2)) for change in changes] == [(6, 2)]


def test_shards_merge(bench):
    output(bench, "merge", "records/shard-1.json", "records/shard-2.json", "--out", "all.json")
    assert times(read(bench, "all.json")) == pytest.approx(times(read(bench, RECORDS[0])))


def test_baselines_are_listed_and_shown_with_their_reason(bench):
    listed = output(bench, "baseline", "list")
    assert all(word in listed for word in ("toy", "script", "products", "pinned", "counts-cpu"))
    shown = output(bench, "baseline", "show", "toy")
    assert all(word in shown for word in ("kind=b/size=8", "40.0 ms", "the first night"))


def test_one_case_of_a_record_is_accepted_into_a_baseline_that_keeps_the_others(bench):
    output(bench, "baseline", "save", "records/regressed.json", "--filter", "kind=b")
    expected = {A: 0.02, B: 0.08, C: 0.03, D: 0.01}
    assert times(read(bench, TOY_BASELINE)) == pytest.approx(expected)
    assert toy(bench, "b=2").exit == 0


def test_the_worker_gives_the_record_that_it_gave_then(bench):
    run, then = toy(bench, options=["--no-baseline"]), read(bench, RECORDS[0])
    assert run.exit == 0, run.out + run.err
    assert times(run.record) == pytest.approx(times(then))
    for case in then["cases"]:
        now = run.cases[case["id"]]
        for name in ("status", "message", "label", "key", "conditions", "window", "checks"):
            assert now.get(name) == case.get(name), name
        assert len(now.get("launches", [])) == len(case.get("launches", []))
    assert run.record["contrasts"][0]["reported"] == then["contrasts"][0]["reported"]


def test_unchanged_code_passes_the_baseline(bench):
    run = toy(bench)
    assert run.exit == 0, run.out + run.err
    assert {rulings(run.record)[case] for case in (A, B, C)} == {"unchanged"}


def test_the_calibration_catches_what_the_usual_drift_would_hide(bench):
    run = toy(bench, "b=1.2")
    assert (run.exit, rulings(run.record)[B]) == (1, "regressed")
    (bench.folder / "baselines/pinned/calibration.json").unlink()
    assert toy(bench, "b=1.2").exit == 0


@pytest.mark.parametrize(
    ("factor", "exit"),
    [("c=1.3", 0), ("c=2", 1), ("d=2", 0), ("a=2", 1)],
    ids=["within its threshold", "beyond its threshold", "muted", "muted no longer"],
)
def test_the_policy_applies(bench, factor, exit):
    assert toy(bench, factor).exit == exit


def test_a_record_gates_a_run_directly(bench):
    run = toy(bench, "b=2", options=["--baseline", RECORDS[0], "--no-replay"])
    assert (run.exit, rulings(run.record)[B]) == (1, "regressed")


def test_a_baseline_whose_worker_is_gone_gates_on_its_stored_times(bench):
    run = toy(bench, "b=2", options=[])
    assert (run.exit, run.verdicts()[B]["evidence"]) == (1, "stored")


def test_a_worker_that_the_release_kept_in_its_cache_is_replayed(bench):
    baseline = read(bench, TOY_BASELINE)
    (origin,) = baseline["origins"].values()
    origin["files"] = {"worker.py": origin["files"]["worker.py"]}  # this Python may be another
    (bench.folder / TOY_BASELINE).write_text(json.dumps(baseline))
    # An entry holds absolute paths, so it is laid out here as the release laid it out.
    entry = bench.cache / "workers" / origin["kept"]
    (entry / "bin").mkdir(parents=True)
    kept = shutil.copy(HERE / "worker.py", entry / "bin")
    (entry / "command").write_text(f"{bench.folder}\0python\0-S\0{kept}\0")
    run = toy(bench, "b=2", options=["--require", "paired"])
    assert (run.exit, run.verdicts()[B]["evidence"]) == (1, "paired"), run.out


def test_a_python_suite_runs_unchanged_and_does_the_work_that_it_did(bench):
    selection = ["--all", "--scale", "smoke", "--axis", "count=32", "--device", "cpu"]
    run = bench.run(*selection, "--worker", "python suite.py", "--machine", "another")
    assert run.exit == 0, run.out + run.err
    for case in read(bench, "baselines/counts-cpu/products-smoke.json")["cases"]:
        now = run.cases[case["id"]]
        assert now["conditions"] == case["conditions"]
        assert now["work"]["flops"] == case["work"]["flops"]
        assert [check["passed"] for check in now["checks"]] == [True]


def test_a_script_finds_its_baseline_and_covers_the_same_steps(bench):
    # The stored times are real ones, of another machine, so no difference from them may count.
    run = bench.run("--script", "python train.py", "--machine", "pinned", "--threshold", "100000%")
    assert run.exit == 0, run.out + run.err
    (then,) = read(bench, "baselines/pinned/script-quick.json")["cases"]
    assert run.cases[then["id"]]["coverage"]["last"] == then["coverage"]["last"]
    assert run.verdicts()[then["id"]]["evidence"] == "stored"
