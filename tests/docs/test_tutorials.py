"""The suites in docs/tutorial, built and run outside the checkout as their readers would."""

import re
import shutil
import subprocess
import sys

from conftest import BUILD, ROOT, git

TUTORIAL = ROOT / "docs" / "tutorial"


def assert_runs(bench, worker):
    run = bench.run("--all", "--worker", worker, "--scale", "smoke", "--axis", "count=32")
    assert run.exit == 0, run.out + run.err
    assert [check["passed"] for case in run.cases.values() for check in case["checks"]] == [
        True
    ] * 2
    assert {case["work"]["flops"] for case in run.cases.values()} == {2 * 32 * 16**3}
    assert run.record["contrasts"][0]["ratio"] > 0
    loops = [f["id"] for f in run.record["findings"] if f["kind"] == "op_loop"]
    assert loops == ["products/impl=looped/count=32"]


def setting(name):
    return re.search(rf"^{name}:\w+=(.*)$", (BUILD / "CMakeCache.txt").read_text(), re.M)[1]


def build(folder, prefix="", url="", target="products"):
    shutil.copytree(TUTORIAL, folder / "source")
    options = {
        "CMAKE_PREFIX_PATH": f"{prefix};{setting('CMAKE_PREFIX_PATH')}",
        "CMAKE_CXX_COMPILER": setting("CMAKE_CXX_COMPILER"),
        "TRAINBENCH_URL": url,
    }
    configure = [
        "-S",
        "source",
        "-B",
        "build",
        "-GNinja",
        *(f"-D{k}={v}" for k, v in options.items()),
    ]
    for arguments in (configure, ["--build", "build", "-j2", "--target", target]):
        subprocess.run([setting("CMAKE_COMMAND"), *arguments], cwd=folder, check=True)
    return folder / "build" / "products"


def test_the_python_tutorial_runs(bench):
    shutil.copy(TUTORIAL / "suite.py", bench.folder)
    assert_runs(bench, f"{sys.executable} suite.py")


def test_the_training_tutorial_has_its_scale_counter_and_sweep(bench):
    shutil.copy(TUTORIAL / "training.py", bench.folder)
    run = bench.run("--all", "--worker", f"{sys.executable} training.py", "--scale", "smoke")
    assert run.exit == 0, run.out + run.err
    assert list(run.cases) == ["training/batch=8", "training/batch=16"]
    for case in run.cases.values():
        assert [check["passed"] for check in case["checks"]] == [True]
        assert [(c["name"], c["value"] > 0.8) for c in case["counters"]] == [("accuracy", True)]
    assert [contrast["reference"] for contrast in run.record["contrasts"]] == ["training/batch=8"]


def test_the_cpp_tutorial_builds_against_an_installed_copy_which_runs_too(bench):
    prefix = bench.folder / "installed"
    subprocess.run([setting("CMAKE_COMMAND"), "--install", BUILD, "--prefix", prefix], check=True)
    bench.program = prefix / "bin" / "bench"
    assert_runs(bench, build(bench.folder, prefix=prefix))
    assert "glow" in bench("list").stdout
    assert bench("report", "record1.json", "--out", "report.html").returncode == 0


def test_the_cpp_tutorial_compiles_with_fetchcontent(bench):
    """To link it would build the whole library again, which the installed copy's test covers."""
    copy = bench.folder / "trainbench"
    copy.mkdir()
    git(copy, "init", "-q", "-b", "main")
    git(ROOT, "--git-dir", copy / ".git", "--work-tree", ROOT, "add", ".")
    git(copy, "commit", "-q", "-m", "the working tree")
    compiled = "CMakeFiles/products.dir/suite.cpp.o"
    build(bench.folder, url=copy.as_uri(), target=compiled)
    assert (bench.folder / "build" / compiled).exists()
