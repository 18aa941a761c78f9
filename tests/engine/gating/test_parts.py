"""Shards, resumed runs and folders of records give no better answer than their parts."""

import json
import shutil

import pytest
from conftest import assert_refused
from toy_project import SLOW_A


@pytest.mark.parametrize(("option", "status"), [(["--no-baseline"], 3), (["--drift", "200%"], 2)])
def test_shards_that_were_gated_differently_do_not_pass(toy, option, status):
    toy.accept()
    shards = [toy.run("--strict", "--shard", *more).path for more in (["1/2"], ["2/2", *option])]
    assert toy.bench("merge", *shards, "--out", "all.json").returncode == status


def test_a_run_is_not_resumed_without_the_baselines_that_it_had(toy):
    toy.accept()
    run = toy.run()
    shutil.rmtree(toy.root / "baselines")
    assert_refused(toy.bench("run", "--resume", run.path), "other baselines")


def test_an_input_edited_before_resuming_is_left_open(toy):
    toy.command += " settings.json"
    settings = toy.write("settings.json", "{}")
    toy.accept()
    run = toy.run("--strict")
    settings.write_text(json.dumps({"seconds": SLOW_A}))
    resumed = toy.bench("run", "--resume", run.path)
    assert resumed.returncode == 3 and "settings.json was edited" in resumed.stdout


@pytest.mark.parametrize(
    ("fault", "status"), [({"checks": {"a": [False, False]}}, 1), ({"faults": {"a": "exit"}}, 3)]
)
def test_a_failure_in_one_record_of_a_folder_counts(bench, fault, status):
    for side, scripts in {"old": [{}], "new": [{}, fault, {}]}.items():
        (bench.folder / side).mkdir()
        for script in scripts:
            shutil.move(bench.toy(**script).path, bench.folder / side)
    assert bench("compare", "old", "new").returncode == status


def test_a_case_that_was_skipped_and_now_crashes_cannot_be_judged(bench):
    old, new = (bench.toy(faults={"a": fault}).path for fault in ("skip", "exit"))
    assert bench("compare", old, new).returncode == 3


def test_a_case_that_an_unfinished_reference_lacks_is_left_open(toy):
    toy.edit()
    assert toy.bench("merge", toy.run("--shard", "1/2").path, "--out", "old.json").returncode == 3
    run = toy.run("--baseline", "old.json", "--strict")
    assert run.exit == 3 and "unfinished" in run.text
    assert toy.bench("compare", "old.json", run.path, "--strict").returncode == 3
    assert toy.run("--baseline", "old.json").exit == 0
