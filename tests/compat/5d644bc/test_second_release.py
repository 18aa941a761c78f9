"""What commit 5d644bc wrote or accepted still opens and works. See ../README.md."""

import json
import os
import shutil
import sys
from pathlib import Path

import pytest


@pytest.fixture
def bench(bench):
    shutil.copytree(Path(__file__).parent, bench.folder, dirs_exist_ok=True)
    bench.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{bench.env['PATH']}"
    return bench


def test_its_project_file_is_gated_on_its_baselines(bench):
    run = bench.run("--machine", "pinned")
    stored = json.loads((bench.folder / "jobs.json").read_text())
    assert (run.exit, run.evidence()) == (0, {"stored"}), run.out + run.err
    assert set(run.verdicts()) == {case["id"] for case in stored["cases"]}


def test_a_baseline_whose_id_holds_a_token_is_still_found_and_the_token_is_not_repeated(bench):
    command = "python train.py --hf-token not-a-real-token"
    run = bench.run("--machine", "pinned", "--script", command, "--step", "train:step")
    assert (run.exit, run.evidence()) == (0, {"stored"}), run.out + run.err
    assert "real-token" not in run.out + run.err + run.path.read_text()


@pytest.mark.parametrize("record", ["jobs.json", "token.json"])
def test_its_records_are_read_whole(bench, record):
    stored = json.loads((bench.folder / record).read_text())
    brief = json.loads(bench("export", record, "--format", "brief").stdout)
    assert [case["launches"] for case in brief["cases"]] == [c["launches"] for c in stored["cases"]]
    assert bench("explain", record).returncode == 0
