"""The programs that the docs of 630fab6 and 5d644bc showed still work. See README.md."""

import os
import shutil
import sys
from pathlib import Path

import pytest
from conftest import PYTHON, ROOT

from trainbench import Contrast, Reported, Suite

DOCUMENTED = Path(__file__).parent / "documented"


@pytest.fixture
def bench(bench):
    shutil.copytree(DOCUMENTED, bench.folder, dirs_exist_ok=True)
    bench.env["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{bench.env['PATH']}"
    return bench


@pytest.mark.parametrize("name", ["CMakeLists.txt", "suite.cpp", "training.py"])
def test_a_tutorial_is_still_the_one_that_tests_docs_builds_and_runs(name):
    same = (DOCUMENTED / name).read_bytes() == (ROOT / "docs/tutorial" / name).read_bytes()
    assert same, f"nothing runs the released {name} any more, so give it a test of its own here"


def test_the_project_file_runs_the_tutorials_training_script(bench):
    run = bench.run("--job", "train", "--filter", "batch=16", "--steps", "5")
    assert run.exit == 0, run.out + run.err
    (case,) = run.cases.values()
    assert case["key"]["axes"] == {"command": "train", "batch": "16"}
    assert case["seconds"] > 0 and case["work"]["flops"] > 0


def test_a_worker_that_gives_the_printed_replies_is_gated_under_the_printed_policy(bench):
    options = ["--all", "--worker", f"{PYTHON} worker.py"]
    first = bench.run(*options)
    assert first.exit == 0, first.out + first.err
    assert [case["seconds"] for case in first.cases.values()] == pytest.approx([0.002] * 4)
    assert [contrast["ratio"] for contrast in first.record["contrasts"]] == pytest.approx([1, 1])
    bench.accept(first)
    second = bench.run(*options)
    assert (second.exit, set(second.rulings().values())) == (0, {"unchanged"}), second.out
    assert "glow/conv=looped/*" in second.out + second.err  # The rule was read, and fits no case.


def test_a_contrast_takes_by_position_what_the_docs_passed_so():
    contrast = Contrast({"impl": "b"}, {"impl": "a"}, reported=Reported("on a V100", 2.5))
    (spec,) = Suite("s", None, axes={"impl": ["a", "b"]}, contrasts=[contrast]).spec()["contrasts"]
    assert (spec["case"], spec["reference"]) == ({"impl": "b"}, {"impl": "a"})
    assert spec["reported"] == {"text": "on a V100", "ratio": 2.5}
